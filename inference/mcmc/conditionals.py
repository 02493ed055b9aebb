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


def draw_sites(
    structure: ModelStructure, target: Target, seed: int, labels: Array, logits: Array
) -> dict[str, Array]:
    """Every site that a block moves, for each row of `labels` and `logits`."""
    redrawn, scalars = complete(target, seed, labels, logits), scalar_values(target, logits[:, 4:])
    return name_draws(structure, labels, expit(logits[:, :4]), scalars, redrawn)


def name_draws(
    structure: ModelStructure, labels: Any, densities: Any, scalars: Any, redrawn: Completion
) -> dict[str, Any]:
    """One draw or many, in NumPy or JAX, under the names of the model's sites."""
    sites = {"cluster": labels}
    sites |= {name: densities[..., DENSITIES.index(slot)] for slot, name in structure.free.items()}
    sites |= {name: getattr(redrawn, role) for role, name in structure.redrawn.items()}
    shapes = {name: structure.latents[name].shape for name in structure.scalars}
    for name, values in split_vector(scalars, shapes).items():
        sites[name] = values.astype(structure.latents[name].dtype)
    return {name: sites[name] for name in structure.latents if name in sites}


def complete(target: Target, seed: int, labels: Array, logits: Array) -> Completion:
    """One exact draw for each row of `labels` and of the densities' `logits`."""
    rng = np.random.default_rng(seed)
    masks = np.zeros((2, len(labels), len(target.pairs)), bool)
    drawn = Completion(masks[0], masks[1], np.empty(labels.shape), np.empty(labels.shape))
    size = labels.shape[1]
    batch = max(1, _BATCH_VALUES // (size + len(target.pairs)))
    for first in range(0, len(labels), batch):
        rows = slice(first, first + batch)
        # Distinct labels for each draw let one pass serve them all.
        distinct = labels[rows] + size * np.arange(len(labels[rows]))[:, None]
        drawn.theta[rows], drawn.mu[rows] = _draw_rewards(target, rng, distinct)
        if target.link_rule != NO_LINKS:
            _draw_links(target, rng, distinct, logits[rows], drawn.links[rows], drawn.bridges[rows])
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
    target: Target,
    rng: np.random.Generator,
    labels: Array,
    logits: Array,
    links: Array,
    bridges: Array,
) -> None:
    first, second = labels[:, target.pairs[:, 0]], labels[:, target.pairs[:, 1]]
    draw, pair = np.nonzero(first != second)
    if not len(draw):
        return
    first, second = first[draw, pair], second[draw, pair]
    key = np.minimum(first, second) * labels.size + np.maximum(first, second)
    # A stable sort keeps each group's edges ahead of its hidden pairs.
    order = np.argsort(key, kind="stable")
    key, draw, pair = key[order], draw[order], pair[order]
    starts = np.flatnonzero(np.concatenate([[True], key[1:] != key[:-1]]))
    members = np.append(starts[1:], len(key)) - starts
    edges = np.add.reduceat(pair < target.num_edges, starts, dtype=int)
    hidden = members - edges

    if target.link_rule == ADJACENT_LINKS:
        is_linked = is_on_edge = edges > 0
    else:
        sizes = np.bincount(labels.ravel())
        possible = sizes[key[starts] // labels.size] * sizes[key[starts] % labels.size]
        log_across = target.has_edges * log_expit(logits[:, [P, Q]]).sum(axis=1)
        on_edges = edges * np.exp(-log_across)[draw[starts]]
        log_odds = logits[draw[starts], P_HIGH] + np.log((on_edges + hidden) / possible)
        is_linked = rng.random(len(starts)) < expit(log_odds)
        is_on_edge = rng.random(len(starts)) * (on_edges + hidden) < on_edges
    within = (rng.random(len(starts)) * np.where(is_on_edge, edges, hidden)).astype(int)
    chosen = (starts + np.where(is_on_edge, 0, edges) + within)[is_linked]
    links[draw, pair] = np.repeat(is_linked, members)
    bridges[draw[chosen], pair[chosen]] = True
