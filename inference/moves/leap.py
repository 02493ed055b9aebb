"""Leap to a partition that warm-up found, or to a mirror image, however far away its mode is."""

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
    _try(chain, leaps.labels, leaps.upper, here, there, hastings)


@inner
def reflect(chain: Chain, symmetries: Array, labels: Array, upper: Array) -> None:
    """Propose the partition's image under one of `symmetries`, which hold each other's inverses.

    `labels` and `upper` are scratch: two rows each, as wide as those of a `LeapTable`.
    """
    if len(symmetries) == 0 or np.random.random() < 0.5:
        return
    image = symmetries[np.random.randint(0, len(symmetries))]
    read_labels(chain, labels[0])
    if upper.shape[1]:
        read_upper(chain, upper[0])
    for rows in (labels, upper):
        for state in range(rows.shape[1]):
            rows[1, image[state]] = rows[0, state]
    _try(chain, labels, upper, 0, 1, 0.0)


@inner
def _try(chain: Chain, labels: Array, upper: Array, here: int, there: int, hastings: float) -> None:
    """Go from one row's partition to another's, if Metropolis agrees."""
    margin = hastings + np.random.standard_exponential()
    margin += standardise(chain) - whole_score(chain) - costly_score(chain)
    set_partition(chain, labels[there])
    set_upper(chain, upper[there])
    margin += carry_over(chain)
    follow_upper(chain)
    if not margin + whole_score(chain) + costly_score(chain) > 0:
        set_partition(chain, labels[here])
        set_upper(chain, upper[here])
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
