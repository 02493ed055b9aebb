"""Carve a listed group of states out of their clusters as a cluster of its own, or dissolve it.

Data can favour a cluster that no sequence of good smaller moves leads to, such as the two ends of
a commute. Carving has one outcome. Dissolving gives each member in turn to the cluster of a *host*.
"""

from math import log

import numpy as np

from hierarchy_ppl.compiled import inner
from hierarchy_ppl.inference.moves.chain import HOMES, MEMBERS, MOVERS, NONE, NUMBER, Chain
from hierarchy_ppl.inference.moves.connectivity import broken_pairs, partition_factor
from hierarchy_ppl.inference.moves.densities import carry_over, restore, standardise
from hierarchy_ppl.inference.moves.scores import costly_score, whole_score
from hierarchy_ppl.inference.moves.target import Array
from hierarchy_ppl.inference.moves.transfer import empty_cluster, transfer
from hierarchy_ppl.inference.moves.upper import seat_all_together

# A member's hosts are its neighbours, but for later members, each with a weight of 1. All earlier
# members share the first of these weights, and the second is that of a new cluster.
_EARLIER, _ALONE = 0.1, 0.05


@inner
def regroup(chain: Chain, groups: Array) -> None:
    """One Metropolis–Hastings attempt. A row of `groups` lists states, and then NONE."""
    if chain.totals[0].has_upper and not seat_all_together(chain):
        return
    states, members = chain.states, chain.lists[MEMBERS]
    group, size = groups[np.random.randint(0, len(groups))], 0
    chain.totals[0].visits += 1
    is_carved = True
    while size < len(group) and group[size] != NONE:
        members[size] = chain.lists[NUMBER, group[size]]
        states[members[size]].visit, states[members[size]].side = chain.totals[0].visits, size
        is_carved &= states[members[size]].cluster == states[members[0]].cluster
        size += 1
    is_carved &= chain.clusters[states[members[0]].cluster].size == size

    margin = np.random.standard_exponential()
    for place in range(0 if is_carved else size):
        margin += log(_chance(chain, place, size))
    if margin == -np.inf:
        return
    margin += standardise(chain) - whole_score(chain) - costly_score(chain)
    before, carved = chain.lists[HOMES], empty_cluster(chain)
    for place in range(size):
        before[place] = states[members[place]].cluster
        _move(chain, place, _draw_host(chain, place) if is_carved else carved)
    for place in range(size if is_carved else 0):
        margin -= log(_chance(chain, place, size))
    margin += carry_over(chain) + whole_score(chain)
    # Searching the clusters is costly, and a penalty can only lower the margin.
    factor = partition_factor(chain)
    if margin + factor > 0:
        _recount(chain, size)
        earlier_factor, chain.totals[0].partition_factor = chain.totals[0].partition_factor, factor
        if margin + costly_score(chain) > 0:
            return
        chain.totals[0].partition_factor = earlier_factor
    for place in range(size - 1, -1, -1):
        left = states[members[place]].cluster
        _move(chain, place, before[place])
        before[place] = left
    if margin + factor > 0:
        _recount(chain, size)
    restore(chain)


@inner
def _is_host(chain: Chain, other: int, place: int) -> bool:
    state = chain.states[other]
    return bool(state.visit != chain.totals[0].visits or state.side < place)


@inner
def _chance(chain: Chain, place: int, size: int) -> float:
    """That dissolving gives this member the cluster that it is in, given the earlier members'."""
    states, members = chain.states, chain.lists[MEMBERS]
    state, ways, total = states[members[place]], 0.0, _ALONE + _EARLIER * (place > 0)
    for entry in range(state.edges_from, state.hidden_from):
        other = chain.neighbours[entry].state
        if _is_host(chain, other, place):
            ways, total = ways + (states[other].cluster == state.cluster), total + 1
    from_here = 0
    for index in range(size):
        if states[members[index]].cluster == state.cluster:
            ways += _EARLIER / place if index < place else 0.0
            from_here += index >= place
    return (_ALONE if chain.clusters[state.cluster].size == from_here else ways) / total


@inner
def _draw_host(chain: Chain, place: int) -> int:
    """A cluster for this member, by a weighted choice made in one pass."""
    states, members = chain.states, chain.lists[MEMBERS]
    state, total, label = states[members[place]], _ALONE + _EARLIER * (place > 0), NONE
    if np.random.random() * total > _ALONE:
        label = states[members[np.random.randint(0, place)]].cluster
    for entry in range(state.edges_from, state.hidden_from):
        other = chain.neighbours[entry].state
        if _is_host(chain, other, place):
            total += 1
            label = states[other].cluster if np.random.random() * total < 1 else label
    if label != NONE:
        return label
    return state.cluster if chain.clusters[state.cluster].size == 1 else empty_cluster(chain)


@inner
def _move(chain: Chain, place: int, label: int) -> None:
    chain.lists[MOVERS, 0] = mover = chain.lists[MEMBERS, place]
    if chain.states[mover].cluster != label:
        transfer(chain, 0, 1, chain.states[mover].cluster, label)


@inner
def _recount(chain: Chain, size: int) -> None:
    """The broken pairs of every cluster that a member has left or joined."""
    for place in range(size if chain.totals[0].penalty > 0 else 0):
        for end in range(2):
            label = chain.lists[HOMES, place]
            label = chain.states[chain.lists[MEMBERS, place]].cluster if end else label
            chain.clusters[label].broken = broken_pairs(chain, label)
