"""Latent edges: add or remove one, or redraw a state's as it changes cluster."""

from math import exp, log

import numpy as np

from hierarchy_ppl.compiled import inlined, inner, optional
from hierarchy_ppl.inference.moves.chain import (
    EXITS,
    HOMES,
    MOVERS,
    NONE,
    QUEUE,
    SIZE_WEIGHT,
    Chain,
)
from hierarchy_ppl.inference.moves.connectivity import broken_pairs, is_accepted
from hierarchy_ppl.inference.moves.scores import exits_score, link_factor, local_score, multiply
from hierarchy_ppl.inference.moves.single_state import propose_jump
from hierarchy_ppl.inference.moves.target import NO_LINKS, Array
from hierarchy_ppl.inference.moves.transfer import close_contact, open_contact, transfer

_FEW_EXITS = 3.0  # a state with more is rewired less often, as it would seldom move


@optional
def flip(chain: Chain, row: int) -> None:
    """Redraw whether a hidden pair is an edge.

    As in `gibbs`, the draw ignores the penalty, which a Metropolis test then applies.
    """
    pair, totals = chain.pairs[row], chain.totals[0]
    one, other = chain.states[pair.first].cluster, chain.states[pair.second].cluster
    odds = totals.inside_odds
    if one != other:
        entry = _contact_between(chain, one, other)
        others = 0 if entry == NONE else chain.contacts[entry].edges - pair.is_edge
        possible = float(chain.clusters[one].size) * chain.clusters[other].size
        odds = totals.across_odds * link_factor(totals, others + 1, 0, possible)
        odds /= link_factor(totals, others, 0, possible)
    draw = np.random.random()
    # Walks only ever tell against an edge.
    for end in (pair.first, pair.second):
        if draw < odds * (1 - draw):
            odds *= _walks_factor(chain, end, pair.is_edge)
    if (draw < odds * (1 - draw)) == pair.is_edge:
        return
    _toggle(chain, row)
    cluster = chain.clusters[one]
    if one == other and totals.penalty > 0 and (cluster.broken > 0 or not pair.is_edge):
        broken = broken_pairs(chain, one)
        gain = cluster.broken - broken
        if gain < 0 and -totals.penalty * gain > np.random.standard_exponential():
            _toggle(chain, row)
        else:
            cluster.broken = broken


@optional
def rewire(chain: Chain) -> None:
    """Propose a `jump`, and redraw the state's hidden pairs with the two clusters to suit it.

    Otherwise its latent edges would hold a state that walks have hardly met where it is.
    """
    states, clusters, totals = chain.states, chain.clusters, chain.totals[0]
    mover = np.random.randint(0, len(states))
    state, exits = states[mover], chain.tables[EXITS, mover]
    if np.random.random() * (_FEW_EXITS + exits) > _FEW_EXITS:
        return
    home, (destination, margin) = state.cluster, propose_jump(chain, mover)
    if destination == NONE:
        return
    # Between two clusters, this is about the odds of a first edge. It is the same on the way back.
    possible = float(clusters[home].size) * (clusters[destination].size + 1)
    across = min(totals.across_odds * link_factor(totals, 1, 0, possible), 0.5)
    rows, count, degree = chain.lists[HOMES], 0, state.hidden_from - state.edges_from
    rough, product, odds, gained = margin + _gaps_gain(chain, home, destination), 1.0, 1.0, 0
    for entry in range(_first_entry(chain, mover), state.hidden_from):
        other, row = chain.neighbours[entry].state, chain.neighbours[entry].row - len(states)
        label, was_edge = states[other].cluster, entry >= state.edges_from
        if label != home and label != destination:
            continue
        old, new = (totals.inside_odds, across) if label == home else (across, totals.inside_odds)
        if row < totals.num_seen:
            rough, odds = multiply(rough, odds, new / old)
            continue
        walks = _walks_factor(chain, other, was_edge)  # in the proposal, so it leaves the ratio
        is_edge = np.random.random() * (1 + new * walks) < new * walks
        ratio = (1 + new * walks) / (1 + old * walks)
        rough, odds = multiply(rough, odds, ratio)
        ratio *= (old if was_edge else 1.0) / (new if is_edge else 1.0)
        margin, product = multiply(margin, product, ratio)
        if is_edge != was_edge:
            rows[count] = row
            count += 1
            gained += 1 if is_edge else -1
    rough += log(odds) - (exits * log(1 + gained / degree) if exits > 0 else 0.0)
    # Most proposals fail a first test, by half of a rough log ratio, before anything is changed.
    # The way back has its opposite, so the second test makes up for it (Christen and Fox 2005).
    if not rough / 2 + np.random.standard_exponential() > 0:
        return
    margin += log(product) + np.random.standard_exponential() - rough / 2
    margin -= local_score(chain, home, destination) + exits_score(chain, mover)
    chain.lists[MOVERS, 0] = mover
    for index in range(count):
        _toggle(chain, rows[index])
    transfer(chain, 0, 1, home, destination)
    margin += local_score(chain, home, destination) + exits_score(chain, mover)
    if not is_accepted(chain, home, destination, margin):
        transfer(chain, 0, 1, destination, home)
        for index in range(count):
            _toggle(chain, rows[index])


