"""What a study reports, and how each figure is tested.

A measure names the scores that it reads, and works on many runs at once: the first axis of every
array is the run.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy import stats

from hierarchy_ppl.errors import InputError, require_count, require_number
from hierarchy_ppl.inference.moves.target import Array
from hierarchy_ppl.studies.mixed import mixed_slope
from hierarchy_ppl.studies.rules import Scores

_REPLICATES = 1_000


class MeasureValues(NamedTuple):
    """For each run. The statistic and p are NaN where there is no test."""

    value: Array
    statistic: Array
    p: Array


class Measure:
    """The base of the measures. `null` is the value when there is no effect."""

    keys: tuple[str, ...]
    null = 0.0
    test: str | None = None
    most_runs = 1_000_000

    def value(self, scores: Sequence[Scores]) -> Array:
        raise NotImplementedError

    def outcome(self, scores: Sequence[Scores], rng: np.random.Generator) -> MeasureValues:
        raise NotImplementedError


class Rate(Measure):
    """One score, pooled over participants, against `chance`.

    Parameters
    ----------
    key, chance
        The score's key, as `Study` names it, and its rate when there is no effect.
    test
        "binomial" is the two-tailed binomial test, whose p is twice the smaller tail, and "right"
        is its upper tail. "permutation" is right-tailed too: 1,000 times, it replaces each counted
        answer with a uniform one of its options. None makes no test.
    comparisons
        The number of tests, by which p is multiplied (Bonferroni's correction).
    """

    def __init__(
        self, key: str, chance: float = 0.5, *, test: str | None = "binomial", comparisons: int = 1
    ) -> None:
        self.keys, self.null = (key,), require_number("chance", chance, 0, 1)
        self.test = _one_of(test, "binomial", "right", "permutation", None)
        self._comparisons = require_count("comparisons", comparisons)
        if test == "permutation":
            self.most_runs = 1_000

    def value(self, scores: Sequence[Scores]) -> Array:
        return scores[0].pooled()

    def outcome(self, scores: Sequence[Scores], rng: np.random.Generator) -> MeasureValues:
        value = self.value(scores)
        if self.test is None:
            p = np.nan * value
        elif self.test == "permutation":
            p = self._permuted(scores[0], value, rng)
        else:
            hits, trials = _counts(scores[0], self.keys[0])
            p = stats.binom.sf(hits - 1, trials, self.null)
            if self.test == "binomial":
                p = 2 * np.minimum(p, stats.binom.cdf(hits, trials, self.null))
        return MeasureValues(value, np.nan * value, np.minimum(p * self._comparisons, 1.0))

    def _permuted(self, scores: Scores, value: Array, rng: np.random.Generator) -> Array:
        if scores.by_options is None:
            raise InputError(f"The score {self.keys[0]!r} has no options to permute.")
        counts = scores.by_options.sum(axis=1)
        hits = sum(
            rng.binomial(count[:, None], 1 / options, (len(count), _REPLICATES))
            for options, count in enumerate(counts.T, start=1)
        )
        return np.mean(hits >= (value * counts.sum(axis=1))[:, None] - 1e-9, axis=1)


class Difference(Measure):
    """The first score less the second.

    `test` is "chi2" for a 2×2 table with no continuity correction, or "t" for a two-sample,
    equal-variance t-test on the participants' scores. Both are two-tailed.
    """

    def __init__(self, first: str, second: str, *, test: str = "chi2") -> None:
        self.keys, self.test = (first, second), _one_of(test, "chi2", "t")

    def value(self, scores: Sequence[Scores]) -> Array:
        return scores[0].pooled() - scores[1].pooled()

    def outcome(self, scores: Sequence[Scores], rng: np.random.Generator) -> MeasureValues:
        value = self.value(scores)
        with np.errstate(all="ignore"):
            if self.test == "t":
                statistic, p = stats.ttest_ind_from_stats(
                    *_moments(scores[0]), *_moments(scores[1])
                )
                return MeasureValues(value, statistic, p)
            hits, trials = np.stack(list(map(_counts, scores, self.keys)), axis=1)
            rate = hits.sum(axis=0) / trials.sum(axis=0)
            statistic = np.nan_to_num(value**2 / (rate * (1 - rate) * (1 / trials).sum(axis=0)))
        return MeasureValues(value, statistic, stats.chi2.sf(statistic, 1))


class Slope(Measure):
    """The change in log odds from each of these yes-or-no scores to the next, in the same people.

    It comes from a logistic regression with a random intercept and slope for each participant
    (Laplace approximation). F is the squared Wald statistic.
    """

    test = "F"
    most_runs = 400

    def __init__(self, *keys: str) -> None:
        require_count("The number of scores in a slope", len(keys), least=2, most=10)
        self.keys = keys

    def value(self, scores: Sequence[Scores]) -> Array:
        return self._fits(scores)[0]

    def outcome(self, scores: Sequence[Scores], rng: np.random.Generator) -> MeasureValues:
        slopes, errors = self._fits(scores)
        statistic, freedom = (slopes / errors) ** 2, scores[0].total.shape[1] * len(scores) - 2
        return MeasureValues(slopes, statistic, stats.f.sf(statistic, 1, freedom))

    def _fits(self, scores: Sequence[Scores]) -> Array:
        shape = scores[0].total.shape
        if not all(each.total.shape == shape and np.allclose(each.trials, 1) for each in scores):
            raise InputError("A slope needs one response for each score, from the same people.")
        responses = np.stack([each.total for each in scores], axis=2).clip(0, 1).astype(float)
        return np.transpose([mixed_slope(run) for run in responses])


class Correlation(Measure):
    """Pearson's r between the scores and the values in `reference`, such as people's rates."""

    test = "r"

    def __init__(self, reference: Mapping[str, float]) -> None:
        require_count("The number of scores in a correlation", len(reference), least=3)
        self.keys = tuple(reference)
        self._reference = np.array([require_number(key, reference[key]) for key in reference])

    def value(self, scores: Sequence[Scores]) -> Array:
        rates = np.stack([each.pooled() for each in scores], axis=1)
        rates = rates - rates.mean(axis=1, keepdims=True)
        reference = self._reference - self._reference.mean()
        with np.errstate(invalid="ignore"):
            return rates @ reference / np.linalg.norm(rates, axis=1) / np.linalg.norm(reference)

    def outcome(self, scores: Sequence[Scores], rng: np.random.Generator) -> MeasureValues:
        r, shape = self.value(scores), len(scores) / 2 - 1
        return MeasureValues(r, r, 2 * stats.beta.sf(np.abs(r), shape, shape, loc=-1, scale=2))


def _one_of(test: str | None, *known: str | None) -> str | None:
    if test not in known:
        raise InputError(f"test must be one of {', '.join(map(repr, known))}, not {test!r}.")
    return test


def _counts(scores: Scores, key: str) -> Array:
    if scores.total.dtype.kind == "f":
        raise InputError(f"The score {key!r} is not a count, so it needs another test.")
    return np.stack([scores.total.sum(axis=-1), scores.trials.sum(axis=-1)])


def _moments(scores: Scores) -> tuple[Array, Array, Array]:
    """The mean, standard deviation and number of the participants who have a score."""
    each, size = scores.total / scores.trials, (scores.trials > 0).sum(axis=-1)
    mean = np.nansum(each, axis=-1) / size
    return mean, np.sqrt(np.nansum((each - mean[..., None]) ** 2, axis=-1) / (size - 1)), size
