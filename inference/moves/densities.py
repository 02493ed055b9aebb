"""Moves of the densities, such as p and q, on the logit scale."""

from math import exp, log, sqrt
from typing import Any

import numpy as np

from hierarchy_ppl.compiled import inlined, inner
from hierarchy_ppl.inference.moves.chain import ROSTER, Chain
from hierarchy_ppl.inference.moves.connectivity import follow_upper
from hierarchy_ppl.inference.moves.scores import (
    clusters_score,
    links_score,
    prior_score,
    set_density,
    totals_score,
)
from hierarchy_ppl.inference.moves.target import P_HIGH, P_TASK, P_TOP, Q_2, P
from hierarchy_ppl.inference.moves.upper_score import upper_score

# Beyond this the link odds, a product of three densities, would overflow.
LOGIT_LIMIT = 150.0
_SLICE_WIDTH = 4.0


@inner
def _score_at(chain: Chain, which: int, logit: float) -> float:
    if abs(logit) > LOGIT_LIMIT:
        return -np.inf
    set_density(chain, which, logit)
    score = totals_score(chain) + prior_score(chain)
    if which != P_TASK:
        score += upper_score(chain) if chain.totals[0].has_upper else 0.0
        return score + links_score(chain)
    return score + clusters_score(chain) if chain.totals[0].num_tasks > 0 else score


@inner
def slice_density(chain: Chain, which: int) -> None:
    """Slice-sample one density (Neal 2003), with the links and bridges summed out."""
    if chain.densities[which].a == 0:
        return
    current = chain.densities[which].logit
    level = _score_at(chain, which, current) - np.random.standard_exponential()
    low = current - _SLICE_WIDTH * np.random.random()
    high = low + _SLICE_WIDTH
    while _score_at(chain, which, low) > level:
        low -= _SLICE_WIDTH
    while _score_at(chain, which, high) > level:
        high += _SLICE_WIDTH
    while high - low > 1e-12:
        proposed = low + (high - low) * np.random.random()
        if _score_at(chain, which, proposed) > level:
            break
        low, high = (proposed, high) if proposed < current else (low, proposed)
    else:
        set_density(chain, which, current)
    follow_upper(chain)


@inlined
def _typical(chain: Chain, which: int) -> tuple[float, float]:
    """Roughly where a density's logit lies given the partition, and how widely.

    Any function of the partition would be exact; a good one makes joint moves succeed.
    """
    totals, density = chain.totals[0], chain.densities[which]
    inside_seen = totals.inside_pairs - totals.inside_hidden
    if which == P:
        return _of_counts(density, totals.inside_edges, inside_seen)
    cluster_pairs = 0.5 * totals.num_clusters * (totals.num_clusters - 1)
    if which == P_HIGH and totals.has_upper:
        return _of_counts(density, totals.grouped_contacts, totals.grouped_pairs)
    if which == P_HIGH:
        return _of_counts(density, float(totals.num_contacts), cluster_pairs)[0], 1.0
    if which == P_TOP:
        group_pairs = 0.5 * totals.num_groups * (totals.num_groups - 1)
        return _of_counts(density, totals.group_contacts, group_pairs)
    if which == Q_2:
        spare = max(totals.num_contacts - totals.grouped_contacts - totals.group_contacts, 0.0)
        p_2 = (totals.grouped_contacts + 1) / (totals.grouped_pairs + 2)
        tries = p_2 * (cluster_pairs - totals.grouped_pairs)
        return log((spare + density.a) / (tries + density.b)), 1.0
    across_pairs = 0.5 * totals.num_states * (totals.num_states - 1) - totals.inside_pairs
    if which == P_TASK:
        return _typical_p_task(chain) if totals.num_tasks > 0 else (0.0, 1.0)
    extra = max(totals.num_edges - totals.inside_edges - totals.num_contacts, 0.0) + density.a
    p = (totals.inside_edges + 1) / (inside_seen + 2)
    return log(extra / (p * across_pairs + density.b)), 1.0


@inner
def _of_counts(density: Any, hits: float, tries: float) -> tuple[float, float]:
    present, absent = hits + density.a, tries - hits + density.b
    return log(present / absent), sqrt(1 / present + 1 / absent)


@inner
def _typical_p_task(chain: Chain) -> tuple[float, float]:
    """Laplace's approximation, by Newton's method. Many tasks leave no room for a rough guess."""
    totals, density = chain.totals[0], chain.densities[P_TASK]
    size, crossing = totals.num_states, totals.crossing_tasks + density.a
    mean_size = 1 + 2 * totals.inside_pairs / size
    odds = crossing / (totals.num_tasks - totals.crossing_tasks + density.b)
    logit, curvature = log(odds * mean_size / (size - mean_size + 1)), 1.0
    for _ in range(8):
        value = 1 / (1 + exp(-logit))
        slope = crossing * (1 - value) - density.b * value
        curvature = (crossing + density.b) * value * (1 - value)
        for place in range(totals.num_clusters):
            cluster = chain.clusters[chain.lists[ROSTER, place]]
            outside = value * (size - cluster.size)
            pull = (1 - value) * outside / (cluster.size + outside)
            slope -= cluster.starts * pull
            curvature += cluster.starts * pull * (1 - 2 * value - pull)
        curvature = max(curvature, 0.3)
        logit += min(max(slope / curvature, -2.0), 2.0)
        if slope * slope < 0.03 * curvature:
            break
    return logit, 1 / sqrt(curvature)


@inner
def standardise(chain: Chain) -> float:
    """Before a joint move: note each density relative to what the partition suggests.

    Returns its share of the log Jacobian.
    """
    log_jacobian = 0.0
    if chain.totals[0].has_upper:
        upper_score(chain)  # for its counts
    for which in range(len(chain.densities)):
        density = chain.densities[which]
        density.saved = density.logit
        if density.a > 0:
            centre, width = _typical(chain, which)
            density.offset = (density.logit - centre) / width
            log_jacobian -= log(width)
    return log_jacobian


@inner
def carry_over(chain: Chain) -> float:
    """After the partition has changed: put each density at the same relative place."""
    log_jacobian = 0.0
    if chain.totals[0].has_upper:
        upper_score(chain)  # for its counts
    for which in range(len(chain.densities)):
        if chain.densities[which].a > 0:
            centre, width = _typical(chain, which)
            logit = centre + width * chain.densities[which].offset
            if abs(logit) > LOGIT_LIMIT:
                return -np.inf
            set_density(chain, which, logit)
            log_jacobian += log(width)
    return log_jacobian


@inner
def restore(chain: Chain) -> None:
    for which in range(len(chain.densities)):
        set_density(chain, which, chain.densities[which].saved)
