"""Call NumPy code from inside `jit` without losing double precision."""

from collections.abc import Callable
from math import prod
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental.buffer_callback import buffer_callback


def call_on_host(function: Callable[[Any], Any], argument: Any, result_like: Any) -> Any:
    """`function(argument)` for pytrees of arrays; the result is shaped and typed as `result_like`.

    `function` must not raise, since JAX leaves undefined what then happens. The JAX arrays in
    `argument` arrive as float64, and its other leaves as they are.

    `jax.enable_x64()` does not reach the thread that runs a callback, where float64 values could
    be rounded. So everything travels as the bits of one vector, which is also the fastest way.
    """
    leaves, input_tree = jax.tree.flatten(argument)
    sent = {place: leaf for place, leaf in enumerate(leaves) if isinstance(leaf, jax.Array)}
    kept = {place: leaf for place, leaf in enumerate(leaves) if place not in sent}
    outputs, output_tree = jax.tree.flatten(result_like)
    places, input_shapes, output_shapes = list(sent), _shapes(sent.values()), _shapes(outputs)

    def on_host(bits: Any) -> Any:
        values = _split(np.array(bits).reshape(-1).view(np.float64), input_shapes)
        given = kept | dict(zip(places, values, strict=True))
        results = function(jax.tree.unflatten(input_tree, [given[at] for at in sorted(given)]))
        flat = np.concatenate([np.ravel(x) for x in jax.tree.leaves(results)], dtype=np.float64)
        return flat.view(np.int32).reshape(-1, 2)

    def in_place(context: Any, result: Any, bits: Any) -> None:
        np.asarray(result)[...] = on_host(np.asarray(bits))

    flat = jnp.concatenate([jnp.ravel(value).astype(jnp.float64) for value in sent.values()])
    like = jax.ShapeDtypeStruct((sum(map(prod, output_shapes)), 2), jnp.int32)
    # On the CPU, `pure_callback` has XLA's own threads copy a large argument, and waits for ever
    # if they are all in callbacks.
    bits = jax.lax.platform_dependent(
        jax.lax.bitcast_convert_type(flat, jnp.int32),
        cpu=buffer_callback(in_place, like, vmap_method="sequential"),
        default=lambda bits: jax.pure_callback(on_host, like, bits, vmap_method="sequential"),
    )
    results = _split(jax.lax.bitcast_convert_type(bits, jnp.float64), output_shapes)
    typed = [x.astype(jnp.result_type(like)) for x, like in zip(results, outputs, strict=True)]
    return jax.tree.unflatten(output_tree, typed)


def _shapes(arrays: Any) -> list[tuple[int, ...]]:
    return [np.shape(array) for array in arrays]


def _split(flat: Any, shapes: list[tuple[int, ...]]) -> list[Any]:
    pieces, start = [], 0
    for shape in shapes:
        pieces.append(flat[start : start + prod(shape)].reshape(shape))
        start += prod(shape)
    return pieces
