"""The hierarchy-discovery model of Tomov et al. (2020), as the paper's equations have it."""

from math import inf

import numpyro.distributions as dist
from jax import Array
from numpyro import sample

from hierarchy_ppl import World
from hierarchy_ppl import distributions as hd


def model(
    world: World,
    *,
    alpha: float = 1.0,
    penalty: float = inf,
    theta_mean: float | None = None,
    theta_sd: float | None = None,
    mu_sd: float | None = None,
    reward_sd: float | None = None,
) -> Array:
    cluster = sample("cluster", hd.ChineseRestaurant(world.num_states, alpha))

    p_high = sample("p_high", dist.Beta(1.0, 1.0))  # density of the cluster graph
    links = sample("links", hd.Links(world, cluster, p_high))
    bridges = sample("bridges", hd.Bridges(world, cluster, links))

    p = sample("p", dist.Beta(1.0, 1.0))  # density inside a cluster
    q = sample("q", dist.Beta(1.0, 1.0))  # thinning of edges across clusters
    edges = sample("edges", hd.Edges(world, cluster, p, q, bridges), obs=world.observed("edges"))
    sample("connected", hd.Connectivity(world, cluster, edges, penalty), obs=True)

    p_task = sample("p_task", dist.Beta(1.0, 1.0))  # weight of a goal in another cluster
    sample("tasks", hd.Tasks(world, cluster, p_task), obs=world.observed("tasks"))

    given = theta_mean, theta_sd, mu_sd, reward_sd
    theta_mean, theta_sd, mu_sd, reward_sd = hd.reward_priors(world, *given)  # None: to scale
    # There can be as many clusters as states. The labels that are not in use keep their prior.
    theta = sample("theta", dist.Normal(theta_mean, theta_sd).expand([world.num_states]).to_event())
    mu = sample("mu", hd.StateMeans(cluster, theta, mu_sd))
    sample("rewards", hd.Rewards(world, mu, reward_sd), obs=world.observed("rewards"))
    return cluster
