"""Compile a fit's programs, which takes as long as running them."""

from collections.abc import Callable
from functools import cache, wraps
from typing import Any

import jax

# XLA's older code generator compiles in half the time, and its code is no slower.
_OPTIONS = {"xla_cpu_use_fusion_emitters": False}


def jitted(function: Callable[..., Any]) -> Callable[..., Any]:
    """As `jax.jit`, with a static first argument. It cannot be called from compiled code."""
    made = cache(lambda: jax.jit(function, static_argnums=0, compiler_options=_known_options()))
    return wraps(function)(lambda *arguments: made()(*arguments))


@cache
def _known_options() -> dict[str, Any]:
    try:
        jax.jit(lambda: (), compiler_options=_OPTIONS).lower().compile()
    except jax.errors.JaxRuntimeError:  # later versions of XLA have only the one generator
        return {}
    return _OPTIONS
