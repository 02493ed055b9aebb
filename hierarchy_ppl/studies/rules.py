"""What every response rule does: from a learner, to chances of responding, to scores."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from hierarchy_ppl.inference.moves.target import Array
from hierarchy_ppl.learning.belief import Belief
from hierarchy_ppl.learning.discovery import Discovery
from hierarchy_ppl.planning.batch import fallback_table, rules_for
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
    no_route: Array | None = None  # (outcomes,), if links are sampled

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
    reads_links = False  # whether it matters which links a hierarchy has

    @property
    def tests(self) -> list[Pair]:
        """The tasks that are the study's test trials."""
        return []

    def check(self, world: World) -> None:
        """Refuse a world that the rule does not fit."""

    def of_hierarchies(self, world: World, levels: Array, bridges: Array | None) -> Array:
        """Each one's chances of responding, before the lapse. With `bridges`, on those links."""
        raise NotImplementedError

    def no_route(self, world: World, levels: Array, bridges: Array) -> Array | None:
        """For each hierarchy, the chance that its sampled links give no answer."""
        return failures(world, levels, bridges, self.tests) if self.tests else None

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
        levels, bridges, weights = _distinct(learner.beliefs(cohort))
        no_route = None if bridges is None else self.no_route(world, levels, bridges)
        return Answers(self.of_hierarchies(world, levels, bridges), weights, levels, no_route)


def failures(world: World, levels: Array, bridges: Array, tasks: Sequence[Pair]) -> Array:
    """The share of these tasks on which each hierarchy's plan falls back to flat search."""
    rules = rules_for(bridges)
    return np.mean([fallback_table(world, levels, *task, bridges, rules) for task in tasks], axis=0)


def _distinct(beliefs: Sequence[Belief]) -> tuple[Array, Array | None, sparse.csr_array]:
    """Beliefs share most of their hierarchies, and each is planned on once."""
    levels = np.concatenate([belief.levels for belief in beliefs])
    masks = [belief.bridges for belief in beliefs if belief.bridges is not None]
    bridges = [np.concatenate(masks)] if masks else []
    first, which = distinct_rows(np.hstack([levels.reshape(len(levels), -1), *bridges]))
    owners = np.repeat(np.arange(len(beliefs)), [len(belief.weights) for belief in beliefs])
    weights = np.concatenate([belief.weights for belief in beliefs])
    shares = sparse.csr_array((weights, (owners, which)))
    return levels[first], bridges[0][first] if bridges else None, shares
