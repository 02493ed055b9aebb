"""A world's graph and tasks as the arrays that compiled code reads."""

from typing import NamedTuple

import networkx as nx
import numpy as np
from numpy.typing import NDArray

from hierarchy_ppl import limits
from hierarchy_ppl.compiled import compiled
from hierarchy_ppl.errors import InputError
from hierarchy_ppl.worlds.terminal import passable
from hierarchy_ppl.worlds.world import World


class Arcs(NamedTuple):
    """Both directions of every edge. The arcs out of v are `offsets[v]` to `offsets[v + 1]`."""

    offsets: NDArray[np.int64]
    sources: NDArray[np.int64]
    targets: NDArray[np.int64]
    edges: NDArray[np.int64]  # positions in `world.edges`


def arcs_of(world: World) -> Arcs:
    ends = np.asarray(world.pairs[: len(world.edges)], dtype=np.int64)
    sources, targets = ends.ravel(), ends[:, ::-1].ravel()
    order = np.lexsort((targets, sources))
    offsets = np.searchsorted(sources[order], np.arange(world.num_states + 1))
    return Arcs(offsets, sources[order], targets[order], order // 2)


def require_size(world: World, model: str, most: int) -> None:
    if not isinstance(world, World):
        raise InputError(f"{model} needs a World, not a {type(world).__name__}; use World(graph).")
    limits.SizeLimit(model, most).check(world.num_states)


def require_connected(world: World, model: str) -> None:
    pieces = nx.number_connected_components(passable(world).graph)
    if pieces > 1:
        raise InputError(
            f"The graph has {pieces:,} pieces, and {model} needs a route between every two "
            "states. Run it on one piece at a time."
        )


def task_counts(world: World) -> NDArray[np.float64]:
    """How often each (start, goal) is a task; once each if the world has no task with a move."""
    counts = np.zeros((world.num_states, world.num_states))
    starts, goals, repeats = np.asarray(world.task_table).T
    np.add.at(counts, (starts.astype(int), goals.astype(int)), repeats * (starts != goals))
    return counts if counts.any() else 1.0 - np.eye(world.num_states)


@compiled
def hop_counts(arcs: Arcs) -> NDArray[np.int16]:
    """The number of moves between every two states, or -1."""
    size = len(arcs.offsets) - 1
    hops = np.full((size, size), -1, dtype=np.int16)
    queue = np.empty(size, dtype=np.int64)
    for source in range(size):
        hops[source, source], queue[0] = 0, source
        head, tail = 0, 1
        while head < tail:
            state = queue[head]
            head += 1
            for other in arcs.targets[arcs.offsets[state] : arcs.offsets[state + 1]]:
                if hops[source, other] < 0:
                    hops[source, other] = hops[source, state] + 1
                    queue[tail] = other
                    tail += 1
    return hops


@compiled
def connected_regions(arcs: Arcs, labels: NDArray[np.int64]) -> NDArray[np.int64]:
    """Split each cluster into its pieces, numbered in order of first appearance."""
    regions = np.full(len(labels), -1, dtype=np.int64)
    stack = np.empty(len(labels), dtype=np.int64)
    count = 0
    for first in range(len(labels)):
        if regions[first] >= 0:
            continue
        regions[first], stack[0] = count, first
        top = 1
        while top:
            top -= 1
            state = stack[top]
            for arc in range(arcs.offsets[state], arcs.offsets[state + 1]):
                other = arcs.targets[arc]
                if regions[other] < 0 and labels[other] == labels[first]:
                    regions[other], stack[top] = count, other
                    top += 1
        count += 1
    return regions
