"""The partition with the least expected Binder loss: the fewest pairs wrongly joined or parted.

Up to a constant, that loss is a sum over the estimate's clusters S of |S|²/2 − E Σ_T |S ∩ T|², with
T running over a draw's clusters. So it needs overlaps between clusters, and no matrix of pairs.
"""

import numpy as np
from scipy import sparse

from hierarchy_ppl.posterior.partitions import (
    Array,
    Clusters,
    Partitions,
    in_order,
    pieces,
    thin,
)

# In multiplications: each stage takes about a second at most, unless one pass alone takes longer.
_SCORING_WORK = 100_000_000
_REFINING_WORK = 100_000_000
_BLOCK_WORK = 10_000_000
_MOST_ROUNDS = 100
_LEAST_GAIN = 1e-9


def least_loss(partitions: Partitions, edges: Array) -> Array:
    """The best of the partitions, improved by moving states and merging clusters."""
    best = partitions.labels[_best_row(partitions)]
    refined = _refine(partitions.clusters, best)
    if np.array_equal(best, refined):
        return best
    # The planner needs connected clusters, so refining must not break them.
    if pieces(best, edges).max() == best.max():
        refined = in_order(pieces(refined, edges))
    return min(best, refined, key=lambda one: _losses(partitions.clusters, _members(one)).sum())


def coarser_levels(labels: Array, upper: Array, edges: Array) -> list[Array]:
    """An estimate of each upper level (chain, draw, level, state), nested around `labels`."""
    levels = [labels]
    for draws in np.moveaxis(upper, 2, 0):
        wanted = least_loss(Partitions.of_draws(draws), edges)
        overlaps = _members(levels[-1]) @ _members(wanted).T
        nested = np.ravel(overlaps.argmax(axis=1))[levels[-1]]
        if pieces(levels[-1], edges).max() == levels[-1].max():
            nested = pieces(nested, edges)
        nested = in_order(nested)
        if 0 < nested.max() < levels[-1].max():
            levels.append(nested)
    return levels[1:]


def likeliest_bridges(labels: Array, pairs: Array, num_edges: int, probabilities: Array) -> Array:
    """The position in `pairs` of the most probable bridge between each two clusters."""
    sides = np.sort(labels[pairs].astype(np.int64), axis=1)
    # A hidden pair would claim a link that no edge shows, so it must be more likely than not.
    least = np.where(np.arange(len(pairs)) < num_edges, 0.0, 0.5)
    eligible = np.flatnonzero((sides[:, 0] != sides[:, 1]) & (probabilities > least))
    ranked = eligible[np.argsort(-probabilities[eligible].round(12), kind="stable")]
    _, first = np.unique(sides[ranked] @ [len(labels), 1], return_index=True)
    return np.sort(ranked[first])


def _members(labels: Array) -> sparse.csr_array:
    return sparse.csr_array((np.ones(len(labels)), (labels, np.arange(len(labels)))))


def _losses(clusters: Clusters, candidates: sparse.csr_array) -> Array:
    """What each candidate cluster adds to the expected loss."""
    by_state = clusters.members.T.tocsr()
    work = np.cumsum(candidates @ np.diff(by_state.indptr))
    starts = [0, *(np.flatnonzero(np.diff(work // _BLOCK_WORK)) + 1)]
    shared = [
        (candidates[start:stop] @ by_state).power(2) @ clusters.probabilities
        for start, stop in zip(starts, [*starts[1:], len(work)], strict=True)
    ]
    return np.diff(candidates.indptr).astype(float) ** 2 / 2 - np.concatenate(shared)


def _best_row(partitions: Partitions) -> int:
    clusters = partitions.clusters
    work = clusters.members @ clusters.members.sum(axis=0)
    most = len(partitions.weights)
    while True:
        rows, _ = thin(partitions.weights, most)
        used = np.unique(clusters.in_partition[rows].indices)
        if most <= 2 or work[used].sum() <= _SCORING_WORK:
            break
        most //= 2
    losses = np.zeros(len(work))
    losses[used] = _losses(clusters, clusters.members[used])
    return int(rows[np.argmin((clusters.in_partition[rows] @ losses).round(9))])


def _refine(clusters: Clusters, labels: Array) -> Array:
    weighted = (sparse.diags_array(clusters.probabilities) @ clusters.members).T.tocsr()
    sizes = np.diff(clusters.members.indptr).astype(float)
    spent = 0.0
    for _ in range(_MOST_ROUNDS):
        members = _members(labels)
        overlaps = clusters.members @ members.T.tocsr()
        work = sizes @ np.diff(overlaps.indptr)
        spent += work
        if spent > _REFINING_WORK or work > 3 * _BLOCK_WORK:
            break
        moved = _improve(labels, members, weighted @ overlaps)
        if np.array_equal(moved, labels):
            break
        labels = in_order(moved)
    return labels


def _improve(labels: Array, members: sparse.csr_array, mates: sparse.csr_array) -> Array:
    """Make the best moves that touch no cluster twice, so that their gains add up.

    `mates[i, k]` is the expected number of state i's cluster-mates that are in cluster k.
    """
    count, size = members.shape
    sizes = np.bincount(labels).astype(float)
    states = np.arange(size)
    staying = 2 * (mates[states, labels] - 1) - (sizes[labels] - 1)
    joins, merges = mates.tocoo(), (members @ mates).tocoo()
    whole = np.full(merges.nnz, -1)
    mover, source, target, gain = map(
        np.concatenate,
        zip(
            (
                joins.row,
                labels[joins.row],
                joins.col,
                2 * joins.data - sizes[joins.col] - staying[joins.row],
            ),
            (states, labels, count + states, -staying),
            (
                whole,
                merges.row,
                merges.col,
                2 * merges.data - sizes[merges.row] * sizes[merges.col],
            ),
            strict=True,
        ),
    )
    useful = np.flatnonzero((gain > _LEAST_GAIN) & (source != target))
    moved = labels.astype(np.int64)
    touched: set[int] = set()
    for move in useful[np.argsort(-gain[useful], kind="stable")]:
        if touched.isdisjoint(ends := (source[move], target[move])):
            touched.update(ends)
            everyone = members.indices[members.indptr[ends[0]] : members.indptr[ends[0] + 1]]
            moved[everyone if mover[move] < 0 else mover[move]] = ends[1]
    return moved
