"""States in which an episode ends. A route may end in one, and never passes through."""

from collections.abc import Mapping
from itertools import takewhile

import networkx as nx
import numpy as np
from numpy.typing import NDArray

from hierarchy_ppl.errors import InputError
from hierarchy_ppl.worlds.topology import State
from hierarchy_ppl.worlds.world import FadedCount, World

# The attribute of such a state, and its two values.
TERMINAL, GOAL, FAILURE = "terminal", "goal", "failure"


def terminal_states(world: World, kinds: tuple[str, ...] = (GOAL, FAILURE)) -> set[State]:
    marks = world.graph.nodes(data=TERMINAL)
    return {state for state, mark in marks if isinstance(mark, str) and mark in kinds}


def passable(world: World) -> World:
    """The world without its terminal states. A task that ends in one ends a move earlier."""
    if not (ends := terminal_states(world)):
        return world
    if len(ends) == world.num_states:
        raise InputError("Every state is terminal, so there is no route to pass through any.")
    graph = nx.Graph(world.graph)
    graph.remove_nodes_from(ends)
    tasks: list[tuple[State, State, float]] = []
    for start, goal, count in (task for task in world.tasks if task[0] in graph):
        last = [goal]
        if goal in ends:
            hops = nx.shortest_path_length(graph, start)
            beside = {state: hops[state] for state in world.graph[goal] if state in hops}
            last = [state for state in beside if beside[state] == min(beside.values())]
        tasks += [
            (start, end, FadedCount(count / len(last)) if last[1:] else count) for end in last
        ]
    walks = [[*takewhile(graph.has_node, walk)] for walk in world.walks if walk[0] in graph]
    return World(
        graph,
        tasks,
        [row for row in world._reward_rows() if row[0] in graph],
        [pair for pair in world.hidden if ends.isdisjoint(pair)],
        features=world.features[is_passable(world)] if world.features.size else None,
        walks=walks,
        reward_span=world.reward_span,
    )


def is_passable(world: World) -> NDArray[np.bool_]:
    ends = terminal_states(world)
    return np.array([state not in ends for state in world.nodes])


def with_terminal_scores(world: World, scores: Mapping[State, float]) -> dict[State, float]:
    """Subgoal scores for all states. Nothing follows a terminal state, so it is the worst."""
    ends = terminal_states(world)
    return {state: -np.inf if state in ends else float(scores[state]) for state in world.nodes}


def with_terminal_clusters(world: World, partitions: NDArray[np.int64]) -> NDArray[np.int64]:
    """Partitions of the passable states, with each terminal state added as a cluster of its own."""
    kept = is_passable(world)
    whole = partitions.max(axis=1, keepdims=True) + np.cumsum(~kept)
    whole[:, kept] = partitions
    return whole
