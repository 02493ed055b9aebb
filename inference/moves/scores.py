"""The collapsed log density, in the parts that a move can change."""

from math import exp, lgamma, log, log1p
from typing import Any

from hierarchy_ppl.compiled import inlined, inner
from hierarchy_ppl.inference.moves.chain import (
    BIAS,
    COUNT_WEIGHT,
    EXITS,
    NONE,
    ROSTER,
    SIZE_WEIGHT,
    Chain,
)
from hierarchy_ppl.inference.moves.factors import factor_of
from hierarchy_ppl.inference.moves.target import ADJACENT_LINKS, NO_LINKS, P_HIGH, P_TASK, P, Q


@inlined
def set_density(chain: Chain, which: int, logit: float) -> None:
    """Set one density from its logit, and refresh what depends on it."""
    density = chain.densities[which]
    tail = log1p(exp(-abs(logit)))
    density.logit = logit
    density.log_value, density.log_complement = min(logit, 0.0) - tail, min(-logit, 0.0) - tail
    totals = chain.totals[0]
    if which > P_TASK:
        return
    if which == P_TASK:
        totals.log_p_task = density.log_value
        totals.p_task = exp(density.log_value)
        return
    p, q, p_high = chain.densities[P], chain.densities[Q], chain.densities[P_HIGH]
    if totals.has_edges and which != P_HIGH:
        totals.log_inside_edge, totals.log_inside_gap = p.log_value, p.log_complement
        totals.log_across_edge = p.log_value + q.log_value
        totals.log_across_gap = log_neither(p, q)
    if len(chain.pairs):
        totals.inside_odds = exp(totals.log_inside_edge - totals.log_inside_gap)
        totals.across_odds = exp(totals.log_across_edge - totals.log_across_gap)
    if totals.link_rule != NO_LINKS:
        totals.log_unlinked = p_high.log_complement
        totals.hidden_odds = exp(p_high.logit)
        totals.edge_odds = exp(p_high.logit - totals.log_across_edge)


@inner
def log_neither(density: Any, thinning: Any) -> float:
    """log(1 − density × thinning), with all its digits."""
    product = exp(density.log_value + thinning.log_value)
    if product < 0.5:
        return log1p(-product)
    return log(exp(density.log_complement) + exp(density.log_value + thinning.log_complement))


@inner
def set_normaliser(density: Any) -> None:
    if density.a > 0:
        a, b = density.a, density.b
        density.log_normaliser = lgamma(a) + lgamma(b) - lgamma(a + b)


@inner
def link_factor(totals: Any, edges: int, hidden: int, possible_pairs: float) -> float:
    """The weight of two clusters' link, summed over its bridges, relative to having no link."""
    if totals.link_rule == ADJACENT_LINKS:
        return totals.edge_odds / possible_pairs if edges > 0 else 1.0
    return 1.0 + (edges * totals.edge_odds + hidden * totals.hidden_odds) / possible_pairs


@inner
def multiply(log_part: float, product: float, factor: float) -> tuple[float, float]:
    """Accumulate a product as exp(log_part) × product, to take one logarithm and not many."""
    product *= factor
    if product > 1e80 or product < 1e-80:
        return log_part + log(product), 1.0
    return log_part, product


@inner
def starts_score(totals: Any, size: int, starts: float) -> float:
    """The normaliser of the tasks that start in a cluster."""
    return -starts * log(size + totals.p_task * (totals.num_states - size)) if starts > 0 else 0.0


@inner
def unlinked_score(totals: Any, num_clusters: int) -> float:
    """The log probability that no two clusters are linked.

    In a nested model only a few of a cluster's links are likely. This is then a rough figure for
    Gibbs to propose by, and `upper_score` puts the right one in its place.
    """
    return 0.5 * num_clusters * min(num_clusters - 1.0, totals.most_links) * totals.log_unlinked


@inlined
def count_score(chain: Chain, num_clusters: int) -> float:
    totals = chain.totals[0]
    score = chain.tables[COUNT_WEIGHT, num_clusters] + unlinked_score(totals, num_clusters)
    return score + totals.tie_strength * num_clusters


@inner
def coarseness(totals: Any, inside_pairs: float) -> int:
    """The log of a random state's expected cluster size, on a scale from 0 to N."""
    if totals.bias_scale == 0:
        return 0
    return int(totals.bias_scale * log(1 + 2 * inside_pairs / totals.num_states) + 0.5)


@inlined
def bias_score(chain: Chain, inside_pairs: float) -> float:
    return chain.tables[BIAS, coarseness(chain.totals[0], inside_pairs)]


