"""Exact power: of the binomial test, whose p is twice the smaller tail, and of a 2×2 table's."""

import math
from bisect import bisect_left
from collections.abc import Callable
from functools import cache

import numpy as np
from numpy.typing import NDArray
from scipy import stats

from hierarchy_ppl.errors import require_count, require_number

POWER, SIGNIFICANCE = 0.8, 0.05
MAX_PARTICIPANTS = 1_000_000
MAX_IN_GROUP = 20_000  # for a difference
MAX_FOR_BARNARD = 200
SIZES = {"needed": "Int64", "first_enough": "Int64"}
_TEETH = 20  # searched on each side of the normal approximation


def binomial_power(
    participants: int, rate: float, null: float = 0.5, *, significance: float = SIGNIFICANCE
) -> float:
    """The chance of a two-tailed p below `significance`, with one response from each participant.

    Examples
    --------
    >>> round(binomial_power(87, 2 / 3), 2)
    0.85
    """
    size = require_count("participants", participants, most=MAX_PARTICIPANTS)
    return float(_powers(np.array([size]), *_checked(rate, null, significance))[0])


def participants_needed(
    rate: float, null: float = 0.5, *, power: float = POWER, significance: float = SIGNIFICANCE
) -> int | None:
    """The smallest N such that N and every larger number have this power.

    Counts are whole, so power rises with N in a saw-tooth, and some smaller N may reach it too.
    None if the effect needs about a million participants or more.

    Examples
    --------
    >>> participants_needed(0.8), participants_needed(0.5)
    (23, None)
    """
    return sizes_for(rate, null, power, significance)[1]


def sizes_for(
    rate: float, null: float, power: float, significance: float
) -> tuple[int | None, int | None]:
    """The first N that reaches `power`, and the N from which it never falls below."""
    rate, null, significance = _checked(rate, null, significance)
    power, gap = check_power(power), abs(rate - null)
    reach = stats.norm.isf(significance / 2) * math.sqrt(null * (1 - null))
    reach += stats.norm.ppf(power) * math.sqrt(rate * (1 - rate))
    if gap < 1e-5 or reach >= gap * math.sqrt(MAX_PARTICIPANTS):
        return None, None
    # One count more or less moves the answer by about 2 / gap participants.
    guess, margin = int((reach / gap) ** 2), int(_TEETH / gap)
    return _crossings(
        lambda sizes: _powers(sizes, rate, null, significance) >= power, guess, margin
    )


def difference_power(size: int, first: float, second: float, significance: float) -> float:
    """Of the test of a 2×2 table by its χ² statistic, on `size` responses from each of two groups.

    With counts x and y it rejects if 2n(y − x)² > c(x + y)(2n − x − y), for the critical value c.
    Given x, that holds for y outside the roots of a quadratic.
    """
    critical = _critical_value(size, significance)
    spread = 3.5 * math.sqrt(size) + 5  # 7 sd at least
    x = np.arange(max(int(size * first - spread), 0), min(int(size * first + spread), size) + 1)
    middle = x + critical * (size - 2 * x) / (2 * size + critical)
    half = np.sqrt(critical * size * (critical * size + 8 * x * (size - x))) / (2 * size + critical)
    below, above = np.ceil(middle - half - 1e-9) - 1, np.floor(middle + half + 1e-9)
    rejected = stats.binom.cdf(below, size, second) + stats.binom.sf(above, size, second)
    return min(float(stats.binom.pmf(x, size, first) @ rejected), 1.0)


@cache
def _critical_value(size: int, significance: float) -> float:
    """Barnard's: the least that keeps the level at every common rate. In large groups, χ²'s own."""
    if size > MAX_FOR_BARNARD:
        return float(stats.chi2.isf(significance, 1))
    x, y = np.ogrid[: size + 1, : size + 1]
    statistic = 2 * size * (y - x) ** 2 / np.maximum((x + y) * (2 * size - x - y), 1)
    chances = stats.binom.pmf(x, size, np.sin(np.linspace(0, np.pi / 4, 400)) ** 2)

    def keeps_level(critical: float) -> bool:
        return bool(((statistic > critical) @ chances * chances).sum(axis=0).max() <= significance)

    values = np.unique(statistic)
    return float(values[bisect_left(values, True, key=keeps_level)])


def sizes_for_difference(
    first: float, second: float, power: float, significance: float
) -> tuple[int | None, int | None]:
    """As `sizes_for`, in each of two equal groups."""
    gap, mean = abs(first - second), (first + second) / 2
    reach = stats.norm.isf(significance / 2) * math.sqrt(2 * mean * (1 - mean))
    reach += stats.norm.ppf(power) * math.sqrt(first * (1 - first) + second * (1 - second))
    if gap < 1e-5 or reach >= gap * math.sqrt(MAX_IN_GROUP):
        return None, None
    powers = np.vectorize(lambda size: difference_power(size, first, second, significance))
    return _crossings(lambda sizes: powers(sizes) >= power, int((reach / gap) ** 2), int(5 / gap))


def _crossings(
    is_enough_at: Callable[[NDArray[np.int64]], NDArray[np.bool_]], guess: int, margin: int
) -> tuple[int, int]:
    """The sizes around `guess` are searched, further out if the crossing lies near their ends."""
    sizes = np.arange(max(guess - margin, 1), guess + margin)
    is_enough, end = is_enough_at(sizes), max(margin // 3, 1)
    if not is_enough[-end:].all() or (sizes[0] > 1 and is_enough[:end].any()):
        return _crossings(is_enough_at, guess, 2 * margin)
    return int(sizes[is_enough][0]), int(sizes[~is_enough].max(initial=0)) + 1


def check_power(power: float) -> float:
    return require_number("power", power, 0.5, 0.999)


def check_significance(significance: float) -> float:
    return require_number("significance", significance, 1e-6, 0.2)


def _checked(rate: float, null: float, significance: float) -> tuple[float, float, float]:
    rates = require_number("rate", rate, 0, 1), require_number("null", null, 0, 1)
    return *rates, check_significance(significance)


def _powers(
    sizes: NDArray[np.int64], rate: float, null: float, significance: float
) -> NDArray[np.float64]:
    def lower_tail(rate: float, null: float) -> NDArray[np.float64]:
        first_kept = sizes if null == 1 else stats.binom.ppf(significance / 2, sizes, null)
        return stats.binom.cdf(first_kept - 1, sizes, rate)

    return np.minimum(lower_tail(rate, null) + lower_tail(1 - rate, 1 - null), 1.0)
