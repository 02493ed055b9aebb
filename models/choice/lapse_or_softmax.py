"""For moves and named states in one fit: `lapse` for the first, and `softmax` for the second."""

import jax.numpy as jnp
from jax import Array

from hierarchy_ppl import Choices
from hierarchy_ppl.models.choice import lapse, softmax

THEORY = "solway"  # whose predictions and scores `choices` holds


def model(choices: Choices) -> Array:
    is_named = choices.terms["subgoal"] + choices.terms["bus_stop"] > 0
    return jnp.where(is_named, softmax.model(choices), lapse.model(choices))
