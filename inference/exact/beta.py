"""The prior of one density, which is Beta or held at a value."""

from typing import Any, NamedTuple

import numpy as np
from scipy.special import log_expit, logit

from hierarchy_ppl.inference.moves.densities import LOGIT_LIMIT
from hierarchy_ppl.inference.moves.target import Array, Target


class Prior(NamedTuple):
    """Beta(a, b), or a point mass at `held_logit` when `a` is 0."""

    a: float
    b: float
    held_logit: float

    @classmethod
    def of(cls, target: Target, which: int) -> "Prior":
        a, b = map(float, target.priors[which])
        if a > 0:
            return cls(a, b, 0.0)
        held = np.clip(logit(float(target.densities[which])), -LOGIT_LIMIT, LOGIT_LIMIT)
        return cls(0.0, 0.0, float(held))

    @property
    def is_held(self) -> bool:
        return self.a == 0

    def log_moment(self, hits: Array, misses: Array) -> Array:
        """log E[v^hits (1 − v)^misses], for whole numbers."""
        if self.is_held:
            return hits * log_expit(self.held_logit) + misses * log_expit(-self.held_logit)
        # Rising factorials, since a difference of log-gammas loses digits under a strong prior.
        steps = np.arange(np.max(hits) + np.max(misses))
        rising = np.zeros((3, len(steps) + 1))
        rising[:, 1:] = np.log(np.add.outer([self.a, self.b, self.a + self.b], steps)).cumsum(1)
        return rising[0, hits] + rising[1, misses] - rising[2, hits + misses]

    def mean(self, hits: Any, misses: Any) -> Array:
        """The posterior mean after those counts."""
        if self.is_held:
            return np.full(np.broadcast(hits, misses).shape, np.exp(log_expit(self.held_logit)))
        return (self.a + hits) / (self.a + self.b + hits + misses)

    def draw_logits(self, hits: Array, misses: Array, rng: np.random.Generator) -> Array:
        """A posterior draw for each entry of the counts."""
        if self.is_held:
            return np.full(len(hits), self.held_logit)
        shapes = np.stack([self.a + hits, self.b + misses])
        # Gamma(s) is Gamma(s + 1) × U^(1/s), whose logarithm cannot underflow for a small s.
        logs = np.log(rng.gamma(shapes + 1)) - rng.exponential(size=shapes.shape) / shapes
        return np.clip(logs[0] - logs[1], -LOGIT_LIMIT, LOGIT_LIMIT)


def normalise_rows(log_weights: Array) -> tuple[Array, Array]:
    """Each row as probabilities, in place, and the logarithm of what it summed to."""
    peaks = log_weights.max(axis=-1, keepdims=True)
    log_weights -= peaks
    # The floor keeps clear of subnormal numbers, which are slow.
    weights = np.exp(np.maximum(log_weights, -600.0, out=log_weights), out=log_weights)
    totals = weights.sum(axis=-1, keepdims=True)
    weights /= totals
    return weights, (peaks + np.log(totals))[..., 0]


def draw_columns(log_weights: Array, rng: np.random.Generator) -> Array:
    """One column for each row, in proportion to its weight. Overwrites `log_weights`."""
    cumulative = normalise_rows(log_weights)[0].cumsum(axis=1)
    return (cumulative < rng.random((len(cumulative), 1)) * cumulative[:, -1:]).sum(axis=1)


def in_blocks(rows: int, columns: int) -> list[slice]:
    """Slices of the rows, each small enough for the processor's cache."""
    step = max(1, 32_768 // columns)
    return [slice(first, first + step) for first in range(0, rows, step)]
