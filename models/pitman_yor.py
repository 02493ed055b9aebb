"""Another partition prior: Pitman–Yor, whose `discount` favours many small clusters."""

from typing import Any

from jax import Array

from hierarchy_ppl import World
from hierarchy_ppl.distributions import PitmanYor, swap_priors
from hierarchy_ppl.models import tomov


def model(world: World, *, alpha: float = 1.0, discount: float = 0.3, **parameters: Any) -> Array:
    with swap_priors(cluster=PitmanYor(world.num_states, alpha, discount)):
        return tomov.model(world, **parameters)
