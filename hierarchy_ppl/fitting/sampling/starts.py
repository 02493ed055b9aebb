"""Where chains start, and in which coordinates, from a rough fit on a thousand nodes.

The likelihood can have several modes in alpha. Chains start in the best, and also in any other
that is nearly as good, so that R-hat shows it if they cannot cross.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from hierarchy_ppl.fitting.data.sessions import Array
from hierarchy_ppl.fitting.likelihood.coordinates import Coordinates
from hierarchy_ppl.fitting.likelihood.integration import lay_nodes, log_prior_weights, relative
from hierarchy_ppl.fitting.likelihood.population import INDIVIDUAL, POOLED, FitLayout, Population

_NODES = 1_024
_ROUNDS = (4, 12, 12)  # of expectation–maximisation; new nodes are laid for each entry
NEARLY_AS_GOOD = 5.0  # nats
_NARROWEST, _SCATTER = 0.1, 0.25  # prior standard deviations
_LEAST_INFORMATION = 0.5  # a typical cell's precision, over the population's


class _Guess(NamedTuple):
    means: Array  # (conditions, parameters)
    spreads: Array  # (parameters,)
    cell_means: Array  # (individuals, parameters)
    cell_variances: Array
    log_density: float


def prepare(
    layout: FitLayout,
    population: Population,
    centre: Array,
    scales: Array,
    chains: int,
    rng: np.random.Generator,
) -> tuple[Coordinates, Array]:
    """The coordinates, and each chain's position in them."""
    plain = Coordinates.plain(layout, len(population.conditions))
    nodes = lay_nodes(layout, population, centre, scales, _NODES)
    points, priors = nodes.points[:, 0], log_prior_weights(layout, population, nodes)
    if layout.pooling == INDIVIDUAL:
        weights = softmax(priors + nodes.log_likelihoods.T, axis=1)
        rows = np.array([rng.choice(_NODES, chains, p=own) for own in weights])
        return plain, points[rows.T].reshape(chains, -1)
    members = np.eye(layout.num_conditions)[:, population.individual_conditions]
    slopes = _SCATTER * population.slope_scales * rng.uniform(-1, 1, (chains, len(layout.slopes)))
    totals = priors + members @ nodes.log_likelihoods.T
    scatter = _SCATTER * scales * rng.uniform(-1, 1, (chains, len(members), len(scales)))
    if layout.pooling == POOLED:
        good = [np.flatnonzero(own > own.max() - NEARLY_AS_GOOD) for own in totals]
        picked = points[np.array([rng.choice(own, chains) for own in good]).T]
        return plain, np.hstack([(picked + scatter).reshape(chains, -1), slopes])

    wide, alike = (np.tile(centre, (len(members), 1)), scales), points[totals.argmax(axis=1)]
    guesses = [
        _improve(layout, population, members, means, spreads, centre, scales)
        for means, spreads in (wide, (alike, 2 * _NARROWEST * scales))
    ]
    best = max(guesses, key=lambda guess: guess.log_density)
    kept = [guess for guess in guesses if guess.log_density >= best.log_density - NEARLY_AS_GOOD]
    starts = []
    for chain in range(chains):
        guess = kept[chain % len(kept)]
        means = guess.means + scatter[chain]
        spreads = spread_positions(guess.spreads / population.spread_scales, rng)
        offsets = rng.normal(size=(len(population.people.cells), len(scales)))
        starts.append(np.hstack([means.ravel(), slopes[chain], spreads, offsets.ravel()]))
    return _fitted_to(plain, population, best), np.array(starts)


def spread_positions(relative: Array, rng: np.random.Generator) -> Array:
    """Starts scattered about these spreads, which are in units of their prior's scale."""
    scattered = relative * rng.uniform(0.6, 1.4, len(relative))
    return scattered + np.log(-np.expm1(-scattered))


def best_spreads(squares: Array, count: float, scales: Array) -> Array:
    """The posterior mode of the spreads, from the summed squares of `count` deviations."""
    return np.sqrt(2 * squares / (count + np.sqrt(count**2 + 4 * squares / scales**2)))


def _improve(
    layout: FitLayout,
    population: Population,
    members: Array,
    means: Array,
    spreads: Array,
    centre: Array,
    scales: Array,
) -> _Guess:
    """Expectation–maximisation of a Normal population."""
    conditions = population.individual_conditions
    sums, variance = np.empty((len(conditions), 1 + 2 * len(centre))), population.spread_scales**2
    for rounds in _ROUNDS:
        nodes = lay_nodes(layout, population, means, spreads, _NODES)
        likelihoods = relative(nodes.log_likelihoods).T
        for _ in range(rounds):
            for number, mean in enumerate(means):
                points, cells = nodes.points[:, number], conditions == number
                distances = np.sum(((points - mean) / spreads) ** 2, axis=1)
                weights = relative(nodes.log_volumes - distances / 2)[:, None]
                moments = np.hstack([weights, weights * points, weights * points**2])
                sums[cells] = likelihoods[cells] @ moments / weights.sum()
            cell_means, squares = np.hsplit(sums[:, 1:] / sums[:, :1], 2)
            cell_variances = np.maximum(squares - cell_means**2, (0.05 * spreads) ** 2)
            score = np.sum(np.log(sums[:, 0]) + nodes.log_likelihoods.max(axis=0))
            score -= (
                np.sum(((means - centre) / scales) ** 2) / 2 + np.sum(spreads**2 / variance) / 2
            )
            guess = _Guess(means, spreads, cell_means, cell_variances, score)

            pull = (spreads / scales) ** 2
            means = (members @ cell_means + pull * centre) / (members.sum(axis=1)[:, None] + pull)
            total = np.sum((cell_means - means[conditions]) ** 2 + cell_variances, axis=0)
            spreads = best_spreads(total, len(conditions), population.spread_scales)
            spreads = np.maximum(spreads, _NARROWEST * scales)
    return guess


def _fitted_to(plain: Coordinates, population: Population, guess: _Guess) -> Coordinates:
    """Divide the guessed population out of each cell's guessed posterior."""
    precisions = np.maximum(1 / guess.cell_variances - guess.spreads**-2, 0.0)
    offsets = (guess.cell_means - guess.means[population.individual_conditions]) / guess.spreads**2
    # Where the population says more than most cells' own data, non-centred is the safer choice.
    is_informed = np.median(precisions, axis=0) * guess.spreads**2 > _LEAST_INFORMATION
    individuals = population.individuals
    shares = is_informed[:, None] / individuals.to_cells(np.bincount(individuals.owners))
    pulls = individuals.to_cells((guess.cell_means * precisions + offsets).T) * shares
    precisions = individuals.to_cells(precisions.T) * shares
    couplings = precisions * np.eye(len(guess.spreads))[..., None]
    return plain._replace(precisions=precisions, pulls=pulls, couplings=couplings)
