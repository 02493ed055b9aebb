"""The part of the sum that every participant on a graph shares, cached by value."""

from functools import lru_cache
from math import comb
from typing import Any, NamedTuple

import numpy as np

from hierarchy_ppl.errors import require_count
from hierarchy_ppl.inference.exact.cost import require_reachable, usual_budget
from hierarchy_ppl.inference.exact.nested_term import graph_term
from hierarchy_ppl.inference.exact.search import partitions_above, sum_over_clusters
from hierarchy_ppl.inference.exact.subsets import broken_pairs, subset_sizes
from hierarchy_ppl.inference.moves.scoring import factor_scores, set_scores
from hierarchy_ppl.inference.moves.target import IMPOSSIBLE, P_TASK, UNDEFINED, Array, Target
from hierarchy_ppl.inference.undefined import refuse_undefined, refuse_undefined_sets


class WeighedPartitions(NamedTuple):
    """Partitions of a graph, weighed without tasks or rewards, but with a model's own factors."""

    labels: Array  # (partitions, states) int8, in order of first appearance
    log_weights: Array  # (partitions,): log P(partition) + log P(graph | partition) − penalty
    num_clusters: Array  # (partitions,)


class GraphPartitions:
    """The partitions with at most `most_broken` broken pairs, and the means to weigh others."""

    def __init__(self, target: Target, most_broken: int) -> None:
        require_reachable(target, most_broken)
        num_states = target.num_states
        self.most_broken = most_broken
        self.broken = broken_pairs(num_states, np.asarray(target.pairs)[: target.num_edges])
        no_ceilings = np.zeros(len(self.broken))
        labels, _ = partitions_above(-most_broken, -self.broken, no_ceilings, self.broken)
        are_all_listed = self.broken.max() == 0 or most_broken >= comb(num_states, 2)
        self.is_complete = are_all_listed or target.forbids_pieces

        self._sizes = subset_sizes(num_states)
        self._count_weights = np.array(target.count_weights, np.float64)
        self._scores = np.array(target.size_weights, np.float64)[self._sizes]
        self._scores -= target.penalty * self.broken
        refuse_undefined_sets(own := set_scores(target), self._scores)
        self._scores += own
        self._scores[0] = 0.0
        self._target, self._best_plain = target, -np.inf
        self.graph = graph_term(target)
        self.partitions = self.weigh(labels)

    def weigh(self, labels: Array) -> WeighedPartitions:
        num_clusters = labels.max(axis=1) + 1
        log_weights = self._count_weights[num_clusters] + sum_over_clusters(labels, self._scores)
        if self._target.formula.layout.has_partition_score:
            plain = np.maximum(factor_scores(self._target, labels)[:, 2], IMPOSSIBLE)
            refuse_undefined(self._target, labels[plain == UNDEFINED])
            self._best_plain = plain.max(initial=self._best_plain)
            log_weights += plain
        return WeighedPartitions(
            labels, log_weights + self.graph.log_likelihoods(labels), num_clusters
        )

    def ceilings(self) -> tuple[float, Array]:
        """A constant and a score for each cluster, whose sum no log weight exceeds.

        Nothing bounds a plain factor, so its best on the listed partitions stands for its most.
        """
        weights = self._count_weights[1:]
        counts = np.arange(1, len(weights) + 1)
        # Any slope gives a bound. That of the Chinese restaurant's weights makes it tight.
        allowed = weights[weights > min(IMPOSSIBLE, weights.max() - 1)]
        slope = (allowed[-1] - allowed[0]) / max(len(allowed) - 1, 1)
        plain = self._best_plain if self._target.formula.layout.has_partition_score else 0.0
        return float(np.max(weights - slope * counts) + plain), self._scores + slope


class _ByValue:
    """A target, equal to those that differ only in their tasks and rewards."""

    def __init__(self, target: Target) -> None:
        self.target = target
        arrays: tuple[Any, ...] = (target.pairs, target.size_weights, target.count_weights)
        densities = (target.densities[:P_TASK], target.priors[:P_TASK], *target.nesting)
        numbers = (target.num_edges, target.has_edges, target.link_rule, target.penalty)
        if target.has_own_factors:
            arrays += (target.state_table, target.edge_table, *target.formula)
        self._key = tuple(np.asarray(x, float).tobytes() for x in (*arrays, *densities, numbers))

    def __hash__(self) -> int:
        return hash(self._key)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _ByValue) and self._key == other._key


@lru_cache(maxsize=4)
def _cached(key: _ByValue, most_broken: int) -> GraphPartitions:
    return GraphPartitions(key.target, most_broken)


def topology_of(target: Target, most_broken: int | None = None) -> GraphPartitions:
    if most_broken is None:
        most_broken = usual_budget(target)
    return _cached(_ByValue(target), require_count("most_broken", most_broken, least=0))


def topology_partitions(target: Target, most_broken: int | None = None) -> WeighedPartitions:
    """The partitions of a target's graph, weighed without its tasks or rewards.

    Parameters
    ----------
    target
        The work is shared between targets that differ only in tasks and rewards.
    most_broken
        The most same-cluster pairs with no path inside their cluster that a partition may have.
        The default allows 50 nats of penalty: connected clusters at any higher penalty, and
        every partition at penalty 0. Hundreds of tasks can outweigh a finite one, and only
        `enumerate_posterior` checks for that.
    """
    labels, log_weights, num_clusters = topology_of(target, most_broken).partitions
    return WeighedPartitions(labels.copy(), log_weights.copy(), num_clusters.astype(np.int64))
