"""Sums and searches over the partitions of a small set, for scores that add over clusters."""

from math import exp, log

import numpy as np

from hierarchy_ppl.compiled import compiled
from hierarchy_ppl.inference.exact.cost import MAX_PARTITIONS, too_many_partitions
from hierarchy_ppl.inference.moves.target import Array

_NEGLIGIBLE = -40.0
_ABOVE_NEGLIGIBLE = exp(_NEGLIGIBLE)


def partitions_above(
    floor: float, scores: Array, ceilings: Array, broken: Array, least_broken: int = 0
) -> tuple[Array, float]:
    """The partitions whose clusters' `scores` sum to at least `floor`.

    `ceilings` bounds the score of any partition of each set. Partitions with fewer than
    `least_broken` broken pairs are passed over. If `ceilings` comes from `log_totals`, the second
    result bounds the sum of exp(score − floor) over the partitions below the floor.
    """
    # Pages that are never written cost nothing.
    labels = np.empty((MAX_PARTITIONS, len(scores).bit_length() - 1), np.int8)
    found, pruned = _search(float(floor), scores, ceilings, broken, least_broken, labels)
    if found < 0:
        raise too_many_partitions()
    return labels[:found].copy(), pruned


@compiled
def _search(
    floor: float, scores: Array, ceilings: Array, broken: Array, least_broken: int, labels: Array
) -> tuple[int, float]:
    """Depth first, each cluster taking the lowest state left. Finds −1 if `labels` is too short."""
    capacity, num_states = labels.shape
    unplaced, chosen = np.empty(num_states, np.int64), np.empty(num_states, np.int64)
    score_before, broken_before = np.empty(num_states), np.empty(num_states)
    current = np.empty(num_states, np.int64)
    unplaced[0], chosen[0], score_before[0], broken_before[0] = len(scores) - 1, 0, -floor, 0.0
    depth, found, visited, pruned = 0, 0, 0, 0.0
    while depth >= 0:
        left, cluster, before = unplaced[depth], chosen[depth], score_before[depth]
        lowest = left & -left
        others = left ^ lowest
        has_next = False
        while cluster != lowest and not has_next:
            cluster = (((cluster & others) - 1) & others) | lowest
            reach = before + scores[cluster] + ceilings[left ^ cluster]
            has_next = reach >= 0
            if not has_next:
                pruned += exp(reach) if reach > _NEGLIGIBLE else _ABOVE_NEGLIGIBLE
        if not has_next:
            depth -= 1
            continue
        chosen[depth] = cluster
        for state in range(num_states):
            current[state] = depth if cluster >> state & 1 else current[state]
        total_broken = broken_before[depth] + broken[cluster]
        visited += 1
        if found == capacity or visited > num_states * capacity:
            return -1, pruned
        if cluster != left:
            depth += 1
            unplaced[depth], chosen[depth] = left ^ cluster, 0
            score_before[depth], broken_before[depth] = before + scores[cluster], total_broken
        elif total_broken >= least_broken:
            for state in range(num_states):
                labels[found, state] = current[state]
            found += 1
    return found, pruned


@compiled
def log_totals(scores: Array) -> Array:
    """For each set without state 0, log Σ exp(score) over its partitions, rounded up."""
    totals = np.empty(len(scores))
    totals[0] = 0.0
    for whole in range(2, len(scores), 2):
        others = whole & (whole - 1)
        peak, total, rest = scores[whole], 1.0, others
        while rest:
            excess = scores[whole ^ rest] + totals[rest] - peak
            if excess > 0:
                peak, total = scores[whole ^ rest] + totals[rest], total * exp(-excess) + 1.0
            else:
                total += exp(excess) if excess > _NEGLIGIBLE else _ABOVE_NEGLIGIBLE
            rest = (rest - 1) & others
        totals[whole] = peak + log(total) + 1e-9
    return totals


@compiled
def sum_over_clusters(labels: Array, table: Array) -> Array:
    """For each partition, the sum of `table` at its clusters' bitmasks. `table[0]` must be 0."""
    num_states = labels.shape[1]
    sums, masks = np.empty(len(labels)), np.empty(num_states, np.int64)
    for row in range(len(labels)):
        for label in range(num_states):
            masks[label] = 0
        for state in range(num_states):
            masks[labels[row, state]] |= 1 << state
        total = 0.0
        for label in range(num_states):
            total += table[masks[label]]
        sums[row] = total
    return sums
