"""The terms of `history`, and more presses and longer times at a boundary of the hierarchy."""

from collections.abc import Collection
from typing import Any

import numpyro.distributions as dist
from jax import Array
from numpyro import sample

from hierarchy_ppl import Choices
from hierarchy_ppl.models.choice import history

THEORY = "tomov_walks"  # whose boundaries `choices` holds
BASELINE, ADDITION = "history", "the hierarchy"  # fit reports what the one adds beyond the other
VARYING, SPREAD_SCALES = history.VARYING, history.SPREAD_SCALES
DEFAULTS = history.DEFAULTS | {"hierarchy": 1.0, "boundary": 0.03}


def model(choices: Choices, responses: Collection[str] = ("press", "rt")) -> Array:
    extra: dict[str, Any] = {}
    if "press" in responses:
        crossing = (choices.predicted() * choices.terms["is_press"]).sum(-1, keepdims=True)
        extra["to_press"] = sample("hierarchy", dist.Normal(0.0, 2.0)) * crossing
    if "rt" in responses:
        extra["to_time"] = sample("boundary", dist.Normal(0.0, 0.25)) * choices.boundary
    return history.model(choices, responses, **extra)
