"""Cut a table into parts, called limbs, in which every sum of a column's entries is exact.

Adding a row to a cluster's sums and taking it away again would leave 1e-17 for 0. With limbs, the
sums depend on the members alone, and a cluster of one state has exactly that state's row.
"""

from typing import Any

import jax.numpy as jnp
import numpy as np

USUAL_LIMBS = 2  # they hold a column to about 27 digits of its total
_BITS = 51  # of a column's total, which leaves room for the rounding of that total's logarithm
_LEAST_GRID = -1_000  # in powers of 2; XLA takes the smallest floats for 0


def in_limbs(table: Any, count: int) -> Any:
    """`count` tables side by side, whose sum is `table` but for what lies below the last."""
    xp, limbs = np if isinstance(table, np.ndarray) else jnp, []
    for _ in range(count):
        limbs.append(table - (rest := _below_grid(table, xp)))
        table = rest
    return xp.concatenate(limbs, axis=1) if count else table


def joined(sums: Any, count: int) -> Any:
    """A row of sums of a table, from that of its limbs. The smallest are added first."""
    return sums.reshape(count, len(sums) // count)[::-1].sum(axis=0) if count > 1 else sums


def limbs_needed(table: Any) -> int:
    """To hold every bit of it."""
    rest, count = np.asarray(table, float), 0
    while np.isfinite(rest).all() and (abs(rest) >= 2.0**_LEAST_GRID).any():
        rest, count = _below_grid(rest, np), count + 1
    return max(count, 1)


def _below_grid(table: Any, xp: Any) -> Any:
    """What remains over multiples of a power of 2, so large that all their sums are floats."""
    totals = xp.maximum(abs(table).sum(axis=0), 2.0 ** (_LEAST_GRID + _BITS))
    return xp.fmod(table, 2.0 ** (xp.ceil(xp.log2(totals)) - _BITS))
