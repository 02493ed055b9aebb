"""What a level of groups above the clusters adds to the log density."""

from math import exp, lgamma, log

from hierarchy_ppl.compiled import inner, optional
from hierarchy_ppl.inference.moves.chain import NONE, ROSTER, Chain
from hierarchy_ppl.inference.moves.scores import log_neither, multiply, unlinked_score
from hierarchy_ppl.inference.moves.target import P_HIGH, P_TOP, Q_2


@optional
def upper_score(chain: Chain) -> float:
    """The prior of the groups, and the links' terms less those of one level with p_high = p_2.

    It leaves its counts in `totals`.
    """
    totals, upper, roster = chain.totals[0], chain.upper, chain.lists[ROSTER]
    count = totals.num_clusters
    list_groups(chain)
    totals.num_groups = totals.grouped_pairs = totals.grouped_contacts = totals.group_contacts = 0.0
    p_2, p_top = chain.densities[P_HIGH], chain.densities[P_TOP]
    log_unlinked = log_neither(p_2, chain.densities[Q_2])
    odds = exp(p_2.log_value + chain.densities[Q_2].log_value - log_unlinked)
    top_odds = exp(p_top.logit - log_unlinked)
    score = lgamma(totals.alpha_2) - lgamma(totals.alpha_2 + count) - unlinked_score(totals, count)
    for place in range(count):
        label = upper[roster[place]].group
        if upper[label].first_cluster == roster[place]:
            size = upper[label].size
            totals.num_groups += 1
            totals.grouped_pairs += 0.5 * size * (size - 1)
            score += _links_out(chain, label, odds, top_odds)
            if size > 1:
                score += lgamma(size) - totals.penalty_2 * _broken_pairs(chain, label)
    groups, across = totals.num_groups, 0.5 * count * (count - 1) - totals.grouped_pairs
    score += groups * log(totals.alpha_2) + 0.5 * groups * (groups - 1) * p_top.log_complement
    return score + totals.grouped_pairs * p_2.log_complement + across * log_unlinked


@inner
def list_groups(chain: Chain) -> None:
    """Give each group in use its size and a list of its clusters, and mark it as visited."""
    upper, totals = chain.upper, chain.totals[0]
    totals.upper_visits += 1
    for place in range(totals.num_clusters):
        label = chain.lists[ROSTER, place]
        group = upper[upper[label].group]
        if group.visit != totals.upper_visits:
            group.visit, group.size, group.first_cluster = totals.upper_visits, 0, NONE
        upper[label].following, group.first_cluster = group.first_cluster, label
        group.size += 1


@inner
def _links_out(chain: Chain, label: int, odds: float, top_odds: float) -> float:
    """The links from one group to those with higher labels, with the top bridges summed out."""
    totals, upper, clusters = chain.totals[0], chain.upper, chain.clusters
    score, product, touched, member = 0.0, 1.0, 0, upper[label].first_cluster
    on_edge = totals.edge_odds / totals.hidden_odds
    while member != NONE:
        entry = clusters[member].first_contact
        while entry != NONE:
            contact = chain.contacts[entry]
            entry, other = contact.following, upper[contact.other].group
            totals.grouped_contacts += 0.5 * (other == label)
            if other > label:
                weight = contact.edges * on_edge + contact.hidden
                weight /= float(clusters[member].size) * clusters[contact.other].size
                factor = (1 + odds * weight) / (1 + totals.hidden_odds * weight)
                score, product = multiply(score, product, factor)
                if upper[other].pull == 0:
                    upper[touched].listed = other
                    touched += 1
                upper[other].pull += weight / (1 + odds * weight)
        member = upper[member].following
    for place in range(touched):
        group = upper[upper[place].listed]
        factor = 1 + top_odds * group.pull / (float(group.size) * upper[label].size)
        score, product = multiply(score, product, factor)
        group.pull = 0.0
    totals.group_contacts += touched
    return score + log(product)


@inner
def _broken_pairs(chain: Chain, label: int) -> float:
    """The pairs of a group's clusters that no seen edges inside it connect."""
    upper, visit = chain.upper, chain.totals[0].upper_visits
    broken, tail, root = 0.0, 0, upper[label].first_cluster
    while root != NONE:
        if upper[root].reached != visit:
            upper[root].reached, upper[tail].listed = visit, root
            earlier = head = tail
            tail += 1
            while head < tail < upper[label].size:
                entry = chain.clusters[upper[head].listed].first_contact
                head += 1
                while entry != NONE:
                    contact = chain.contacts[entry]
                    entry, other = contact.following, upper[contact.other]
                    if contact.edges and other.group == label and other.reached != visit:
                        other.reached, upper[tail].listed = visit, contact.other
                        tail += 1
            broken += float(earlier) * (tail - earlier)
        root = upper[root].following
    return broken
