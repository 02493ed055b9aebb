"""Starts and coordinates by Fisher scoring, for models with too many parameters for a grid.

The mode of the group's values is found first with everyone alike, where a logit's likelihood has
one peak, and then with the spreads growing by expectation–maximisation.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from hierarchy_ppl.fitting.data.sessions import Array
from hierarchy_ppl.fitting.data.terms import LOG_TIME
from hierarchy_ppl.fitting.likelihood.compiling import jitted
from hierarchy_ppl.fitting.likelihood.coordinates import Coordinates
from hierarchy_ppl.fitting.likelihood.population import FitLayout, Population
from hierarchy_ppl.fitting.likelihood.rules import Rule
from hierarchy_ppl.fitting.likelihood.surfaces import SMALLEST, Direct
from hierarchy_ppl.fitting.sampling.starts import NEARLY_AS_GOOD, best_spreads, spread_positions

_MOST_STEPS, _MOST_HALVINGS = 30, 12
_SETTLED = 0.02  # nats gained by a step
_ALIKE, _FIRST_SPREAD, _NARROWEST = 1e-3, 0.5, 0.1  # of a spread's prior scale
_SCATTER = 1.5  # posterior standard deviations


class _Point(NamedTuple):
    means: Array  # (conditions, parameters)
    deviations: Array  # (cells, varying)
    log_likelihoods: Array  # (cells,)
    gradients: Array  # (cells, parameters)
    information: Array  # (cells, parameters, parameters)


class _Elimination(NamedTuple):
    """Newton's equations for the means alone, with each cell's deviations solved for."""

    precision: Array  # (conditions, estimated, estimated)
    gradient: Array  # (conditions, estimated)
    own_steps: Array  # (cells, varying): of the deviations, if the means stayed where they are
    offsets: Array  # (cells, varying, parameters): how far those fall for a unit step of each mean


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
        along = np.einsum("cep,cp->ce", np.linalg.pinv(coordinates.axes), shift).ravel()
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
        self._centre, self._scales = centre, scales
        self._members = np.eye(layout.num_conditions)[:, population.conditions]

    def climb(self, guess: Array) -> _Mode:
        layout, population = self._layout, self._population
        means = np.zeros((layout.num_conditions, len(guess)))
        means[:, layout.estimated] = guess[layout.estimated]
        point = self._at(means, np.zeros((len(population.conditions), len(layout.varying))))
        scales, included = population.spread_scales, population.included
        for share in (_ALIKE, _FIRST_SPREAD):
            spreads = share * scales
            for _ in range(_MOST_STEPS):
                before, point = point, self._step(point, spreads)
                gain = self._log_density(point, spreads) - self._log_density(before, spreads)
                if share != _ALIKE:
                    squares = point.deviations**2 + 1 / (self._precisions(point) + spreads**-2)
                    spreads = best_spreads(included @ squares, included.sum(), scales)
                    spreads = np.maximum(spreads, _NARROWEST * scales)
                if not gain > _SETTLED:
                    break
        coordinates = self._coordinates(point, spreads)
        volume = np.log1p(coordinates.precisions * spreads**2).sum() / 2
        score = np.nan_to_num(self._log_density(point, spreads) - volume, nan=-np.inf)
        return _Mode(float(score), spreads, coordinates)

    def _at(self, means: Array, deviations: Array) -> _Point:
        values, included = means[self._population.conditions], self._population.included
        values[:, self._layout.varying] += deviations
        value, gradients, information = jax.device_get(
            _expansions(self._layout.rule, self._direct, values)
        )
        gradients = np.nan_to_num(gradients, posinf=0.0, neginf=0.0) * included[:, None]
        information = np.nan_to_num(information, posinf=0.0, neginf=0.0) * included[:, None, None]
        return _Point(means, deviations, value * included, gradients, information)

    def _log_density(self, point: _Point, spreads: Array) -> float:
        squares = np.sum(((point.means - self._centre) / self._scales) ** 2)
        squares += np.sum((point.deviations / spreads) ** 2)
        return float(point.log_likelihoods.sum() - squares / 2)

    def _precisions(self, point: _Point) -> Array:
        return point.information[:, self._layout.varying, self._layout.varying]

    def _eliminated(self, point: _Point, spreads: Array) -> _Elimination:
        varying, estimated = self._layout.varying, self._layout.estimated
        coupling = point.information[:, varying]
        inverse = np.linalg.inv(coupling[:, :, varying] + np.diag(spreads**-2.0))
        own_steps = np.einsum(
            "ivw,iw->iv", inverse, point.gradients[:, varying] - point.deviations / spreads**2
        )
        offsets = inverse @ coupling
        left = point.information - coupling.transpose(0, 2, 1) @ offsets
        precision = np.tensordot(self._members, left, 1) + np.diag(self._scales**-2.0)
        gradient = self._members @ (point.gradients - np.einsum("ivp,iv->ip", coupling, own_steps))
        gradient -= (point.means - self._centre) / self._scales**2
        precision = precision[:, estimated][:, :, estimated]
        return _Elimination(precision, gradient[:, estimated], own_steps, offsets)

    def _step(self, point: _Point, spreads: Array) -> _Point:
        newton, step = self._eliminated(point, spreads), np.zeros_like(point.means)
        solved = np.linalg.solve(newton.precision, newton.gradient[..., None])
        step[:, self._layout.estimated] = solved[..., 0]
        by_cell = step[self._population.conditions]
        own = newton.own_steps - np.einsum("ivp,ip->iv", newton.offsets, by_cell)
        for size in 0.5 ** np.arange(_MOST_HALVINGS):
            tried = self._at(point.means + size * step, point.deviations + size * own)
            if self._log_density(tried, spreads) >= self._log_density(point, spreads):
                return tried
        return point

    def _coordinates(self, point: _Point, spreads: Array) -> Coordinates:
        layout, precisions = self._layout, self._precisions(point)
        axes = np.zeros((*point.means.shape, len(layout.estimated)))
        axes[:, layout.estimated] = np.linalg.cholesky(
            np.linalg.inv(self._eliminated(point, spreads).precision)
        )
        couplings = point.information[:, layout.varying]
        pulls = point.gradients[:, layout.varying] + precisions * point.deviations
        pulls += np.einsum("ivp,ip->iv", couplings, point.means[self._population.conditions])
        return Coordinates(point.means, axes, precisions, pulls, couplings)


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

    return jax.lax.map(of_cell, (direct.choices, direct.counts, values))
