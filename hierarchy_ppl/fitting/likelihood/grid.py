"""Fit a theory's own parameters, such as a learning rate, though a theory has no gradients.

The theory is followed through the trials at each node of a grid. Between the nodes, the choice
model's log probabilities are interpolated by cubics.
"""

from collections.abc import Callable, Sequence
from functools import wraps
from itertools import product
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
from numpyro import sample
from numpyro.distributions.transforms import AffineTransform, SigmoidTransform

from hierarchy_ppl.choices import Choices
from hierarchy_ppl.fitting.data.tables import stacked

Ranges = tuple[tuple[str, float, float], ...]  # each parameter's name, least and greatest value

TEMPERATURE = "temperature"  # what a theory calls the noise in its moves
_NODES = {1: 33, 2: 9}  # along each axis, by the number of parameters
_LEAST_OF_TEMPERATURE = 17  # nodes
# A temperature acts in ratio to a theory's values, whose scale is unknown. So its nodes are evenly
# spaced in arcsinh, which is a logarithm down to a ten-thousandth of the range.
_STRETCH = 10.0
MOST_PARAMETERS = max(_NODES)
_OF_THEORY = ("log_mass", "given_count", "scores", "boundary")
_CATMULL_ROM = np.array([[-1, 3, -3, 1], [2, -5, 4, -1], [-1, 0, 1, 0], [0, 2, 0, 0]]) / 2
_SMALLEST = 1e-12  # of a lapse's chance; a cubic through the log of less would overshoot wildly


def nodes(ranges: Ranges) -> list[dict[str, float]]:
    """Chebyshev nodes crowd at the ends, where a retention or a rate changes the most."""
    axes = []
    for name, low, high in ranges:
        steps = np.linspace(0, 1, _num_nodes(name, ranges))
        shares = (1 - np.cos(np.pi * steps)) / 2
        if name == TEMPERATURE:
            shares = np.sinh(_STRETCH * steps) / np.sinh(_STRETCH)
        axes.append(np.interp(shares, (0, 1), (low, high)).tolist())
    return [dict(zip((name for name, *_ in ranges), at, strict=True)) for at in product(*axes)]


def joined(tables: Sequence[Any]) -> Choices:
    """One participant's tables at all the nodes, which become the second axis of the theory's."""
    if len(tables) == 1:
        return tables[0]
    whole = stacked(tables)
    fields = {name: getattr(whole, name) for name in _OF_THEORY}
    return tables[0]._replace(**jax.tree.map(lambda field: field.swapaxes(0, 1), fields))


def with_parameters(function: Callable[[Choices], Any], ranges: Ranges) -> Callable[[Choices], Any]:
    """The choice model with a prior on each of the theory's parameters."""

    @wraps(function)
    def model(choices: Choices) -> Any:
        values = [sample(name, _prior(name, low, high)) for name, low, high in ranges]
        if choices.log_mass.ndim == 2:  # the table was made at these very values
            return function(choices)
        places, weights = _neighbours(values, ranges)

        def at_neighbours(path: Any, field: Any) -> Any:
            if path[0].name in _OF_THEORY:
                return jnp.asarray(field)[:, places].reshape(-1, *field.shape[2:])
            return jnp.repeat(field, len(places), axis=0)

        # A model treats each trial on its own, so one call serves all the neighbouring nodes.
        chances = function(jax.tree.map_with_path(at_neighbours, choices))
        floors = _SMALLEST * jnp.where(choices.chance > 0, choices.chance, 1.0)[:, None]
        logs = jnp.log(jnp.maximum(chances.reshape(len(floors), len(places), -1), floors))
        return jax.nn.softmax(weights @ logs, axis=-1, where=choices.chance > 0)

    return model


def _prior(name: str, low: float, high: float) -> dist.Distribution:
    """A temperature's logit is normal, so that each order of magnitude has a fair share."""
    if name != TEMPERATURE:
        return dist.Uniform(low, high)
    to_range = AffineTransform(low, high - low, dist.constraints.unit_interval)
    return dist.TransformedDistribution(dist.Normal(-4.0, 2.0), [SigmoidTransform(), to_range])


def _num_nodes(name: str, ranges: Ranges) -> int:
    return max(_NODES[len(ranges)], _LEAST_OF_TEMPERATURE * (name == TEMPERATURE))


def _neighbours(values: Sequence[Any], ranges: Ranges) -> tuple[Any, Any]:
    """The places in `nodes` of the four nodes around each value, and their weights."""
    places, weights = jnp.zeros(1, int), jnp.ones(1)
    for value, (name, low, high) in zip(values, ranges, strict=True):
        share = jnp.clip((value - low) / (high - low), 1e-12, 1 - 1e-12)
        last = _num_nodes(name, ranges) - 1
        position = jnp.arccos(1 - 2 * share) / np.pi * last
        if name == TEMPERATURE:
            position = jnp.arcsinh(share * np.sinh(_STRETCH)) / _STRETCH * last
        cell = position.astype(int)
        # As a function of the position, a probability is mirrored at both ends.
        around = last - jnp.abs(last - jnp.abs(cell + jnp.arange(-1, 3)))
        places = (places[:, None] * (last + 1) + around).ravel()
        weights = jnp.outer(weights, jnp.polyval(_CATMULL_ROM, position - cell)).ravel()
    return places, weights