@inlined
def totals_score(chain: Chain) -> float:
    """The terms that need only counts over the whole graph."""
    totals = chain.totals[0]
    inside_gaps = totals.inside_pairs - totals.inside_edges - totals.inside_hidden
    all_pairs = 0.5 * totals.num_states * (totals.num_states - 1)
    across_gaps = all_pairs - totals.num_edges - totals.num_hidden - inside_gaps
    return (
        count_score(chain, totals.num_clusters)
        + bias_score(chain, totals.inside_pairs)
        + totals.inside_edges * totals.log_inside_edge
        + inside_gaps * totals.log_inside_gap
        + (totals.num_edges - totals.inside_edges) * totals.log_across_edge
        + across_gaps * totals.log_across_gap
        + totals.crossing_tasks * totals.log_p_task
        - 2 * totals.tie_strength * totals.broken_ties
    )


@inlined
def _own_score(chain: Chain, label: int) -> float:
    cluster = chain.clusters[label]
    if cluster.size == 0:
        return 0.0
    score = chain.tables[SIZE_WEIGHT, cluster.size] + factor_of(chain, label)
    return score + starts_score(chain.totals[0], cluster.size, cluster.starts)


@inner
def local_score(chain: Chain, first: int, second: int) -> float:
    """All that a transfer between two clusters can change, but for `costly_score`."""
    clusters, contacts, totals = chain.clusters, chain.contacts, chain.totals[0]
    score = totals_score(chain) + _own_score(chain, first) + _own_score(chain, second)
    product = 1.0
    for label in (first, second):
        entry, size = clusters[label].first_contact, float(clusters[label].size)
        while entry != NONE:
            contact = contacts[entry]
            if contact.other != first:
                pairs = size * clusters[contact.other].size
                factor = link_factor(totals, contact.edges, contact.hidden, pairs)
                score, product = multiply(score, product, factor)
            entry = contact.following
    return score + log(product)


@inlined
def links_score(chain: Chain) -> float:
    clusters, contacts, totals = chain.clusters, chain.contacts, chain.totals[0]
    score, product = 0.0, 1.0
    for place in range(totals.num_clusters if totals.link_rule != NO_LINKS else 0):
        cluster = clusters[chain.lists[ROSTER, place]]
        entry = cluster.first_contact
        while entry != NONE:
            contact = contacts[entry]
            if entry & 1:
                pairs = float(cluster.size) * clusters[contact.other].size
                factor = link_factor(totals, contact.edges, contact.hidden, pairs)
                score, product = multiply(score, product, factor)
            entry = contact.following
    return score + log(product)


@inlined
def clusters_score(chain: Chain) -> float:
    score = 0.0
    for place in range(chain.totals[0].num_clusters):
        score += _own_score(chain, chain.lists[ROSTER, place])
    return score


@inlined
def prior_score(chain: Chain) -> float:
    """The priors of the scalars and of the densities that move, as densities of their logits."""
    score = chain.totals[0].scalars_factor
    for which in range(len(chain.densities)):
        density = chain.densities[which]
        score += density.a * density.log_value + density.b * density.log_complement
        score -= density.log_normaliser
    return score


@inner
def whole_score(chain: Chain) -> float:
    """Everything but `costly_score`."""
    return totals_score(chain) + clusters_score(chain) + links_score(chain) + prior_score(chain)


@inner
def costly_score(chain: Chain) -> float:
    """The connectivity penalty and `partition_factor`, which a move works out last."""
    broken = 0.0
    for place in range(chain.totals[0].num_clusters):
        broken += chain.clusters[chain.lists[ROSTER, place]].broken
    return chain.totals[0].partition_factor - chain.totals[0].penalty * broken


@inner
def exits_score(chain: Chain, index: int) -> float:
    """Of the steps that walks took from this state."""
    state, exits = chain.states[index], chain.tables[EXITS, index]
    return -exits * log(state.hidden_from - state.edges_from) if exits > 0 else 0.0


@inner
def posterior_score(chain: Chain) -> float:
    """The log density less the target's constant, without the bias or the pull of the ties."""
    totals = chain.totals[0]
    pull = totals.tie_strength * (totals.num_clusters - 2 * totals.broken_ties)
    score = whole_score(chain) + costly_score(chain)
    for index in range(len(chain.states) if len(chain.pairs) else 0):
        score += exits_score(chain, index)
    return score - bias_score(chain, totals.inside_pairs) - pull
