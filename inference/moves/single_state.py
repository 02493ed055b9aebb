"""Moves of one state: Gibbs among the clusters beside it, and Metropolis to any cluster."""

from math import exp, log

import numpy as np

from hierarchy_ppl.compiled import inlined, inner
from hierarchy_ppl.inference.moves.chain import (
    CHOICE_WEIGHT,
    IS_TIE,
    MEMBERS,
    MOVERS,
    NONE,
    SIZE_WEIGHT,
    TASK_COUNT,
    Chain,
)
from hierarchy_ppl.inference.moves.connectivity import is_accepted, is_cut_state
from hierarchy_ppl.inference.moves.factors import factor_of, factor_with
from hierarchy_ppl.inference.moves.scores import (
    bias_score,
    count_score,
    link_factor,
    local_score,
    multiply,
    starts_score,
)
from hierarchy_ppl.inference.moves.target import NO_LINKS
from hierarchy_ppl.inference.moves.transfer import empty_cluster, transfer
from hierarchy_ppl.inference.moves.upper import seat

# Scoring a cluster costs its contacts, so a state beside more than this many scores a sample.
_MOST_CHOICES = 6
_CHEAP_CONTACTS, _CONTACTS_AN_EDGE = 100, 10


@inner
def is_put_off(chain: Chain, index: int, clusters: int) -> bool:
    """Beside a hub, a move is tried only so often that the hub's contacts cost no more.

    `clusters` is their number, counted in a way that the move does not change.
    """
    state = chain.states[index]
    contacts = min(state.crowd, clusters)
    allowed = _CHEAP_CONTACTS + _CONTACTS_AN_EDGE * (state.hidden_from - state.edges_from)
    return bool(contacts > allowed and np.random.random() * contacts > allowed)


@inlined
def gibbs(chain: Chain, mover: int) -> None:
    """Redraw a state's cluster among those that it has an edge to, and a new one.

    The draw ignores `costly_score`, which a Metropolis test then applies. So that is needed only
    when the state would move.
    """
    state, clusters = chain.states[mover], chain.clusters
    home = state.cluster
    is_alone = clusters[home].size == 1
    if is_put_off(chain, mover, chain.totals[0].num_clusters - is_alone):
        return
    touched = _tally(chain, mover)
    # From outside the set of choices, no Gibbs draw within it is reversible.
    choice = _choose(chain, mover, touched) if is_alone or clusters[home].edges > 0 else home
    for entry in range(state.edges_from, state.tasks_to):
        cluster = clusters[chain.states[chain.neighbours[entry].state].cluster]
        cluster.edges = cluster.hidden = 0
        cluster.tasks = cluster.ties = 0.0
    if choice == NONE:
        choice = home if is_alone else empty_cluster(chain)
    if choice == home:
        return
    chain.lists[MOVERS, 0] = mover
    penalty, margin = chain.totals[0].penalty, np.random.standard_exponential()
    is_whole = clusters[home].broken == 0 and clusters[choice].broken == 0
    has_factor = chain.totals[0].has_partition_score or chain.totals[0].has_upper
    if not has_factor and (penalty == 0 or (is_whole and not is_cut_state(chain, mover))):
        transfer(chain, 0, 1, home, choice)
    elif has_factor or not is_whole or margin > penalty * (clusters[home].size - 2):
        before = chain.totals[0].num_clusters
        transfer(chain, 0, 1, home, choice)
        margin += seat(chain, home, choice, before)
        if not is_accepted(chain, home, choice, margin):
            transfer(chain, 0, 1, choice, home)


@inlined
def _tally(chain: Chain, mover: int) -> int:
    """Count a state's edges, hidden pairs and tasks by cluster; list the clusters it touches."""
    states, neighbours, clusters = chain.states, chain.neighbours, chain.clusters
    state, touched = states[mover], 0
    for entry in range(state.edges_from, state.tasks_from):
        label = states[neighbours[entry].state].cluster
        cluster = clusters[label]
        if cluster.edges + cluster.hidden == 0:
            chain.lists[MEMBERS, touched] = label
            touched += 1
        if entry < state.hidden_from:
            cluster.edges += 1
        else:
            cluster.hidden += 1
    for entry in range(state.tasks_from, state.tasks_to):
        cluster = clusters[states[neighbours[entry].state].cluster]
        cluster.tasks += chain.rows[neighbours[entry].row, TASK_COUNT]
        cluster.ties += chain.rows[neighbours[entry].row, IS_TIE]
    return touched


@inlined
def _choose(chain: Chain, mover: int, touched: int) -> int:
    """Draw a cluster, or NONE for a new one. Weights are relative to the graph without `mover`."""
    state, clusters, totals = chain.states[mover], chain.clusters, chain.totals[0]
    labels, weights, home = (
        chain.lists[MOVERS],
        chain.tables[CHOICE_WEIGHT],
        state.cluster,
    )
    others = totals.num_clusters - (clusters[home].size == 1)
    alone = chain.tables[SIZE_WEIGHT, 1] + count_score(chain, others + 1)
    alone += starts_score(totals, 1, state.starts)
    if totals.has_factors:
        if state.factor_alone != state.factor_alone:
            state.factor_alone = factor_with(chain, empty_cluster(chain), mover, 1)
        alone += state.factor_alone
    inside_pairs = totals.inside_pairs - (clusters[home].size - 1)
    alone += _links_gain(chain, home, NONE, touched) + bias_score(chain, inside_pairs)
    highest, choices = alone, _list_choices(chain, mover, touched)
    for index in range(choices):
        label = labels[index]
        weights[index] += _join_gain(chain, mover, label, touched) + count_score(chain, others)
        weights[index] += bias_score(chain, inside_pairs + clusters[label].size - (label == home))
        highest = max(highest, weights[index])
    total = exp(alone - highest)
    for index in range(choices):
        weights[index] = exp(weights[index] - highest)
        total += weights[index]
    remaining = np.random.random() * total
    for index in range(choices):
        remaining -= weights[index]
        if remaining < 0:
            return labels[index]
    return NONE


