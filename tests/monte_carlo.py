"""Compare draws with the truth, in units of Monte Carlo error."""

import numpy as np

# The errors are Student's t with 29 degrees of freedom, which passes 5 once in 40,000.
BATCHES, MOST_ERRORS = 30, 5.0


def errors(draws, expected):
    """Distances from the truth, in standard errors estimated from batch means."""
    draws = np.asarray(draws, float).reshape(len(draws), -1)
    batches = draws[: len(draws) // BATCHES * BATCHES].reshape(BATCHES, -1, draws.shape[1])
    batches = batches.mean(axis=1)
    # An event too rare to be seen has no spread.
    spread = batches.std(axis=0, ddof=1) / np.sqrt(BATCHES) + 10 / len(draws)
    return np.abs(batches.mean(axis=0) - expected) / spread


def label_free(labels):
    """Each draw's co-clustering indicators, and its number of clusters less 1."""
    first, second = np.triu_indices(labels.shape[1], 1)
    return np.column_stack([labels[:, first] == labels[:, second], labels.max(axis=1)])
