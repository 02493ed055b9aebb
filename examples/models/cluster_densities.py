"""Each cluster has an edge density of its own, which is summed out. There are no bridges."""

from typing import Any

import jax.numpy as jnp
import numpyro.distributions as dist
from jax.scipy.special import gammaln
from numpyro import sample

from hierarchy_ppl import ModelError, World
from hierarchy_ppl import distributions as hd


def density(size: Any, state_sums: Any, edge_sums: Any, *, across: Any) -> Any:
    """The cluster's pairs under a uniform density, less what `Edges` gave them."""
    edges, gaps = edge_sums[0], size * (size - 1) / 2 - edge_sums[0]
    own = gammaln(1 + edges) + gammaln(1 + gaps) - gammaln(2 + edges + gaps)
    return own - edges * jnp.log(across) - gaps * jnp.log1p(-across)


def model(world: World) -> Any:
    if world.hidden:
        raise ModelError("This model counts every pair as seen, so it takes no hidden pairs.")
    cluster = sample("cluster", hd.ChineseRestaurant(world.num_states))
    across, seen = sample("across", dist.Beta(1.0, 1.0)), world.observed("edges")
    sample("edges", hd.Edges(world, cluster, across, 1.0), obs=seen)
    ones = jnp.ones(len(world.edges))
    sample("inside", hd.ClusterFactor(world, cluster, density, edges=ones, across=across), obs=True)
    sample("connected", hd.Connectivity(world, cluster, seen, jnp.inf), obs=True)
    return cluster
