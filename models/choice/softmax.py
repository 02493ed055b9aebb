"""Name a subgoal or a bus stop by a softmax of a theory's scores, as in Correa et al. (2023)."""

import numpyro.distributions as dist
from jax import Array
from numpyro import sample

from hierarchy_ppl import Choices

THEORY = "betweenness"  # whose scores `choices` holds


def model(choices: Choices) -> Array:
    beta = sample("beta", dist.Normal(0.0, 2.0))  # the weight on the standardised score
    return choices.softmax(beta)
