"""States, clusters and groups of clusters at once: the same process generates the links."""

from math import inf
from typing import Any

import numpyro.distributions as dist
from jax import Array
from numpyro import handlers, sample

from hierarchy_ppl import World
from hierarchy_ppl import distributions as hd
from hierarchy_ppl.models import tomov


def model(world: World, *, alpha: float = 1.0, penalty: float = inf, **parameters: Any) -> Array:
    cluster = sample("cluster", hd.ChineseRestaurant(world.num_states, alpha))
    groups = sample("cluster_2", hd.Groups(cluster, alpha))
    p_2 = sample("p_2", dist.Beta(1.0, 1.0))  # density of links inside a group
    q_2 = sample("q_2", dist.Beta(1.0, 1.0))  # thinning of links across groups
    p_top = sample("p_top", dist.Beta(1.0, 1.0))  # density of the graph of groups
    links = sample("links", hd.NestedLinks(world, cluster, groups, p_2, q_2, p_top))
    sample("connected_2", hd.GroupConnectivity(world, cluster, groups, penalty), obs=True)

    # The rest is tomov, with these in place of its own partition and links.
    given = {"cluster": cluster, "p_high": p_2, "links": links}
    with handlers.block(hide=list(given)), handlers.substitute(data=given):
        return tomov.model(world, penalty=penalty, **parameters)
