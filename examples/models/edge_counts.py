"""Counts on edges: Poisson, in proportion to both ends' totals, at one rate inside clusters."""

from typing import Any

import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
from numpyro import factor, sample
from scipy.special import gammaln

from hierarchy_ppl import World
from hierarchy_ppl import distributions as hd


def gain(size: Any, state_sums: Any, edge_sums: Any, *, inside: Any, across: Any) -> Any:
    """What the pairs of one cluster gain by having the rate `inside`, and not `across`."""
    expected = (state_sums[0] ** 2 - state_sums[1]) / 2
    return edge_sums[0] * jnp.log(inside / across) - expected * (inside - across)


def model(world: World) -> Any:
    counts = np.array([world.graph.edges[edge]["count"] for edge in world.edges], float)
    totals = np.array([world.graph.degree(state, "count") for state in world.nodes], float)
    weights = totals / np.sqrt(totals.sum())
    cluster = sample("cluster", hd.ChineseRestaurant(world.num_states))
    inside, across = (
        sample("w_in", dist.LogNormal(1, 1.5)),
        sample("w_out", dist.LogNormal(-1, 1.5)),
    )
    # All pairs at the rate `across`.
    constant = np.sum(totals * np.log(np.where(totals, weights, 1))) - gammaln(counts + 1).sum()
    expected = (weights.sum() ** 2 - (weights**2).sum()) / 2
    factor("counts", constant + counts.sum() * jnp.log(across) - expected * across)
    table, rates = np.column_stack([weights, weights**2]), {"inside": inside, "across": across}
    sample(
        "gain",
        hd.ClusterFactor(world, cluster, gain, states=table, edges=counts, **rates),
        obs=True,
    )
    sample("connected", hd.Connectivity(world, cluster, world.observed("edges"), jnp.inf), obs=True)
    return cluster
