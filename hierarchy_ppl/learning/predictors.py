"""What a theory answers at one moment: by planning on its belief, or by its own methods."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache, cached_property
from itertools import pairwise
from math import prod
from typing import Protocol

import numpy as np

from hierarchy_ppl.learning.belief import Belief
from hierarchy_ppl.learning.plans import Plans
from hierarchy_ppl.learning.questions import MOVE, RAREST_ROUTE, ROUTE, Question, route_or_other
from hierarchy_ppl.planning import moves_of, plan
from hierarchy_ppl.posterior.partitions import Array
from hierarchy_ppl.worlds.topology import State
from hierarchy_ppl.worlds.world import World

NO_MASS = -1e30  # finite, so that gradients through it are zero and not NaN
MAX_MOVES = 1_000  # a walk that is not planned stops here, arrived or not
_NEGLIGIBLE = 1e-13  # of the hierarchies in the same column


class Predictor(Protocol):
    """While alpha is left open, there is a column for each number of clusters; otherwise one."""

    log_mass: Array  # (columns,): the log probability of each at alpha = 1, up to a constant

    def chances(self, question: Question) -> Array:
        """(columns, options)."""

    def scores(self, question: Question) -> Array | None:
        """(options,), if the theory answers this question by scoring states."""

    def draw_route(
        self, column: int, start: State, goal: State, rng: np.random.Generator
    ) -> Sequence[State]:
        """One route, with no lapse."""


class BeliefPredictor:
    """Plans on a hierarchy from `belief`. `columns` puts each hierarchy in one of `width`."""

    def __init__(
        self, plans: Plans, belief: Belief, columns: Array | None = None, width: int = 1
    ) -> None:
        self._plans, self._levels, self._bridges = plans, belief.levels, belief.bridges
        self._columns = columns = np.zeros(len(belief.levels), int) if columns is None else columns
        peaks = np.full(width, NO_MASS)
        np.maximum.at(peaks, columns, belief.log_weights)
        # The floor keeps clear of subnormal numbers, which are slow.
        weights = np.exp(np.maximum(belief.log_weights - peaks[columns], -600.0))
        totals = np.maximum(np.bincount(columns, weights, width), 1.0)
        self._shares, self.log_mass = weights / totals[columns], peaks + np.log(totals)

    def chances(self, question: Question) -> Array:
        rows = np.flatnonzero(self._shares > _NEGLIGIBLE)
        weights = np.zeros((len(self.log_mass), len(rows)))
        weights[self._columns[rows], np.arange(len(rows))] = self._shares[rows]
        return weights @ self._plans.chances(self._levels, rows, question, self._bridges)

    def scores(self, question: Question) -> None:
        return None

    def draw_route(
        self, column: int, start: State, goal: State, rng: np.random.Generator
    ) -> Sequence[State]:
        row = draw_index(self._shares * (self._columns == column), rng)
        bridges = None if self._bridges is None else self._bridges[row]
        hierarchy = self._plans.hierarchy(self._levels[row], bridges)
        return plan(hierarchy, start, goal, seed=rng, sampled_links=bridges is not None).path


class TheoryPredictor:
    """Chooses each move afresh, unless `planner` plans routes, and names the best-scored state."""

    log_mass = np.zeros(1)

    def __init__(
        self,
        world: World,
        moves: Callable[[State, State], Mapping[State, float]],
        scores: Callable[[], Mapping[State, float]],
        planner: Callable[[], Predictor] | None,
    ) -> None:
        self._world, self._moves, self._scores = world, cache(moves), scores
        self._planner = None if planner is None else cache(planner)

    def chances(self, question: Question) -> Array:
        if (scores := self.scores(question)) is not None:
            is_best = scores > scores.max() - 1e-9
            return (is_best / is_best.sum())[None]
        if question.response == MOVE:
            return np.array([list(self._moves(question.start, question.goal).values())])
        if self._planner is not None:
            return self._planner().chances(question)
        shares = [self._moves(here, question.goal)[to] for here, to in pairwise(question.route)]
        return route_or_other(max(prod(shares), RAREST_ROUTE) if all(shares) else 0.0)[None]

    def scores(self, question: Question) -> Array | None:
        if question.response in (MOVE, ROUTE):
            return None
        return self._standard_scores[list(map(self._world.index, question.options(self._world)))]

    def draw_route(
        self, column: int, start: State, goal: State, rng: np.random.Generator
    ) -> Sequence[State]:
        if self._planner is not None:
            return self._planner().draw_route(column, start, goal, rng)
        path = [start]
        while path[-1] != goal and len(path) <= MAX_MOVES and moves_of(self._world)[path[-1]]:
            moves = self._moves(path[-1], goal)
            path.append(list(moves)[draw_index(np.array(list(moves.values())), rng)])
        return path

    @cached_property
    def _standard_scores(self) -> Array:
        return standardised(np.array(list(self._scores().values())))


def standardised(scores: Array) -> Array:
    """An infinite score counts as the most extreme finite one."""
    finite = scores[np.isfinite(scores)]
    # Scores that differ by rounding error alone carry no information.
    if not len(finite) or np.ptp(finite) <= 1e-12 * (1 + np.abs(finite).max()):
        return np.zeros(len(scores))
    scores = scores.clip(finite.min(), finite.max())
    return (scores - scores.mean()) / scores.std()


def draw_index(weights: Array, rng: np.random.Generator) -> int:
    totals = np.cumsum(weights)
    return int(np.searchsorted(totals, rng.random() * totals[-1], side="right"))
