"""Resource-rational task decomposition (Correa et al. 2023, PLoS Comput Biol 19(6): e1011087)."""

from collections.abc import Iterable
from functools import cached_property

import numpy as np

from hierarchy_ppl.errors import require_count
from hierarchy_ppl.learning.theory import Theory, by_state, moves_from
from hierarchy_ppl.rivals.baselines import Flat
from hierarchy_ppl.rivals.search_costs import (
    deepening_calls,
    exact_queue_positions,
    sampled_queue_positions,
)
from hierarchy_ppl.rivals.walks import Matrix, adjacency, cost_until_hit
from hierarchy_ppl.solway.graphs import arcs_of, hop_counts, task_counts
from hierarchy_ppl.worlds.terminal import passable, terminal_states, with_terminal_scores
from hierarchy_ppl.worlds.topology import State
from hierarchy_ppl.worlds.world import World

_TIE_TOLERANCE = 1e-9


class _Decomposition(Theory):
    """A subgoal is good if it lowers the mean cost of searching and walking, on fixed tasks."""

    max_states = 1_000
    needs_connected = True
    _may_skip_subgoals = True
    _costs: Matrix

    def search_cost(self, start: State, goal: State) -> float:
        """The expected cost of one search with no subgoal."""
        if goal in self._ends:  # it is one move beyond a passable state
            beside = (state for state in self.world.graph[goal] if state not in self._ends)
            return 1 + min((self.search_cost(start, state) for state in beside), default=np.inf)
        return float(self._costs[self._live.index(start), self._live.index(goal)])

    def value(self, subgoals: Iterable[State] = ()) -> float:
        """Minus the mean cost of a task, by the cheapest chain of searches through `subgoals`."""
        stops = [self._live.index(state) for state in subgoals]
        direct = chained = self._costs
        if stops and not self._may_skip_subgoals:
            chained = np.full(direct.shape, np.inf)
        for stop in stops:
            through = direct[:, stop, None] + direct[stop]
            direct, chained = np.minimum(direct, through), np.minimum(chained, through)
        return -float(np.vdot(chained, self._task_weights))

    def subgoal_scores(self) -> dict[State, float]:
        return with_terminal_scores(self.world, by_state(self._live, self._values))

    @cached_property
    def _live(self) -> World:
        return passable(self.world)

    @cached_property
    def _ends(self) -> set[State]:
        return terminal_states(self.world)

    @cached_property
    def _values(self) -> Matrix:
        return np.array([self.value([state]) for state in self._live.nodes])

    @cached_property
    def _task_weights(self) -> Matrix:
        counts = task_counts(self._live)
        return counts / max(counts.sum(), 1)


class RandomWalk(_Decomposition):
    """Subgoals that shorten a random walk, after Correa et al. (2023).

    The walk is forced through the subgoal, since a detour never pays.
    """

    name = "rrtd_rw"
    _may_skip_subgoals = False

    def setup(self) -> None:
        self._costs = cost_until_hit(adjacency(self._live), np.ones(self._live.num_states))


class _Planner(_Decomposition):
    """Heads for the best single subgoal where that is cheaper, and otherwise for the goal."""

    def next_move_probabilities(self, start: State, goal: State) -> dict[State, float]:
        if start in self._ends:
            return self._flat.next_move_probabilities(start, goal)
        moves = dict.fromkeys(moves_from(self.world, start, goal), 0.0)
        direct = self.search_cost(start, goal)
        for subgoal in self._best_subgoals:
            detour = self.search_cost(start, subgoal) + self.search_cost(subgoal, goal)
            target = subgoal if detour < direct - _TIE_TOLERANCE else goal
            for move, chance in self._flat.next_move_probabilities(start, target).items():
                moves[move] += chance / len(self._best_subgoals)
        return moves

    @cached_property
    def _best_subgoals(self) -> list[State]:
        best = np.flatnonzero(self._values >= self._values.max() - _TIE_TOLERANCE)
        return [self._live.nodes[state] for state in best]

    @cached_property
    def _flat(self) -> Flat:
        return Flat(self.world)


class BreadthFirst(_Planner):
    """Subgoals that shorten breadth-first search, after Correa et al. (2023).

    The cost is exact over all queue orders where they are few, and else sampled.
    """

    name = "rrtd_bfs"

    def setup(self, *, searches: int = 1_000) -> None:
        searches = require_count("searches", searches, most=1_000_000)
        arcs = arcs_of(self._live)
        hops = hop_counts(arcs)
        positions = exact_queue_positions(arcs, hops)
        if positions is None:
            positions = sampled_queue_positions(arcs, searches, np.random.default_rng(self.seed))
            self.caveat = f"The costs are means over {searches:,} random searches from each state."
        self._costs = hops + positions


class IterativeDeepening(_Planner):
    """Subgoals that shorten iterative-deepening depth-first search, after Correa et al. (2023).

    The search avoids only the states on its current path.
    """

    name = "rrtd_iddfs"

    def setup(self) -> None:
        arcs = arcs_of(self._live)
        hops = hop_counts(arcs)
        self._costs = hops + deepening_calls(arcs, hops)
