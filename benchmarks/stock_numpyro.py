"""The `tomov` posterior as stock NumPyro can sample it: Categorical labels and one factor."""

from typing import Any

import jax.numpy as jnp
import networkx as nx
import numpy as np
import numpyro
import numpyro.distributions as dist
from jax.scipy.special import gammaln
from numpyro.infer import HMC, NUTS, DiscreteHMCGibbs, MixedHMC

from hierarchy_ppl import World


def model(world: World) -> None:
    size = world.num_states
    adjacent = nx.to_numpy_array(world.graph, weight=None)
    with numpyro.plate("states", size):
        cluster = numpyro.sample("cluster", dist.Categorical(jnp.ones(size) / size))
    p, q, p_high, p_task = (
        numpyro.sample(name, dist.Beta(1.0, 1.0)) for name in ("p", "q", "p_high", "p_task")
    )
    member = (cluster[:, None] == jnp.arange(size)) * 1.0
    sizes, together = member.sum(axis=0), member @ member.T
    # The restaurant's weight, shared among the labellings of one partition.
    score = gammaln(jnp.maximum(sizes, 1)).sum() + gammaln(size - (sizes > 0).sum() + 1.0)

    above = np.triu(np.ones((size, size)), 1)
    chance = jnp.where(together > 0, p, p * q)
    score += jnp.sum(above * jnp.log(jnp.where(adjacent > 0, chance, 1 - chance)))
    possible = jnp.outer(sizes, sizes)
    link = 1 - p_high + p_high * (member.T @ adjacent @ member) / (p * q * jnp.maximum(possible, 1))
    score += jnp.sum(above * (possible > 0) * jnp.log(link))

    reaches = together * (adjacent + np.eye(size))
    for _ in range(size.bit_length()):
        reaches = jnp.minimum(reaches @ reaches, 1.0)
    score -= 100 * jnp.sum(above * (together - reaches))

    starts, goals, counts = world.task_table[world.task_table[:, 2] > 0].T
    own = sizes[cluster[starts]]
    weights = jnp.where(cluster[starts] == cluster[goals], 1.0, p_task)
    numpyro.factor("rest", score + counts @ jnp.log(weights / (own + p_task * (size - own))))


def discrete_hmc_gibbs(world: World) -> Any:
    return DiscreteHMCGibbs(NUTS(model))


def mixed_hmc(world: World) -> Any:
    return MixedHMC(HMC(model, trajectory_length=1.2), num_discrete_updates=world.num_states)
