"""Dispersed partitions for chains to start from."""

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from hierarchy_ppl.distributions.product_draws import draw_partition, relabel
from hierarchy_ppl.inference.moves.target import Array, Target
from hierarchy_ppl.posterior.partitions import pieces

# Larger worlds take too long to mend the clusters of a prior draw, which ignores the edges.
_MOST_STATES_FROM_PRIOR = 32
# Above this size a chain never meets a partition twice, nor has time to learn a bias.
MOST_STATES_TO_EXPLORE = 1_000
_HUB_DEGREE = 100


def starting_partition(target: Target, rng: np.random.Generator) -> Array:
    """A draw from the prior on a small world; else singletons or random connected pieces."""
    size = target.num_states
    if size <= _MOST_STATES_FROM_PRIOR:
        labels = prior_partition(target, rng)
        return connected(target, labels) if target.forbids_pieces else labels
    if rng.random() < 0.3:
        return np.arange(size, dtype=np.int32)
    edges = target.pairs[: target.num_edges]
    # With fewer than half an edge per state, the pieces stay small. One that straddles a door can
    # grow over both rooms and take a hundred sweeps to split, which a large world cannot afford.
    per_state = rng.uniform(0.1, 0.45) / (3 if size > MOST_STATES_TO_EXPLORE else 1)
    kept = edges[rng.random(len(edges)) * len(edges) < per_state * size]
    joins = coo_array((np.ones(len(kept)), tuple(kept.T)), shape=(size, size))
    return relabel(connected_components(joins, directed=False)[1])


def connected(target: Target, labels: Array) -> Array:
    """The partition in which each piece of a cluster is a cluster."""
    return relabel(pieces(labels, target.pairs[: target.num_edges]))


def around_hubs(target: Target, labels: Array) -> Array | None:
    """Each cluster beside a hub joins that hub's, unless it has one. None if none does."""
    edges = target.pairs[: target.num_edges]
    is_hub = np.bincount(edges.ravel(), minlength=len(labels)) > _HUB_DEGREE
    arcs = np.vstack([edges, edges[:, ::-1]])
    hubs, others = labels[arcs[is_hub[arcs[:, 0]]]].T
    is_free, homes = np.isin(others, hubs, invert=True), np.arange(len(labels))
    homes[others[is_free]] = hubs[is_free]
    return relabel(homes[labels]) if is_free.any() else None


def prior_partition(target: Target, rng: np.random.Generator) -> Array:
    return draw_partition(target.size_weights, target.count_weights, rng)
