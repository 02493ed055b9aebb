"""The coordinates in which the population model is sampled. They change only the speed.

A point lists the group's values: its coefficients, and then its spreads on the whole real line.
"""

from functools import partial
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from numpyro.infer.util import log_density
from scipy.special import log_expit

from hierarchy_ppl.fitting.data.sessions import Array
from hierarchy_ppl.fitting.likelihood.population import (
    INDIVIDUAL,
    FitLayout,
    Population,
    RawDraws,
    cell_values,
    merged,
    model,
)
from hierarchy_ppl.fitting.likelihood.ridge import Ridge
from hierarchy_ppl.fitting.likelihood.rules import log_priors
from hierarchy_ppl.fitting.likelihood.surfaces import in_blocks


class Coordinates(NamedTuple):
    """A rough Gaussian form of the posterior, which makes it nearly a standard normal.

    A position lists the coefficients along `axes`, the spreads, and each person's standardised
    offsets. With d a cell's values less its group's, g, its log likelihood is about
    (pulls − couplings · g) d − precisions d² / 2. All zeros give the non-centred form.
    """

    origin: Any  # (coefficients,)
    axes: Any  # (coefficients, coefficients)
    ridge: Ridge
    precisions: Any  # (varying, cells)
    pulls: Any  # (varying, cells)
    couplings: Any  # (parameters, varying, cells)

    @classmethod
    def plain(cls, layout: FitLayout, num_cells: int) -> "Coordinates":
        size, own = len(layout.moved), np.zeros((len(layout.varying), num_cells))
        couplings = np.zeros((len(layout.rule.free), *own.shape))
        return cls(np.zeros(size), np.eye(size), Ridge.none(size + len(own)), own, own, couplings)

    def weakened(self, shares: Any) -> "Coordinates":
        """For this share of each cell's trials."""
        return Coordinates(*self[:3], *(field * shares for field in self[3:]))

    def deviations(
        self, layout: FitLayout, population: Population, straight: Any, xp: Any = np
    ) -> tuple[Any, Any]:
        """The rough mean and standard deviation of each person's d, as (..., people, varying)."""
        group = group_at(layout, population, straight, xp)
        squares, sums = group.spreads[..., None] ** 2, population.people.sums
        variances = squares / (1 + sums(self.precisions) * squares)
        pairs = zip(self.couplings, cell_values(layout, population, group), strict=True)
        coupled = sum(coupling * value[..., None, :] for coupling, value in pairs)
        return (variances * sums(self.pulls - coupled)).mT, (variances**0.5).mT

    def straight(self, layout: FitLayout, positions: Any, xp: Any = np) -> Any:
        """The points at these positions, before the `ridge` bends them."""
        size = len(self.origin)
        coefficients = self.origin + positions[..., :size] @ self.axes.T
        return xp.concatenate([coefficients, positions[..., size : size + len(layout.varying)]], -1)


def group_at(layout: FitLayout, population: Population, points: Any, xp: Any = np) -> RawDraws:
    shape, size = (layout.num_conditions, len(layout.estimated)), len(layout.moved)
    means, slopes, free_spreads = xp.split(points, [size - len(layout.slopes), size], axis=-1)
    means = means.reshape(*points.shape[:-1], *shape)
    # Softplus, since on a log scale the HalfNormal's tail is too steep for one step size.
    spreads = xp.logaddexp(free_spreads, 0.0) * population.spread_scales
    return RawDraws(means @ np.eye(len(layout.rule.free))[layout.estimated], slopes, spreads)


def log_prior_at(layout: FitLayout, population: Population, points: Array) -> Array:
    """That of `model`, for rows of points, up to a constant."""
    group = group_at(layout, population, points)
    of_rule = partial(log_priors, layout.rule, held=population.held)
    total = in_blocks(of_rule, 1_024, merged(group.means)).reshape(len(points), -1).sum(axis=1)
    relative = np.hstack(
        [group.slopes / population.slope_scales, group.spreads / population.spread_scales]
    )
    total += log_expit(points[:, len(layout.moved) :]).sum(axis=1) - np.sum(relative**2, 1) / 2
    return total


def unpack(
    layout: FitLayout, population: Population, coordinates: Coordinates, position: Any, xp: Any = np
) -> tuple[RawDraws, Any]:
    """The values at positions with any leading axes, and the log Jacobian."""
    leading, own = position.shape[:-1], (len(population.people.cells), len(layout.varying))
    offsets = position[..., position.shape[-1] - own[0] * own[1] :].reshape(*leading, *own)
    if layout.pooling == INDIVIDUAL:
        means = xp.zeros((*leading, layout.num_conditions, own[1]))
        return RawDraws(means, deviations=offsets), 0.0
    straight = coordinates.straight(layout, position, xp)
    points, of_ridge = coordinates.ridge.bent(straight, xp)
    group = group_at(layout, population, points, xp)
    centres, widths = coordinates.deviations(layout, population, straight, xp)
    of_spreads = xp.logaddexp(-points[..., len(layout.moved) :], 0.0)
    log_jacobian = xp.sum(xp.log(widths)) - xp.sum(of_spreads) + xp.sum(of_ridge)
    return group._replace(deviations=centres + widths * offsets), log_jacobian


def potential(
    layout: FitLayout, population: Population, coordinates: Coordinates, position: Any
) -> Any:
    draws, log_jacobian = unpack(layout, population, coordinates, position, jnp)
    return -log_density(model, (layout, population), {}, draws._asdict())[0] - log_jacobian
