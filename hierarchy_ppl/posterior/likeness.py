"""How alike partitions are, by the pairs of states that they put together."""

import numpy as np

from hierarchy_ppl.posterior.partitions import Array, Partitions, members_of, thin

_MOST_CELLS, _FEWEST_ROWS, _MOST_ROWS = 2_000_000, 16, 4_000


def even_sample(partitions: Partitions) -> Partitions:
    """Few enough of the partitions to compare each with many others."""
    most = int(np.clip(_MOST_CELLS // partitions.labels.shape[1], _FEWEST_ROWS, _MOST_ROWS))
    if len(partitions.weights) <= most:
        return partitions
    rows, weights = thin(partitions.weights, most)
    return Partitions(partitions.labels[rows], weights)


def distances(partitions: Partitions, others: Array) -> Array:
    """Jaccard's distance, as (others, partitions).

    Of the pairs of states that either partition puts together, it is the share that only one does.
    """
    members, in_partition, _ = partitions.clusters
    own = in_partition @ _pairs_among(np.diff(members.indptr))
    found = np.empty((len(others), len(own)))
    for row, labels in zip(found, others, strict=True):
        overlaps = members @ members_of(labels).T.tocsr()
        both = in_partition @ np.add.reduceat(_pairs_among(overlaps.data), overlaps.indptr[:-1])
        either = own + _pairs_among(np.bincount(labels)).sum() - both
        row[:] = (either - both) / np.maximum(either, 1)
    return found


def state_overlaps(partitions: Partitions, labels: Array) -> Array:
    """For each state, the mean share of its clusters here and in `labels` that is in both."""
    members, _, probabilities = partitions.clusters
    cluster, state = members.nonzero()
    places = cluster.astype(np.int64) * len(labels) + labels[state]
    _, which, counts = np.unique(places, return_inverse=True, return_counts=True)
    either = np.diff(members.indptr)[cluster] + np.bincount(labels)[labels[state]] - counts[which]
    return np.bincount(state, probabilities[cluster] * counts[which] / either, len(labels))


def _pairs_among(sizes: Array) -> Array:
    return sizes * (sizes - 1.0) / 2
