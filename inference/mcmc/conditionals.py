"""Draw back what the moves sum out: links, bridges, theta and mu, given the rest."""

from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit, log_expit

from hierarchy_ppl.inference.moves.scoring import scalar_values
from hierarchy_ppl.inference.moves.target import (
    ADJACENT_LINKS,
    DENSITIES,
    NO_LINKS,
    P_HIGH,
    UPPER_DENSITIES,
    Array,
    P,
    Q,
    Target,
)
from hierarchy_ppl.inference.tracing.reading import split_vector
from hierarchy_ppl.inference.tracing.structure import ModelStructure

_BATCH_VALUES = 1 << 18


class Completion(NamedTuple):
    links: Array  # (draws, pairs)
    bridges: Array  # (draws, pairs)
    theta: Array  # (draws, states), by label
    mu: Array  # (draws, states)
    # What the moves keep among the `logits`. These have no columns in a model that lacks them.
    graph: Array  # (draws, pairs)
    groups: Array  # (draws, states)
    upper_densities: Array  # (draws, 2)


def draw_sites(
    structure: ModelStructure, target: Target, seed: int, labels: Array, logits: Array
) -> dict[str, Array]:
    """Every site that a block moves, for each row of `labels` and `logits`."""
    redrawn = complete(target, seed, labels, logits)
    scalars = scalar_values(target, logits[:, target.columns.scalars])
    return name_draws(structure, labels, expit(logits[:, :4]), scalars, redrawn)


def name_draws(
    structure: ModelStructure, labels: Any, densities: Any, scalars: Any, redrawn: Completion
) -> dict[str, Any]:
    """One draw or many, in NumPy or JAX, under the names of the model's sites."""
    sites = {"cluster": labels}
    for slots, values in ((DENSITIES, densities), (UPPER_DENSITIES, redrawn.upper_densities)):
        for which, slot in enumerate(slots):
            sites |= {structure.free[slot]: values[..., which]} if slot in structure.free else {}
    sites |= {name: getattr(redrawn, role) for role, name in structure.redrawn.items()}
    shapes = {name: structure.latents[name].shape for name in structure.scalars}
    for name, values in split_vector(scalars, shapes).items():
        sites[name] = values.astype(structure.latents[name].dtype)
    return {name: sites[name] for name in structure.latents if name in sites}


