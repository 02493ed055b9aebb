"""Press when a step crosses a boundary, or else lapse, and press at a rate of one's own."""

import numpyro.distributions as dist
from jax import Array
from numpyro import sample

from hierarchy_ppl import Choices

THEORY = "tomov_walks"  # whose boundaries `choices` holds
DEFAULTS: dict[str, float] = {"rate": 0.2}


def model(choices: Choices) -> Array:
    epsilon = sample("epsilon", dist.Uniform(0.0, 1.0))  # the chance of following the theory
    rate = sample("rate", dist.Uniform(0.0, 1.0))  # the chance of a press on a lapse
    is_press = choices.terms["is_press"]
    lapsed = rate * is_press + (1 - rate) * (1 - is_press)
    return epsilon * choices.predicted() + (1 - epsilon) * lapsed
