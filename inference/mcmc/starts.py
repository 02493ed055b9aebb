"""Dispersed partitions for chains to start from."""

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from hierarchy_ppl.inference.moves.target import Array, Target

# Larger worlds take too long to mend the clusters of a prior draw, which ignores the edges.
_MOST_STATES_FROM_PRIOR = 32
# Above this size a chain never meets a partition twice, nor has time to learn a bias.
MOST_STATES_TO_EXPLORE = 1_000


def relabel(labels: Array) -> Array:
    """The same partition, with labels from 0 in order of first appearance."""
    _, firsts, inverse = np.unique(labels, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(firsts)).astype(np.int32)[inverse]


def starting_partition(target: Target, rng: np.random.Generator) -> Array:
    """A draw from the prior on a small world; else singletons or random connected pieces."""
    size = len(target.reward_means)
    if size <= _MOST_STATES_FROM_PRIOR:
        return prior_partition(target, rng)
    if rng.random() < 0.3:
        return np.arange(size, dtype=np.int32)
    edges = target.pairs[: target.num_edges]
    # With fewer than half an edge per state, the pieces stay small. One that straddles a door can
    # grow over both rooms and take a hundred sweeps to split, which a large world cannot afford.
    per_state = rng.uniform(0.1, 0.45) / (3 if size > MOST_STATES_TO_EXPLORE else 1)
    kept = edges[rng.random(len(edges)) * len(edges) < per_state * size]
    joins = coo_array((np.ones(len(kept)), tuple(kept.T)), shape=(size, size))
    return relabel(connected_components(joins, directed=False)[1])


def prior_partition(target: Target, rng: np.random.Generator) -> Array:
    """An exact draw from the partition prior, in time cubic in the number of states."""
    size = len(target.reward_means)
    log_factorials = np.concatenate([[0.0], np.cumsum(np.log(np.arange(1, size + 1)))])
    # The sizes of K ordered clusters have weight count(K) / K! × Π size(n) / n!.
    weights = target.size_weights - log_factorials
    weights[0] = -np.inf
    ways = np.full((size + 1, size + 1), -np.inf)  # by clusters, then states
    ways[0, 0] = 0.0
    rest = np.arange(size + 1)[:, None] - np.arange(size + 1)
    for count in range(1, size + 1):
        terms = np.where(rest >= 0, ways[count - 1][rest] + weights, -np.inf)
        ways[count] = np.logaddexp.reduce(terms, axis=1)

    def choose(log_weights: Array) -> int:
        return int(np.argmax(log_weights + rng.gumbel(size=len(log_weights))))

    sizes: list[int] = []
    for others in reversed(range(choose(ways[:, size] + target.count_weights - log_factorials))):
        left = size - sum(sizes)
        sizes.append(choose(weights[: left + 1] + ways[others, left::-1]))
    return relabel(rng.permutation(np.repeat(np.arange(len(sizes)), sizes)))
