"""Name a subgoal or a bus stop by a softmax of five theories' scores, each with its own weight."""

import numpyro.distributions as dist
from jax import Array
from numpyro import sample

from hierarchy_ppl import Choices

THEORY = "chance"  # it reads the theories' scores by name instead
SCORES = ("degree", "solway", "rrtd_iddfs", "tomov", "betweenness")
VARYING: list[str] = []  # the weights are the same for everyone


def model(choices: Choices) -> Array:
    parts = [sample(name, dist.Normal(0.0, 2.0)) * choices.terms[name] for name in SCORES]
    return choices.logit(sum(parts))
