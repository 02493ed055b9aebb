"""`Posterior.rerun`: a new run of a posterior's model, which keeps to some pins."""

from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np
import numpyro
from jax import Array

from hierarchy_ppl.distributions import ClusterFactor
from hierarchy_ppl.errors import InputError
from hierarchy_ppl.inference.run import infer
from hierarchy_ppl.inference.tracing.definitions import ModelFunction, ModelLike, model_of
from hierarchy_ppl.posterior import Posterior
from hierarchy_ppl.posterior.condition import Pin, pins_in_words
from hierarchy_ppl.posterior.conditioning import UnlikelyPinsError, all_pins
from hierarchy_ppl.worlds.world import World

# For each broken pin. It is finite, so that a chain can mend its pins one at a time. Its size
# cannot bias the result, since draws that still break a pin are dropped.
_PENALTY = 1e4


def rerun(
    posterior: Posterior, together: Any, apart: Any, model: ModelLike | None, **settings: Any
) -> Posterior:
    world, found = posterior.world, model_of(posterior, model)
    pins = all_pins(posterior, together, apart, level=0)
    # A factor can hold the clusters, but not the levels that are added after the run.
    held = [pin for pin in pins if not pin.level]
    levels = 2 if posterior.upper is None else 2 + posterior.upper.shape[2]
    settings = {"levels": levels, "seed": posterior.seed, **posterior.parameters, **settings}
    result = infer(
        world, model=_holding(found.function, held) if held else found.function, **settings
    )
    result.model, result.model_function = found.name, found.function
    if not pins:
        return result
    try:
        for pin in pins:
            pair = [(world.nodes[pin.first], world.nodes[pin.second])]
            result = result.given(*([pair, []] if pin.is_together else [[], pair]), level=pin.level)
    except UnlikelyPinsError:
        raise InputError(
            f"The new run found no hierarchy with {pins_in_words(world, pins)}. The model may rule "
            "that out, as when a cluster would be in pieces. Remove a pin."
        ) from None
    if held and result.condition is not None:
        result.condition = result.condition._replace(probability=None)
    return result


def _holding(function: ModelFunction, pins: Sequence[Pin]) -> ModelFunction:
    is_together = np.array([pin.is_together for pin in pins])

    def score(size: Array, ends_inside: Array, edge_sums: Array) -> Array:
        return -_PENALTY * jnp.sum(ends_inside == np.where(is_together, 1, 2))

    def model(world: World, **parameters: Any) -> None:
        with numpyro.handlers.trace() as sites:
            function(world, **parameters)
        ends = np.zeros((world.num_states, len(pins)))
        for column, pin in enumerate(pins):
            ends[[pin.first, pin.second], column] = 1
        factor = ClusterFactor(world, sites["cluster"]["value"], score, states=ends)
        numpyro.sample("_pins", factor, obs=True)

    return model
