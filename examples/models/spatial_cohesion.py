"""Clusters are compact in space: each pays for its states' squared distances from its centre."""

from typing import Any

import numpy as np
from numpyro import sample
from scipy.spatial.distance import cdist

from hierarchy_ppl import World
from hierarchy_ppl import distributions as hd
from hierarchy_ppl.models import tomov


def spread(size: Any, state_sums: Any, edge_sums: Any, *, strength: Any) -> Any:
    return -0.5 * strength * (state_sums[2] - (state_sums[0] ** 2 + state_sums[1] ** 2) / size)


def model(world: World, *, strength: float = 1.0) -> Any:
    cluster = tomov.model(world)
    xy = np.array([world.graph.nodes[state]["pos"] for state in world.nodes], float)
    xy *= 3 / np.median(cdist(xy, xy))  # so that the map's units do not matter
    table = np.column_stack([xy, (xy**2).sum(axis=1)])
    factor = hd.ClusterFactor(world, cluster, spread, states=table, strength=strength)
    sample("spread", factor, obs=True)
    return cluster
