"""Learn the graph and its hierarchy from walks. The hidden pairs are latent edges."""

from collections.abc import Callable
from functools import partial
from math import inf
from typing import Any

from jax import Array
from numpyro import handlers, sample

from hierarchy_ppl import World
from hierarchy_ppl import distributions as hd
from hierarchy_ppl.models import tomov


def model(world: World, *, penalty: float = inf, **parameters: Any) -> Array:
    return with_walks(partial(tomov.model, world, **parameters), world, penalty)


def with_walks(base: Callable[[], Array], world: World, penalty: float) -> Array:
    """All of the model `base` but its connectivity, which is scored on the completed graph."""
    with handlers.block(hide=["connected"]), handlers.trace() as sites:
        cluster = base()
    graph = sample("graph", hd.HiddenEdges(sites["edges"]["fn"], sites["edges"]["value"]))
    sample("connected", hd.Connectivity(world, cluster, graph, penalty), obs=True)
    sample("walks", hd.Walks(world, graph), obs=True)
    return cluster
