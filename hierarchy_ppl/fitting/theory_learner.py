"""A rival theory, followed through a participant's trials."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from math import prod

import numpy as np

from hierarchy_ppl.errors import InputError
from hierarchy_ppl.fitting.data.sessions import Array
from hierarchy_ppl.learning.partitioned import PartitionTheory
from hierarchy_ppl.learning.plans import Plans
from hierarchy_ppl.learning.predictors import Belief, draw_index
from hierarchy_ppl.learning.questions import (
    BUS_STOP,
    MOVE,
    RAREST_ROUTE,
    ROUTE,
    SUBGOAL,
    Question,
    route_or_other,
)
from hierarchy_ppl.learning.theory import Theory, checked_scores
from hierarchy_ppl.learning.trial import Trial
from hierarchy_ppl.rivals.baselines import Flat
from hierarchy_ppl.worlds.topology import State

MAX_MOVES = 1_000  # a walk that is not planned stops here, arrived or not


class TheoryLearner:
    """A `Learner` that is also its own `Outlook`, since a theory is always at one moment."""

    log_mass = np.zeros(1)

    def __init__(self, theory: Theory) -> None:
        self._theory, self._world = theory, theory.world
        self.uses_paths = type(theory).update is not Theory.update
        self._plans = Plans(theory.world)
        self._answers: dict[Question, Array] = {}
        self._standard_scores: dict[State, float] = {}

    def answers_by_scores(self, response: str) -> bool:
        """Refuses a response on which the theory is silent."""
        theory = self._theory
        is_named = response in (SUBGOAL, BUS_STOP)
        if is_named and "subgoal_scores" not in theory.predictions:
            raise InputError(f"{theory.name} scores no subgoals, so it cannot name a {response}.")
        if not is_named and "next_move_probabilities" not in theory.predictions:
            advice = " It can be fitted to subgoal or bus_stop answers."
            has_scores = "subgoal_scores" in theory.predictions
            raise InputError(f"{theory.name} predicts no moves.{advice if has_scores else ''}")
        return is_named and not isinstance(theory, Flat)

    def follow(
        self, history: Sequence[Trial], positions: Sequence[int]
    ) -> Iterator["TheoryLearner"]:
        done = None
        for position in positions:
            if self.uses_paths and position != done:
                if done is None:
                    self._theory.reset()
                self._theory.learn(history[done:position])
                self._answers, self._standard_scores, done = {}, {}, position
            yield self

    def chances(self, question: Question) -> Array:
        if question not in self._answers:
            self._answers[question] = self._answer(question).reshape(1, -1)
        return self._answers[question]

    def scores(self, question: Question) -> Array | None:
        if question.response in (MOVE, ROUTE) or isinstance(self._theory, Flat):
            return None
        if not self._standard_scores:
            values = _standardised(np.array(list(checked_scores(self._theory).values())))
            self._standard_scores = dict(zip(self._world.nodes, values.tolist(), strict=True))
        return np.array([self._standard_scores[state] for state in question.options(self._world)])

    def draw_route(
        self, column: int, start: State, goal: State, rng: np.random.Generator
    ) -> Sequence[State]:
        if self._plans_routes():
            return self._belief().draw_route(0, start, goal, rng)
        path = [start]
        while path[-1] != goal and len(path) <= MAX_MOVES:
            question = Question(MOVE, path[-1], goal)
            path.append(question.options(self._world)[draw_index(self.chances(question)[0], rng)])
        return path

    def _answer(self, question: Question) -> Array:
        if (scores := self.scores(question)) is not None:
            is_best = scores > scores.max() - 1e-9
            return is_best / is_best.sum()
        if question.response == MOVE:
            moves = self._theory._checked_moves(Trial(question.start, question.goal))
            return np.array(list(moves.values()))
        if self._plans_routes():
            return self._belief().chances(question)
        steps = [(Question(MOVE, here, question.goal), to) for here, to in pairwise(question.route)]
        shares = [self.chances(step)[0, step.options(self._world).index(to)] for step, to in steps]
        return route_or_other(max(prod(shares), RAREST_ROUTE) if all(shares) else 0.0)

    def _plans_routes(self) -> bool:
        """Other theories choose each move afresh."""
        moves = type(self._theory).next_move_probabilities
        return moves is PartitionTheory.next_move_probabilities

    def _belief(self) -> Belief:
        assert isinstance(self._theory, PartitionTheory)
        labels, shares = self._theory._weighted_rows()
        return Belief(self._plans, labels, np.zeros(len(labels), int), shares, self.log_mass)


def _standardised(scores: Array) -> Array:
    """An infinite score counts as the most extreme finite one."""
    finite = scores[np.isfinite(scores)]
    # Scores that differ by rounding error alone carry no information.
    if not len(finite) or np.ptp(finite) <= 1e-12 * (1 + np.abs(finite).max()):
        return np.zeros(len(scores))
    scores = scores.clip(finite.min(), finite.max())
    return (scores - scores.mean()) / scores.std()
