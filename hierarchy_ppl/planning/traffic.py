"""How many shortest routes pass through each state, and along each edge.

Like inference, it takes every edge to go both ways at one cost. Where several moves bring a route
nearer to its goal, they share it equally.
"""

from collections.abc import Iterable
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hierarchy_ppl.compiled import compiled
from hierarchy_ppl.worlds.topology import Topology

Array = NDArray[Any]

_WORK = 50_000_000  # states and edges searched: about a second. Beyond it, goals are sampled


@lru_cache(maxsize=2)
def usual_traffic(graph: Topology) -> Array:
    """The share of all pairs of states, for each state and then each edge."""
    everywhere = np.full(len(graph.nodes), 1 / len(graph.nodes))
    goals = zip(*_goals(graph, everywhere), strict=True)
    return _traffic(graph, ((goal, weight * everywhere) for goal, weight in goals))


def task_traffic(graph: Topology, table: Array) -> Array:
    """The same as a number of tasks, from rows like those of `world.task_table`."""
    starts, goals, counts = table[:, 0].astype(int), table[:, 1].astype(int), table[:, 2] * 1.0
    totals = np.bincount(goals, counts, size := len(graph.nodes))
    demands = (
        (goal, np.bincount(starts, counts * (goals == goal), size) * weight / totals[goal])
        for goal, weight in zip(*_goals(graph, totals), strict=True)
    )
    return _traffic(graph, demands)


def _goals(graph: Topology, weights: Array) -> tuple[Array, Array]:
    """Every state with a weight, or else a sample of them; and the weight that each stands for."""
    most, total = _WORK // (len(graph.nodes) + len(graph.edges)) + 1, weights.sum()
    if np.count_nonzero(weights) > most:
        weights = np.random.default_rng(0).multinomial(most, weights / total) * (total / most)
    return np.flatnonzero(weights), weights[weights > 0]


def _traffic(graph: Topology, demands: Iterable[tuple[int, Array]]) -> Array:
    """Each demand is a goal, and the number of routes to it from each state."""
    ends = graph.pairs[: len(graph.edges)]
    order = np.argsort(ends.ravel())
    offsets = np.searchsorted(ends.ravel()[order], np.arange(len(graph.nodes) + 1))
    arcs = offsets, ends[:, ::-1].ravel()[order], len(graph.nodes) + order // 2
    traffic = np.zeros(len(graph.nodes) + len(ends))
    for goal, demand in demands:
        _carry(*arcs, goal, demand, traffic)
    return traffic


@compiled
def _carry(
    offsets: Array, targets: Array, places: Array, goal: int, load: Array, traffic: Array
) -> None:
    """Search outwards from the goal. Then pass each state's load inwards, the furthest first."""
    distance, queue = np.full(len(load), -1), np.empty(len(load), np.int64)
    distance[goal], queue[0], head, tail = 0, goal, 0, 1
    while head < tail:
        state = queue[head]
        head += 1
        for target in targets[offsets[state] : offsets[state + 1]]:
            if distance[target] < 0:
                distance[target], queue[tail] = distance[state] + 1, target
                tail += 1
    for state in queue[:tail][::-1]:
        traffic[state] += load[state]
        ways = 0
        for arc in range(offsets[state], offsets[state + 1]):
            ways += distance[targets[arc]] < distance[state]
        for arc in range(offsets[state], offsets[state + 1]):
            if distance[targets[arc]] < distance[state]:
                load[targets[arc]] += load[state] / ways
                traffic[places[arc]] += load[state] / ways
