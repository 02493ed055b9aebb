"""The time before a move depends on the distance to go, the number of ways on, and being first."""

import jax.numpy as jnp
import numpyro.distributions as dist
from jax import Array
from jax.typing import ArrayLike
from numpyro import sample

from hierarchy_ppl import Choices

THEORY = "chance"  # it uses no theory's predictions
VARYING: list[str] = ["move_log_ms"]  # the other parameters are the same for everyone
SPREAD_SCALES: dict[str, float] = {"move_log_ms": 0.5}
DEFAULTS: dict[str, float] = {"move_log_ms": 6.0, "is_first": 0.5, "log_distance": 0.05}
DEFAULTS |= {"log_degree": 0.1, "move_practice": -0.05, "move_noise": 0.3}


def model(choices: Choices, extra: ArrayLike = 0.0) -> Array:
    # ln of the median time in milliseconds, on the 40th trial, in a corridor beside the goal.
    log_median = sample("move_log_ms", dist.Normal(6.5, 1.0)) + extra
    for term in ("is_first", "log_distance", "log_degree"):
        log_median += sample(term, dist.Normal(0.0, 0.5)) * choices.terms[term][..., :1]
    practice = sample("move_practice", dist.Normal(0.0, 0.25))  # for each unit of ln(trials)
    noise = sample("move_noise", dist.LogNormal(-1.5, 1.0))
    return choices.timed(log_median + practice * jnp.log((choices.practice + 1) / 40), noise)
