"""A distribution over hierarchies."""

from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from hierarchy_ppl.posterior.partitions import Array
from hierarchy_ppl.worlds.world import World


class Belief(NamedTuple):
    world: World
    levels: Array  # (hierarchies, levels, states): the clusters, then coarser partitions
    log_weights: Array  # (hierarchies,), up to a constant

    @classmethod
    def of(cls, world: World, levels: Array, weights: Array | None = None) -> "Belief":
        """`levels` may be (partitions, states). Without `weights`, all are equally likely."""
        with np.errstate(divide="ignore"):
            log_weights = np.zeros(len(levels)) if weights is None else np.log(weights)
        return cls(world, levels[:, None] if levels.ndim == 2 else levels, log_weights)

    @property
    def weights(self) -> Array:
        return softmax(self.log_weights)
