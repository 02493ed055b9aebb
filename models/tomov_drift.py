"""`tomov`, in which the mean rewards of clusters and of states drift over time."""

import warnings
from typing import Any

import numpy as np
import numpyro.distributions as dist
from jax import Array
from numpyro import handlers, sample

from hierarchy_ppl import InputWarning, World
from hierarchy_ppl import distributions as hd
from hierarchy_ppl.models import tomov


def model(world: World, *, persistence: float | None = None, **parameters: Any) -> Array:
    if world.reward_times is None:
        if world._rewards and world.is_observed:
            message = "No reward has a time, so none drifts. Give rewards as (state, value, time)."
            warnings.warn(message, InputWarning, stacklevel=1)
        return tomov.model(world, **parameters)

    graph = {name: parameters.pop(name) for name in ("alpha", "penalty") if name in parameters}
    unused = dict.fromkeys(["theta", "mu"], np.zeros(world.num_states))
    with handlers.block(hide=[*unused, "rewards"]), handlers.condition(data=unused):
        cluster = tomov.model(world, **graph)  # without its rewards, which hold still

    rho = sample("persistence", dist.Beta(1.0, 1.0)) if persistence is None else persistence
    sample("rewards", hd.DriftingRewards(world, cluster, rho, **parameters), obs=True)
    return cluster
