"""The probability of each person's responses given the group's values, their own integrated out."""

import copy
from functools import cache, partial
from itertools import combinations_with_replacement
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from numpy.polynomial.hermite_e import hermegauss
from scipy.special import logsumexp

from hierarchy_ppl.fitting.data.sessions import Array
from hierarchy_ppl.fitting.likelihood.compiling import jitted
from hierarchy_ppl.fitting.likelihood.coordinates import Coordinates, group_at
from hierarchy_ppl.fitting.likelihood.integration import SharedNodes, standard_nodes
from hierarchy_ppl.fitting.likelihood.population import PARTIAL, FitLayout, Population, cell_values
from hierarchy_ppl.fitting.likelihood.surfaces import in_blocks

IMPOSSIBLE = -1e9  # in place of a log probability that is not finite
_BLOCK, _AT_ONCE = 16, 1 << 21  # points in a compiled call; deviations in memory
_TOLERANCE = 0.03  # nats: how far a person's error may vary with the group's values
# Ever finer rules, by the number of parameters that vary. 0 is the fitted Gaussian's own integral.
_GAUSSIAN_NODES = {1: (0, 6, 12, 24), 2: (0, 4, 8, 14), 3: (0, 4, 7, 10)}  # along each axis
_SCATTERED_NODES = (0, 128, 512, 2_048)
_MOST_PASSES, _REACH = 12, 1.5  # of Newton's method; standard deviations between its nodes
_WIDEST, _LONGEST_STEP = 1.5, 3.0  # spreads


