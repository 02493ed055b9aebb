"""Posteriors made of invented draws, for testing what comes after inference."""

import numpy as np

from hierarchy_ppl.posterior import Posterior
from hierarchy_ppl.posterior.partitions import in_order, pieces


def posterior_of(world, cluster, sites=None, **more):
    settings = {"method": "mcmc", "model": "tomov", "parameters": {}, "seed": 0, "seconds": {}}
    return Posterior(world, {"cluster": cluster, **(sites or {})}, **settings | more)


def noisy_draws(world, labels, shape=(4, 200), noise=0.1, seed=0):
    """Independent draws in which some states join a neighbour's cluster. Clusters are connected."""
    rng = np.random.default_rng(seed)
    edges = world.pairs[: len(world.edges)]
    draws = np.tile(np.asarray(labels, dtype=np.int32), (*shape, 1))
    for row in draws.reshape(-1, world.num_states):
        if len(edges):
            chosen = edges[rng.integers(len(edges), size=rng.poisson(noise * len(row)))]
            movers, hosts = rng.permuted(chosen, axis=1).T
            row[movers] = row[hosts]
        row[:] = in_order(pieces(row, edges))
    return draws


def communities(world):
    return np.unique([str(c) for _, c in world.graph.nodes(data="community")], return_inverse=True)[
        1
    ]


def full_posterior(world, labels, shape=(4, 200), noise=0.1, **more):
    """With every site of the built-in model."""
    rng = np.random.default_rng(1)
    cluster = noisy_draws(world, labels, shape, noise)
    crosses = cluster[..., world.pairs[:, 0]] != cluster[..., world.pairs[:, 1]]
    sites = {name: rng.beta(4, 2, shape) for name in ("p", "q", "p_high", "p_task")}
    sites |= {name: rng.normal(15, 10, cluster.shape) for name in ("theta", "mu")}
    sites |= {"links": crosses, "bridges": crosses & (rng.random(crosses.shape) < 0.7)}
    more = {
        "log_density": rng.normal(-40, 2, shape),
        "seconds": {"compile": 1.5, "sampling": 0.25},
    } | more
    return posterior_of(world, cluster, sites, **more)


AWKWARD_NAMES = [
    "<img src=x>",
    "$5 or $6",
    "\"a\" 'b'",
    "=1+1",
    "東京",
    "$\\x{$",
    "\U0010fffd\0\ud800",
]
