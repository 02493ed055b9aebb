"""Compile a fit's programs, which takes as long as running them."""

from collections.abc import Callable
from functools import cache, wraps
from typing import Any

import jax

# XLA's older code generator compiles in half the time. Its plain sums take a third off a gradient.
_OPTIONS = {
    "xla_cpu_use_fusion_emitters": False,
    "xla_cpu_experimental_ynn_fusion_type": "",
    "xla_disable_hlo_passes": "tree_reduction_rewriter",
}


def jitted(function: Callable[..., Any]) -> Callable[..., Any]:
    """As `jax.jit`, with a static first argument. It cannot be called from compiled code."""
    made = cache(lambda: jax.jit(function, static_argnums=0, compiler_options=_known_options()))
    return wraps(function)(lambda *arguments: made()(*arguments))


@cache
def _known_options() -> dict[str, Any]:
    try:
        jax.jit(lambda: (), compiler_options=_OPTIONS).lower().compile()
    except jax.errors.JaxRuntimeError:  # they are those of JAX 0.10, and change only the speed
        return {}
    return _OPTIONS
