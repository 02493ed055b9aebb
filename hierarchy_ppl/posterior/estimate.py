"""One partition to stand for a posterior: the most probable, or that of least expected loss.

Up to a constant, Binder's loss and the variation of information are both sums over the estimate's
clusters S of f(|S|)/2 − E Σ_T f(|S ∩ T|), with T running over a draw's clusters. Binder's has
f(n) = n², and the other f(n) = n log n. So they need overlaps of clusters, and no matrix of pairs.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import xlogy

from hierarchy_ppl.posterior.partitions import (
    Array,
    Clusters,
    Partitions,
    in_order,
    members_of,
    pieces,
    thin,
)

# In multiplications: each stage takes about a second at most, unless one pass alone takes longer.
_SCORING_WORK = 100_000_000
_REFINING_WORK = 100_000_000
_BLOCK_WORK = 10_000_000
_MOST_ROUNDS = 100
_LEAST_GAIN = 1e-9
_FEWEST_REPEATS = 10  # below that, a partition's count says less than its draws' density
LOSSES = ("binder", "map", "vi")


class _Gains(NamedTuple):
    """By how much the loss falls."""

    joining: sparse.coo_array  # (states, clusters), when a state that is alone joins a cluster
    staying: Array  # the same, for each state and the rest of its own cluster
    merging: sparse.coo_array  # (clusters, clusters)


class _Loss(NamedTuple):
    f: Callable[[Array], Array]
    gains: Callable[[Array, sparse.csr_array, sparse.csr_array, Array], _Gains]


def best_partition(
    partitions: Partitions, edges: Array, loss: str, draws: Array, log_density: Array | None
) -> Array:
    """The estimate. `log_density` is of `draws`, and None if the probabilities are exact."""
    if loss != "map":
        return least_loss(partitions, edges, loss)
    if log_density is None or partitions.weights[0] * log_density.size > _FEWEST_REPEATS - 0.5:
        return partitions.labels[0]
    return np.concatenate(draws)[np.nan_to_num(log_density, nan=-np.inf).argmax()]


def least_loss(partitions: Partitions, edges: Array, loss: str = "binder") -> Array:
    """The best of the partitions, improved by moving states and merging clusters.

    It has no more clusters than some partition has. Where borders are vague, the least loss of all
    leaves many states alone, in a number of clusters that the posterior rules out.
    """
    rule, clusters = _LOSSES[loss], partitions.clusters
    best = partitions.labels[_best_row(partitions, rule)]
    weighted = (sparse.diags_array(clusters.probabilities) @ clusters.members).T.tocsr()
    refined = _refine(clusters, weighted, best, rule)
    if np.array_equal(best, refined):
        return best
    # The planner needs connected clusters, so refining must not break them.
    if pieces(best, edges).max() == best.max():
        refined = in_order(pieces(refined, edges))
    while (excess := refined.max() + 1 - partitions.num_clusters.max()) > 0:
        overlaps = clusters.members @ members_of(refined).T.tocsr()
        merges = rule.gains(refined, weighted, overlaps, clusters.probabilities).merging
        if np.array_equal(refined, refined := _merge(refined, merges, edges, excess)):
            break
    return min(best, refined, key=lambda one: _losses(clusters, members_of(one), rule).sum())


def coarser_levels(labels: Array, upper: Array, edges: Array, loss: str = "binder") -> list[Array]:
    """An estimate of each upper level (..., level, state), nested around `labels`."""
    levels = [labels]
    for draws in np.moveaxis(upper, -2, 0):
        wanted = best_partition(Partitions.of_draws(draws), edges, loss, draws, None)
        overlaps = members_of(levels[-1]) @ members_of(wanted).T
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


def _losses(clusters: Clusters, candidates: sparse.csr_array, loss: _Loss) -> Array:
    """What each candidate cluster adds to the expected loss."""
    by_state = clusters.members.T.tocsr()
    work = np.cumsum(candidates @ np.diff(by_state.indptr))
    starts = [0, *(np.flatnonzero(np.diff(work // _BLOCK_WORK)) + 1)]
    shared = [
        _mapped(loss.f, candidates[start:stop] @ by_state) @ clusters.probabilities
        for start, stop in zip(starts, [*starts[1:], len(work)], strict=True)
    ]
    return loss.f(np.diff(candidates.indptr).astype(float)) / 2 - np.concatenate(shared)


def _best_row(partitions: Partitions, loss: _Loss) -> int:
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
    losses[used] = _losses(clusters, clusters.members[used], loss)
    return int(rows[np.argmin((clusters.in_partition[rows] @ losses).round(9))])


def _refine(clusters: Clusters, weighted: sparse.csr_array, labels: Array, loss: _Loss) -> Array:
    sizes = np.diff(clusters.members.indptr).astype(float)
    spent = 0.0
    for _ in range(_MOST_ROUNDS):
        members = members_of(labels)
        overlaps = clusters.members @ members.T.tocsr()
        work = sizes @ np.diff(overlaps.indptr)
        spent += work
        if spent > _REFINING_WORK or work > 3 * _BLOCK_WORK:
            break
        moved = _improve(
            labels, members, loss.gains(labels, weighted, overlaps, clusters.probabilities)
        )
        if np.array_equal(moved, labels):
            break
        labels = in_order(moved)
    return labels


def _merge(labels: Array, merges: sparse.coo_array, edges: Array, most: int) -> Array:
    """Of the `most` best merges of neighbours, make those that touch no cluster twice."""
    count, ends = merges.shape[0], np.column_stack([merges.row, merges.col]).astype(np.int64)
    are_joined = np.isin(ends @ [count, 1], np.sort(labels[edges], axis=1) @ [count, 1])
    allowed = np.flatnonzero(are_joined & (merges.row < merges.col))
    renamed, touched = np.arange(count), set[int]()
    for pair in ends[allowed[np.argsort(-merges.data[allowed], kind="stable")[:most]]].tolist():
        if touched.isdisjoint(pair):
            touched.update(pair)
            renamed[pair[0]] = pair[1]
    return in_order(renamed[labels])


def _improve(labels: Array, members: sparse.csr_array, gains: _Gains) -> Array:
    """Make the best moves that touch no cluster twice, so that their gains add up."""
    count, size = members.shape
    states, (joins, staying, merges) = np.arange(size), gains
    mover, source, target, gain = map(
        np.concatenate,
        zip(
            (joins.row, labels[joins.row], joins.col, joins.data - staying[joins.row]),
            (states, labels, count + states, -staying),
            (np.full(merges.nnz, -1), merges.row, merges.col, merges.data),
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


def _binder_gains(
    labels: Array, weighted: sparse.csr_array, overlaps: sparse.csr_array, _: Array
) -> _Gains:
    mates = weighted @ overlaps  # the expected number of a state's cluster-mates in each cluster
    sizes = np.bincount(labels).astype(float)
    staying = 2 * (mates[np.arange(len(labels)), labels] - 1) - (sizes[labels] - 1)
    merges, joins = (members_of(labels) @ mates).tocoo(), mates.tocoo()
    joins.data = 2 * joins.data - sizes[joins.col]
    merges.data = 2 * merges.data - sizes[merges.row] * sizes[merges.col]
    return _Gains(joins, staying, merges)


def _information_gains(
    labels: Array, weighted: sparse.csr_array, overlaps: sparse.csr_array, probabilities: Array
) -> _Gains:
    def rise(first: Array, second: Array | int = 1) -> Array:
        return _n_log_n(first + second) - _n_log_n(first) - _n_log_n(np.asarray(second))

    sizes = np.bincount(labels).astype(float)
    joins = (weighted @ _mapped(rise, overlaps)).tocoo()
    joins.data = 2 * joins.data - rise(sizes[joins.col])
    own = (weighted @ _mapped(lambda n: rise(n - 1), overlaps))[np.arange(len(labels)), labels]
    # Two clusters gain by merging only through the drawn clusters that overlap both.
    entries = overlaps.tocoo()
    rows = members_of(entries.row)
    first, second = sparse.triu(rows.T @ rows, k=1).nonzero()
    shared = probabilities[entries.row[first]] * rise(entries.data[first], entries.data[second])
    ends = np.sort([entries.col[first], entries.col[second]], axis=0)
    merges = sparse.csr_array((shared, ends), shape=(len(sizes),) * 2).tocoo()
    merges.data = 2 * merges.data - rise(sizes[merges.row], sizes[merges.col])
    return _Gains(joins, 2 * own - rise(sizes[labels] - 1), merges)


def _n_log_n(sizes: Array) -> Array:
    return xlogy(sizes, sizes)


def _mapped(function: Callable[[Array], Array], matrix: sparse.csr_array) -> sparse.csr_array:
    return sparse.csr_array((function(matrix.data), matrix.indices, matrix.indptr), matrix.shape)


_LOSSES = {"binder": _Loss(np.square, _binder_gains), "vi": _Loss(_n_log_n, _information_gains)}
