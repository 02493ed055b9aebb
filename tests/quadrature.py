"""Posteriors on a grid, to check fits against."""

import numpy as np
from scipy.special import logsumexp, softmax

from hierarchy_ppl.posterior.arviz_versions import bulk_ess


def held_out(log_prior, terms):
    total = log_prior + terms.sum(axis=0)
    return np.array([logsumexp(total) - logsumexp(total - own) for own in terms])


def assert_mean(draws, values, log_weights):
    weights = softmax(log_weights)
    mean = np.sum(weights * values)
    sd = np.sqrt(np.sum(weights * (values - mean) ** 2))
    error = 1 / np.sqrt(bulk_ess(draws))
    assert abs(draws.mean() - mean) < 4 * sd * error
    assert abs(draws.std() / sd - 1) < 5 * error
