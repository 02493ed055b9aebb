"""The Metropolis moves of the densities, the links, theta and mu."""

from math import erf, log, sqrt

import numpy as np

from hierarchy_ppl.compiled import inner
from hierarchy_ppl.inference.moves.target import NO_LINKS, P_HIGH, P_TASK, RANDOM_LINKS
from hierarchy_ppl.inference.paper.likelihood import (
    across_density,
    bridge_weight,
    edge_logs,
    starts_score,
)
from hierarchy_ppl.inference.paper.state import PaperChain

_DENSITY_STEP = 0.1
_FLIP_CHANCE = 0.1
_STEPS_IN_AN_SD = 10  # the paper's steps of 1, where theta_sd and mu_sd are 10


@inner
def _accepts(log_ratio: float) -> bool:
    return log_ratio >= 0 or np.random.standard_exponential() > -log_ratio


@inner
def mass_inside(value: float) -> float:
    """The normaliser of the truncated walk from `value`."""
    scale = _DENSITY_STEP * sqrt(2.0)
    return 0.5 * (erf((1.0 - value) / scale) + erf(value / scale))


@inner
def walk_density(chain: PaperChain, which: int) -> None:
    density = chain.densities[which]
    if density.a == 0:
        return
    value, complement, proposed = density.value, density.complement, 0.0
    while not 0 < proposed < 1:
        proposed = value + _DENSITY_STEP * np.random.standard_normal()
    log_ratio = log(mass_inside(value) / mass_inside(proposed)) - _density_score(chain, which)
    density.value, density.complement = proposed, 1.0 - proposed
    if not _accepts(log_ratio + _density_score(chain, which)):
        density.value, density.complement = value, complement


@inner
def _density_score(chain: PaperChain, which: int) -> float:
    """The terms of the log joint density that hold this density."""
    clusters, totals, density = chain.clusters, chain.totals[0], chain.densities[which]
    hits, misses, score = density.a - 1, density.b - 1, 0.0
    if which == P_TASK:
        hits += totals.crossing_tasks
        for place in range(totals.num_clusters):
            cluster = clusters[clusters[place].roster]
            score += starts_score(chain, cluster.size, cluster.starts)
    elif which != P_HIGH:
        inside_edge, inside_gap, across_edge, across_gap = edge_logs(chain)
        score += totals.inside_edges * inside_edge + totals.inside_gaps * inside_gap
        score += (totals.num_edges - totals.inside_edges) * across_edge
        score += (totals.num_gaps - totals.inside_gaps) * across_gap
    if which != P_TASK and totals.link_rule != NO_LINKS:
        across = across_density(chain)
        for place in range(totals.num_clusters):
            for earlier in range(place):
                contact = chain.contacts[clusters[place].roster, clusters[earlier].roster]
                if which == P_HIGH:
                    hits, misses = hits + contact.is_linked, misses + 1 - contact.is_linked
                elif contact.is_linked:
                    score += log(bridge_weight(totals.link_rule, contact, 1, across))
    score += hits * log(density.value) if hits else 0.0
    return score + (misses * log(density.complement) if misses else 0.0)


@inner
def flip_links(chain: PaperChain) -> None:
    clusters, contacts, totals = chain.clusters, chain.contacts, chain.totals[0]
    p_high, across = chain.densities[P_HIGH], across_density(chain)
    for place in range(totals.num_clusters if totals.link_rule == RANDOM_LINKS else 0):
        for earlier in range(place):
            first, second = clusters[place].roster, clusters[earlier].roster
            contact = contacts[first, second]
            if contact.edges + contact.hidden == 0 or np.random.random() >= _FLIP_CHANCE:
                continue
            pairs = clusters[first].size * clusters[second].size
            weight = bridge_weight(totals.link_rule, contact, pairs, across)
            log_odds = log(weight * p_high.value / p_high.complement)
            if _accepts(-log_odds if contact.is_linked else log_odds):
                contact.is_linked = contacts[second, first].is_linked = 1 - contact.is_linked


@inner
def walk_rewards(chain: PaperChain) -> None:
    """Theta, then mu. The conditional of each is normal, which gives the ratio."""
    states, clusters, totals = chain.states, chain.clusters, chain.totals[0]
    mu_precision, theta_precision = 1 / totals.mu_sd**2, 1 / totals.theta_sd**2
    for place in range(totals.num_clusters):
        clusters[clusters[place].roster].running_sum = 0.0
    for state in range(len(states)):
        clusters[states[state].cluster].running_sum += states[state].mu
    for place in range(totals.num_clusters):
        cluster = clusters[clusters[place].roster]
        precision = theta_precision + cluster.size * mu_precision
        mean = (
            totals.theta_mean * theta_precision + cluster.running_sum * mu_precision
        ) / precision
        cluster.theta = _walk_normal(cluster.theta, mean, precision, totals.theta_sd)
    for state in range(len(states)):
        member = states[state]
        if member.trust < 1:
            theta = clusters[member.cluster].theta
            mean = theta + member.trust * (member.reward - theta)
            precision = mu_precision / (1 - member.trust)
            member.mu = _walk_normal(member.mu, mean, precision, totals.mu_sd)


@inner
def _walk_normal(value: float, mean: float, precision: float, prior_sd: float) -> float:
    proposed = value + prior_sd / _STEPS_IN_AN_SD * np.random.standard_normal()
    log_ratio = 0.5 * precision * ((value - mean) ** 2 - (proposed - mean) ** 2)
    return proposed if _accepts(log_ratio) else value
