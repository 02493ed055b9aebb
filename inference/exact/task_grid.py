"""A quadrature rule for p_task that suits every partition, any Beta prior and any number of tasks.

It is the trapezoid rule on the logit, after a smooth change of variable. Nodes are under a standard
deviation apart wherever a posterior could be narrow, and thin out doubly exponentially in the
tails, which are long when a Beta parameter is small.
"""

from functools import lru_cache
from math import log, pi, sqrt
from typing import NamedTuple

import numpy as np
from scipy.special import log_expit, logsumexp

from hierarchy_ppl.inference.exact.beta import Prior
from hierarchy_ppl.inference.moves.target import Array

_BASE_DENSITY = 2.0  # nodes per unit of logit, which is enough for a Gamma of small shape
_TAIL_DEPTH = 30.0  # nats by which the prior has fallen at the outermost nodes


class Grid(NamedTuple):
    logits: Array  # (nodes,)
    log_weights: Array  # (nodes,): the prior's, summing to 1
    log_terms: Array  # (states + 1, nodes): see `log_terms`


def log_terms(num_states: int, logits: Array) -> Array:
    """Row 0 is what a task gains by crossing; row n, by starting in a cluster of n states."""
    log_values, sizes = log_expit(logits), np.arange(1, num_states + 1)[:, None]
    return np.vstack([log_values, -np.log(sizes + np.exp(log_values) * (num_states - sizes))])


def log_prior(prior: Prior, logits: Array) -> Array:
    """The density of the logit, up to a constant."""
    return prior.a * log_expit(logits) + prior.b * log_expit(-logits)


def rough_size(prior: Prior, num_tasks: float) -> float:
    return 1 if prior.is_held else 45 + pi * (sqrt(num_tasks) + sqrt(num_tasks + prior.a + prior.b))


@lru_cache(maxsize=16)
def grid_for(prior: Prior, num_states: int, num_tasks: int) -> Grid:
    """A rule that is accurate for up to `num_tasks` tasks."""
    if prior.is_held:
        logits = np.array([prior.held_logit])
        return Grid(logits, np.zeros(1), log_terms(num_states, logits))
    strength = num_tasks + prior.a + prior.b
    # Beyond these the likelihood is a plain power of p_task, or constant.
    low, high = -log(1 + num_states * strength) - 1, log(1 + strength) + 1
    # The Fisher information is a bump that lies between those of a singleton and of a half.
    bumps = ((sqrt(num_tasks), log(num_states)), (sqrt(strength), 0.0))

    def locate(points: Array) -> tuple[Array, Array, Array, Array]:
        """Each point's logit and node number, and the slopes of both."""
        above, below = np.exp(points - high), np.exp(low - points)
        logits, stretch = points + above - below, 1 + above + below
        number, density = _BASE_DENSITY * points, np.full(len(points), _BASE_DENSITY)
        for height, shift in bumps:
            half = np.clip((logits + shift) / 2, -300, 300)
            number += 2 * height * np.arctan(np.exp(half))
            density += stretch * height / (2 * np.cosh(half))
        return logits, number, stretch, density

    first = low - log(_TAIL_DEPTH / min(prior.a, 1.0))
    last = high + log(_TAIL_DEPTH / min(prior.b, 1.0))
    guide = np.arange(first, last, 0.05)
    guide_numbers = locate(guide)[1]
    wanted = np.arange(guide_numbers[0], guide_numbers[-1])
    points = np.interp(wanted, guide_numbers, guide)
    for _ in range(4):  # Newton's method
        logits, numbers, stretch, density = locate(points)
        points -= (numbers - wanted) / density
    log_weights = log_prior(prior, logits) + np.log(stretch / density)
    return Grid(logits, log_weights - logsumexp(log_weights), log_terms(num_states, logits))
