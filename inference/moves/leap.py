"""Leap between partitions that warm-up found, however far apart their modes are."""

from typing import NamedTuple

import numpy as np

from hierarchy_ppl.compiled import inner
from hierarchy_ppl.inference.moves.build import set_partition
from hierarchy_ppl.inference.moves.chain import MOVERS, Chain
from hierarchy_ppl.inference.moves.densities import carry_over, restore, standardise
from hierarchy_ppl.inference.moves.factors import read_labels
from hierarchy_ppl.inference.moves.scores import costly_score, whole_score
from hierarchy_ppl.inference.moves.target import Array


class LeapTable(NamedTuple):
    """Distinct partitions in the order of their keys, with the chances of proposing them."""

    labels: Array  # (partitions, states), in order of first appearance
    keys: Array  # `labels @ salts`
    salts: Array  # (states,)
    log_chances: Array
    cumulative: Array


@inner
def leap(chain: Chain, leaps: LeapTable) -> None:
    """From a partition in the table, propose another. The densities are carried along."""
    if len(leaps.keys) < 2:
        return
    labels, key = chain.lists[MOVERS], 0.0
    read_labels(chain, labels)
    for state in range(len(chain.states)):
        key += labels[state] * leaps.salts[state]
    here = _find(leaps.keys, key)
    for state in range(len(chain.states)):
        if labels[state] != leaps.labels[here, state]:
            return
    there = _find(leaps.cumulative, np.random.random())
    if there == here:
        return
    hastings = leaps.log_chances[here] - leaps.log_chances[there]
    margin = hastings + np.random.standard_exponential()
    margin += standardise(chain) - whole_score(chain) - costly_score(chain)
    set_partition(chain, leaps.labels[there])
    margin += carry_over(chain)
    if not margin + whole_score(chain) + costly_score(chain) > 0:
        set_partition(chain, leaps.labels[here])
        restore(chain)


@inner
def _find(ascending: Array, value: float) -> int:
    """The first place that holds `value` or more, or else the last."""
    low, high = 0, len(ascending) - 1
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if ascending[middle] < value else (low, middle)
    return low
