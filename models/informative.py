"""An agent who expects dense clusters, with few edges and few tasks between them.

`strength` is the number of imagined observations behind each expectation.
"""

from typing import Any

import numpyro.distributions as dist
from jax import Array

from hierarchy_ppl import World
from hierarchy_ppl.distributions import swap_priors
from hierarchy_ppl.models import tomov


def model(world: World, *, strength: float = 10.0, **parameters: Any) -> Array:
    with swap_priors(
        p=dist.Beta(0.8 * strength, 0.2 * strength),
        q=dist.Beta(0.1 * strength, 0.9 * strength),
        p_task=dist.Beta(0.2 * strength, 0.8 * strength),
    ):
        return tomov.model(world, **parameters)
