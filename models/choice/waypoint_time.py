"""Say sooner whether a way passes a state, if that is a subgoal of the plan."""

import numpyro.distributions as dist
from jax import Array
from numpyro import sample

from hierarchy_ppl import Choices

THEORY = "tomov"  # whose subgoals `choices` holds
VARYING: list[str] = ["answer_log_ms"]  # the other parameters are the same for everyone
SPREAD_SCALES: dict[str, float] = {"answer_log_ms": 0.5}
DEFAULTS: dict[str, float] = {"answer_log_ms": 7.5, "speeding": 0.1, "answer_noise": 0.3}


def model(choices: Choices) -> Array:
    log_ms = sample("answer_log_ms", dist.Normal(7.5, 1.0))  # ln of the median time in milliseconds
    speeding = sample("speeding", dist.Normal(0.0, 0.5))  # the fall in log time for a subgoal
    noise = sample("answer_noise", dist.LogNormal(-1.0, 1.0))
    return choices.timed(log_ms - speeding * choices.predicted()[..., :1], noise)
