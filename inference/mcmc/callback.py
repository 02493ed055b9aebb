"""Call NumPy code from inside `jit` without losing double precision."""

from collections.abc import Callable
from math import prod
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np


def call_on_host(function: Callable[[Any], Any], argument: Any, result_like: Any) -> Any:
    """`function(argument)` for pytrees of arrays; the result is shaped and typed as `result_like`.

    `jax.enable_x64()` does not reach the thread that runs a callback, where float64 values would
    be rounded. So everything travels as the bits of one vector, which is also the fastest way.
    """
    inputs, input_tree = jax.tree.flatten(argument)
    outputs, output_tree = jax.tree.flatten(result_like)
    input_shapes, output_shapes = map(_shapes, (inputs, outputs))

    def on_host(bits: Any) -> Any:
        values = _split(np.asarray(bits).reshape(-1).view(np.float64), input_shapes)
        results = jax.tree.leaves(function(jax.tree.unflatten(input_tree, values)))
        flat = np.concatenate([np.ravel(result) for result in results], dtype=np.float64)
        return flat.view(np.int32).reshape(-1, 2)

    flat = jnp.concatenate([jnp.ravel(value).astype(jnp.float64) for value in inputs])
    bits = jax.pure_callback(
        on_host,
        jax.ShapeDtypeStruct((sum(map(prod, output_shapes)), 2), jnp.int32),
        jax.lax.bitcast_convert_type(flat, jnp.int32),
        vmap_method="sequential",
    )
    results = _split(jax.lax.bitcast_convert_type(bits, jnp.float64), output_shapes)
    typed = [x.astype(jnp.result_type(like)) for x, like in zip(results, outputs, strict=True)]
    return jax.tree.unflatten(output_tree, typed)


def _shapes(arrays: list[Any]) -> list[tuple[int, ...]]:
    return [np.shape(array) for array in arrays]


def _split(flat: Any, shapes: list[tuple[int, ...]]) -> list[Any]:
    pieces, start = [], 0
    for shape in shapes:
        pieces.append(flat[start : start + prod(shape)].reshape(shape))
        start += prod(shape)
    return pieces
