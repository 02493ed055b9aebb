"""Generate graphs from partitions and densities, with clusters as connected as the model asks."""

from typing import Any

import jax
import numpy as np

from hierarchy_ppl import distributions as hd
from hierarchy_ppl.comparing.connected import Recipes, broken_pairs, penalised
from hierarchy_ppl.inference.mcmc import advance
from hierarchy_ppl.inference.moves.sweep import MoveCounts
from hierarchy_ppl.inference.moves.target import FORBIDDING, Array, Target
from hierarchy_ppl.inference.tracing.program import closed_target
from hierarchy_ppl.worlds.world import World

_SWEEPS = 30  # over the pairs of a cluster, each of which redraws all that it can do without


def generate_graphs(world: World, recipes: Recipes, rng: np.random.Generator) -> Array:
    """Adjacency matrices, as (draw, state, state), with no edge on a hidden pair."""
    size, blank = world.num_states, World.unobserved(world.num_states)

    def generate(given: tuple[jax.Array, Any]) -> jax.Array:
        keys, (cluster, p, q, p_high, *_) = jax.random.split(given[0], 3), given[1]
        links = hd.Links(blank, cluster, p_high).sample(keys[0])
        bridges = hd.Bridges(blank, cluster, links).sample(keys[1])
        return hd.Edges(blank, cluster, p, q, bridges).sample(keys[2])

    keys = jax.random.split(jax.random.key(rng.integers(2**31)), len(recipes.p))
    hidden = np.sort(world.pairs[len(world.edges) :]) @ [size, 1]
    is_seen = np.isin(np.sort(blank.pairs) @ [size, 1], hidden, invert=True)
    pairs, masks = (
        blank.pairs[is_seen],
        np.array(jax.lax.map(generate, (keys, recipes)))[:, is_seen],
    )
    plain = closed_target("block_model", world, {})
    for row, mask in enumerate(masks):
        recipe = recipes.rows(row)
        # A cluster stands with the probability that the penalty leaves it, and is else redrawn.
        scores = penalised(recipe.penalty, broken_pairs(recipe.cluster, pairs[mask]))
        is_rejected = -scores > rng.standard_exponential(size)
        first, second = recipe.cluster[pairs].T
        if (is_redrawn := (first == second) & is_rejected[first]).any():
            mask[is_redrawn] = _inner_edges(plain, pairs[is_redrawn], recipe, rng)
    matrices = np.zeros((len(masks), size, size), bool)
    matrices[:, pairs[:, 0], pairs[:, 1]] = matrices[:, pairs[:, 1], pairs[:, 0]] = masks
    return matrices


def _inner_edges(plain: Target, pairs: Array, recipe: Recipes, rng: np.random.Generator) -> Array:
    """A sparse cluster is seldom connected by chance, so MCMC draws its pairs as latent edges."""
    target = plain._replace(
        pairs=np.array(pairs, np.int32),
        num_edges=0,
        exits=np.zeros(plain.num_states),
        densities=np.full(4, recipe.p),
        priors=np.zeros((4, 2)),
        penalty=min(float(recipe.penalty), FORBIDDING),
    )
    walk = advance.blank(target.num_states, 0, target.columns)._replace(labels=recipe.cluster)
    walk.logits[target.columns.edges] = 1.0
    walk = advance.run(target, walk, MoveCounts(flips=1), int(rng.integers(2**31)), 1, _SWEEPS)[0]
    return walk.logits[target.columns.edges] > 0
