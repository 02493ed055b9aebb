"""The times of `pace`, and longer before a move that needs a search."""

import numpyro.distributions as dist
from jax import Array
from numpyro import sample

from hierarchy_ppl import Choices
from hierarchy_ppl.models.choice import pace

THEORY = "tomov"  # whose searches `choices` holds
BASELINE = "pace"  # fit reports what this adds beyond it
VARYING, SPREAD_SCALES = pace.VARYING, pace.SPREAD_SCALES
DEFAULTS = pace.DEFAULTS | {"search": 0.5}


def model(choices: Choices) -> Array:
    search = sample("search", dist.Normal(0.0, 1.0))  # the rise in log time, to search every state
    return pace.model(choices, search * choices.predicted()[..., :1])
