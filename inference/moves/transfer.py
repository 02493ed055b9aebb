"""Move states between clusters, keeping every count up to date."""

import numpy as np

from hierarchy_ppl.compiled import inlined, inner
from hierarchy_ppl.inference.moves.chain import (
    IS_TIE,
    MOVERS,
    NONE,
    ROSTER,
    TASK_COUNT,
    Chain,
)
from hierarchy_ppl.inference.moves.factors import clear_sums, move_sums
from hierarchy_ppl.inference.moves.target import NO_LINKS, Array


@inlined
def empty_cluster(chain: Chain) -> int:
    """A label that is not in use. There is a spare one even when every state is alone."""
    return chain.lists[ROSTER, chain.totals[0].num_clusters]


@inner
def transfer(chain: Chain, first: int, last: int, source: int, target: int) -> None:
    """Move the states `lists[MOVERS, first:last]` from `source` to `target`.

    It costs their degrees plus the two clusters' contacts. `broken` is left to the caller.
    """
    if first == last:
        return
    states, neighbours, clusters = chain.states, chain.neighbours, chain.clusters
    contacts, totals = chain.contacts, chain.totals[0]
    if clusters[target].size == 0:
        _swap_places(chain, target, totals.num_clusters)
        totals.num_clusters += 1
    _index_contacts(clusters, contacts, source, target, True)
    for index in range(first, last):
        mover = chain.lists[MOVERS, index]
        state = states[mover]
        for entry in range(state.edges_from, state.tasks_from):
            other = states[neighbours[entry].state].cluster
            edges = 1 if entry < state.hidden_from else 0
            inside = (other == target) * 1 - (other == source) * 1
            totals.inside_edges += inside * edges
            totals.inside_hidden += inside * (1 - edges)
            if totals.link_rule == NO_LINKS:
                continue
            if other != source:
                _add_contact(chain, source, target, source, other, -edges, edges - 1)
            if other != target:
                _add_contact(chain, source, target, target, other, edges, 1 - edges)
        for entry in range(state.tasks_from, state.tasks_to):
            other = states[neighbours[entry].state].cluster
            inside = (other == target) * 1 - (other == source) * 1
            totals.crossing_tasks -= inside * chain.rows[neighbours[entry].row, TASK_COUNT]
            totals.broken_ties -= inside * chain.rows[neighbours[entry].row, IS_TIE]
        if totals.has_factors:
            move_sums(chain, mover, source, target)
        totals.inside_pairs += clusters[target].size - clusters[source].size + 1
        _leave(states, clusters, mover)
        join(states, clusters, mover, target)
    _index_contacts(clusters, contacts, source, target, False)
    clusters[source].factor = clusters[target].factor = np.nan
    if clusters[source].size == 0:
        # Rounding must not carry over to the next cluster with this label.
        clusters[source].starts = 0.0
        clear_sums(chain, source)
        totals.num_clusters -= 1
        _swap_places(chain, source, totals.num_clusters)


@inner
def join(states: Array, clusters: Array, mover: int, label: int) -> None:
    state, cluster = states[mover], clusters[label]
    state.cluster, state.preceding, state.following = label, NONE, cluster.first_state
    if cluster.first_state != NONE:
        states[cluster.first_state].preceding = mover
    cluster.first_state = mover
    cluster.size += 1
    cluster.starts += state.starts


@inner
def _leave(states: Array, clusters: Array, mover: int) -> None:
    state = states[mover]
    cluster = clusters[state.cluster]
    if state.preceding == NONE:
        cluster.first_state = state.following
    else:
        states[state.preceding].following = state.following
    if state.following != NONE:
        states[state.following].preceding = state.preceding
    cluster.size -= 1
    cluster.starts -= state.starts


@inlined
def _swap_places(chain: Chain, label: int, place: int) -> None:
    roster, clusters = chain.lists[ROSTER], chain.clusters
    displaced, vacated = roster[place], clusters[label].place
    roster[place], roster[vacated] = label, displaced
    clusters[displaced].place, clusters[label].place = vacated, place


@inner
def _index_contacts(clusters: Array, contacts: Array, source: int, target: int, on: bool) -> None:
    """Let each touching cluster find its contact with `source` and `target`, or forget them."""
    entry = clusters[source].first_contact
    while entry != NONE:
        clusters[contacts[entry].other].source_contact = entry if on else NONE
        entry = contacts[entry].following
    entry = clusters[target].first_contact
    while entry != NONE:
        clusters[contacts[entry].other].target_contact = entry if on else NONE
        entry = contacts[entry].following


@inlined
def _add_contact(
    chain: Chain, source: int, target: int, owner: int, other: int, edges: int, hidden: int
) -> None:
    clusters, contacts = chain.clusters, chain.contacts
    cluster = clusters[other]
    entry = cluster.source_contact if owner == source else cluster.target_contact
    before = entry
    if entry == NONE:
        entry = open_contact(clusters, contacts, chain.totals, owner, other)
    for view in (entry, entry ^ 1):
        contacts[view].edges += edges
        contacts[view].hidden += hidden
    if contacts[entry].edges + contacts[entry].hidden == 0:
        close_contact(clusters, contacts, chain.totals, entry)
        entry = NONE
    if entry == before:
        return
    mirror = NONE if entry == NONE else entry ^ 1
    if owner == source:
        clusters[other].source_contact = entry
        if other == target:
            clusters[source].target_contact = mirror
    else:
        clusters[other].target_contact = entry
        if other == source:
            clusters[target].source_contact = mirror


@inner
def open_contact(clusters: Array, contacts: Array, totals: Array, owner: int, other: int) -> int:
    entry = totals[0].free_contact
    totals[0].free_contact = contacts[entry].following
    totals[0].num_contacts += 1
    for view, here, there in ((entry, owner, other), (entry ^ 1, other, owner)):
        contact, head = contacts[view], clusters[here].first_contact
        contact.other, contact.preceding, contact.following = there, NONE, head
        if head != NONE:
            contacts[head].preceding = view
        clusters[here].first_contact = view
    return entry


@inner
def close_contact(clusters: Array, contacts: Array, totals: Array, entry: int) -> None:
    for view in (entry, entry ^ 1):
        contact = contacts[view]
        if contact.preceding == NONE:
            clusters[contacts[view ^ 1].other].first_contact = contact.following
        else:
            contacts[contact.preceding].following = contact.following
        if contact.following != NONE:
            contacts[contact.following].preceding = contact.preceding
    contacts[entry].following = totals[0].free_contact
    totals[0].free_contact = entry
    totals[0].num_contacts -= 1