class Marginal:
    """It takes the cheapest way that is accurate at the `typical` points.

    With `stays_near`, it will be asked only about points like those. Use it with 64-bit JAX.
    """

    def __init__(
        self,
        layout: FitLayout,
        population: Population,
        coordinates: Coordinates,
        typical: Array,
        *,
        stays_near: bool = True,
    ) -> None:
        self._layout, self._population, self._coordinates = layout, population, coordinates
        self._typical, self._nodes = group_at(layout, population, typical), 0
        self._errors: Array = np.zeros(())
        self._shared: SharedNodes | None = None
        if layout.pooling != PARTIAL:
            return
        is_paired = len(population.people.cells) < len(population.individuals.cells)
        if stays_near and not (layout.is_mixed or layout.slopes or is_paired):
            self._shared = SharedNodes(layout, population, self._typical)
            if self._shared.are_enough:
                return
        self._shared, pilot = None, typical[np.linspace(0, len(typical) - 1, _BLOCK).astype(int)]
        *rules, finest = _GAUSSIAN_NODES.get(len(layout.varying), _SCATTERED_NODES)
        best = self._integrals(pilot, finest)
        for self._nodes in rules:
            errors = self._integrals(pilot, self._nodes) - best
            self._errors = np.median(errors, axis=0)
            if np.quantile(np.abs(errors - self._errors), 0.7, axis=0).max() < _TOLERANCE:
                break

    def given(self, population: Population, coordinates: Coordinates) -> "Marginal":
        """For part of the data, on the same nodes, so that the errors of the rest stay the same."""
        other = copy.copy(self)
        other._population, other._coordinates = population, coordinates
        if self._shared is not None:
            other._shared = SharedNodes(self._layout, population, self._typical)
        return other

    def __call__(self, points: Array) -> Array:
        """(points, people)."""
        if self._shared is not None:
            return self._shared.scores(group_at(self._layout, self._population, points))
        size = _AT_ONCE // len(self._population.conditions) // len(self._layout.rule.free) ** 2
        parts = np.array_split(points, -(-len(points) // max(size, _BLOCK)))
        return np.vstack([self._integrals(part, self._nodes) for part in parts]) - self._errors

    def _integrals(self, points: Array, nodes: int) -> Array:
        if not (size := len(self._layout.varying)):
            none = np.zeros((len(points), len(self._population.people.cells), 0))
            return self._log_joints(points, none, none[..., None], np.zeros((1, 0)))[..., 0]
        centres, factors, integrals = self._gaussians(points)
        if not nodes:
            return integrals
        standard, log_volumes = _rule(nodes, size)
        width, total = len(_stencil(size)[0]), np.full(integrals.shape, -np.inf)
        for first in range(0, len(standard), width):
            own = slice(first, first + width)
            values = self._log_joints(
                points, centres, factors, np.resize(standard[own], (width, size))
            )
            terms = values[..., : len(log_volumes[own])] + log_volumes[own]
            total = np.logaddexp(total, logsumexp(terms, axis=-1))
        return total + np.linalg.slogdet(factors)[1]

    def _gaussians(self, points: Array) -> tuple[Array, Array, Array]:
        """Each person's posterior, by Newton's method: centres, factors, and the log integral."""
        group = group_at(self._layout, self._population, points)
        straight = self._coordinates.ridge.straightened(points)
        centres, widths = self._coordinates.deviations(self._layout, self._population, straight)
        size, (stencil, to_slopes, to_curvatures) = widths.shape[-1], _stencil(widths.shape[-1])
        centres, factors = centres.copy(), widths[..., None] * np.eye(size)
        bests, peaks = centres.copy(), np.full(centres.shape[:2], -np.inf)
        integrals, rows = np.zeros(peaks.shape), np.arange(len(points))
        for _ in range(_MOST_PASSES):
            centre, factor, spreads = centres[rows], factors[rows], group.spreads[rows, None]
            values = self._log_joints(points[rows], centre, factor, stencil)
            slopes = values @ to_slopes
            curvatures, axes = np.linalg.eigh(np.tensordot(values, to_curvatures, 1))
            turned = factor @ axes
            of_prior = np.sum((turned / spreads[..., None]) ** 2, axis=-2)
            curvatures = np.maximum(curvatures, of_prior / _WIDEST**2)
            found = turned / np.sqrt(curvatures)[..., None, :]
            shifts = np.einsum("...v,...vw->...w", slopes, axes) / np.sqrt(curvatures)
            steps, distances = (found @ shifts[..., None])[..., 0], np.linalg.norm(shifts, axis=-1)
            steps /= np.maximum(np.abs(steps / spreads).max(axis=-1) / _LONGEST_STEP, 1)[..., None]
            rises = np.minimum(distances, _REACH) ** 2 / 2 + size * np.log(2 * np.pi) / 2
            # A step that went too far is taken back by half.
            is_kept = values[..., 0] > peaks[rows] - 1
            is_settled = is_kept & (distances < 1) & (np.abs(np.log(curvatures)).max(axis=-1) < 1)
            integral = values[..., 0] + rises + np.linalg.slogdet(found)[1]
            integrals[rows] = np.where(is_kept, integral, integrals[rows])
            peaks[rows] = np.where(is_kept, values[..., 0], peaks[rows])
            is_kept = is_kept[..., None]
            centres[rows] = np.where(is_kept, centre + steps, (centre + bests[rows]) / 2)
            bests[rows] = np.where(is_kept, centre, bests[rows])
            factors[rows] = np.where(is_kept[..., None], found, factor)
            if not len(rows := rows[~is_settled.all(axis=1)]):
                break
        return centres, factors, integrals

    def _log_joints(self, points: Array, centres: Array, factors: Array, nodes: Array) -> Array:
        at = partial(_log_joints, self._layout, self._population, nodes)
        values = in_blocks(at, _BLOCK, points, centres, factors)
        return np.fmax(values, IMPOSSIBLE)


@jitted
def _log_joints(
    layout: FitLayout, population: Population, nodes: Any, points: Any, centres: Any, factors: Any
) -> Any:
    """(points, people, nodes): of the responses, and of the deviations centres + factors · node."""

    def at_point(row: Any) -> Any:
        group = group_at(layout, population, row[0], jnp)

        # The terms that only shared parameters enter are computed once for all nodes.
        def at_node(node: Any) -> Any:
            deviations = row[1] + jnp.sum(row[2] * node, axis=-1)
            values = cell_values(layout, population, group._replace(deviations=deviations))
            by_cell = population.surface.log_likelihoods(layout.rule, values) * population.included
            log_priors = jax.scipy.stats.norm.logpdf(deviations, 0.0, group.spreads)
            return log_priors.sum(axis=1) + population.people.sums(by_cell)

        return jax.vmap(at_node, out_axes=1)(nodes)

    return jax.lax.map(at_point, (points, centres, factors))


@cache
def _stencil(size: int) -> tuple[Array, Array, Array]:
    """The fewest nodes that fix a quadratic, and from its values there to slopes and curvatures."""
    unit, pairs = _REACH * np.eye(size), list(combinations_with_replacement(range(size), 2))
    others = [(unit[a] + unit[b]) / 2**0.5 if a != b else -unit[a] for a, b in pairs]
    nodes = np.array([np.zeros(size), *unit, *others])
    products = [nodes[:, a] * nodes[:, b] for a, b in pairs]
    solution = np.linalg.inv(np.column_stack([np.ones(len(nodes)), nodes, *products])).T
    curvatures = np.zeros((len(nodes), size, size))
    curvatures[:, *np.transpose(pairs)] = -solution[:, size + 1 :]
    return nodes, solution[:, 1 : size + 1], curvatures + curvatures.mT


@cache
def _rule(nodes: int, size: int) -> tuple[Array, Array]:
    """Nodes and their log volumes, for what is roughly a standard normal."""
    if size not in _GAUSSIAN_NODES:
        return standard_nodes(nodes, size)
    line, weights = hermegauss(nodes)
    picks = np.indices((nodes,) * size).reshape(size, -1).T
    return line[picks], (np.log(weights) + line**2 / 2)[picks].sum(axis=1)
