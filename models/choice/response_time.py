"""Respond later to a step that is surprising, and sooner with practice."""

import jax.numpy as jnp
import numpyro.distributions as dist
from jax import Array
from numpyro import sample

from hierarchy_ppl import Choices

THEORY = "tomov_walks"  # whose surprise `choices` holds
VARYING: list[str] = ["log_ms", "slowing"]  # the other parameters are the same for everyone
SPREAD_SCALES: dict[str, float] = {"log_ms": 0.5, "slowing": 0.1}
DEFAULTS: dict[str, float] = {"log_ms": 6.4, "slowing": 0.05, "practice": -0.05, "noise": 0.2}


def model(choices: Choices) -> Array:
    # ln of the median time in milliseconds, on the 100th step, at two bits of surprise.
    log_ms = sample("log_ms", dist.Normal(6.5, 1.0))
    slowing = sample("slowing", dist.Normal(0.0, 0.25))  # the change in log time for each bit
    practice = sample("practice", dist.Normal(0.0, 0.25))  # and for each unit of ln(steps)
    noise = sample("noise", dist.LogNormal(-1.5, 1.0))
    log_median = log_ms + slowing * (choices.surprise() - 2)
    return choices.timed(log_median + practice * jnp.log((choices.practice + 1) / 100), noise)
