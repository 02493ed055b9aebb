"""Learn the graph and its hierarchy from walks. The hidden pairs are latent edges."""

from typing import Any

from jax import Array
from numpyro import handlers, sample

from hierarchy_ppl import World
from hierarchy_ppl import distributions as hd
from hierarchy_ppl.models import tomov


def model(world: World, *, penalty: float = 100.0, **parameters: Any) -> Array:
    # All of tomov but its connectivity, which is now scored on the completed graph.
    with handlers.block(hide=["connected"]), handlers.trace() as sites:
        cluster = tomov.model(world, **parameters)
    graph = sample("graph", hd.HiddenEdges(sites["edges"]["fn"], sites["edges"]["value"]))
    sample("connected", hd.Connectivity(world, cluster, graph, penalty), obs=True)
    sample("walks", hd.Walks(world, graph), obs=True)
    return cluster
