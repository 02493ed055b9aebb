"""Cut a table into parts, called limbs, in which every sum of a column's entries is exact.

The moves keep a cluster's sums up to date by adding and subtracting rows. In floats that would
leave 1e-17 for 0, and a score that depends on the chain's past. With limbs, a cluster's sums
depend on its members alone, and a cluster of one state has exactly that state's row.
"""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from numpyro.util import not_jax_tracer

from hierarchy_ppl import distributions as hd
from hierarchy_ppl.inference.tracing import terms
from hierarchy_ppl.inference.tracing.terms import BoundModel, Values

Limbs = tuple[int, int]  # how many the tables of states and of edges have; 0 leaves one as it is
_BITS = 51  # of a column's total, which leaves room for the rounding of that total's logarithm
_LEAST_GRID = -1_000  # in powers of 2; XLA takes the smallest floats for 0
_LEAST_IF_TRACED = 2  # a table that JAX works out can change, with the data or with a scalar


def counts_for(factor: hd.ClusterFactor, needed: Limbs) -> Limbs:
    states, edges = (
        max(count, _LEAST_IF_TRACED) if count and isinstance(table, jax.Array) else count
        for table, count in zip((factor.states, factor.edges), needed, strict=True)
    )
    return states, edges


def tables_of(factor: hd.ClusterFactor, needed: Limbs) -> tuple[Any, Any]:
    states, edges = map(_in_limbs, (factor.states, factor.edges), counts_for(factor, needed))
    return states, edges


def _in_limbs(table: Any, count: int) -> Any:
    """`count` tables side by side, whose sum is `table` but for what lies below the last."""
    xp, limbs = np if isinstance(table, np.ndarray) else jnp, []
    for _ in range(count):
        limbs.append(table - (rest := _below_grid(table, xp)))
        table = rest
    return xp.concatenate(limbs, axis=1) if count else table


def joined(sums: Any, count: int) -> Any:
    """The sums of a table, from those of its limbs. The smallest are added first."""
    return sums.reshape(count, -1)[::-1].sum(axis=0) if count > 1 else sums


def count_limbs(model: BoundModel, name: str, values: Callable[[], Values]) -> Limbs:
    """Enough for the factor's tables, on this world and at these values of the latents."""
    factors = []

    def tables() -> tuple[Any, Any]:
        factors.append(terms.run(model, values())[name]["fn"])
        return factors[-1].states, factors[-1].edges

    jax.eval_shape(tables)
    factor = factors[0]
    if type(factor) is hd.DriftingRewards:  # its score is smooth, and its table is large
        return 0, 0
    known = factor.states, factor.edges
    if not all(isinstance(table, np.ndarray) for table in known):
        known = jax.jit(tables)()
    states, edges = map(_needed, known)
    return states, edges


def _needed(table: Any) -> int:
    rest, count = np.asarray(table, float) if not_jax_tracer(table) else np.zeros(0), 0
    while np.isfinite(rest).all() and (abs(rest) >= 2.0**_LEAST_GRID).any():
        rest, count = _below_grid(rest, np), count + 1
    return max(count, 1)


def _below_grid(table: Any, xp: Any) -> Any:
    """What remains over multiples of a power of 2, so large that all their sums are floats."""
    totals = xp.maximum(abs(table).sum(axis=0), 2.0 ** (_LEAST_GRID + _BITS))
    return xp.fmod(table, 2.0 ** (xp.ceil(xp.log2(totals)) - _BITS))
