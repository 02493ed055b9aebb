"""Each participant's log likelihood as a function of their raw parameters.

NUTS asks for it some hundred thousand times. So with up to three parameters it is tabulated once,
as a cubic spline, whose cost does not depend on the number of trials.
"""

from collections.abc import Callable
from functools import cache, partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from hierarchy_ppl.choices import Choices
from hierarchy_ppl.fitting.data.sessions import Array
from hierarchy_ppl.fitting.data.tables import select
from hierarchy_ppl.fitting.likelihood import inertia_grid
from hierarchy_ppl.fitting.likelihood.rules import Rule, Values

_NODES = {1: 96, 2: 48, 3: 24}  # along each axis, by the number of parameters
_MOST_ENTRIES = 200_000_000
# Nodes are evenly spaced in arcsinh(z / _BEND), for z up to _REACH prior standard deviations.
_BEND, _REACH = 1.5, 6.0
_EDGE = float(np.arcsinh(_REACH / _BEND))
SMALLEST = 1e-300
_BLOCK = 256
_MOST_AT_ONCE = 1 << 25  # nodes × entries of the trials that are tabulated together


class Direct(NamedTuple):
    """The sum over trials itself. In `choices`, the option that was chosen comes first."""

    choices: Choices
    counts: Any  # (participants, trials): the responses that each stands for, and 0 for padding
    held: Values

    def log_likelihoods(self, rule: Rule, raw: Any) -> Any:
        """(participants,), from raw values of shape (participants, parameters)."""
        each = partial(_log_likelihood, rule, self.held)
        return jax.vmap(each)(self.choices, self.counts, raw)


class Spline(NamedTuple):
    """A cubic spline for each participant, constant beyond its outermost nodes."""

    coefficients: Any  # (participants, nodes + 2, ...), with an axis for each parameter
    centres: Any  # (participants, parameters)
    scales: Any  # (parameters,)

    def log_likelihoods(self, rule: Rule, raw: Any) -> Any:
        last = self.coefficients.shape[1] - 3
        raw = jnp.stack(raw, axis=-1) if isinstance(raw, list) else raw
        bent = jnp.arcsinh((raw - self.centres) / (_BEND * self.scales))
        places = jnp.clip((bent / _EDGE + 1) * last / 2, 0, last)
        cells = jnp.minimum(places.astype(jnp.int32), last - 1)
        around = partial(jax.lax.dynamic_slice, slice_sizes=(4,) * raw.shape[1])
        # With participants last and the sums written out, XLA makes vector code of this.
        block: Any = jax.vmap(around, out_axes=-1)(self.coefficients, cells)
        for ahead in (places - cells).T:
            block = sum(
                part * (((cubed * ahead + squared) * ahead + linear) * ahead + constant)
                for part, (cubed, squared, linear, constant) in zip(block, _BASIS.T, strict=True)
            )
        return block


Surface = Direct | Spline
_BASIS = np.array([[-1, 3, -3, 1], [3, -6, 3, 0], [-3, 0, 3, 0], [1, 4, 1, 0]]) / 6


def _log_likelihood(rule: Rule, held: Values, choices: Choices, counts: Any, raw: Any) -> Any:
    chosen = rule.run(choices, raw, held)[0][:, 0]
    # XLA runs a dot product several times faster than the same sum.
    return jnp.log(jnp.maximum(chosen, SMALLEST)) @ counts.astype(float)


def tabulate(
    rule: Rule, direct: Direct, centre: Array, scales: Array, fineness: int = 1
) -> Spline | None:
    """None if there are too many parameters. `centre` and `scales` are those of the prior."""
    count, dimensions = len(direct.counts), len(centre)
    nodes = _NODES.get(dimensions, 0) * fineness
    if not nodes or count * (nodes + 2) ** dimensions > _MOST_ENTRIES:
        return None
    steps = _BEND * np.sinh(np.linspace(-_EDGE, _EDGE, nodes))
    # Everyone's nodes are shifted differently, so that the errors cancel in a sum over people.
    shifts = np.random.default_rng(0).uniform(-0.5, 0.5, (count, dimensions))
    centres = centre + shifts * scales * np.diff(steps).min()
    coefficients = np.zeros((count, *(nodes + 2,) * dimensions))
    # A spline is linear in its table, so blocks of trials add up. The last block is padded.
    length, entries = direct.counts.shape[1], direct.choices.given_count[0, 0].size
    blocks = -(-length // max(_MOST_AT_ONCE // (entries * nodes**dimensions), 1))
    places = np.arange(length + -length % blocks).reshape(blocks, -1)
    for row in range(count):
        axes = centres[row, :, None] + scales[:, None] * steps
        if direct.choices.kept is not None:
            table = inertia_grid.log_likelihoods(
                rule, direct.held, select(direct.choices, row), axes
            )
            coefficients[row] = _interpolated(table, np)
            continue
        for block in places:
            own = row, block % length
            trials = select(direct.choices, own), direct.counts[own] * (block < length)
            coefficients[row] += _coefficients(rule, direct.held, *trials, axes)
    return Spline(coefficients, centres, scales)


@partial(jax.jit, static_argnums=0)
def _coefficients(rule: Rule, held: Values, choices: Choices, counts: Any, axes: Any) -> Any:
    def on_grid(*values: Any) -> Any:
        return _log_likelihood(rule, held, choices, counts, values)

    # Nested maps compute what depends on one parameter alone only once for each of its nodes.
    function = on_grid
    for axis in reversed(range(len(axes))):
        function = jax.vmap(function, [0 if other == axis else None for other in range(len(axes))])
    return _interpolated(function(*axes), jnp)


def _interpolated(table: Any, xp: Any) -> Any:
    for nodes in table.shape:
        table = xp.tensordot(table, _interpolator(nodes), (0, 1))
    return table


@cache
def _interpolator(nodes: int) -> Array:
    """From values at the nodes to B-spline coefficients, with not-a-knot ends."""
    system = (np.eye(nodes + 2, k=-1) + 4 * np.eye(nodes + 2) + np.eye(nodes + 2, k=1)) / 6
    system[0, :5] = system[-1, -5:] = (1, -4, 6, -4, 1)
    return np.linalg.inv(system)[:, 1:-1]


@partial(jax.jit, static_argnums=0)
def _at_points(rule: Rule, surface: Surface, groups: Any, points: Any) -> Any:
    return jax.lax.map(lambda raw: surface.log_likelihoods(rule, raw[groups]), points)


def log_likelihoods_at(rule: Rule, surface: Surface, points: Array, groups: Array) -> Array:
    """(points, participants), where participant i is at `points[:, groups[i]]`."""
    return in_blocks(partial(_at_points, rule, surface, groups), min(_BLOCK, len(points)), points)


def in_blocks(function: Callable[..., Any], size: int, *arrays: Array) -> Array:
    """`function` of the arrays' rows, always `size` at a time, so that it is compiled once."""
    count = len(arrays[0])
    blocks = np.resize(np.arange(count), (-(-count // size), size))
    return np.concatenate([function(*(each[rows] for each in arrays)) for rows in blocks])[:count]
