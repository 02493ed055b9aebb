"""The coordinates in which NUTS samples the population model. They change only its speed."""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from numpyro.infer.util import log_density

from hierarchy_ppl.fitting.likelihood.population import (
    INDIVIDUAL,
    FitLayout,
    People,
    Population,
    RawDraws,
    model,
)


class Coordinates(NamedTuple):
    """A rough Gaussian form of the posterior, which makes it nearly a standard normal.

    A position lists the means along `axes`, the spreads, and each person's standardised offsets.
    With d a cell's values less its group's, its log likelihood is about
    (pulls − couplings · means) d − precisions d² / 2. All zeros give the non-centred form.
    """

    origin: Any  # (conditions, parameters)
    axes: Any  # (conditions, parameters, estimated)
    precisions: Any  # (cells, varying)
    pulls: Any  # (cells, varying)
    couplings: Any  # (cells, varying, parameters)

    @classmethod
    def plain(cls, layout: FitLayout, num_cells: int) -> "Coordinates":
        size, own = len(layout.rule.free), (num_cells, len(layout.varying))
        axes = np.tile(np.eye(size), (layout.num_conditions, 1, 1))
        origin, couplings = np.zeros(axes.shape[:2]), np.zeros((*own, size))
        return cls(origin, axes, np.zeros(own), np.zeros(own), couplings)

    def weakened(self, shares: Any) -> "Coordinates":
        """For this share of each cell's trials."""
        return self._replace(
            precisions=self.precisions * shares[:, None],
            pulls=self.pulls * shares[:, None],
            couplings=self.couplings * shares[:, None, None],
        )

    def deviations(self, people: People, cell_means: Any, spreads: Any) -> tuple[Any, Any]:
        """The rough mean and standard deviation of each person's d, given the group's values."""
        variances = spreads**2 / (1 + people.sums(self.precisions) * spreads**2)
        coupled = sum(
            self.couplings[..., place] * cell_means[..., place, None]
            for place in range(self.couplings.shape[-1])
        )
        return variances * people.sums(self.pulls - coupled), variances**0.5


def unpack(
    layout: FitLayout, population: Population, coordinates: Coordinates, position: Any, xp: Any = np
) -> tuple[RawDraws, Any, Any]:
    """The values at positions with any leading axes, each person's d, and the log Jacobian."""
    people = population.people
    leading, own = position.shape[:-1], (len(people.cells), len(layout.varying))
    if layout.pooling == INDIVIDUAL:
        cells = position.reshape(*leading, *own)
        return RawDraws(cells[..., :0, :], cells[..., :0, :], cells), None, 0.0
    conditions, _, estimated = coordinates.axes.shape
    ends = np.cumsum([conditions * estimated, own[1]])
    along, free_spreads, offsets = xp.split(position, ends, axis=-1)
    along = along.reshape(*leading, conditions, 1, estimated)
    means = coordinates.origin + xp.sum(coordinates.axes * along, axis=-1)
    # Softplus, since on a log scale the HalfNormal's tail is too steep for one step size.
    relative = xp.logaddexp(free_spreads, 0.0)
    spreads = (relative * population.spread_scales)[..., None, :]
    cell_means = means[..., population.conditions, :]
    centres, widths = coordinates.deviations(people, cell_means, spreads)
    deviations = centres + widths * offsets.reshape(*leading, *own)
    draws = RawDraws(means, spreads, cell_means[..., layout.varying] + people.to_cells(deviations))
    return draws, deviations, xp.sum(xp.log(widths)) + xp.sum(free_spreads - relative)


def potential(
    layout: FitLayout, population: Population, coordinates: Coordinates, position: Any
) -> Any:
    draws, deviations, log_jacobian = unpack(layout, population, coordinates, position, jnp)
    sites = {"means": draws.means, "spreads": draws.spreads.ravel(), "cells_own": draws.cells}
    sites["deviations"] = deviations
    return -log_density(model, (layout, population), {}, sites)[0] - log_jacobian
