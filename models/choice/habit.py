"""A logit with no hierarchy in it, which repeats earlier moves and favours short ways."""

import jax.numpy as jnp
import numpyro.distributions as dist
from jax import Array
from jax.typing import ArrayLike
from numpyro import sample

from hierarchy_ppl import Choices

THEORY = "chance"  # it uses no theory's predictions
VARYING: list[str] = ["gain"]  # the other parameters are the same for everyone
CENTRED: list[str] = ["gain"]  # the median participant's is 0
DEFAULTS: dict[str, float] = {"shortest": 1.0, "learning": 0.3, "is_goal": 1.0, "distance": -0.1}
DEFAULTS |= {"chunk": 0.3, "cost": -0.2, "task": 0.2, "state": 0.1}


def model(choices: Choices, extra: ArrayLike = 0.0) -> Array:
    def weighted(term: str) -> Array:
        return sample(term, dist.Normal(0.0, 2.0)) * choices.terms[term]

    gain = sample("gain", dist.Normal(0.0, 1.0))  # how much a person heeds the goal, as a logarithm
    learning = sample("learning", dist.Normal(0.0, 2.0)) * jnp.log((choices.practice + 1) / 40)
    directed = weighted("shortest") + learning * choices.terms["shortest"] + extra
    directed += weighted("is_goal") + weighted("distance") + weighted("chunk") + weighted("cost")
    return choices.logit(jnp.exp(gain) * directed + weighted("task") + weighted("state"))
