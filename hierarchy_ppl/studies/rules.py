"""What every response rule does: from a learner, to chances of responding, to scores."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from hierarchy_ppl.inference.moves.target import Array
from hierarchy_ppl.learning.belief import Belief
from hierarchy_ppl.learning.discovery import Discovery
from hierarchy_ppl.planning import Hierarchy
from hierarchy_ppl.planning.batch import as_hierarchy
from hierarchy_ppl.posterior.partitions import distinct_rows
from hierarchy_ppl.rivals import NoPredictionError, Theory
from hierarchy_ppl.studies.learners import Cohort, TheoryLearner
from hierarchy_ppl.worlds.topology import Pair
from hierarchy_ppl.worlds.world import World


class Scores(NamedTuple):
    """One number for each participant, as `total / trials`. The last axis is the participants'.

    `by_options[..., k]` is how many of the counted responses had k + 1 options, where that varies.
    """

    total: Array
    trials: Array
    by_options: Array | None = None

    def take(self, index: Array) -> "Scores":
        options = None if self.by_options is None else self.by_options[index]
        return Scores(self.total[index], self.trials[index], options)

    def pooled(self) -> Array:
        """Over all participants; NaN if nothing was counted."""
        with np.errstate(invalid="ignore"):
            return self.total.sum(axis=-1) / self.trials.sum(axis=-1)


class Answers(NamedTuple):
    """A rule's chances before the lapse, for every outcome that a participant might draw.

    An outcome is a hierarchy, or a theory's whole state where the rule reads that.
    """

    chances: Array  # (outcomes, ...)
    weights: sparse.csr_array  # (beliefs, outcomes); each row sums to 1
    levels: Array | None = None  # (outcomes, levels, states), where each is a hierarchy

    @classmethod
    def one_each(cls, chances: Sequence[Array]) -> "Answers":
        return cls(np.array(chances), sparse.eye_array(len(chances), format="csr"))

    def draw_outcomes(self, beliefs: Array, rng: np.random.Generator) -> Array:
        """For each participant, one outcome from the belief that they hold."""
        places = np.searchsorted(np.cumsum(self.weights.data), beliefs + rng.random(len(beliefs)))
        bounds = self.weights.indptr
        return self.weights.indices[places.clip(bounds[beliefs], bounds[beliefs + 1] - 1)]


class ResponseRule:
    """How a participant responds, and how the responses are scored.

    A rule has one or more named scores; a lone score has the empty name.
    """

    affordable = 2_000_000  # participants to simulate afresh; further runs reuse them
    reads_partitions = True  # of a theory that has them, in place of its other predictions

    @property
    def tests(self) -> list[Pair]:
        """The tasks that are the study's test trials."""
        return []

    def check(self, world: World) -> None:
        """Refuse a world that the rule does not fit."""

    def of_hierarchy(self, hierarchy: Hierarchy) -> Array:
        """The chances of responding, before the lapse."""
        raise NotImplementedError

    def of_theory(self, theory: Theory) -> Array:
        """The same, from a theory's own predictions."""
        raise NoPredictionError(f"{theory.name} makes no prediction for {type(self).__name__}.")

    def expected(
        self, world: World, chances: Array, epsilon: float, rng: np.random.Generator
    ) -> dict[str, Scores]:
        """The expected scores of one participant for each row of `chances`."""
        raise NotImplementedError

    def simulated(
        self, world: World, chances: Array, epsilon: float, rng: np.random.Generator
    ) -> dict[str, Scores]:
        """Random scores of one participant for each row of `chances`."""
        raise NotImplementedError

    def answers(self, learner: TheoryLearner, cohort: Cohort) -> Answers:
        world, theory = cohort.experiences[0].world, learner.first(cohort)
        has_partitions = self.reads_partitions and "partitions" in theory.predictions
        if not (has_partitions or isinstance(theory, Discovery)):
            return Answers.one_each(list(map(self.of_theory, learner.trained(cohort))))
        levels, weights = _distinct(learner.beliefs(cohort))
        return Answers(self.of_hierarchies(world, levels), weights, levels)

    def of_hierarchies(self, world: World, levels: Array) -> Array:
        return np.array([self.of_hierarchy(as_hierarchy(world, row[0], row[1:])) for row in levels])


def _distinct(beliefs: Sequence[Belief]) -> tuple[Array, sparse.csr_array]:
    """Beliefs share most of their hierarchies, and each is planned on once."""
    levels = np.concatenate([belief.levels for belief in beliefs])
    first, which = distinct_rows(levels.reshape(len(levels), -1))
    owners = np.repeat(np.arange(len(beliefs)), [len(belief.weights) for belief in beliefs])
    weights = np.concatenate([belief.weights for belief in beliefs])
    return levels[first], sparse.csr_array((weights, (owners, which)))
