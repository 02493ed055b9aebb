"""Turn draws from one posterior into weighted draws from the posterior after an observation."""

from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp

from hierarchy_ppl.compiled import compiled, inner
from hierarchy_ppl.errors import ModelError
from hierarchy_ppl.inference.moves.target import IMPOSSIBLE, Array, Target
from hierarchy_ppl.inference.online.scores import Nodes

UNMERGEABLE = "may rule partitions out, and meets a new edge"


def can_merge(target: Target) -> bool:
    """Whether draws can be carried over to a new edge.

    A cluster whose penalty the edge lifts is reached only by merging its two pieces. If the prior
    or a model's own factor rules out those pieces, as a least size does, no draw has them.
    """
    is_barred = min(target.size_weights.min(), target.count_weights.min()) <= IMPOSSIBLE
    return target.penalty == 0 or not (is_barred or target.has_own_factors)


def normalised(log_weights: Array) -> tuple[Array, Array]:
    """The log of each row's total, and its shares. SciPy's functions take ten times as long."""
    peaks = log_weights.max(axis=-1, keepdims=True)
    weights = np.exp(log_weights - peaks)
    totals = weights.sum(axis=-1, keepdims=True)
    return (peaks + np.log(totals))[..., 0], weights / totals


class Descendants(NamedTuple):
    """Weighted draws, in the order of their parents. Each parent has one or two."""

    parents: Array
    labels: Array
    logits: Array
    log_weights: Array  # they sum to the number of parents times the ratio of the evidences
    log_joint: Array  # of each partition, after the observation
    log_joint_before: Array

    @property
    def log_ratio(self) -> float:
        return float(logsumexp(self.log_weights) - np.log(self.parents[-1] + 1))

    @property
    def weights(self) -> Array:
        return normalised(self.log_weights)[1]

    @property
    def effective_size(self) -> float:
        """The number of equal parents that would carry as much."""
        return float(1 / np.sum(np.bincount(self.parents, self.weights) ** 2))


class Reweighting:
    """Equally weighted draws from `target`, ready to be carried to targets that differ a little."""

    def __init__(
        self, target: Target, labels: Array, logits: Array, rng: np.random.Generator
    ) -> None:
        self._target, self._labels = target, labels
        self.nodes = Nodes(target, logits, rng)
        self.log_joint = self.nodes.score(target, labels).log_joint

    def to(self, after: Target, rng: np.random.Generator | None = None) -> Descendants:
        """`after` has at most one more edge, its last. The new densities need `rng`."""
        parents, labels = np.arange(len(self._labels)), self._labels
        before = sources = self.log_joint
        if after.num_edges > self._target.num_edges and after.penalty > 0:
            parents, labels, before, sources = self._with_merges(*after.pairs[after.num_edges - 1])
        scores = self.nodes.score(after, labels, parents, rng)
        log_weights = scores.log_joint - sources
        return Descendants(parents, labels, scores.logits, log_weights, scores.log_joint, before)

    def _with_merges(self, first: int, second: int) -> tuple[Array, Array, Array, Array]:
        """Add the partitions whose penalty a new edge lifts, which the old draws hardly visit.

        In those, the edge joins two pieces of one cluster. Splitting off the piece of `second`
        maps them one to one onto partitions that pay less, so each of these also yields its
        merged form. A partition that can arise in both ways is weighed against the sum of both
        sources (the balance heuristic of Veach and Guibas), which is exact at any penalty.
        """
        target, labels = self._target, self._labels
        if not can_merge(target):
            raise ModelError(f"Draws cannot be reweighted for a model that {UNMERGEABLE}.")
        edges = target.pairs[: target.num_edges]
        pieces = _pieces_of(edges, labels)
        in_piece, in_cluster = pieces == pieces[:, [second]], labels == labels[:, [second]]
        is_together = in_cluster[:, first]

        broken = np.flatnonzero(is_together & ~in_piece[:, first])
        spare = labels[broken].max(axis=1, keepdims=True) + 1
        split = np.where(in_piece[broken], spare, labels[broken])
        sources = self.log_joint.copy()
        from_split = self.nodes.score(target, split, broken).log_joint
        sources[broken] = np.logaddexp(sources[broken], from_split)

        # The inverse of that split: the cluster of `second` is one piece, and would stay one.
        joined = _pieces_of(edges, np.where(in_cluster, labels[:, [first]], labels))
        stays = ((joined == joined[:, [second]]) == in_cluster) & (in_piece == in_cluster)
        whole = np.flatnonzero(~is_together & stays.all(axis=1))
        merged, ends = labels[whole], labels[whole][:, [first, second]]
        low, high = ends.min(axis=1, keepdims=True), ends.max(axis=1, keepdims=True)
        merged = np.where(merged == high, low, merged - (merged > high))
        unlifted = self.nodes.score(target, merged, whole).log_joint

        parents = np.append(np.arange(len(labels)), whole)
        order = np.argsort(parents, kind="stable")
        return (
            parents[order],
            np.vstack([labels, merged])[order],
            np.append(self.log_joint, unlifted)[order],
            np.append(sources, np.logaddexp(self.log_joint[whole], unlifted))[order],
        )


@compiled
def _pieces_of(edges: Array, labels: Array) -> Array:
    """For each row and state, the lowest state that edges inside its cluster lead to."""
    pieces = np.empty(labels.shape, np.int32)
    for row in range(len(labels)):
        roots = pieces[row]
        for state in range(len(roots)):
            roots[state] = state
        for edge in range(len(edges)):
            if labels[row, edges[edge, 0]] == labels[row, edges[edge, 1]]:
                first, second = _root(roots, edges[edge, 0]), _root(roots, edges[edge, 1])
                roots[max(first, second)] = min(first, second)
        for state in range(len(roots)):
            roots[state] = roots[roots[state]]
    return pieces


@inner
def _root(roots: Array, state: int) -> int:
    while roots[state] != state:
        roots[state] = roots[roots[state]]
        state = roots[state]
    return state
