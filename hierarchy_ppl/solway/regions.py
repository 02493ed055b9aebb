"""The regions of a partition, with their entrances and exits."""

from collections.abc import Hashable, Iterable, Mapping
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hierarchy_ppl.errors import InputError
from hierarchy_ppl.planning import Hierarchy
from hierarchy_ppl.solway.graphs import Arcs, arcs_of, connected_regions
from hierarchy_ppl.worlds.terminal import is_passable, passable, with_terminal_scores
from hierarchy_ppl.worlds.topology import State
from hierarchy_ppl.worlds.world import World

Partition = Hierarchy | Mapping[Any, Any] | Iterable[Any]


class Region(NamedTuple):
    """A connected set of states. It has one option for each exit.

    Attributes
    ----------
    states
    entrances
        Its states that have a neighbour outside it.
    exits
        The states outside it that have a neighbour in it.
    """

    states: tuple[State, ...]
    entrances: tuple[State, ...]
    exits: tuple[State, ...]


def regions_of(world: World, partition: Partition, *, split: bool = False) -> list[Region]:
    """List a partition's regions, in the order of their first states. Terminal states are in none.

    Parameters
    ----------
    partition
        A `Hierarchy`, a mapping from state to cluster, or clusters in the order of `world.nodes`.
    split
        Treat each piece of a disconnected cluster as a region, instead of refusing it.

    Examples
    --------
    >>> import networkx as nx
    >>> regions_of(World(nx.path_graph("abc")), [0, 0, 1])[0]
    Region(states=('a', 'b'), entrances=('b',), exits=('c',))
    """
    live = passable(world)
    arcs = arcs_of(live)
    labels = region_labels(world, arcs, partition, split)
    parts: list[tuple[set[int], ...]] = [(set(), set(), set()) for _ in range(labels.max() + 1)]
    for state, region in enumerate(labels):
        parts[region][0].add(state)
    crossing = labels[arcs.sources] != labels[arcs.targets]
    for source, target in zip(arcs.sources[crossing], arcs.targets[crossing], strict=True):
        parts[labels[source]][1].add(source)
        parts[labels[source]][2].add(target)
    return [
        Region(*(tuple(live.nodes[state] for state in sorted(part)) for part in region))
        for region in parts
    ]


def region_labels(world: World, arcs: Arcs, partition: Partition, split: bool) -> NDArray[np.int64]:
    """Each passable state's region, numbered in order of first appearance. `arcs` join those."""
    given = partition.partition if isinstance(partition, Hierarchy) else partition
    named = Hierarchy(world, given).partition
    numbers: dict[Hashable, int] = {}
    states = list(compress(world.nodes, is_passable(world)))
    clusters = np.array([numbers.setdefault(named[state], len(numbers)) for state in states])
    regions = connected_regions(arcs, clusters)
    if not split and regions.max() > clusters.max():
        stray = np.flatnonzero(regions != clusters)[0]
        first = np.flatnonzero(clusters == clusters[stray])[0]
        raise InputError(
            f"Regions must be connected, but no path inside their cluster joins "
            f"{states[first]!r} and {states[stray]!r}. Give each piece its own cluster, "
            "or ask for the split (--split, split=True)."
        )
    return regions


def exit_counts(arcs: Arcs, regions: NDArray[np.int64]) -> NDArray[np.int64]:
    """The number of options that each region has."""
    size = len(regions)
    crossing = regions[arcs.sources] != regions[arcs.targets]
    options = np.unique(regions[arcs.sources[crossing]] * size + arcs.targets[crossing])
    return np.bincount(options // size, minlength=regions.max() + 1)


def exit_shares(arcs: Arcs, partitions: NDArray[Any], weights: NDArray[Any]) -> NDArray[np.float64]:
    """The total weight of the partitions in which each state is an end of a cut edge."""
    shares = np.zeros(partitions.shape[1])
    for regions, weight in zip(partitions, weights, strict=True):
        shares[np.unique(arcs.sources[regions[arcs.sources] != regions[arcs.targets]])] += weight
    return shares


def border_scores(
    world: World, partitions: NDArray[Any], weights: NDArray[Any]
) -> dict[State, float]:
    """`exit_shares` as subgoal scores. A border with a terminal state leads nowhere, so is none."""
    live = passable(world)
    shares = exit_shares(arcs_of(live), partitions[:, is_passable(world)], weights)
    return with_terminal_scores(world, dict(zip(live.nodes, shares, strict=True)))
