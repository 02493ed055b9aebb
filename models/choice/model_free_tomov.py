"""Each move comes from a hierarchical plan, from values learned by Q-learning, or from a lapse."""

import numpyro.distributions as dist
from jax import Array
from numpyro import sample

from hierarchy_ppl import Choices

THEORY = "tomov"  # whose predictions `choices` holds
VARYING: list[str] = ["epsilon", "weight"]  # the other parameters are the same for everyone
DEFAULTS: dict[str, float] = {"beta": 10.0}


def model(choices: Choices) -> Array:
    epsilon = sample("epsilon", dist.Uniform(0.0, 1.0))  # the chance of no lapse
    alpha = sample("alpha", dist.LogNormal(0.0, 2.0))  # the partition prior's concentration
    weight = sample("weight", dist.Uniform(0.0, 1.0))  # the chance that a move is planned
    beta = sample("beta", dist.LogNormal(2.0, 1.5))  # 1 / q_learning's temperature
    learned = choices.logit(beta * choices.terms["value"])
    chosen = weight * choices.predicted(alpha) + (1 - weight) * learned
    return epsilon * chosen + (1 - epsilon) * choices.chance
