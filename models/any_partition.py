"""Only the prior over connected partitions, which learns nothing from edges, tasks or rewards.

With `inertia=1` in `fit`, each person's hierarchy then comes from their answers alone.
"""

from math import inf

from jax import Array
from numpyro import sample

from hierarchy_ppl import World
from hierarchy_ppl import distributions as hd


def model(world: World, *, alpha: float = 1.0) -> Array:
    cluster = sample("cluster", hd.ChineseRestaurant(world.num_states, alpha))
    sample("connected", hd.Connectivity(world, cluster, world.observed("edges"), inf), obs=True)
    return cluster
