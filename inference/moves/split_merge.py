"""Split a cluster, merge two, or redraw the border between two, optionally with the densities.

Two anchor states are drawn without regard to the partition. A division of their clusters is
proposed by growing both sides from the anchors along edges, so that it is nearly always
connected; replaying the growth gives the probability of the division that already exists.
"""

from math import exp, log

import numpy as np

from hierarchy_ppl.compiled import inlined, inner
from hierarchy_ppl.inference.moves.chain import MEMBERS, MOVERS, NONE, Chain
from hierarchy_ppl.inference.moves.connectivity import is_accepted
from hierarchy_ppl.inference.moves.densities import carry_over, restore, standardise
from hierarchy_ppl.inference.moves.scores import local_score, multiply, whole_score
from hierarchy_ppl.inference.moves.single_state import is_put_off
from hierarchy_ppl.inference.moves.target import Array
from hierarchy_ppl.inference.moves.transfer import empty_cluster, transfer
from hierarchy_ppl.inference.moves.upper import seat

# The chance that a state refuses the only side to have reached it. Each attempt takes one: dense
# clusters divide best with a high chance and long branches with a low one.
_REFUSALS = (0.01, 0.05, 0.2, 0.5)
# Of attempts on two clusters, those that merge them and do not redraw their border.
_MERGE_SHARE, _GUIDED_MERGE_SHARE = 0.5, 1.0
# A guided division that is less likely than this is neither made nor undone, which saves time.
_LEAST_CHANCE = 1e-11
_UNDECIDED, _WAITING = 4, 2


@inner
def split_merge(chain: Chain, far_share: float, reach: float, bonds: Array, is_joint: bool) -> None:
    """One Metropolis–Hastings attempt. `far_share` of the anchor pairs are uniform, not near.

    One that involves more than `reach` states is made only so often that it costs no more. The move
    leaves that number as it was, so the way back is thinned alike. `bonds`, unless it is empty,
    guides the growth: it has the log odds that each edge lies inside a cluster.
    """
    states, clusters = chain.states, chain.clusters
    is_far = np.random.random() < far_share
    anchor = np.random.randint(0, len(states))
    partner = np.random.randint(0, len(states)) if is_far else _wander(chain, anchor)
    if anchor == partner:
        return
    refusal = _REFUSALS[np.random.randint(0, 4 if is_far else 3)]
    order = np.random.randint(1, 1 << 62)
    first, second = states[anchor].cluster, states[partner].cluster
    is_split = first == second
    busier = anchor if states[anchor].crowd >= states[partner].crowd else partner
    if is_put_off(chain, busier, chain.totals[0].num_clusters + is_split):
        return
    merge_share = _GUIDED_MERGE_SHARE if len(bonds) else _MERGE_SHARE
    is_merge = not is_split and np.random.random() < merge_share
    if is_split:
        second = empty_cluster(chain)
    if np.random.random() * (clusters[first].size + clusters[second].size) > reach:
        return
    count = _list_members(chain, first, second)

    hastings = 0.0
    if not is_split:
        hastings += _grow(chain, anchor, partner, count, refusal, bonds, order, second)
    if is_merge:
        hastings -= log(merge_share)
        # Moving the smaller cluster costs less. But a split leaves the anchor in its group.
        is_second_kept = clusters[second].size > clusters[first].size
        side = 1 if is_second_kept and not chain.totals[0].has_upper else 0
        for index in range(count):
            states[chain.lists[MEMBERS, index]].side = side
    else:
        hastings -= _grow(chain, anchor, partner, count, refusal, bonds, order, NONE)
        hastings += log(merge_share) if is_split else 0.0
    if abs(hastings) == np.inf:
        return
    outward = _list_movers(chain, count, first, 1, 0)
    inward = _list_movers(chain, count, second, 0, outward)
    if inward > 0:
        test_transfer(chain, first, second, outward, inward, hastings, is_joint)


@inner
def test_transfer(
    chain: Chain, first: int, second: int, outward: int, inward: int, hastings: float, joint: bool
) -> None:
    """Move the first `outward` movers to `second` and the rest to `first`, if Metropolis agrees."""
    margin, before = hastings + np.random.standard_exponential(), chain.totals[0].num_clusters
    if joint:
        margin += standardise(chain) - whole_score(chain)
    else:
        margin -= local_score(chain, first, second)
    transfer(chain, 0, outward, first, second)
    transfer(chain, outward, inward, second, first)
    margin += seat(chain, first, second, before)
    if joint:
        margin += carry_over(chain)
        margin += whole_score(chain)
    else:
        margin += local_score(chain, first, second)
    if not is_accepted(chain, first, second, margin):
        transfer(chain, outward, inward, first, second)
        transfer(chain, 0, outward, second, first)
        if joint:
            restore(chain)


