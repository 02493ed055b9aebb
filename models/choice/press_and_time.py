"""For presses and response times in one fit, each by its own model."""

import jax.numpy as jnp
from jax import Array

from hierarchy_ppl import Choices
from hierarchy_ppl.models.choice import press, response_time

THEORY = "tomov_walks"  # whose boundaries and surprise `choices` holds
VARYING: list[str] = ["epsilon", "log_ms"]  # the other parameters are the same for everyone
SPREAD_SCALES = response_time.SPREAD_SCALES
DEFAULTS = press.DEFAULTS | response_time.DEFAULTS


def model(choices: Choices) -> Array:
    return jnp.where(choices.terms["press"] > 0, press.model(choices), response_time.model(choices))
