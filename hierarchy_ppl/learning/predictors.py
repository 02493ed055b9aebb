"""What a theory expects before one trial, split by the number of clusters."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, Protocol

import numpy as np

from hierarchy_ppl.learning.plans import Plans
from hierarchy_ppl.learning.questions import Question
from hierarchy_ppl.learning.trial import Trial
from hierarchy_ppl.planning import plan
from hierarchy_ppl.posterior.partitions import Array
from hierarchy_ppl.worlds.topology import State

NO_MASS = -1e30  # finite, so that gradients through it are zero and not NaN
_NEGLIGIBLE = 1e-13  # of the partitions with the same number of clusters


class Outlook(Protocol):
    """A theory's predictions at one moment. Its columns are consecutive numbers of clusters."""

    @property
    def log_mass(self) -> Array:
        """(columns,): the log probability of each at alpha = 1, up to a constant."""

    def chances(self, question: Question) -> Array:
        """(columns, options)."""

    def scores(self, question: Question) -> Array | None:
        """(options,), if the theory answers this question by scoring states."""

    def draw_route(
        self, column: int, start: State, goal: State, rng: np.random.Generator
    ) -> Sequence[State]:
        """One route, with no lapse."""


class Learner(Protocol):
    """A theory that follows one participant at a time."""

    uses_paths: bool

    def follow(self, history: Sequence[Trial], positions: Sequence[int]) -> Iterator[Outlook]:
        """The outlook after the first `position` trials, for each of the ascending positions.

        Each holds until the next is asked for, and no path is read before it is needed.
        """


class Belief(NamedTuple):
    """A distribution over partitions."""

    plans: Plans
    labels: Array  # (partitions, states)
    columns: Array  # (partitions,)
    shares: Array  # (partitions,): each one's probability within its column
    log_mass: Array

    def chances(self, question: Question) -> Array:
        rows = np.flatnonzero(self.shares > _NEGLIGIBLE)
        weights = np.zeros((len(self.log_mass), len(rows)))
        weights[self.columns[rows], np.arange(len(rows))] = self.shares[rows]
        return weights @ self.plans.chances(self.labels, rows, question)

    def scores(self, question: Question) -> None:
        return None

    def draw_route(
        self, column: int, start: State, goal: State, rng: np.random.Generator
    ) -> Sequence[State]:
        row = draw_index(self.shares * (self.columns == column), rng)
        return plan(self.plans.hierarchy(self.labels[row]), start, goal, seed=rng).path


def draw_index(weights: Array, rng: np.random.Generator) -> int:
    totals = np.cumsum(weights)
    return int(np.searchsorted(totals, rng.random() * totals[-1], side="right"))


def split_by_column(log_weights: Array, columns: Array, width: int) -> tuple[Array, Array]:
    """Each partition's share of its column, and each column's log mass."""
    peaks = np.full(width, NO_MASS)
    np.maximum.at(peaks, columns, log_weights)
    # The floor keeps clear of subnormal numbers, which are slow.
    weights = np.exp(np.maximum(log_weights - peaks[columns], -600.0))
    totals = np.maximum(np.bincount(columns, weights, width), 1.0)
    return weights / totals[columns], peaks + np.log(totals)
