"""Rows of labels as hierarchies to plan on."""

from collections.abc import Iterable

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
