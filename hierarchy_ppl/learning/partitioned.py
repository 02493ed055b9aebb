"""Theories that amount to a choice of partition."""

import numpy as np
from numpy.typing import NDArray

from hierarchy_ppl.learning.theory import Partitions, Theory, checked_partitions, moves_from
from hierarchy_ppl.planning import Hierarchy
from hierarchy_ppl.planning.batch import mean_first_steps
from hierarchy_ppl.solway.regions import border_scores
from hierarchy_ppl.worlds.topology import State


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
        return border_scores(self.world, *checked_partitions(self))

    def boundary_score(self, first: State, second: State) -> float:
        rows, weights = checked_partitions(self)
        apart = rows[:, self.world.index(first)] != rows[:, self.world.index(second)]
        return float(weights @ apart)

    def next_move_probabilities(self, start: State, goal: State) -> dict[State, float]:
        if not (moves := moves_from(self.world, start, goal)):
            return {}
        steps = mean_first_steps(self.world, *checked_partitions(self), start, goal)
        return {move: steps[move] for move in moves}

    def hierarchy(self) -> Hierarchy:
        rows, weights = checked_partitions(self)
        return Hierarchy(self.world, rows[weights.argmax()])

    @property
    def plans_moves(self) -> bool:  # type: ignore[override]
        return type(self).next_move_probabilities is PartitionTheory.next_move_probabilities


class SearchingTheory(PartitionTheory):
    """One whose search prefers a partition to its mirror images only by the seed."""


def equally_likely(rows: NDArray[np.int64]) -> Partitions:
    return rows, np.full(len(rows), 1 / len(rows))
