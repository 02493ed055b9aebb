"""Latent edges: add or remove one, given the partition."""

from math import log

import numpy as np

from hierarchy_ppl.compiled import inlined, inner
from hierarchy_ppl.inference.moves.chain import EXITS, NONE, Chain, widen
from hierarchy_ppl.inference.moves.connectivity import broken_pairs
from hierarchy_ppl.inference.moves.scores import link_factor
from hierarchy_ppl.inference.moves.target import Array
from hierarchy_ppl.inference.moves.transfer import close_contact, open_contact


@inlined
def flip(chain: Chain, row: int) -> None:
    """Redraw whether a hidden pair is an edge.

    As in `gibbs`, the draw ignores the penalty, which a Metropolis test then applies.
    """
    pair, totals = chain.pairs[row], chain.totals[0]
    one, other = widen(chain.states[pair.first].cluster), widen(chain.states[pair.second].cluster)
    log_odds, entry = totals.log_inside_edge - totals.log_inside_gap, NONE
    if one != other:
        entry = _contact_between(chain, one, other)
        others = 0 if entry == NONE else chain.contacts[entry].edges - pair.is_edge
        possible = float(chain.clusters[one].size) * chain.clusters[other].size
        gain = link_factor(totals, others + 1, 0, possible)
        gain /= link_factor(totals, others, 0, possible)
        log_odds = totals.log_across_edge - totals.log_across_gap + log(gain)
    margin = log_odds - np.random.logistic(0.0, 1.0)
    # Walks only ever tell against an edge.
    for end in (pair.first, pair.second):
        if margin > 0 and chain.tables[EXITS, end] > 0:
            degree = chain.states[end].hidden_from - chain.states[end].edges_from - pair.is_edge
            margin += chain.tables[EXITS, end] * log(degree / (degree + 1))
    if (margin > 0) == pair.is_edge:
        return
    _toggle(chain, row, one, other, entry)
    cluster = chain.clusters[one]
    if one == other and totals.penalty > 0 and (cluster.broken > 0 or not pair.is_edge):
        broken = broken_pairs(chain, one)
        if totals.penalty * (broken - cluster.broken) > np.random.standard_exponential():
            _toggle(chain, row, one, other, entry)
        else:
            cluster.broken = broken


@inner
def _contact_between(chain: Chain, one: int, other: int) -> int:
    entry = widen(chain.clusters[one].first_contact)
    while entry != NONE and chain.contacts[entry].other != other:
        entry = widen(chain.contacts[entry].following)
    return entry


@inner
def _toggle(chain: Chain, row: int, one: int, other: int, entry: int) -> None:
    pair, totals, contacts = chain.pairs[row], chain.totals[0], chain.contacts
    pair.is_edge = not pair.is_edge
    change = 1 if pair.is_edge else -1
    totals.num_edges += change
    _arrange(chain, widen(pair.first))
    _arrange(chain, widen(pair.second))
    if one == other:
        totals.inside_edges += change
        return
    if entry == NONE:
        entry = open_contact(chain.clusters, contacts, chain.totals, one, other)
    contacts[entry].edges += change
    contacts[entry ^ 1].edges += change
    if contacts[entry].edges == 0:
        close_contact(chain.clusters, contacts, chain.totals, entry)


@inner
def _arrange(chain: Chain, index: int) -> None:
    """Sort a state's pairs, the absent ones first.

    Proposals depend on the order, so it must follow from the graph and not from the past.
    """
    neighbours, pairs, size = chain.neighbours, chain.pairs, len(chain.states)
    first = widen(chain.states[index - 1].tasks_to) if index else 0
    edges_from = first
    for entry in range(first, chain.states[index].hidden_from):
        other, row, place = neighbours[entry].state, neighbours[entry].row, entry
        is_edge = pairs[row - size].is_edge
        edges_from += not is_edge
        while place > first:
            earlier = neighbours[place - 1]
            was_edge = pairs[earlier.row - size].is_edge
            if earlier.row < row if was_edge == is_edge else is_edge:
                break
            neighbours[place].state, neighbours[place].row = earlier.state, earlier.row
            place -= 1
        neighbours[place].state, neighbours[place].row = other, row
    chain.states[index].edges_from = edges_from


@inner
def set_latent_edges(chain: Chain, are_edges: Array) -> None:
    """`set_partition` must come next."""
    totals = chain.totals[0]
    totals.num_edges = totals.num_seen
    for row in range(totals.num_seen, len(chain.pairs)):
        chain.pairs[row].is_edge = are_edges[row - totals.num_seen] > 0
        totals.num_edges += chain.pairs[row].is_edge
    for index in range(len(chain.states)):
        _arrange(chain, index)
