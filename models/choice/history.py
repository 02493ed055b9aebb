"""The terms of `recency`, and a successor representation whose discount is fitted."""

from collections.abc import Collection

import numpyro.distributions as dist
from jax import Array
from jax.typing import ArrayLike
from numpyro import sample

from hierarchy_ppl import Choices
from hierarchy_ppl.models.choice import recency

THEORY = "chance"  # it uses no theory's predictions
BASELINE, ADDITION = "recency", "a successor representation"
VARYING: list[str] = recency.VARYING
SPREAD_SCALES: dict[str, float] = recency.SPREAD_SCALES
DEFAULTS: dict[str, float] = recency.DEFAULTS | {
    "discount": 0.8,
    "unlikeness": 1.0,
    "slowing": 0.05,
}


def model(
    choices: Choices,
    responses: Collection[str] = ("press", "rt"),
    to_press: ArrayLike = 0.0,
    to_time: ArrayLike = 0.0,
) -> Array:
    term = choices.successor(sample("discount", dist.Uniform(0.0, 0.99)))
    if "press" in responses:  # the term is minus the correlation of the two states' successors
        to_press += sample("unlikeness", dist.Normal(0.0, 2.0)) * term
    if "rt" in responses:  # the term is the step's surprise, in bits
        to_time += sample("slowing", dist.Normal(0.0, 0.25)) * term
    return recency.model(choices, responses, to_press, to_time)
