"""With probability `epsilon`, plan on a hierarchy drawn from the posterior, and otherwise lapse."""

import numpyro.distributions as dist
from jax import Array
from numpyro import sample

from hierarchy_ppl import Choices

THEORY = "tomov"  # whose predictions `choices` holds


def model(choices: Choices) -> Array:
    epsilon = sample("epsilon", dist.Uniform(0.0, 1.0))  # the chance of following the plan
    alpha = sample("alpha", dist.LogNormal(0.0, 2.0))  # the partition prior's concentration
    return epsilon * choices.predicted(alpha) + (1 - epsilon) * choices.chance
