"""Add particles until each column of a sampled table hardly depends on the seed."""

from collections.abc import Callable
from math import ceil
from typing import NamedTuple

import numpy as np

from hierarchy_ppl.posterior.partitions import Array

LEAST_AGREEMENT = 0.9
_AIM = 0.93  # of an increase, so that one is usually enough
_NO_DIFFERENCE = 1e-6


class Repeated(NamedTuple):
    values: Array  # (rows, columns): the mean of two runs, which is steadier than either
    agreement: Array  # (columns,): between those runs
    particles: int


def agreement_of(first: Array, second: Array) -> float:
    """Their correlation, less any difference in scale. It is 1 if they differ by a constant."""
    is_known = np.isfinite(first + second)
    first, second = first[is_known], second[is_known]
    if not len(first) or np.std(first - second) < _NO_DIFFERENCE:
        return 1.0
    return float(1 - np.var(first - second) / (np.var(first) + np.var(second)))


def until_reliable(measure: Callable[[int, int], Array], particles: int, most: int) -> Repeated:
    """`measure(run, particles)` gives the table of run 0 or 1.

    The noise falls as 1 / particles, which shows how many a column needs. One that would need
    several times `most` is given up at once.
    """
    while True:
        first, second = measure(0, particles), measure(1, particles)
        agreement = np.array(list(map(agreement_of, first.T, second.T)))
        poor = agreement[agreement < LEAST_AGREEMENT].clip(min=0.1)
        needed = particles * (1 / poor - 1) / (1 / _AIM - 1)
        needed = needed[needed <= 4 * most]
        if particles >= most or not len(needed):
            return Repeated((first + second) / 2, agreement, particles)
        particles = min(max(ceil(needed.max()), 2 * particles), most)
