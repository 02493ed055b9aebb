"""Theories that amount to a choice of partition."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from hierarchy_ppl.errors import ModelError
from hierarchy_ppl.learning.theory import Theory, by_state, moves_from
from hierarchy_ppl.planning import Hierarchy
from hierarchy_ppl.planning.batch import mean_first_steps
from hierarchy_ppl.solway.graphs import arcs_of
from hierarchy_ppl.solway.regions import exit_shares
from hierarchy_ppl.worlds.topology import State

Partitions = tuple[NDArray[np.integer[Any]], NDArray[np.float64]]

MAX_REMEMBERED_STATES = 200_000  # summed over the partitions whose answers are kept


class PartitionTheory(Theory):
    """A theory that defines `partitions`, and gets four more predictions from it.

    A subgoal score is the probability that the state is on a border, and a boundary score that
    two states are in different clusters. Moves are those of hierarchical breadth-first search.

    Examples
    --------
    >>> import networkx as nx
    >>> from hierarchy_ppl import World
    >>> class Halves(PartitionTheory):
    ...     def partitions(self):
    ...         return [[0, 0, 1, 1]], [1.0]
    >>> Halves(World(nx.path_graph("abcd"))).subgoal_scores()
    {'a': 0.0, 'b': 1.0, 'c': 1.0, 'd': 0.0}
    """

    def subgoal_scores(self) -> dict[State, float]:
        return by_state(self.world, exit_shares(arcs_of(self.world), *self._weighted_rows()))

    def boundary_score(self, first: State, second: State) -> float:
        rows, weights = self._weighted_rows()
        apart = rows[:, self.world.index(first)] != rows[:, self.world.index(second)]
        return float(weights @ apart)

    def next_move_probabilities(self, start: State, goal: State) -> dict[State, float]:
        if not moves_from(self.world, start, goal):
            return {}
        return mean_first_steps(self.world, *self._weighted_rows(), start, goal)

    def hierarchy(self) -> Hierarchy:
        rows, weights = self._weighted_rows()
        return Hierarchy(self.world, rows[weights.argmax()])

    def _weighted_rows(self) -> Partitions:
        given = self.partitions()
        rows, weights = np.asarray(given[0]), np.asarray(given[1], dtype=float)
        fits = rows.shape == (*weights.shape, self.world.num_states) and rows.ndim == 2
        if not fits or not abs(weights.sum() - 1) < 1e-4 or weights.min() < 0:
            raise ModelError(
                f"{self.name}.partitions must return rows of {self.world.num_states} cluster "
                "numbers, and one probability per row, summing to 1."
            )
        return rows, weights / weights.sum()


def equally_likely(rows: NDArray[np.int64]) -> Partitions:
    return rows, np.full(len(rows), 1 / len(rows))
