"""Presses and times follow how recently the state and the step were seen, and the last press."""

from collections.abc import Collection

import jax.numpy as jnp
import numpyro.distributions as dist
from jax import Array
from jax.typing import ArrayLike
from numpyro import sample

from hierarchy_ppl import Choices

THEORY = "chance"  # it uses no theory's predictions
VARYING: list[str] = ["pressing", "log_ms"]  # the other parameters are the same for everyone
SPREAD_SCALES: dict[str, float] = {"log_ms": 0.5}
DEFAULTS: dict[str, float] = {"pressing": -1.5, "waiting": 0.5, "waiting_squared": -0.2}
DEFAULTS |= {"novelty": 0.2, "log_ms": 6.4, "since_state": 0.03, "since_step": 0.01}
DEFAULTS |= {"practice": -0.05, "noise": 0.2}


def model(
    choices: Choices,
    responses: Collection[str] = ("press", "rt"),
    to_press: ArrayLike = 0.0,
    to_time: ArrayLike = 0.0,
) -> Array:
    if "rt" not in responses:
        return _presses(choices, to_press)
    if "press" not in responses:
        return _times(choices, to_time)
    is_press = choices.terms["press"] > 0
    return jnp.where(is_press, _presses(choices, to_press), _times(choices, to_time))


def _presses(choices: Choices, extra: ArrayLike) -> Array:
    log_odds = sample("pressing", dist.Normal(-1.0, 2.0)) + extra
    waited = _log_steps(choices, "since_press", usual=4)
    log_odds += sample("waiting", dist.Normal(0.0, 1.0)) * waited
    log_odds += sample("waiting_squared", dist.Normal(0.0, 1.0)) * waited**2
    log_odds += sample("novelty", dist.Normal(0.0, 1.0)) * _log_steps(choices, "since_state", 10)
    return choices.logit(log_odds * choices.terms["is_press"])


def _times(choices: Choices, extra: ArrayLike) -> Array:
    log_median = sample("log_ms", dist.Normal(6.5, 1.0)) + extra
    for term, usual in (("since_state", 10), ("since_step", 30)):
        log_median += sample(term, dist.Normal(0.0, 0.25)) * _log_steps(choices, term, usual)
    practice = sample("practice", dist.Normal(0.0, 0.25))  # for each unit of ln(steps)
    noise = sample("noise", dist.LogNormal(-1.5, 1.0))
    return choices.timed(log_median + practice * jnp.log((choices.practice + 1) / 100), noise)


def _log_steps(choices: Choices, term: str, usual: int) -> Array:
    return choices.terms[term][..., :1] - jnp.log(usual)
