"""Adaptive importance sampling of the group's values, for posteriors other than the one sampled."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import stats
from scipy.optimize import brentq
from scipy.special import log_expit, logsumexp, softmax

from hierarchy_ppl.fitting.data.sessions import Array
from hierarchy_ppl.fitting.likelihood.integration import effective_size
from hierarchy_ppl.fitting.likelihood.marginal import IMPOSSIBLE
from hierarchy_ppl.fitting.likelihood.ridge import Ridge

Density = Callable[[Array], Array]  # from rows of points to logs, up to a constant
Proposal = Any  # as a frozen `stats.multivariate_t`

MOST_DIMENSIONS = 40  # beyond this, a quadratic has too many terms to fit
_DEGREES = 8
_ENOUGH, _MOST_ROUNDS = 60.0, 8  # effective atoms, for an error of about 0.1 nats
_BRIDGING = 500  # atoms
_FLATTEST, _LONGEST_STEP = 0.15, 30.0  # in the standard deviations of the points that are fitted


class Atoms:
    """Points from several proposals, which count as drawn from their mixture."""

    def __init__(self, size: int) -> None:
        self.points, self._proposals = np.zeros((0, size)), list[tuple[Proposal, int]]()

    def add(self, proposal: Proposal, count: int, rng: np.random.Generator) -> Array:
        """It returns the new points."""
        points = proposal.rvs(count, rng).reshape(count, -1)
        self.points = np.vstack([self.points, points])
        self._proposals.append((proposal, count))
        return points

    def log_densities(self, points: Array | None = None) -> Array:
        points = self.points if points is None else points
        parts = [each.logpdf(points) + np.log(count) for each, count in self._proposals]
        return logsumexp(parts, axis=0) - np.log(len(self.points))


class BentProposal(NamedTuple):
    """One that was made for points straightened along a ridge."""

    straight: Proposal
    ridge: Ridge

    def rvs(self, count: int, rng: np.random.Generator) -> Array:
        return self.ridge.bent(self.straight.rvs(count, rng).reshape(count, -1))[0]

    def logpdf(self, points: Array) -> Array:
        straight = self.ridge.straightened(points)
        densities = self.straight.logpdf(straight) - self.ridge.bent(straight)[1]
        return np.where(self.ridge.reaches(points), densities, IMPOSSIBLE)


def student(centre: Array, covariance: Array) -> Proposal:
    ridge = 1e-8 * np.trace(covariance) * np.eye(len(centre))
    return stats.multivariate_t(centre, covariance + ridge, _DEGREES)


def moments(points: Array, weights: Array | None = None) -> tuple[Array, Array]:
    covariance = np.cov(points.T, aweights=weights, bias=True)
    return np.average(points, 0, weights), np.atleast_2d(covariance)


def num_terms(size: int) -> int:
    """Of a quadratic in this many dimensions."""
    return (size + 1) * (size + 2) // 2


def proposal_for(points: Array, log_targets: Array, log_weights: Array) -> Proposal:
    """By the weighted moments; or if few points have weight, by a quadratic through the best."""
    terms = num_terms(size := points.shape[1])
    if effective_size(log_weights) >= terms + 10:
        return student(*moments(points, softmax(log_weights)))
    best = np.argsort(-log_targets)[: 4 * terms + 20]
    centre, covariance = moments(points[best])
    factor = np.linalg.cholesky(student(centre, covariance).shape)
    standard, upper = np.linalg.solve(factor, (points[best] - centre).T).T, np.triu_indices(size)
    features = [np.ones(len(best)), standard, standard[:, upper[0]] * standard[:, upper[1]]]
    solution = np.linalg.lstsq(np.column_stack(features), log_targets[best])[0]
    halves = np.zeros((size, size))
    halves[upper] = -solution[size + 1 :]
    curvatures, axes = np.linalg.eigh(halves + halves.T)
    curvatures = np.maximum(curvatures, _FLATTEST)
    step = solution[1 : size + 1] @ axes / curvatures
    step /= max(np.linalg.norm(step) / _LONGEST_STEP, 1)
    turned = factor @ axes
    return student(centre + turned @ step, turned / curvatures @ turned.T)


def log_integral(
    target: Density, draws: Array, at_draws: Array, log_weights: Array, rng: np.random.Generator
) -> float | None:
    """Of `target`, which these weights on `draws` point towards. None if it was not found."""
    if (size := draws.shape[1]) > MOST_DIMENSIONS:
        return None
    atoms, values = Atoms(size), np.zeros(0)
    proposal = proposal_for(draws, at_draws, log_weights)
    for _ in range(_MOST_ROUNDS):
        new = target(atoms.add(proposal, 100 + num_terms(size), rng))
        values = np.append(values, np.fmax(new, IMPOSSIBLE))
        log_weights = values - atoms.log_densities()
        if effective_size(log_weights) >= _ENOUGH:
            return float(logsumexp(log_weights) - np.log(len(values)))
        known = np.vstack([atoms.points, draws]), np.append(values, at_draws)
        proposal = proposal_for(*known, np.append(log_weights, np.full(len(draws), -np.inf)))
    return None


def bridged_integral(
    target: Density, draws: Array, at_draws: Array, rng: np.random.Generator
) -> float | None:
    """The log integral of `target`, from its own `draws`, by Bennett's (1976) ratio."""
    atoms, half = Atoms(draws.shape[1]), len(draws) // 2
    # A proposal that was fitted to the very draws would seem to match them too well.
    points = atoms.add(student(*moments(draws[:half])), _BRIDGING, rng)
    outer = np.fmax(target(points), IMPOSSIBLE) - atoms.log_densities()
    inner = at_draws[half:] - atoms.log_densities(draws[half:])
    offset = np.log(len(inner) / len(outer))

    def log_sums(guess: float) -> tuple[float, float]:
        forward, backward = outer - guess + offset, guess - inner - offset
        return logsumexp(log_expit(forward)), logsumexp(log_expit(backward))

    ends = min(inner.min(), outer.min()) - 20, max(inner.max(), outer.max()) + 20
    found = brentq(lambda guess: np.subtract(*log_sums(guess)), *ends)
    return found if log_sums(found)[0] >= np.log(10) else None  # draws' worth of overlap
