"""A plain block model of the graph alone: no links, no bridges, no tasks and no rewards."""

from math import inf

import numpyro.distributions as dist
from jax import Array
from numpyro import sample

from hierarchy_ppl import World
from hierarchy_ppl import distributions as hd


def model(world: World, *, alpha: float = 1.0, penalty: float = inf) -> Array:
    cluster = sample("cluster", hd.ChineseRestaurant(world.num_states, alpha))
    p = sample("p", dist.Beta(1.0, 1.0))
    q = sample("q", dist.Beta(1.0, 1.0))
    edges = sample("edges", hd.Edges(world, cluster, p, q), obs=world.observed("edges"))
    sample("connected", hd.Connectivity(world, cluster, edges, penalty), obs=True)
    return cluster
