"""JAX's operations that have no step of their own, in terms of those that do.

Every argument is a float here, as in the registers, though it may hold a whole number.
"""

from collections.abc import Callable
from functools import partial, reduce
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from numpyro.util import not_jax_tracer

from hierarchy_ppl.inference.tracing.recorder import NoFormulaError, Registers

Rewrite = Callable[..., Array]
_EXACT_BITS = 54  # of a whole number in a float, with its sign


def find_rewrite(equation: Any, operands: list[Any]) -> Rewrite | None:
    name, options = equation.primitive.name, equation.params
    if name == "jit":
        source = Path(options["jaxpr"].jaxpr.debug_info.func_filename or "")
        is_jaxs = source.is_relative_to(jax.__path__[0])
        return _SPECIAL.get(options["name"].lstrip("_")) if is_jaxs else None
    if name == "round":
        return partial(_round, options["rounding_method"] == lax.RoundingMethod.AWAY_FROM_ZERO)
    if name in _BITWISE and (dtype := equation.outvars[0].aval.dtype).kind != "b":
        if dtype.kind == "u":
            raise NoFormulaError("it works on the bits of unsigned numbers")
        bits = 8 * dtype.itemsize
        known = [x for x in operands if not isinstance(x, Registers) and not_jax_tracer(x)]
        if name in ("and", "or", "xor") and known and np.min(known[0], initial=0) >= 0:
            bits = 1 + int(np.max(known[0], initial=0)).bit_length()  # the rest of the mask is 0
        return partial(_BITWISE[name], bits)
    return _PLAIN.get(name)


def _round(is_away_from_zero: bool, x: Array) -> Array:
    whole, rest = jnp.floor(abs(x)), lax.rem(abs(x), 1.0)
    is_tie_up = is_away_from_zero | (lax.rem(whole, 2.0) == 1)
    return jnp.sign(x) * (whole + ((rest > 0.5) | ((rest == 0.5) & is_tie_up)))


def _and(bits: int, x: Array, y: Array) -> Array:
    """In two's complement, the last bit counts as negative."""
    places = 2.0 ** np.arange(min(bits, _EXACT_BITS))
    first, second = (abs(lax.rem(jnp.floor(z[..., None] / places), 2.0)) for z in (x, y))
    return (first * second) @ np.append(places[:-1], -places[-1])


def _shift_right_logical(bits: int, x: Array, places: Array) -> Array:
    return jnp.floor(x / 2**places) + ((x < 0) & (places > 0)) * 2 ** (bits - places)


def _betaln(a: Array, b: Array) -> Array:
    small, large = jnp.minimum(a, b), jnp.maximum(a, b)
    total = small + large
    # Past 10,000 the two log gammas would cancel, and Stirling's series has converged.
    series = small * (1 - jnp.log(total)) - (large - 0.5) * jnp.log1p(small / large)
    series += small / (12 * large * total)
    return lax.lgamma(small) + jnp.where(large > 1e4, series, lax.lgamma(large) - lax.lgamma(total))


def _ndtr(x: Array) -> Array:
    return 0.5 * lax.erfc(x * -np.sqrt(0.5))


def _log_ndtr(x: Array) -> Array:
    tail, inverse = _ndtr(-abs(x)), x**-2
    series = jnp.log1p(inverse * (inverse * (3 - 15 * inverse) - 1))
    far = series - 0.5 * (x * x - jnp.log(inverse / (2 * np.pi)))
    return jnp.where(x > 0, jnp.log1p(-tail), jnp.where(x > -35, jnp.log(tail), far))


# JAX writes these with hundreds of operations, some of them on the bits of floats.
_SPECIAL: dict[str, Rewrite] = {"betaln": _betaln, "ndtr": _ndtr, "log_ndtr": _log_ndtr}
_BITWISE: dict[str, Rewrite] = {
    "and": _and,
    "or": lambda bits, x, y: x + y - _and(bits, x, y),
    "xor": lambda bits, x, y: x + y - 2 * _and(bits, x, y),
    "not": lambda bits, x: -1 - x,
    "shift_left": lambda bits, x, places: x * 2**places,
    "shift_right_arithmetic": lambda bits, x, places: jnp.floor(x / 2**places),
    "shift_right_logical": _shift_right_logical,
}
_PLAIN: dict[str, Rewrite] = {
    "copy": lambda x: x,
    "stop_gradient": lambda x: x,
    "gt": lambda x, y: y < x,
    "ge": lambda x, y: y <= x,
    "neg": lambda x: -1.0 * x,
    "square": lambda x: x * x,
    "exp2": lambda x: 2.0**x,
    "log2": lambda x: jnp.log(x) / np.log(2),
    "rsqrt": lambda x: x**-0.5,
    "ceil": lambda x: -jnp.floor(-x),
    "is_finite": lambda x: abs(x) < np.inf,
    "clamp": lambda low, x, high: jnp.minimum(jnp.maximum(x, low), high),
    "logistic": lambda x: 1 / (1 + jnp.exp(-x)),
    "polynomial": lambda x, *factors: reduce(lambda rest, a: a + x * rest, factors[::-1]),
}
