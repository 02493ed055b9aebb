"""The concentration `alpha` is inferred, under a Gamma prior, and not set by hand."""

from typing import Any

import numpyro.distributions as dist
from jax import Array
from numpyro import sample

from hierarchy_ppl import World
from hierarchy_ppl.errors import InputError
from hierarchy_ppl.models import tomov


def model(world: World, *, shape: float = 2.0, rate: float = 1.0, **parameters: Any) -> Array:
    if "alpha" in parameters:
        raise InputError("This model infers alpha; set its prior's shape and rate instead.")
    alpha = sample("alpha", dist.Gamma(shape, rate))
    return tomov.model(world, alpha=alpha, **parameters)
