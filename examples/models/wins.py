"""A reward in the top half of the span is a win. Clusters' and states' log odds are summed out."""

from typing import Any

import numpy as np
from jax.nn import logsumexp
from numpyro import handlers, sample
from scipy.special import log_expit, log_softmax

from hierarchy_ppl import World
from hierarchy_ppl import distributions as hd
from hierarchy_ppl.models import tomov

NODES = np.linspace(-4, 4, 41)  # a standard normal, by quadrature
LOG_WEIGHTS = log_softmax(-(NODES**2) / 2)


def over_theta(size: Any, state_sums: Any, edge_sums: Any) -> Any:
    return logsumexp(LOG_WEIGHTS + state_sums)


def model(world: World, *, theta_sd: float = 2, mu_sd: float = 0.5) -> Any:
    cluster = handlers.block(tomov.model, hide=["rewards"])(world)
    threshold = np.mean(world.reward_span)
    log_odds = theta_sd * NODES[:, None] + mu_sd * NODES
    scores = np.zeros((world.num_states, *log_odds.shape))
    for state, reward in world.rewards:
        scores[world.index(state)] += log_expit(log_odds if reward > threshold else -log_odds)
    table = np.logaddexp.reduce(scores + LOG_WEIGHTS, axis=2)  # by state, and node of theta
    sample("wins", hd.ClusterLikelihood(world, cluster, over_theta, states=table), obs=True)
    return cluster
