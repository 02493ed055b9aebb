"""The logit of `habit`, with a pull towards the move that the hierarchy plans."""

import numpyro.distributions as dist
from jax import Array
from numpyro import sample

from hierarchy_ppl import Choices
from hierarchy_ppl.models.choice import habit

THEORY = "tomov"  # whose predictions `choices` holds
BASELINE, ADDITION = "habit", "the hierarchy"  # fit reports what the one adds beyond the other
VARYING, CENTRED = habit.VARYING, habit.CENTRED
DEFAULTS = habit.DEFAULTS | {"hierarchy": 2.0}


def model(choices: Choices) -> Array:
    hierarchy = sample("hierarchy", dist.Normal(0.0, 2.0))
    alpha = sample("alpha", dist.LogNormal(0.0, 2.0))  # the partition prior's concentration
    return habit.model(choices, hierarchy * choices.predicted(alpha))