@inlined
def _wander(chain: Chain, position: int) -> int:
    """The end of a short random walk that does not turn back."""
    previous = NONE
    while True:
        state = chain.states[position]
        degree = state.hidden_from - state.edges_from
        if degree == 0:
            return position
        step = np.random.randint(0, degree)
        if chain.neighbours[state.edges_from + step].state == previous:
            step = (step + 1) % degree
        previous, position = position, chain.neighbours[state.edges_from + step].state
        if np.random.random() < 0.4:
            return position


@inlined
def _list_members(chain: Chain, first: int, second: int) -> int:
    count = 0
    for label in (first, second):
        member = chain.clusters[label].first_state
        while member != NONE:
            chain.lists[MEMBERS, count] = member
            count += 1
            member = chain.states[member].following
    return count


@inlined
def _list_movers(chain: Chain, count: int, label: int, side: int, movers: int) -> int:
    for index in range(count):
        member = chain.lists[MEMBERS, index]
        if chain.states[member].cluster == label and chain.states[member].side & 1 == side:
            chain.lists[MOVERS, movers] = member
            movers += 1
    return movers


@inner
def _grow(
    chain: Chain,
    anchor: int,
    partner: int,
    count: int,
    refusal: float,
    bonds: Array,
    order: int,
    replay: int,
) -> float:
    """Give each member a side, 0 with `anchor` or 1 with `partner`; return the log probability.

    Sides are drawn, unless `replay` names the cluster that is side 1. A side offers itself along
    each edge that it reaches, and `order` alone decides which offer is answered next, so that a
    division can come about in exactly one way.
    """
    states, neighbours, offers = chain.states, chain.neighbours, chain.offers
    chain.totals[0].visits += 1
    visit = chain.totals[0].visits
    for index in range(count):
        state = states[chain.lists[MEMBERS, index]]
        state.visit, state.side = visit, _UNDECIDED
    states[anchor].side, states[partner].side = _WAITING, _WAITING + 1
    offers[0], offers[1] = 2 * anchor, 2 * partner + 1
    cuts_branches = order & 3 == 0
    open_offers, undecided, score, product = 2, count - 2, 0.0, 1.0
    while open_offers > 0 and undecided > 0:
        order = order * 6364136223846793005 + 1442695040888963407
        pick = (((order >> 33) & 0x7FFFFFFF) * open_offers) >> 31
        state, side = states[offers[pick] >> 1], offers[pick] & 1
        open_offers -= 1
        offers[pick] = offers[open_offers]
        if state.side == _UNDECIDED:
            rivals, pull = 0, 0.0
            for entry in range(state.edges_from, state.hidden_from):
                other = states[neighbours[entry].state]
                if other.visit == visit and other.side != _UNDECIDED:
                    bond = bonds[neighbours[entry].row - len(states)] if len(bonds) else 1.5
                    pull += bond if other.side & 1 == side else -bond
                    rivals += other.side & 1 != side
            chance = 1 / (1 + exp(-pull)) if rivals or len(bonds) else 1.0
            # Refusing on a dead-end branch nearly always cuts off what lies beyond.
            is_free = len(bonds) == 0 and (state.loop_degree or rivals or cuts_branches)
            least = refusal if is_free else 0.02 * refusal
            chance = min(max(chance, least), 1 - least)
            if replay == NONE:
                accepts = np.random.random() < chance
            else:
                accepts = (state.cluster == replay) == side
            score, product = multiply(score, product, chance if accepts else 1 - chance)
            if len(bonds) and product < _LEAST_CHANCE:
                return -np.inf
            # A state that refuses waits for the other side to reach it before it spreads.
            state.side = _WAITING + (side if accepts else 1 - side)
            undecided -= 1
            if not accepts and rivals > 0:
                side = 1 - side
        if state.side == _WAITING + side:
            state.side = side
            for entry in range(state.edges_from, state.hidden_from):
                other = states[neighbours[entry].state]
                if other.visit == visit and (other.side in (_UNDECIDED, _WAITING + side)):
                    offers[open_offers] = 2 * neighbours[entry].state + side
                    open_offers += 1
    for index in range(count if undecided > 0 and replay == NONE else 0):
        state = states[chain.lists[MEMBERS, index]]
        if state.side == _UNDECIDED:
            state.side = np.random.randint(0, 2)
    return score + log(product) - undecided * log(2.0)
