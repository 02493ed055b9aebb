"""Leap between partitions that warm-up found, however far apart their modes are."""

from typing import NamedTuple

import numpy as np

from hierarchy_ppl.compiled import inner
from hierarchy_ppl.inference.moves.build import set_partition
from hierarchy_ppl.inference.moves.chain import HOMES, MOVERS, Chain
from hierarchy_ppl.inference.moves.connectivity import follow_upper
from hierarchy_ppl.inference.moves.densities import carry_over, restore, standardise
from hierarchy_ppl.inference.moves.factors import read_labels
from hierarchy_ppl.inference.moves.scores import costly_score, whole_score
from hierarchy_ppl.inference.moves.target import Array
from hierarchy_ppl.inference.moves.upper import read_upper, set_upper


class LeapTable(NamedTuple):
    """Distinct partitions in the order of their keys, with the chances of proposing them."""

    labels: Array  # (partitions, states), in order of first appearance
    upper: Array  # the same for their groups in a nested model; else it has no columns
    keys: Array  # of both side by side, `@ salts`
    salts: Array
    log_chances: Array
    cumulative: Array


@inner
def leap(chain: Chain, leaps: LeapTable) -> None:
    """From a partition in the table, propose another. The densities are carried along."""
    if len(leaps.keys) < 2:
        return
    labels, upper, key = chain.lists[MOVERS], chain.lists[HOMES], 0.0
    size, is_nested = len(chain.states), leaps.upper.shape[1] > 0
    read_labels(chain, labels)
    if is_nested:
        read_upper(chain, upper)
    for state in range(size):
        key += labels[state] * leaps.salts[state]
        key += upper[state] * leaps.salts[size + state] if is_nested else 0.0
    here = _find(leaps.keys, key)
    for state in range(size):
        if labels[state] != leaps.labels[here, state]:
            return
        if is_nested and upper[state] != leaps.upper[here, state]:
            return
    there = _find(leaps.cumulative, np.random.random())
    if there == here:
        return
    hastings = leaps.log_chances[here] - leaps.log_chances[there]
    margin = hastings + np.random.standard_exponential()
    margin += standardise(chain) - whole_score(chain) - costly_score(chain)
    set_partition(chain, leaps.labels[there])
    set_upper(chain, leaps.upper[there])
    margin += carry_over(chain)
    follow_upper(chain)
    if not margin + whole_score(chain) + costly_score(chain) > 0:
        set_partition(chain, leaps.labels[here])
        set_upper(chain, leaps.upper[here])
        restore(chain)
        follow_upper(chain)


@inner
def _find(ascending: Array, value: float) -> int:
    """The first place that holds `value` or more, or else the last."""
    low, high = 0, len(ascending) - 1
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if ascending[middle] < value else (low, middle)
    return low
