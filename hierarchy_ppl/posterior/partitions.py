"""Sums over weighted partitions, each linear in states plus edges."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.csgraph import connected_components

Array = NDArray[Any]

_BLOCK = 1 << 21  # elements of scratch space


def blocks(count: int, width: int) -> Iterator[slice]:
    """Slices of `count` rows, short enough that rows of `width` elements stay in cache."""
    step = max(1, _BLOCK // max(width, 1))
    return (slice(start, start + step) for start in range(0, count, step))


def distinct_rows(rows: Array) -> tuple[Array, Array]:
    """Where each distinct row first occurs, in order, and which of them every row is."""
    keys = np.ascontiguousarray(rows).view(f"V{rows.shape[1] * rows.itemsize}").ravel()
    _, first, which = np.unique(keys, return_index=True, return_inverse=True)
    return np.sort(first), np.argsort(np.argsort(first))[which]


def in_order(labels: Array) -> Array:
    """The same partition, or each row's, labelled in order of first appearance."""
    rows = np.atleast_2d(labels)
    count, size = rows.shape
    firsts = np.full((count, rows.max(initial=0) + 1), size)
    np.minimum.at(firsts, (np.arange(count)[:, None], rows), np.arange(size))
    ranks = firsts.argsort(axis=1).argsort(axis=1)
    return np.take_along_axis(ranks, rows, axis=1).reshape(labels.shape)


def members_of(labels: Array) -> sparse.csr_array:
    """One partition as (clusters, states)."""
    return sparse.csr_array((np.ones(len(labels)), (labels, np.arange(len(labels)))))


def resample(weights: Array, count: int, offset: float = 0.5) -> Array:
    """So many rows, in order, at even steps of the weights. A uniform `offset` leaves no bias."""
    totals = np.cumsum(weights)
    return np.searchsorted(totals, (np.arange(count) + offset) / count * totals[-1])


def thin(weights: Array, most: int) -> tuple[Array, Array]:
    """At most `most` rows and their new weights, by systematic resampling if there are more."""
    if len(weights) <= most:
        return np.arange(len(weights)), weights / weights.sum()
    rows, counts = np.unique(resample(weights, most), return_counts=True)
    return rows, counts / most


def pieces(labels: Array, edges: Array) -> Array:
    """The partition into the connected pieces of each cluster."""
    inside = edges[labels[edges[:, 0]] == labels[edges[:, 1]]]
    graph = sparse.coo_array((np.ones(len(inside), bool), inside.T), shape=(len(labels),) * 2)
    return connected_components(graph, directed=False)[1]


def largest_cluster(labels: Array) -> Array:
    """The size of the largest cluster in each row."""
    width = int(labels.max()) + 1
    sizes = []
    for rows in blocks(*labels.shape):
        slots = labels[rows] + width * np.arange(len(labels[rows]))[:, None]
        counts = np.bincount(slots.ravel(), minlength=width * len(slots))
        sizes.append(counts.reshape(-1, width).max(axis=1))
    return np.concatenate(sizes)


class Clusters(NamedTuple):
    """The distinct clusters of some partitions. Draws share most of theirs."""

    members: sparse.csr_array  # (clusters, states)
    in_partition: sparse.csr_array  # (partitions, clusters)
    probabilities: Array


