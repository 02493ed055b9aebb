"""Chance, the shortest-path planner, and subgoal scores from graph theory. None of them learns."""

import numpy as np
from numpy.typing import NDArray

from hierarchy_ppl.compiled import compiled
from hierarchy_ppl.errors import InputError
from hierarchy_ppl.learning.partitioned import Partitions, PartitionTheory, equally_likely
from hierarchy_ppl.learning.theory import Theory, by_state, in_proportion, moves_from
from hierarchy_ppl.rivals.walks import MAX_DENSE_STATES, adjacency
from hierarchy_ppl.solway.graphs import Arcs, arcs_of, hop_counts, task_counts
from hierarchy_ppl.worlds.terminal import passable, with_terminal_scores
from hierarchy_ppl.worlds.topology import State
from hierarchy_ppl.worlds.world import World


class Chance(Theory):
    """No preference of any kind."""

    name = "chance"
    guesses = True

    def subgoal_scores(self) -> dict[State, float]:
        return with_terminal_scores(self.world, dict.fromkeys(self.world.nodes, 0.0))

    def boundary_score(self, first: State, second: State) -> float:
        return 0.5 * (self.world.index(first) != self.world.index(second))

    def next_move_probabilities(self, start: State, goal: State) -> dict[State, float]:
        return in_proportion(dict.fromkeys(moves_from(self.world, start, goal), 1.0))

    def reward_estimates(self) -> dict[State, float]:
        return dict.fromkeys(self.world.nodes, 0.0)


class Flat(PartitionTheory):
    """One cluster, and so a uniformly chosen shortest path."""

    name = "flat"
    plans_subgoals = True

    def partitions(self) -> Partitions:
        return equally_likely(np.zeros((1, self.world.num_states), dtype=np.int64))


class _FixedScores(Theory):
    def setup(self) -> None:
        live = passable(self.world)
        self._scores = by_state(live, self._score(live))

    def subgoal_scores(self) -> dict[State, float]:
        return with_terminal_scores(self.world, self._scores)

    def _score(self, world: World) -> NDArray[np.float64]:
        raise NotImplementedError


class Degree(_FixedScores):
    """ln of the share of the other states that are neighbours."""

    name = "degree"

    def _score(self, world: World) -> NDArray[np.float64]:
        degrees = np.diff(arcs_of(world).offsets)
        with np.errstate(divide="ignore"):
            return np.log(degrees / max(len(degrees) - 1, 1))


class Betweenness(_FixedScores):
    """ln of the mean share of a task's shortest paths that hold a state, ends included."""

    name = "betweenness"
    max_states = 5_000
    needs_connected = True

    def _score(self, world: World) -> NDArray[np.float64]:
        arcs, counts = arcs_of(world), task_counts(world)
        with np.errstate(divide="ignore"):
            return np.log(_traffic(arcs, hop_counts(arcs), counts) / max(counts.sum(), 1))


class QCut(_FixedScores):
    """Minus the square of a state's entry in the second eigenvector: high near the spectral cut."""

    name = "qcut"
    max_states = MAX_DENSE_STATES
    needs_connected = True

    def _score(self, world: World) -> NDArray[np.float64]:
        if world.num_states < 2:
            raise InputError("qcut needs at least two states to cut between.")
        edges = adjacency(world)
        scale = edges.sum(axis=1) ** -0.5
        values, vectors = np.linalg.eigh(scale[:, None] * edges * scale)
        # A repeated eigenvalue has no one eigenvector, but this mean is the same in every basis.
        second = np.abs(values - values[-2]) < 1e-10
        return -np.mean(vectors[:, second] ** 2, axis=1)


@compiled
def _traffic(
    arcs: Arcs, hops: NDArray[np.int16], counts: NDArray[np.float64]
) -> NDArray[np.float64]:
    """Brandes's accumulation, with a weight for each task."""
    size = len(hops)
    total = np.zeros(size)
    for start in range(size):
        outwards = np.argsort(hops[start])
        routes = np.zeros(size)
        routes[start] = 1.0
        for state in outwards:
            for other in arcs.targets[arcs.offsets[state] : arcs.offsets[state + 1]]:
                if hops[start, other] < hops[start, state]:
                    routes[state] += routes[other]
        through = counts[start].copy()
        for state in outwards[::-1]:
            for other in arcs.targets[arcs.offsets[state] : arcs.offsets[state + 1]]:
                if hops[start, other] < hops[start, state]:
                    through[other] += through[state] * routes[other] / routes[state]
        total += through
    return total
