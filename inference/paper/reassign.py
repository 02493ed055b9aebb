"""Move one state to a cluster proposed from the prior (Neal 2000, algorithm 5).

A new cluster's theta and links are proposed from their priors too. So the priors of the partition,
theta and links all cancel against the proposal, both when a cluster opens and when one closes, and
the Hastings ratio is that of the likelihoods.
"""

from math import log

import numpy as np

from hierarchy_ppl.compiled import inner
from hierarchy_ppl.inference.moves.target import (
    ADJACENT_LINKS,
    NO_LINKS,
    P_HIGH,
    P_TASK,
    RANDOM_LINKS,
)
from hierarchy_ppl.inference.paper.likelihood import (
    across_density,
    bridge_weight,
    pairs_joined,
    starts_score,
)
from hierarchy_ppl.inference.paper.state import EDGE, TASK, PaperChain


@inner
def reassign(chain: PaperChain, state: int, edge_gain: float, gap_gain: float) -> None:
    """The gains are the log odds of an edge, and of a gap, inside a cluster against across."""
    totals, member = chain.totals[0], chain.states[state]
    source, target = member.cluster, _propose(chain, member.cluster)
    if target == source:
        return
    old, new = chain.clusters[source], chain.clusters[target]
    is_opening = new.size == 0
    if is_opening:
        _furnish(chain, target)

    edges, gaps, crossing, has_neighbour = _changes(chain, state, target)
    log_ratio = edges * edge_gain + gaps * gap_gain
    log_ratio += crossing * log(chain.densities[P_TASK].value) if crossing else 0.0
    log_ratio += (
        0.5 * ((member.mu - old.theta) ** 2 - (member.mu - new.theta) ** 2) / (totals.mu_sd**2)
    )
    # With no neighbour there, the state breaks a pair with each member.
    least_broken = (0 if has_neighbour else new.size) - totals.broken
    log_ratio -= _clusters_score(chain, source, target)
    _transfer(chain, state, target)
    log_ratio += _clusters_score(chain, source, target)
    log_ratio += np.random.standard_exponential()

    broken = 0
    if totals.penalty > 0 and log_ratio > totals.penalty * least_broken:
        totals.searches += 1
        broken = new.size - 1 - old.size
        broken += pairs_joined(chain.states, chain.neighbours, state, source, totals.searches)
        broken -= pairs_joined(chain.states, chain.neighbours, state, target, totals.searches)
    elif totals.penalty > 0:
        log_ratio = -np.inf
    if log_ratio > totals.penalty * broken:
        totals.inside_edges += edges
        totals.inside_gaps += gaps
        totals.crossing_tasks += crossing
        totals.broken += broken
    else:
        _transfer(chain, state, source)
    emptied = target if new.size == 0 else source
    if chain.clusters[emptied].size == 0:
        _close(chain, emptied)


@inner
def _propose(chain: PaperChain, source: int) -> int:
    """A label from the prior given the other states. An unused one stands for a new cluster."""
    clusters, count = chain.clusters, chain.totals[0].num_clusters
    total = 0.0
    for place in range(count):
        label = clusters[place].roster
        others = clusters[label].size - (label == source)
        total += chain.growth[0, others] if others else 0.0
        clusters[place].running_sum = total
    remaining = count - (clusters[source].size == 1)
    point = np.random.random() * (total + (chain.growth[1, remaining] if remaining else 1.0))
    place = 0
    while place < count and clusters[place].running_sum <= point:
        place += 1
    return clusters[place].roster


@inner
def draw_theta(chain: PaperChain) -> float:
    return chain.totals[0].theta_mean + chain.totals[0].theta_sd * np.random.standard_normal()


@inner
def draw_link(chain: PaperChain) -> bool:
    return np.random.random() < chain.densities[P_HIGH].value


@inner
def _furnish(chain: PaperChain, label: int) -> None:
    """Open the first unused label."""
    totals = chain.totals[0]
    chain.clusters[label].theta = draw_theta(chain)
    for place in range(totals.num_clusters if totals.link_rule == RANDOM_LINKS else 0):
        other, is_linked = chain.clusters[place].roster, draw_link(chain)
        chain.contacts[label, other].is_linked = chain.contacts[other, label].is_linked = is_linked
    totals.num_clusters += 1


@inner
def _close(chain: PaperChain, label: int) -> None:
    clusters, totals = chain.clusters, chain.totals[0]
    totals.num_clusters -= 1
    place, last = clusters[label].place, clusters[totals.num_clusters].roster
    clusters[place].roster, clusters[last].place = last, place
    clusters[totals.num_clusters].roster, clusters[label].place = label, totals.num_clusters


@inner
def _changes(chain: PaperChain, state: int, target: int) -> tuple[int, int, int, bool]:
    """What a move adds to the inside edges, inside gaps and crossing tasks, and if it touches."""
    member = chain.states[state]
    gaps = chain.clusters[target].size - (chain.clusters[member.cluster].size - 1)
    edges, crossing, has_neighbour = 0, 0, False
    for entry in range(member.first, member.last):
        neighbour = chain.neighbours[entry]
        label = chain.states[neighbour.state].cluster
        change = 1 if label == target else -1 if label == member.cluster else 0
        if neighbour.kind == TASK:
            crossing -= change * neighbour.count
            continue
        gaps -= change
        if neighbour.kind == EDGE:
            edges += change
            has_neighbour |= label == target
    return edges, gaps, crossing, has_neighbour


@inner
def _transfer(chain: PaperChain, state: int, target: int) -> None:
    member, is_adjacent = chain.states[state], chain.totals[0].link_rule == ADJACENT_LINKS
    for label, change in ((member.cluster, -1), (target, 1)):
        chain.clusters[label].size += change
        chain.clusters[label].starts += change * member.starts
        for entry in range(member.first, member.last):
            neighbour = chain.neighbours[entry]
            if neighbour.kind == TASK:
                break
            other = chain.states[neighbour.state].cluster
            if other == label:
                continue
            for contact in (chain.contacts[label, other], chain.contacts[other, label]):
                contact.edges += change * (neighbour.kind == EDGE)
                contact.hidden += change * (neighbour.kind != EDGE)
                if is_adjacent:
                    contact.is_linked = contact.edges > 0
    member.cluster = target


@inner
def _clusters_score(chain: PaperChain, source: int, target: int) -> float:
    """The tasks that start in two clusters, and their bridges. An empty cluster has neither."""
    clusters, totals, across = chain.clusters, chain.totals[0], across_density(chain)
    p_high = chain.densities[P_HIGH]
    score, product = 0.0, 1.0
    for label in (source, target):
        size = clusters[label].size
        score += starts_score(chain, size, clusters[label].starts)
        for place in range(totals.num_clusters if size and totals.link_rule != NO_LINKS else 0):
            other = clusters[place].roster
            if other in (label, source) or clusters[other].size == 0:
                continue
            contact = chain.contacts[label, other]
            if contact.is_linked:
                pairs = size * clusters[other].size
                product *= bridge_weight(totals.link_rule, contact, pairs, across)
            # These links are not proposed, so their prior does not cancel.
            if totals.link_rule == ADJACENT_LINKS:
                product *= p_high.value if contact.is_linked else p_high.complement
            if product == 0:
                return -np.inf
            if not 1e-80 < product < 1e80:
                score, product = score + log(product), 1.0
    return score + log(product)
