"""On each trial, plan hierarchically, take a shortest path, or lapse."""

import numpyro.distributions as dist
from jax import Array
from numpyro import sample

from hierarchy_ppl import Choices

THEORY = "tomov"  # whose predictions `choices` holds


def model(choices: Choices) -> Array:
    epsilon = sample("epsilon", dist.Uniform(0.0, 1.0))  # the chance of following the plan
    alpha = sample("alpha", dist.LogNormal(0.0, 2.0))  # the partition prior's concentration
    weight = sample("weight", dist.Uniform(0.0, 1.0))  # the chance that the plan is hierarchical
    planned = weight * choices.predicted(alpha) + (1 - weight) * choices.flat
    return epsilon * planned + (1 - epsilon) * choices.chance
