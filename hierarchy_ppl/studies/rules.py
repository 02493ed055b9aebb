"""A response rule: some questions of one response, and the scores that count their answers."""

from collections.abc import Iterator, Mapping, Sequence
from types import MappingProxyType
from typing import NamedTuple

import numpy as np
from scipy import sparse

from hierarchy_ppl.inference.moves.target import Array
from hierarchy_ppl.learning.belief import distinct_hierarchies
from hierarchy_ppl.learning.mind import Mind
from hierarchy_ppl.learning.theory import Theory
from hierarchy_ppl.planning.batch import fallback_table, rules_for
from hierarchy_ppl.responses.answering import of_hierarchies, of_theory, padded, source_of
from hierarchy_ppl.responses.question import Question
from hierarchy_ppl.responses.response import Response, Source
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
    """What a learner would answer, before the choice model, for each outcome of its learning.

    An outcome is a hierarchy, or a theory's whole state where the response reads that.
    """

    theory: Theory
    chances: Array  # (outcomes, questions, options)
    weights: sparse.csr_array  # (beliefs, outcomes); each row sums to 1
    scores: Array | None = None  # as `chances`, if the theory answers by scores
    levels: Array | None = None  # (outcomes, levels, states), where each is a hierarchy
    no_route: Array | None = None  # (outcomes,), if links are sampled

    def draw_outcomes(self, beliefs: Array, rng: np.random.Generator) -> Array:
        """For each participant, one outcome from the belief that they hold."""
        places = np.searchsorted(np.cumsum(self.weights.data), beliefs + rng.random(len(beliefs)))
        bounds = self.weights.indptr
        return self.weights.indices[places.clip(bounds[beliefs], bounds[beliefs + 1] - 1)]


class ResponseRule:
    """By default there is one score: the share of the counted answers that are hits.

    `expected` and `simulated` are given `chances` as (participants, questions, 2): of a hit, and of
    any answer that is counted. A lone score has the empty name.
    """

    response: Response
    values: Mapping[str, float] = MappingProxyType({})  # of the choice model's parameters
    affordable = 2_000_000  # participants to simulate afresh; further runs reuse them

    @property
    def tests(self) -> list[Pair]:
        """The tasks that are the study's test trials."""
        return []

    def questions(self, world: World) -> list[Question]:
        raise NotImplementedError

    def counts(self, world: World) -> list[Array]:
        """For each question, (options, 2): how far each is a hit, and how far it is counted.

        It refuses a world that the rule does not fit.
        """
        raise NotImplementedError

    def no_route(self, world: World, levels: Array, bridges: Array) -> Array | None:
        """For each hierarchy, the chance that its sampled links give no answer."""
        return failures(world, levels, bridges, self.tests) if self.tests else None

    def expected(self, world: World, chances: Array, rng: np.random.Generator) -> dict[str, Scores]:
        return {"": Scores(*chances.sum(axis=1).T)}

    def simulated(
        self, world: World, chances: Array, rng: np.random.Generator
    ) -> dict[str, Scores]:
        return {"": Scores(*(rng.random((*chances.shape[:2], 1)) < chances).sum(axis=1).T)}

    def minds(self, learner: TheoryLearner, cohort: Cohort) -> Iterator[Mind]:
        """For a response that a theory gives as a whole."""
        return learner.minds(cohort, self.response.reads_posterior)

    def answers(self, learner: TheoryLearner, cohort: Cohort) -> Answers:
        world, theory = cohort.experiences[0].world, learner.first(cohort)
        questions = self.questions(world)
        if source_of(self.response, theory) is Source.HIERARCHIES:
            (_, levels, _, bridges), weights = distinct_hierarchies(learner.beliefs(cohort))
            no_route = None if bridges is None else self.no_route(world, levels, bridges)
            chances = of_hierarchies(world, levels, bridges, questions)
            return Answers(theory, chances, weights, None, levels, no_route)
        found = [[of_theory(mind, q) for q in questions] for mind in self.minds(learner, cohort)]
        chances = np.array([padded([each.chances[0] for each in own]) for own in found])
        has_scores = found[0][0].scores is not None
        scores = [padded([each.scores for each in own]) for own in found if has_scores]
        weights = sparse.eye_array(len(found), format="csr")
        return Answers(theory, chances, weights, np.array(scores) if has_scores else None)


def failures(world: World, levels: Array, bridges: Array, tasks: Sequence[Pair]) -> Array:
    """The share of these tasks on which each hierarchy's plan falls back to flat search."""
    rules = rules_for(bridges)
    return np.mean([fallback_table(world, levels, *task, bridges, rules) for task in tasks], axis=0)
