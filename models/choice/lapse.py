"""With probability `epsilon`, do as the theory predicts, and otherwise lapse.

This fits `flat`, and every rival that makes moves.
"""

import numpyro.distributions as dist
from jax import Array
from numpyro import sample

from hierarchy_ppl import Choices

THEORY = "flat"  # whose predictions `choices` holds


def model(choices: Choices) -> Array:
    epsilon = sample("epsilon", dist.Uniform(0.0, 1.0))  # the chance of following the theory
    return epsilon * choices.predicted() + (1 - epsilon) * choices.chance
