"""The model as the authors' MATLAB code has it: clusters are linked wherever an edge joins them.

The links follow from the seen edges, so this model cannot generate worlds.
"""

from typing import Any

from jax import Array
from numpyro import handlers, sample

from hierarchy_ppl import World
from hierarchy_ppl.distributions import AdjacentLinks
from hierarchy_ppl.models import tomov


def model(world: World, **parameters: Any) -> Array:
    with handlers.trace() as sites:
        cluster = tomov.model(world, **parameters)
    sample("adjacent", AdjacentLinks(world, cluster, sites["bridges"]["value"]), obs=True)
    return cluster