def complete(target: Target, seed: int, labels: Array, logits: Array) -> Completion:
    """One exact draw for each row of `labels` and of the densities' `logits`."""
    rng = np.random.default_rng(seed)
    masks = np.zeros((2, len(labels), len(target.pairs)), bool)
    size, columns = labels.shape[1], target.columns
    seen = np.ones((len(labels), target.num_edges * target.has_latent_edges), bool)
    drawn = Completion(
        masks[0],
        masks[1],
        np.empty(labels.shape),
        np.empty(labels.shape),
        np.hstack([seen, logits[:, columns.edges] > 0]),
        logits[:, columns.upper].astype(np.int32),
        expit(logits[:, columns.upper_densities]),
    )
    batch = max(1, _BATCH_VALUES // (size + len(target.pairs)))
    for first in range(0, len(labels), batch):
        rows = slice(first, first + batch)
        # Distinct labels for each draw let one pass serve them all.
        distinct = labels[rows] + size * np.arange(len(labels[rows]))[:, None]
        drawn.theta[rows], drawn.mu[rows] = _draw_rewards(target, rng, distinct)
        if target.link_rule != NO_LINKS:
            _draw_links(target, rng, distinct, logits[rows], Completion(*(x[rows] for x in drawn)))
    return drawn


def _draw_rewards(target: Target, rng: np.random.Generator, labels: Array) -> tuple[Array, Array]:
    def by_cluster(values: Array) -> Array:
        return np.bincount(labels.ravel(), np.tile(values, len(labels)), labels.size)

    precision = target.theta_sd**-2 + by_cluster(target.reward_precisions)
    pull = by_cluster(target.reward_precisions * (target.reward_means - target.theta_mean))
    theta = target.theta_mean + pull / precision + rng.standard_normal(labels.size) / precision**0.5
    trust = np.minimum(target.reward_precisions * target.mu_sd**2, 1.0)
    centre = theta[labels] + trust * (target.reward_means - theta[labels])
    mu = centre + target.mu_sd * np.sqrt(1 - trust) * rng.standard_normal(labels.shape)
    return theta.reshape(labels.shape), mu


def _draw_links(
    target: Target, rng: np.random.Generator, labels: Array, logits: Array, drawn: Completion
) -> None:
    first, second = labels[:, target.pairs[:, 0]], labels[:, target.pairs[:, 1]]
    draw, pair = np.nonzero(first != second)
    if not len(draw):
        return
    first, second = first[draw, pair], second[draw, pair]
    key = np.minimum(first, second) * labels.size + np.maximum(first, second)
    is_edge = drawn.graph[draw, pair] if target.has_latent_edges else pair < target.num_edges
    # Each contact's edges come ahead of its other pairs.
    order = np.argsort(2 * key + ~is_edge, kind="stable")
    key, draw, pair = key[order], draw[order], pair[order]
    starts, members = _runs(key)
    edges = np.add.reduceat(is_edge[order], starts, dtype=int)
    hidden = (members - edges) * (not target.has_latent_edges)

    if target.link_rule == ADJACENT_LINKS:
        is_linked = is_on_edge = edges > 0
    else:
        sizes, ends = np.bincount(labels.ravel()), np.divmod(key[starts], labels.size)
        log_across = target.has_edges * log_expit(logits[:, [P, Q]]).sum(axis=1)
        on_edges = edges * np.exp(-log_across)[draw[starts]]
        weights = (on_edges + hidden) / (sizes[ends[0]] * sizes[ends[1]])
        if target.is_nested:
            is_linked = _nested_links(target, rng, labels, logits, np.array(ends), weights)
        else:
            with np.errstate(divide="ignore"):
                log_odds = logits[draw[starts], P_HIGH] + np.log(weights)
            is_linked = rng.random(len(starts)) < expit(log_odds)
        is_on_edge = rng.random(len(starts)) * (on_edges + hidden) < on_edges
    within = (rng.random(len(starts)) * np.where(is_on_edge, edges, hidden)).astype(int)
    chosen = (starts + np.where(is_on_edge, 0, edges) + within)[is_linked]
    drawn.links[draw, pair] = np.repeat(is_linked, members)
    drawn.bridges[draw[chosen], pair[chosen]] = True


def _nested_links(
    target: Target,
    rng: np.random.Generator,
    labels: Array,
    logits: Array,
    ends: Array,
    weights: Array,
) -> Array:
    """Which contacts are links. Each has two `ends`, and a likelihood ratio in `weights`."""
    columns, draw = target.columns, ends[0] // labels.shape[1]
    group_of = np.full(labels.size, -1)
    group_of[labels] = logits[:, columns.upper] + labels[:, :1]
    sizes, (low, high) = np.bincount(group_of[group_of >= 0]), np.sort(group_of[ends], axis=0)
    q_2, p_top = logits[draw, columns.upper_densities].T
    log_rate = log_expit(logits[draw, P_HIGH]) + (low != high) * log_expit(q_2)
    either = np.exp(log_rate) * weights - np.expm1(log_rate)
    is_linked = rng.random(len(draw)) * either < np.exp(log_rate) * weights
    # Two groups have one top bridge or none. By the Gumbel trick, none has a score of 0.
    scores = p_top + np.log(weights / either / (sizes[low] * sizes[high]))
    scores += rng.gumbel(size=len(draw))
    order = np.lexsort((-scores, high, low))
    best = order[_runs(low[order] * labels.size + high[order])[0]]
    is_linked[best] |= (scores[best] > rng.gumbel(size=len(best))) & (low != high)[best]
    return is_linked


def _runs(keys: Array) -> tuple[Array, Array]:
    """Where each run of equal keys starts, and its length."""
    starts = np.flatnonzero(np.concatenate([[True], keys[1:] != keys[:-1]]))
    return starts, np.diff(starts, append=len(keys))
