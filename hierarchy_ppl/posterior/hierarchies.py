"""Between arrays and the objects that users hold."""

from collections.abc import Hashable

import numpy as np

from hierarchy_ppl.planning import Hierarchy
from hierarchy_ppl.posterior.partitions import Array
from hierarchy_ppl.worlds.world import World


def labels_of(hierarchy: Hierarchy, level: int = 0) -> Array:
    """The states' clusters at one level, numbered in order of first appearance."""
    numbers: dict[Hashable, int] = {}
    labels = (hierarchy.partition, *hierarchy.upper)[level].values()
    return np.array([numbers.setdefault(label, len(numbers)) for label in labels])


def edges_of(world: World) -> Array:
    """The rows of `world.pairs` that are seen edges."""
    return np.asarray(world.pairs)[: len(world.edges)]
