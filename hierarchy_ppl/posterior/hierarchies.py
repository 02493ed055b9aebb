"""Between arrays and the objects that users hold."""

from collections.abc import Hashable, Iterable

import numpy as np

from hierarchy_ppl.planning import Hierarchy
from hierarchy_ppl.posterior.partitions import Array
from hierarchy_ppl.worlds.world import World


def as_hierarchy(
    world: World, labels: Array, upper: Iterable[Array] = (), bridges: Array | None = None
) -> Hierarchy:
    """`bridges` picks from `world.pairs`. A level that is one cluster pads a shallower draw."""
    nodes = world.nodes
    pairs = [] if bridges is None else np.asarray(world.pairs)[bridges].tolist()
    return Hierarchy(
        world,
        labels,
        bridges=[(nodes[first], nodes[second]) for first, second in pairs],
        upper=[level for level in upper if level.any()],
    )


def labels_of(hierarchy: Hierarchy, level: int = 0) -> Array:
    """The states' clusters at one level, numbered in order of first appearance."""
    numbers: dict[Hashable, int] = {}
    labels = (hierarchy.partition, *hierarchy.upper)[level].values()
    return np.array([numbers.setdefault(label, len(numbers)) for label in labels])


def edges_of(world: World) -> Array:
    """The rows of `world.pairs` that are seen edges."""
    return np.asarray(world.pairs)[: len(world.edges)]
