"""`tomov_features`, `tomov_drift` and `tomov_walks` at once, for a world with several such data."""

from functools import partial
from math import inf
from typing import Any

from jax import Array

from hierarchy_ppl import World
from hierarchy_ppl.models import tomov, tomov_drift, tomov_features, tomov_walks


def model(
    world: World,
    *,
    penalty: float = inf,
    persistence: float | None = None,
    concentration: float = 1.0,
    within: float = 0.25,
    **parameters: Any,
) -> Array:
    base = partial(tomov.model, world, penalty=penalty, **parameters)
    if world.reward_times is not None:
        base = partial(tomov_drift.model, world, persistence=persistence, **base.keywords)
    cluster = tomov_walks.with_walks(base, world, penalty) if world.has_walks else base()
    tomov_features.observe_features(world, cluster, concentration, within)
    return cluster
