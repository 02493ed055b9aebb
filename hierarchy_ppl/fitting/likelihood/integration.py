"""Integrals over a participant's own parameters, which give the held-out scores."""

from functools import cache, partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from numpy.polynomial.hermite_e import hermegauss
from scipy import stats
from scipy.optimize import brentq
from scipy.special import log_expit, logsumexp

from hierarchy_ppl.fitting.data.sessions import Array
from hierarchy_ppl.fitting.likelihood.compiling import jitted
from hierarchy_ppl.fitting.likelihood.coordinates import Coordinates
from hierarchy_ppl.fitting.likelihood.population import FitLayout, Population
from hierarchy_ppl.fitting.likelihood.rules import log_priors
from hierarchy_ppl.fitting.likelihood.surfaces import in_blocks, log_likelihoods_at

_FINE = 4_096
_TAILS = stats.t(5)
# A spread far below the uncertainty of the mean would slip between the nodes. Raising it to this
# share of that uncertainty adds at most 2% to a new participant's variance.
_NARROWEST = 0.14
_DRAWS_IN_A_BLOCK = 50
_GAUSSIAN_NODES = (11, 9, 7)  # along each axis, by the number of parameters that vary


class Quadrature(NamedTuple):
    points: Array  # (nodes, conditions, parameters)
    log_volumes: Array  # (nodes,): up to a constant
    log_likelihoods: Array  # (nodes, cells)


@cache
def _standard_nodes(count: int, dimensions: int) -> tuple[Array, Array]:
    points = _TAILS.ppf(stats.qmc.Sobol(dimensions, seed=0).random(count))
    return points, -_TAILS.logpdf(points).sum(axis=1)


def lay_nodes(
    layout: FitLayout, population: Population, centres: Array, scales: Array, count: int
) -> Quadrature:
    standard, log_volumes = _standard_nodes(count, centres.shape[-1])
    shape = (count, layout.num_conditions, centres.shape[-1])
    points = np.broadcast_to(centres + scales * standard[:, None], shape)
    values = log_likelihoods_at(layout.rule, population.surface, points, population.conditions)
    return Quadrature(points, log_volumes, values)


def new_participant_scores(
    layout: FitLayout, population: Population, means: Array, spreads: Array
) -> Array:
    """(draws, cells): log ∫ P(a cell's choices | x) Normal(x | a draw's mean and spread) dx."""
    uncertainty = means.std(axis=0)
    scales = np.sqrt(uncertainty**2 + np.mean(spreads**2, axis=0))
    nodes = lay_nodes(layout, population, means.mean(axis=0), 1.2 * scales, _FINE)
    peaks, likelihoods = nodes.log_likelihoods.max(axis=0), relative(nodes.log_likelihoods)
    scores = np.empty((len(means), len(peaks)))
    for condition in range(layout.num_conditions):
        cells = np.flatnonzero(population.conditions == condition)
        origin, own = means[:, condition].mean(axis=0), likelihoods[:, cells]
        points = nodes.points[:, condition] - origin
        features = np.vstack([points.T, -(points.T**2) / 2, nodes.log_volumes])
        precisions = np.maximum(spreads[:, 0], _NARROWEST * uncertainty[condition]) ** -2.0
        pulls = precisions * (means[:, condition] - origin)
        factors = np.column_stack([pulls, precisions, np.ones(len(means))])
        for first in range(0, len(means), _DRAWS_IN_A_BLOCK):
            rows = slice(first, first + _DRAWS_IN_A_BLOCK)
            weights = factors[rows] @ features
            weights -= weights.max(axis=1, keepdims=True)
            np.exp(np.maximum(weights, -300.0, out=weights), out=weights)
            scores[rows, cells] = np.log(weights @ own / weights.sum(axis=1, keepdims=True))
    return scores + peaks


