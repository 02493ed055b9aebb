"""Integrals over participants' own parameters, on one set of nodes that they all share."""

from functools import cache
from typing import NamedTuple

import numpy as np
from scipy import stats
from scipy.special import logsumexp

from hierarchy_ppl.fitting.data.sessions import Array
from hierarchy_ppl.fitting.likelihood.population import FitLayout, Population, RawDraws
from hierarchy_ppl.fitting.likelihood.rules import log_priors
from hierarchy_ppl.fitting.likelihood.surfaces import log_likelihoods_at

ENOUGH_NODES = 10.0  # effective ones, under each person's posterior
_FINE = 4_096
_TAILS = stats.t(5)
# A spread far below the uncertainty of the mean would slip between the nodes. Raising it to this
# share of that uncertainty adds at most 2% to a new participant's variance.
_NARROWEST = 0.14
_DRAWS_IN_A_BLOCK = 50


class Quadrature(NamedTuple):
    points: Array  # (nodes, conditions, parameters)
    log_volumes: Array  # (nodes,): up to a constant
    log_likelihoods: Array  # (nodes, individuals)


@cache
def standard_nodes(count: int, dimensions: int) -> tuple[Array, Array]:
    points = _TAILS.ppf(stats.qmc.Sobol(dimensions, seed=0).random(count))
    return points, -_TAILS.logpdf(points).sum(axis=1) - np.log(count)


def lay_nodes(
    layout: FitLayout, population: Population, centres: Array, scales: Array, count: int
) -> Quadrature:
    """Covariates are left out."""
    standard, log_volumes = standard_nodes(count, centres.shape[-1])
    shape = (count, layout.num_conditions, centres.shape[-1])
    points = np.broadcast_to(centres + scales * standard[:, None], shape)
    values = log_likelihoods_at(layout.rule, population.surface, points, population.conditions)
    totals = population.individuals.sums(values * population.included)
    return Quadrature(points, log_volumes, totals)


class SharedNodes:
    """For people who are each in one condition, and whose parameters all vary."""

    def __init__(self, layout: FitLayout, population: Population, typical: RawDraws) -> None:
        self._conditions, uncertainty = population.individual_conditions, typical.means.std(axis=0)
        self._origins, self._narrowest = typical.means.mean(axis=0), _NARROWEST * uncertainty
        scales = np.sqrt(uncertainty**2 + np.mean(typical.spreads**2, axis=0))
        self._nodes = nodes = lay_nodes(layout, population, self._origins, 1.2 * scales, _FINE)
        squares = np.sum(((nodes.points[:, 0] - self._origins[0]) / scales[0]) ** 2, axis=1)
        terms = (nodes.log_volumes - squares / 2)[:, None] + nodes.log_likelihoods
        self.are_enough = bool(effective_size(terms).min() >= ENOUGH_NODES)

    def scores(self, group: RawDraws) -> Array:
        """(draws, people): log ∫ P(one's responses | x) Normal(x | a draw's mean and spread) dx."""
        nodes, count = self._nodes, len(group.means)
        peaks, likelihoods = nodes.log_likelihoods.max(axis=0), relative(nodes.log_likelihoods)
        scores = np.empty((count, len(peaks)))
        for condition, origin in enumerate(self._origins):
            people = np.flatnonzero(self._conditions == condition)
            points, own = nodes.points[:, condition] - origin, likelihoods[:, people]
            features = np.vstack([points.T, -(points.T**2) / 2, nodes.log_volumes])
            precisions = np.maximum(group.spreads, self._narrowest[condition]) ** -2.0
            pulls = precisions * (group.means[:, condition] - origin)
            factors = np.column_stack([pulls, precisions, np.ones(count)])
            for first in range(0, count, _DRAWS_IN_A_BLOCK):
                rows = slice(first, first + _DRAWS_IN_A_BLOCK)
                weights = factors[rows] @ features
                weights -= weights.max(axis=1, keepdims=True)
                np.exp(np.maximum(weights, -300.0, out=weights), out=weights)
                scores[rows, people] = np.log(weights @ own / weights.sum(axis=1, keepdims=True))
        return scores + peaks


def prior_scores(
    layout: FitLayout, population: Population, centre: Array, scales: Array
) -> tuple[Array, Array]:
    """(individuals,): the log probability of each one's responses under the model's prior.

    With it comes the effective number of nodes that each rests on.
    """
    nodes = lay_nodes(layout, population, centre, scales, 4 * _FINE)
    log_weights = log_prior_weights(layout, population, nodes)
    terms = log_weights[:, None] + nodes.log_likelihoods
    return logsumexp(terms, axis=0) - logsumexp(log_weights), effective_size(terms)


def log_prior_weights(layout: FitLayout, population: Population, nodes: Quadrature) -> Array:
    prior = np.asarray(log_priors(layout.rule, nodes.points[:, 0], population.held))
    return np.nan_to_num(prior, nan=-np.inf) + nodes.log_volumes


def relative(log_values: Array) -> Array:
    """Shares of each column's largest. The floor keeps products clear of subnormal numbers."""
    return np.exp(np.maximum(log_values - log_values.max(axis=0), -300.0))


def effective_size(log_weights: Array) -> Array:
    """Of each column."""
    weights = relative(log_weights)
    return weights.sum(axis=0) ** 2 / np.sum(weights**2, axis=0)
