"""A state that the participant would make a bus stop, to shorten all trips (Solway et al. 2014)."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from hierarchy_ppl.learning.bridge_ends import pick_shares
from hierarchy_ppl.planning import Hierarchy
from hierarchy_ppl.posterior.hierarchies import edges_of, labels_of
from hierarchy_ppl.responses.response import Row
from hierarchy_ppl.responses.subgoal import NamedState
from hierarchy_ppl.worlds.world import World

_BRIDGE_DRAWS = 2_048


class BusStopPick(NamedState):
    """Uniform over the distinct ends of the bridges, or over all states if there is none."""

    name = answer = "bus_stop"
    noun, needs = "bus stop", "a bus stop"

    def options(self, world: World, trial: Row) -> list[Any]:
        return list(world.nodes)

    def probabilities(self, hierarchy: Hierarchy, trial: Row) -> Mapping[Any, float]:
        world, rng = hierarchy.world, np.random.default_rng(0)
        if hierarchy.sampled_links:
            ends = {end for bridge in hierarchy.bridges for end in bridge} or set(world.nodes)
            return dict.fromkeys(ends, 1 / len(ends))
        shares = pick_shares(edges_of(world), labels_of(hierarchy), _BRIDGE_DRAWS, rng)
        return dict(zip(world.nodes, shares, strict=True))
