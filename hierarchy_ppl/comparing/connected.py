"""What the factors that keep clusters connected do to a model's prior.

They only take mass away. A model's evidence is therefore that of the data *and* of connected
clusters, until it is divided by the prior mean of the factors.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import numpy as np
from numpyro import handlers
from scipy.special import xlog1py

from hierarchy_ppl.comparing.replay import Replay
from hierarchy_ppl.inference.moves.target import Array
from hierarchy_ppl.inference.tracing import terms
from hierarchy_ppl.posterior.partitions import blocks, pieces

ROLES = ("connected", "groups_connected", "adjacent")
_DRAWN_STATES, _FEWEST_DRAWS, _MOST_DRAWS = 1_000_000, 100, 10_000
_SURELY_CONNECTED = 14.0  # nats against a state having no edge, past which more edges are not drawn


class Recipes(NamedTuple):
    """What a graph is generated from, with a row for each draw."""

    cluster: Array
    p: Array
    q: Array
    p_high: Array
    penalty: Array
    groups: Array  # by state; the clusters again, if the model has no groups
    group_penalty: Array

    def rows(self, which: Array | slice | int) -> "Recipes":
        return Recipes(*(column[which] for column in self))


def draw_recipes(replay: Replay, values: dict[str, Array], count: int, seed: int) -> Recipes:
    """Latent sites that are not among `values` come from their priors."""

    def run(given: tuple[jax.Array, dict[str, Array]]) -> Recipes:
        sites = terms.run(handlers.seed(replay.model, given[0]), given[1])
        found = {role: sites[name]["fn"] for role, name in replay.roles.items()}
        edges, upper = found["edges"], found.get("groups_connected")
        penalty: Any = found["connected"].penalty if "connected" in found else 0.0
        above = (edges.cluster, 0.0) if upper is None else (upper.groups, upper.penalty_2)
        return Recipes(edges.cluster, edges.p, edges.q, replay.link_density(sites), penalty, *above)

    keys = jax.random.split(jax.random.key(seed), count)
    return jax.device_get(jax.lax.map(run, (keys, values)))


def weighted_prior(replay: Replay, seed: int) -> tuple[Recipes, Array]:
    """Draws that ignore the factors, and for each an unbiased estimate of their value."""
    world, roles, rng = replay.world, replay.roles, np.random.default_rng(seed)
    count = int(np.clip(_DRAWN_STATES // world.num_states, _FEWEST_DRAWS, _MOST_DRAWS))
    recipes = draw_recipes(replay, {}, count, seed)
    # A latent edge can connect a cluster, and a pair that is only hidden cannot.
    hidden = world.pairs[len(world.pairs) if "graph" in roles else len(world.edges) :]
    factors: list[Callable[[Recipes, Array, np.random.Generator], Array]] = [_of_clusters]
    factors += [_of_groups] * ("groups_connected" in roles)
    factors += [_of_adjacent_links] * ("adjacent" in roles)
    scores = [
        sum(factor(recipes.rows(some), hidden, rng) for factor in factors)
        for some in blocks(count, 20 * world.num_states)
    ]
    return recipes, np.exp(np.concatenate(scores))


def broken_pairs(labels: Array, edges: Array) -> Array:
    """By label, the pairs of a cluster's states that no path inside it joins."""
    parts = pieces(labels, edges)
    apart = np.bincount(labels)[labels] - np.bincount(parts)[parts]
    return np.bincount(labels, apart, len(labels)) / 2


def penalised(penalty: Array, broken: Array) -> Array:
    return -np.where(broken > 0, penalty, 0.0) * broken


def _side_by_side(labels: Array) -> Array:
    """All the rows as one partition of many copies of the states."""
    return np.ravel(labels + labels.shape[1] * np.arange(len(labels))[:, None])


def _of_clusters(recipes: Recipes, hidden: Array, rng: np.random.Generator) -> Array:
    """Each state picks a Poisson number of mates, so that a pair is joined with probability p."""
    (count, size), labels = recipes.cluster.shape, _side_by_side(recipes.cluster)
    order, sizes = np.argsort(labels), np.bincount(labels)
    own, begins = sizes[labels], (sizes.cumsum() - sizes)[labels]
    fewest_seen = np.maximum(own - 1 - np.bincount(hidden.ravel(), minlength=1).max(), 1)
    enough = (np.log(own) + _SURELY_CONNECTED) / fewest_seen
    rate = np.minimum(-xlog1py(1, -recipes.p).repeat(size), enough)
    first = np.repeat(np.arange(len(labels)), rng.poisson(rate * own / 2 * (own > 1)))
    edges = np.column_stack([first, order[begins[first] + rng.integers(own[first])]])
    is_hidden = np.isin(edges % size @ [size, 1], [hidden @ [size, 1], hidden @ [1, size]])
    broken = broken_pairs(labels, edges[~is_hidden]).reshape(count, size).sum(axis=1)
    return penalised(recipes.penalty, broken)


def _between_clusters(recipes: Recipes, hidden: Array) -> tuple[Array, Array, Array]:
    """By draw and two clusters: all pairs, seen pairs, and the chance of no edge but a bridge."""
    labels, most = recipes.cluster, recipes.cluster.max() + 1
    sizes = np.bincount(_side_by_side(labels), minlength=labels.size).reshape(labels.shape)
    possible = np.triu(sizes[:, :most, None] * sizes[:, None, :most], 1)
    seen, ends = possible.copy(), np.sort(labels[:, hidden])
    np.subtract.at(seen, (np.arange(len(labels))[:, None], ends[..., 0], ends[..., 1]), 1)
    seen = np.triu(seen, 1)
    return possible.clip(1), seen, (1 - recipes.p * recipes.q)[:, None, None] ** seen


def _of_groups(recipes: Recipes, hidden: Array, rng: np.random.Generator) -> Array:
    possible, seen, no_edge = _between_clusters(recipes, hidden)
    apart = (1 - recipes.p_high[:, None, None] * seen / possible) * no_edge
    draw, *ends = np.nonzero(rng.random(apart.shape) > apart)
    count, size = recipes.cluster.shape
    groups = np.tile(np.arange(size), (count, 1))  # a label that is not in use stays alone
    np.put_along_axis(groups, recipes.cluster, recipes.groups, axis=1)
    broken = broken_pairs(_side_by_side(groups), np.transpose(ends) + size * draw[:, None])
    return penalised(recipes.group_penalty, broken.reshape(count, size).sum(axis=1))


def _of_adjacent_links(recipes: Recipes, hidden: Array, rng: np.random.Generator) -> Array:
    """Two clusters have no link and no edge, or a bridge that counts 1 over their edges."""
    possible, seen, no_edge = _between_clusters(recipes, hidden)
    p_high, rate = recipes.p_high[:, None, None], (recipes.p * recipes.q)[:, None, None]
    means = (1 - p_high) * no_edge + p_high * (1 - no_edge) / (possible * rate)
    labels = np.arange(len(seen[0]))
    is_pair = (labels[:, None] < labels) & (labels <= recipes.cluster.max(axis=1)[:, None, None])
    return np.log(means, where=is_pair, out=np.zeros(means.shape)).sum(axis=(1, 2))