class Partitions:
    """Distinct partitions (rows of labels from 0), most probable first, and their weights."""

    def __init__(self, labels: Array, weights: Array) -> None:
        order = np.argsort(-weights, kind="stable")
        self.labels, self.weights = labels[order], weights[order] / weights.sum()
        self.labels.flags.writeable = self.weights.flags.writeable = False

    @classmethod
    def of_draws(cls, draws: Array) -> "Partitions":
        rows = draws.reshape(-1, draws.shape[-1])
        first, which = distinct_rows(rows)
        return cls(rows[first], np.bincount(which))

    @classmethod
    def merged(cls, labels: Sequence[Array], weights: Sequence[Array]) -> "Partitions":
        """From several lists of partitions, which may overlap."""
        rows = np.concatenate(labels)
        first, which = distinct_rows(rows)
        return cls(rows[first], np.bincount(which, np.concatenate(weights)))

    def rows_of(self, draws: Array) -> Array:
        """Which of the partitions each of `draws` is, or -1 if it is not listed."""
        rows = np.concatenate([self.labels, draws.reshape(-1, draws.shape[-1])])
        found = distinct_rows(rows)[1][len(self.labels) :]
        return np.where(found < len(self.labels), found, -1)

    @cached_property
    def num_clusters(self) -> Array:
        return self.labels.max(axis=1).astype(np.int64) + 1

    @cached_property
    def clusters(self) -> Clusters:
        count, size = self.labels.shape
        starts = np.concatenate([[0], np.cumsum(self.num_clusters)])
        # A cluster is known by the sum of its states' random 64-bit keys.
        keys = np.random.default_rng(0).integers(2**64, size=size, dtype=np.uint64)
        sums = np.zeros(starts[-1], dtype=np.uint64)
        for rows in blocks(count, size):
            slots = self.labels[rows] + starts[:-1][rows, None]
            np.add.at(sums, slots.ravel(), np.tile(keys, len(slots)))
        _, first, which = np.unique(sums, return_index=True, return_inverse=True)
        is_first = np.zeros(len(sums), dtype=bool)
        is_first[first] = True
        entries = []
        for rows in blocks(count, size):
            slots = self.labels[rows] + starts[:-1][rows, None]
            row, state = np.nonzero(is_first[slots])
            entries.append(np.stack([which[slots[row, state]], state]).astype(np.int32))
        places = np.concatenate(entries, axis=1)
        members = sparse.csr_array((np.ones(places.shape[1]), places), shape=(len(first), size))
        in_partition = sparse.csr_array((np.ones(len(which)), which, starts))
        return Clusters(members, in_partition, self.weights @ in_partition)

    def count_shares(self) -> tuple[Array, Array]:
        """Each number of clusters that occurs, and its probability."""
        counts, which = np.unique(self.num_clusters, return_inverse=True)
        return counts, np.bincount(which, self.weights).clip(max=1.0)

    def coclustering(self, states: Array) -> Array:
        """P(same cluster) for every two of `states`."""
        members, probabilities = self.clusters.members[:, states], self.clusters.probabilities
        # Dense products do far more arithmetic a second, so they win once clusters are large.
        is_dense = members.nnz > 0.1 * members.shape[0] * members.shape[1]
        if is_dense:
            together = np.zeros((len(states), len(states)))
            for rows in blocks(*members.shape):
                dense = members[rows].toarray()
                together += (dense.T * probabilities[rows]) @ dense
        else:
            together = (members.T @ (sparse.diags_array(probabilities) @ members)).toarray()
        np.fill_diagonal(together, 1.0)
        return np.minimum(together, together.T).clip(0.0, 1.0)

    def apart(self, pairs: Array) -> Array:
        """P(different clusters) for each pair."""
        total = np.zeros(len(pairs))
        for rows, first, second in self._ends(pairs):
            total += self.weights[rows] @ (first != second)
        return total.clip(0.0, 1.0)

    def planner_bridges(self, edges: Array) -> Array:
        """P(bridge) for each edge, if adjacent clusters take a uniform one of their edges."""
        total = np.zeros(len(edges))
        for row, edge, link in self._crossings(edges):
            total += np.bincount(edge, self.weights[row] / np.bincount(link)[link], len(edges))
        return total.clip(0.0, 1.0)

    def planner_subgoals(self, edges: Array) -> Array:
        """P(an end of at least one of those bridges) for each state."""
        size = self.labels.shape[1]
        total = np.zeros(size)
        for row, edge, link in self._crossings(edges):
            ends = link[:, None] * size + edges[edge]
            keys, first, doors = np.unique(ends, return_index=True, return_counts=True)
            missed = 1 - doors / np.bincount(link)[keys // size]
            places, which = np.unique(row[first // 2] * size + keys % size, return_inverse=True)
            never = np.ones(len(places))
            np.multiply.at(never, which, missed)
            total += np.bincount(places % size, self.weights[places // size] * (1 - never), size)
        return total.clip(0.0, 1.0)

    def _ends(self, pairs: Array) -> Iterator[tuple[slice, Array, Array]]:
        for rows in blocks(len(self.labels), len(pairs)):
            labels = self.labels[rows]
            yield rows, labels.take(pairs[:, 0], axis=1), labels.take(pairs[:, 1], axis=1)

    def _crossings(self, edges: Array) -> Iterator[tuple[Array, Array, Array]]:
        """Each edge between clusters: its partition, its position, and a number for its link."""
        width = int(self.num_clusters.max())
        for rows, first, second in self._ends(edges):
            row, edge = np.nonzero(first != second)
            low, high = np.sort([first[row, edge], second[row, edge]], axis=0)
            _, link = np.unique((row * width + low) * width + high, return_inverse=True)
            yield row + rows.start, edge, link
