"""A distribution over hierarchies."""

import warnings
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from hierarchy_ppl.errors import ConvergenceWarning
from hierarchy_ppl.posterior import Posterior
from hierarchy_ppl.posterior.partitions import Array
from hierarchy_ppl.worlds.world import World

_MOST_LISTED, _DRAWS_IN_BATCH = 20_000, 4_000
LINK_DRAWS = 4_000  # of a posterior, for a learner who plans on sampled links


class Belief(NamedTuple):
    world: World
    levels: Array  # (hierarchies, levels, states): the clusters, then coarser partitions
    log_weights: Array  # (hierarchies,), up to a constant
    bridges: Array | None = None  # (hierarchies, pairs), if plans keep to the sampled links

    @classmethod
    def of(
        cls, world: World, levels: Array, weights: Array | None = None, bridges: Array | None = None
    ) -> "Belief":
        """`levels` may be (partitions, states). Without `weights`, all are equally likely."""
        with np.errstate(divide="ignore"):
            log_weights = np.zeros(len(levels)) if weights is None else np.log(weights)
        return cls(world, levels[:, None] if levels.ndim == 2 else levels, log_weights, bridges)

    @property
    def weights(self) -> Array:
        return softmax(self.log_weights)


def beliefs_of(posterior: Posterior, batches: int, link_draws: int = 0) -> list[Belief]:
    """The exact posterior if it is short enough to plan on, and otherwise batches of its draws.

    With `link_draws`, they are about that many draws in all, and have their bridges.
    """
    world = posterior.world
    if posterior.exact is not None and posterior.upper is None and not link_draws:
        labels, weights = posterior.partitions()
        if len(labels) <= _MOST_LISTED:
            return [Belief.of(world, labels, weights)]
        rng = np.random.default_rng(posterior.seed)
        rows = rng.choice(len(labels), (batches, _DRAWS_IN_BATCH), p=weights)
        return [Belief.of(world, labels[batch]) for batch in rows]
    if not posterior.diagnostics.converged:
        warnings.warn(posterior.diagnostics.verdict, ConvergenceWarning, stacklevel=2)
    levels = posterior.samples["cluster"][:, :, None]
    if posterior.upper is not None:
        levels = np.concatenate([levels, posterior.upper], axis=2)
    levels = np.concatenate(levels)
    if not link_draws:
        return [Belief.of(world, batch) for batch in np.array_split(levels, batches)]
    bridges = np.concatenate(posterior.samples["bridges"]) != 0
    kept = np.array_split(np.arange(0, len(levels), max(len(levels) // link_draws, 1)), batches)
    return [Belief.of(world, levels[rows], bridges=bridges[rows]) for rows in kept]