def mixed_scores(
    layout: FitLayout,
    population: Population,
    coordinates: Coordinates,
    means: Array,
    spreads: Array,
) -> Array:
    """(draws, people): as `new_participant_scores`, where draws cannot share their nodes.

    That is so if some parameters are shared, or a person is in several conditions. Each one's
    nodes lie where `coordinates` put their posterior.
    """
    if (size := len(layout.varying)) <= len(_GAUSSIAN_NODES):
        line, weights = hermegauss(_GAUSSIAN_NODES[size - 1])
        picks = np.indices((len(line),) * size).reshape(size, -1).T
        points = line[picks]
        log_volumes = (np.log(weights) + line**2 / 2)[picks].sum(axis=1)
    else:
        points, log_volumes = _standard_nodes(_FINE // 8, size)
        log_volumes = log_volumes - np.log(len(points))
    score = partial(_mixed_scores, layout, *jax.device_put((population, coordinates)))
    return in_blocks(partial(score, points, log_volumes), _DRAWS_IN_A_BLOCK, means, spreads)


@jitted
def _mixed_scores(
    layout: FitLayout,
    population: Population,
    coordinates: Coordinates,
    points: Any,
    log_volumes: Any,
    means: Any,
    spreads: Any,
) -> Any:
    people = population.people

    def of_draw(draw: Any) -> Any:
        cell_means, spreads = draw[0][population.conditions], draw[1]
        centres, widths = coordinates.deviations(people, cell_means, spreads)

        def at_node(point: Any) -> Any:
            # Kept apart, the terms that only shared parameters enter are computed once.
            values, deviations = list(cell_means.T), centres + widths * point
            for place, deviation in zip(layout.varying, people.to_cells(deviations).T, strict=True):
                values[place] += deviation
            log_priors = jax.scipy.stats.norm.logpdf(deviations, 0.0, spreads) + jnp.log(widths)
            by_cell = population.surface.log_likelihoods(layout.rule, values)
            return log_priors.sum(axis=1) + people.sums(by_cell[:, None])[:, 0]

        return jax.nn.logsumexp(jax.vmap(at_node)(points) + log_volumes[:, None], axis=0)

    return jax.lax.map(of_draw, (means, spreads))


def prior_scores(
    layout: FitLayout, population: Population, centre: Array, scales: Array
) -> tuple[Array, Array]:
    """(cells,): the log probability of each cell's choices under the model's prior.

    With it comes the effective number of nodes that each rests on.
    """
    nodes = lay_nodes(layout, population, centre, scales, 4 * _FINE)
    log_weights = log_prior_weights(layout, population, nodes)
    terms = log_weights[:, None] + nodes.log_likelihoods
    totals = logsumexp(terms, axis=0)
    return totals - logsumexp(log_weights), np.exp(2 * totals - logsumexp(2 * terms, axis=0))


def bridged_score(including: Array, without: Array) -> tuple[float, float]:
    """A participant's held-out score, and how many draws' worth the two posteriors overlap.

    The arguments are their log likelihood at draws of the fits with and without them. A plain mean
    over the second would miss the far tail that explains an outlier, so this is Bennett's (1976)
    ratio, which uses both.
    """
    offset = np.log(len(including) / len(without))

    def log_sums(score: float) -> tuple[float, float]:
        forward, backward = without - score + offset, score - including - offset
        return logsumexp(log_expit(forward)), logsumexp(log_expit(backward))

    ends = min(including.min(), without.min()) - 20, max(including.max(), without.max()) + 20
    score = brentq(lambda score: np.subtract(*log_sums(score)), *ends)
    return score, float(np.exp(log_sums(score)[0]))


def log_prior_weights(layout: FitLayout, population: Population, nodes: Quadrature) -> Array:
    prior = np.asarray(log_priors(layout.rule, nodes.points[:, 0], population.held))
    return np.nan_to_num(prior, nan=-np.inf) + nodes.log_volumes


def relative(log_values: Array) -> Array:
    """Shares of each column's largest. The floor keeps products clear of subnormal numbers."""
    return np.exp(np.maximum(log_values - log_values.max(axis=0), -300.0))
