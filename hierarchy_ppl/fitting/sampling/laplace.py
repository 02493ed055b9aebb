"""Starts and coordinates by Fisher scoring, for models with too many parameters for a grid.

The mode of the group's values is found first with everyone alike, where a logit's likelihood has
one peak, and then with the spreads growing by expectation–maximisation.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from scipy import sparse

from hierarchy_ppl.fitting.data.sessions import Array
from hierarchy_ppl.fitting.data.terms import LOG_TIME
from hierarchy_ppl.fitting.likelihood.compiling import jitted
from hierarchy_ppl.fitting.likelihood.coordinates import Coordinates
from hierarchy_ppl.fitting.likelihood.population import FitLayout, Population
from hierarchy_ppl.fitting.likelihood.ridge import Ridge, shrunk_with
from hierarchy_ppl.fitting.likelihood.rules import Rule
from hierarchy_ppl.fitting.likelihood.surfaces import SMALLEST, Direct
from hierarchy_ppl.fitting.sampling.starts import NEARLY_AS_GOOD, best_spreads, spread_positions

_MOST_STEPS, _MOST_HALVINGS = 30, 12
_SETTLED = 0.02  # nats gained by a step
_ALIKE, _FIRST_SPREAD, _NARROWEST = 1e-3, 0.5, 0.1  # of a spread's prior scale
_FEW_TRIALS = 8  # in a cell, for which a loop over cells would be slow
_SURE_OF_SIGN = 100.0  # the weights' squared distance from 0, in standard errors, without any one
_SCATTER = 1.5  # posterior standard deviations


class _Point(NamedTuple):
    coefficients: Array
    deviations: Array  # (people, varying)
    log_likelihoods: Array  # (cells,)
    gradients: Array  # (cells, parameters)
    information: Array  # (cells, parameters, parameters)


class _Elimination(NamedTuple):
    """Newton's equations for the coefficients alone, with each person's deviations solved for."""

    precision: Array  # (coefficients, coefficients)
    gradient: Array  # (coefficients,)
    own_steps: Array  # (people, varying): of the deviations, if the coefficients stayed
    offsets: Array  # (people, varying, coefficients): how far those fall for a unit step of each


class _Mode(NamedTuple):
    log_density: float
    spreads: Array
    coordinates: Coordinates


def prepare(
    layout: FitLayout,
    population: Population,
    direct: Direct,
    extent: tuple[Array, Array],
    chains: int,
    rng: np.random.Generator,
) -> tuple[Coordinates, Array]:
    """Each chain climbs from its own guess, and starts at that mode if it is nearly the best."""
    climber = _Climber(layout, population, jax.device_put(direct), *extent)
    guesses = [np.zeros_like(extent[0]), *rng.uniform(-0.5, 0.5, (chains - 1, len(extent[0])))]
    modes = [climber.climb(extent[0] + guess * extent[1]) for guess in guesses]
    best = max(modes, key=lambda mode: mode.log_density)
    coordinates, starts = best.coordinates, []
    for mode in modes:
        mode = mode if mode.log_density >= best.log_density - NEARLY_AS_GOOD else best
        shift = mode.coordinates.origin - coordinates.origin
        along = np.linalg.solve(coordinates.axes, shift)
        along += _SCATTER * rng.uniform(-1, 1, along.shape)
        spreads = spread_positions(mode.spreads / population.spread_scales, rng)
        offsets = rng.normal(size=len(population.people.cells) * len(layout.varying))
        starts.append(np.hstack([along, spreads, offsets]))
    return coordinates, np.array(starts)


class _Climber:
    """The prior is taken as normal, with this `centre` and these `scales`."""

    def __init__(
        self,
        layout: FitLayout,
        population: Population,
        direct: Direct,
        centre: Array,
        scales: Array,
    ) -> None:
        self._layout, self._population, self._direct = layout, population, direct
        moved, cells = layout.moved, np.arange(len(population.conditions))
        self._is_mean = np.arange(len(moved)) < len(moved) - len(layout.slopes)
        self._centre, self._scales = centre[moved] * self._is_mean, scales[moved]
        # From the coefficients, and from the deviations, to each cell's parameters in turn.
        picks = sparse.eye_array(len(centre), format="csc")
        members = sparse.coo_array((np.ones(len(cells)), (cells, population.conditions)))
        slopes = zip(population.covariates.T, layout.slopes, strict=True)
        columns = [sparse.kron(values[:, None], picks[:, [place]]) for values, place in slopes]
        self._design = sparse.hstack(
            [sparse.kron(members, picks[:, layout.estimated]), *columns], "csr"
        )
        owners = sparse.coo_array((np.ones(len(cells)), (cells, population.people.owners)))
        self._own = sparse.kron(owners, picks[:, layout.varying], "csr")

    def climb(self, guess: Array) -> _Mode:
        layout, population = self._layout, self._population
        people, scales = len(population.people.cells), population.spread_scales
        deviations = np.zeros((people, len(layout.varying)))
        point = self._at(guess[layout.moved] * self._is_mean, deviations)
        for share in (_ALIKE, _FIRST_SPREAD):
            spreads = share * scales
            for _ in range(_MOST_STEPS):
                before, point = point, self._step(point, spreads)
                gain = self._log_density(point, spreads) - self._log_density(before, spreads)
                if share != _ALIKE:
                    squares = point.deviations**2 + 1 / (self._precisions(point) + spreads**-2)
                    spreads = best_spreads(squares.sum(axis=0), people, scales)
                    spreads = np.maximum(spreads, _NARROWEST * scales)
                if not gain > _SETTLED:
                    break
        volume = np.log1p(self._precisions(point) * spreads**2).sum() / 2
        score = np.nan_to_num(self._log_density(point, spreads) - volume, nan=-np.inf)
        return _Mode(float(score), spreads, self._coordinates(point, spreads))

    def _at(self, coefficients: Array, deviations: Array) -> _Point:
        values = self._design @ coefficients + self._own @ deviations.ravel()
        values = values.reshape(len(self._direct.counts), -1)
        value, *slopes = jax.device_get(_expansions(self._layout.rule, self._direct, values))
        finite = (np.nan_to_num(each, posinf=0.0, neginf=0.0) for each in slopes)
        return _Point(coefficients, deviations, value, *finite)

    def _log_density(self, point: _Point, spreads: Array) -> float:
        squares = np.sum(((point.coefficients - self._centre) / self._scales) ** 2)
        squares += np.sum((point.deviations / spreads) ** 2)
        return float(point.log_likelihoods.sum() - squares / 2)

    def _precisions(self, point: _Point) -> Array:
        """(people, varying)."""
        varying = self._layout.varying
        return self._population.people.sums(point.information[:, varying, varying].T).T

    def _eliminated(self, point: _Point, spreads: Array) -> _Elimination:
        varying, shape = self._layout.varying, point.deviations.shape
        cells, gradients = np.arange(len(point.information) + 1), point.gradients.ravel()
        moved = sparse.bsr_array((point.information, cells[:-1], cells)) @ self._design
        coupling = (self._own.T @ moved).toarray().reshape(*shape, len(self._centre))
        own = self._population.people.sums(point.information[:, varying][..., varying].T).T
        inverse = np.linalg.inv(own + np.diag(spreads**-2.0))
        pulls = (self._own.T @ gradients).reshape(shape) - point.deviations / spreads**2
        own_steps, offsets = np.einsum("ivw,iw->iv", inverse, pulls), inverse @ coupling
        precision = (self._design.T @ moved).toarray() + np.diag(self._scales**-2.0)
        precision -= np.tensordot(coupling, offsets, ([0, 1], [0, 1]))
        gradient = self._design.T @ gradients - np.tensordot(own_steps, coupling)
        gradient -= (point.coefficients - self._centre) / self._scales**2
        return _Elimination(precision, gradient, own_steps, offsets)

    def _step(self, point: _Point, spreads: Array) -> _Point:
        newton = self._eliminated(point, spreads)
        step = np.linalg.solve(newton.precision, newton.gradient)
        own = newton.own_steps - newton.offsets @ step
        for size in 0.5 ** np.arange(_MOST_HALVINGS):
            tried = self._at(point.coefficients + size * step, point.deviations + size * own)
            if self._log_density(tried, spreads) >= self._log_density(point, spreads):
                return tried
        return point

    def _coordinates(self, point: _Point, spreads: Array) -> Coordinates:
        varying = self._layout.varying
        axes = np.linalg.cholesky(np.linalg.inv(self._eliminated(point, spreads).precision))
        precisions, couplings = (
            point.information.T[varying, varying],
            point.information.T[:, varying],
        )
        group = (self._design @ point.coefficients).reshape(point.gradients.shape)
        pulls = point.gradients.T[varying] + np.einsum("pvi,ip->vi", couplings, group)
        pulls += precisions * self._population.people.to_cells(point.deviations.T)
        return Coordinates(
            point.coefficients, axes, self._ridge(point), precisions, pulls, couplings
        )

    def _ridge(self, point: _Point) -> Ridge:
        layout, (cells, size) = self._layout, point.gradients.shape
        for place, precisions in zip(layout.varying, self._precisions(point).T, strict=True):
            if place in layout.estimated or precisions.sum() - precisions.max() < _SURE_OF_SIGN:
                continue
            values = np.random.default_rng(0).normal(0, 0.1, (2 * size // cells + 1, cells, size))
            values += (self._design @ point.coefficients).reshape(cells, size)
            gradients = [_expansions(layout.rule, self._direct, each)[1] for each in values]
            is_shrunk = shrunk_with(
                place, values.reshape(-1, size), np.nan_to_num(np.vstack(gradients))
            )
            if is_shrunk.any():
                origin = point.coefficients * (is_shrunk := is_shrunk[layout.moved])
                gauge = self._design.T @ point.information[:, place].ravel() * is_shrunk
                fields = origin, is_shrunk, gauge / (gauge @ origin)
                return Ridge(*np.pad(fields, ((0, 0), (0, len(layout.varying)))))
        return Ridge.none(len(layout.moved) + len(layout.varying))


@jitted
def _expansions(rule: Rule, direct: Direct, values: Array) -> Any:
    """Each cell's log likelihood, its gradient and the Fisher information."""

    def of_cell(cell: Any) -> Any:
        choices, counts, raw = cell

        def twice(raw: Any) -> Any:
            return (rule.run(choices, raw, direct.held)[0],) * 2

        slopes, chances = jax.jacfwd(twice, has_aux=True)(raw)
        chances, counts = jnp.maximum(chances, SMALLEST), counts.astype(float)
        scores = slopes / chances[..., None]
        if LOG_TIME in rule.inputs.terms:
            # Other times are not listed one by one, so the observed score stands for theirs.
            is_timed = (choices.terms[LOG_TIME] != 0)[..., None]
            slopes = jnp.where(is_timed, scores.at[:, 1:].set(0.0), slopes)
        information = jnp.einsum("t,top,toq->pq", counts, slopes, scores)
        return counts @ jnp.log(chances[:, 0]), counts @ scores[:, 0], information

    cells = direct.choices, direct.counts, values
    is_short = direct.counts.shape[1] <= _FEW_TRIALS
    return jax.vmap(of_cell)(cells) if is_short else jax.lax.map(of_cell, cells)
