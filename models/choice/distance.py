"""A softmax on each move's distance from the goal, with no hierarchy and no habit."""

import numpyro.distributions as dist
from jax import Array
from numpyro import sample

from hierarchy_ppl import Choices

THEORY = "chance"  # it uses no theory's predictions


def model(choices: Choices) -> Array:
    beta = sample("beta", dist.Normal(0.0, 2.0))  # the fall in utility with each move to go
    return choices.logit(-beta * choices.terms["distance"])