@inlined
def _gaps_gain(chain: Chain, home: int, destination: int) -> float:
    """Of moving a state that has no edges, without the links."""
    totals, weights = chain.totals[0], chain.tables[SIZE_WEIGHT]
    left, met = chain.clusters[home].size - 1, chain.clusters[destination].size
    gain = weights[left] - weights[left + 1] + weights[met + 1] - weights[met]
    return gain + (met - left) * (totals.log_inside_gap - totals.log_across_gap)


@inlined
def _walks_factor(chain: Chain, end: int, is_edge: bool) -> float:
    """By how much the steps from one end of a pair lower its odds."""
    state, exits = chain.states[end], chain.tables[EXITS, end]
    degree = state.hidden_from - state.edges_from - is_edge
    return exp(exits * log(degree / (degree + 1))) if exits > 0 else 1.0


@inner
def _contact_between(chain: Chain, one: int, other: int) -> int:
    entry = chain.clusters[one].first_contact
    while entry != NONE and chain.contacts[entry].other != other:
        entry = chain.contacts[entry].following
    return entry


@inner
def _toggle(chain: Chain, row: int) -> None:
    pair, totals, contacts = chain.pairs[row], chain.totals[0], chain.contacts
    one, other = chain.states[pair.first].cluster, chain.states[pair.second].cluster
    pair.is_edge = not pair.is_edge
    change = 1 if pair.is_edge else -1
    totals.num_edges += change
    for end in (pair.first, pair.second):
        _reorder(chain, end, len(chain.states) + row, change)
    if one == other:
        totals.inside_edges += change
    if one == other or totals.link_rule == NO_LINKS:
        return
    entry = _contact_between(chain, one, other)
    if entry == NONE:
        entry = open_contact(chain.clusters, contacts, chain.totals, one, other)
    contacts[entry].edges += change
    contacts[entry ^ 1].edges += change
    if contacts[entry].edges == 0:
        close_contact(chain.clusters, contacts, chain.totals, entry)


@inlined
def _first_entry(chain: Chain, index: int) -> int:
    return chain.states[index - 1].tasks_to if index else 0


@inner
def _reorder(chain: Chain, index: int, row: int, change: int) -> None:
    """Move a pair to its place among a state's edges, or out to those that are absent.

    Proposals depend on the edges' order, so it must follow from the graph and not from the past.
    """
    neighbours, state = chain.neighbours, chain.states[index]
    entry = state.edges_from - (change > 0)
    border = entry
    while neighbours[entry].row != row:
        entry -= change
    other = neighbours[entry].state
    if change > 0:
        _copy_entry(neighbours, border, entry)
        entry = border
        while entry + 1 < state.hidden_from and neighbours[entry + 1].row < row:
            _copy_entry(neighbours, entry + 1, entry)
            entry += 1
    else:
        while entry > border:
            _copy_entry(neighbours, entry - 1, entry)
            entry -= 1
    neighbours[entry].state, neighbours[entry].row = other, row
    state.edges_from -= change


@inlined
def _copy_entry(neighbours: Array, source: int, target: int) -> None:
    copied = neighbours[source]
    neighbours[target].state, neighbours[target].row = copied.state, copied.row


@optional
def set_latent_edges(chain: Chain, are_edges: Array) -> None:
    """`set_partition` must come next."""
    states, totals, cursors = chain.states, chain.totals[0], chain.lists[QUEUE]
    for index in range(len(states)):
        cursors[index] = states[index].edges_from = _first_entry(chain, index)
    totals.num_edges = totals.num_seen
    for row in range(totals.num_seen, len(chain.pairs)):
        pair = chain.pairs[row]
        pair.is_edge = are_edges[row - totals.num_seen] > 0
        totals.num_edges += pair.is_edge
        states[pair.first].edges_from += 1 - pair.is_edge
        states[pair.second].edges_from += 1 - pair.is_edge
    # A state's absent pairs, and its edges, each have a cursor.
    for index in range(len(states)):
        chain.lists[MOVERS, index] = states[index].edges_from
    for row in range(len(chain.pairs)):
        pair = chain.pairs[row]
        which = QUEUE + (MOVERS - QUEUE) * pair.is_edge
        for here, there in ((pair.first, pair.second), (pair.second, pair.first)):
            neighbour = chain.neighbours[chain.lists[which, here]]
            neighbour.state, neighbour.row = there, len(states) + row
            chain.lists[which, here] += 1
