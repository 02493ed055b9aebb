"""How participants' parameters relate: the density that NUTS samples.

A cell is one participant in one condition. On the raw scale,

    pooled      cell = mean[condition]
    partial     cell ~ Normal(mean[condition], spread),  spread ~ HalfNormal(1)
    individual  cell ~ the model's own prior

and each `mean` has the model's own prior.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from hierarchy_ppl.fitting.data.sessions import Array
from hierarchy_ppl.fitting.likelihood.rules import Rule, Values
from hierarchy_ppl.fitting.likelihood.surfaces import Surface

PARTIAL, POOLED, INDIVIDUAL = POOLINGS = ("partial", "pooled", "individual")


class Layout(NamedTuple):
    """What the compiled code is specialised to, besides the shapes of the `Population`."""

    rule: Rule
    pooling: str
    num_conditions: int


class Population(NamedTuple):
    """The data of one fit.

    `precisions` and `pulls` are a rough Gaussian form of each cell's likelihood. They only choose
    the sampler's coordinates, between centred and non-centred, and do not change the posterior.
    """

    surface: Surface
    held: Values
    conditions: Any  # (cells,)
    included: Any  # (cells,): 0 for those that are held out
    spread_scales: Any  # (parameters,)
    precisions: Any  # (cells, parameters)
    pulls: Any  # (cells, parameters): precision × location


class Draws(NamedTuple):
    """Raw values, with any leading axes. Those that a pooling lacks have no rows."""

    means: Any  # (conditions, parameters)
    spreads: Any  # (1, parameters)
    cells: Any  # (cells, parameters)


def merged(values: Array) -> Array:
    """Chains, end to end."""
    return values.reshape(-1, *values.shape[2:])


def unpack(
    layout: Layout, population: Population, position: Any, xp: Any = np
) -> tuple[Draws, Any]:
    """The values at positions (..., rows, parameters), and the log prior of all but the means."""
    nothing, count = position[..., :0, :], layout.num_conditions
    if layout.pooling == POOLED:
        return Draws(position, nothing, nothing), 0.0
    if layout.pooling == INDIVIDUAL:
        return Draws(nothing, nothing, position), 0.0
    means, free_spreads, offsets = xp.split(position, [count, count + 1], axis=-2)
    # Softplus, since on a log scale the HalfNormal's tail is too steep for one step size.
    relative = xp.logaddexp(free_spreads, 0.0)
    spreads, centres = relative * population.spread_scales, means[..., population.conditions, :]
    kept = 1 / (1 + population.precisions * spreads**2)
    standard = kept * spreads * (population.pulls - population.precisions * centres)
    standard += xp.sqrt(kept) * offsets
    log_density = xp.sum(xp.log(kept) - standard**2) / 2
    log_density += xp.sum(free_spreads - relative - relative**2 / 2)
    return Draws(means, spreads, centres + spreads * standard), log_density


def potential(layout: Layout, population: Population, position: Any) -> Any:
    draws, log_density = unpack(layout, population, position, jnp)
    cells = draws.means[population.conditions] if layout.pooling == POOLED else draws.cells
    with_priors = cells if layout.pooling == INDIVIDUAL else draws.means
    log_density += jax.vmap(layout.rule.log_prior, (0, None))(with_priors, population.held).sum()
    log_likelihoods = population.surface.log_likelihoods(layout.rule, cells)
    return -log_density - jnp.sum(population.included * log_likelihoods)