@inlined
def _list_choices(chain: Chain, mover: int, touched: int) -> int:
    """The clusters to choose among, with the log of a weight for each.

    A sample is of the clusters at the ends of random edges, and includes the state's own. Weighted
    by the inverse of their chances, they leave the draw exact (Andrieu et al. 2010).
    """
    state, clusters, beside = chain.states[mover], chain.clusters, chain.lists[MEMBERS]
    labels, weights, count = chain.lists[MOVERS], chain.tables[CHOICE_WEIGHT], 0
    while count < touched and clusters[beside[count]].edges > 0:
        labels[count], weights[count] = beside[count], 0.0
        count += 1
    if count <= _MOST_CHOICES:
        return count
    for index in range(_MOST_CHOICES):
        entry = np.random.randint(state.edges_from, state.hidden_from)
        labels[index] = chain.states[chain.neighbours[entry].state].cluster
        if index == 0 and clusters[state.cluster].size > 1:
            labels[index] = state.cluster
        chance = clusters[labels[index]].edges / (state.hidden_from - state.edges_from)
        weights[index] = -log(_MOST_CHOICES * chance)
    return _MOST_CHOICES


@inlined
def _join_gain(chain: Chain, mover: int, label: int, touched: int) -> float:
    state, cluster, totals = chain.states[mover], chain.clusters[label], chain.totals[0]
    own = 1 if label == state.cluster else 0
    size = cluster.size - own
    gain = chain.tables[SIZE_WEIGHT, size + 1] - chain.tables[SIZE_WEIGHT, size]
    gain += cluster.edges * (totals.log_inside_edge - totals.log_across_edge)
    gaps = size - cluster.edges - cluster.hidden
    gain += gaps * (totals.log_inside_gap - totals.log_across_gap)
    gain += 2 * totals.tie_strength * cluster.ties - cluster.tasks * totals.log_p_task
    starts = cluster.starts - own * state.starts
    gain += starts_score(totals, size + 1, starts + state.starts)
    gain -= starts_score(totals, size, starts)
    if totals.has_factors:
        sign = 1 - 2 * own
        gain += sign * (factor_with(chain, label, mover, sign) - factor_of(chain, label))
    return gain + _links_gain(chain, state.cluster, label, touched)


@inlined
def _links_gain(chain: Chain, home: int, label: int, touched: int) -> float:
    """The change in the link terms when the tallied state, taken from `home`, joins `label`."""
    clusters, contacts, totals = chain.clusters, chain.contacts, chain.totals[0]
    if totals.link_rule == NO_LINKS:
        return 0.0
    size = 0.0 if label == NONE else float(clusters[label].size - (label == home))
    score, product = 0.0, 1.0
    for index in range(touched):
        neighbour = chain.lists[MEMBERS, index]
        if neighbour != label:
            other = clusters[neighbour]
            pairs = (size + 1) * (other.size - (neighbour == home))
            factor = link_factor(totals, other.edges, other.hidden, pairs)
            score, product = multiply(score, product, factor)
    entry = NONE if label == NONE else clusters[label].first_contact
    while entry != NONE:
        contact = contacts[entry]
        entry = contact.following
        other = clusters[contact.other]
        edges, hidden, other_size = contact.edges, contact.hidden, other.size
        if label == home:
            edges, hidden = edges - other.edges, hidden - other.hidden
        elif contact.other == home:
            edges, hidden = edges - clusters[label].edges, hidden - clusters[label].hidden
            other_size -= 1
        if edges + hidden == 0:
            continue
        pairs = (size + 1) * other_size
        factor = link_factor(totals, edges + other.edges, hidden + other.hidden, pairs)
        factor /= link_factor(totals, edges, hidden, size * other_size)
        if other.edges + other.hidden > 0:
            # The first loop counted the state's own pairs as if the clusters did not touch.
            factor /= link_factor(totals, other.edges, other.hidden, pairs)
        score, product = multiply(score, product, factor)
    return score + log(product)


@inner
def propose_jump(chain: Chain, mover: int) -> tuple[int, float]:
    """The cluster of a random state, or a new one, or else NONE; and the Hastings term."""
    states, clusters, host = chain.states, chain.clusters, np.random.randint(0, len(chain.states))
    home = states[mover].cluster
    destination = empty_cluster(chain) if host == mover else states[host].cluster
    if destination == home or (host == mover and clusters[home].size == 1):
        return NONE, 0.0
    return destination, log(max(clusters[home].size - 1, 1) / max(clusters[destination].size, 1))


@inner
def jump(chain: Chain) -> None:
    """Propose that a random state join the cluster of another, near or far, or go alone."""
    mover = np.random.randint(0, len(chain.states))
    home, (destination, hastings) = chain.states[mover].cluster, propose_jump(chain, mover)
    if destination == NONE:
        return
    margin = hastings + np.random.standard_exponential() - local_score(chain, home, destination)
    chain.lists[MOVERS, 0], before = mover, chain.totals[0].num_clusters
    transfer(chain, 0, 1, home, destination)
    margin += local_score(chain, home, destination) + seat(chain, home, destination, before)
    if not is_accepted(chain, home, destination, margin):
        transfer(chain, 0, 1, destination, home)
