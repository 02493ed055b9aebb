"""A distribution over hierarchies."""

import warnings
from collections.abc import Hashable, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import softmax

from hierarchy_ppl.errors import ConvergenceWarning
from hierarchy_ppl.posterior import Posterior
from hierarchy_ppl.posterior.partitions import Array, distinct_rows
from hierarchy_ppl.worlds.world import World

_MOST_LISTED, _DRAWS_IN_BATCH = 20_000, 4_000
NO_MASS = -1e30  # finite, so that gradients through it are zero and not NaN
_NEGLIGIBLE = 1e-13  # of the hierarchies in the same column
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

    def key(self, row: int) -> tuple[bytes, bytes | None]:
        """Of one hierarchy, as `kept_hierarchy` takes it."""
        bridges = None if self.bridges is None else self.bridges[row].tobytes()
        return self.levels[row].astype(np.int32).tobytes(), bridges


class Weighed:
    """A belief in columns. While alpha is left open, there is one for each number of clusters.

    The first `num_listed` hierarchies are the same on every trial, and for every participant.

    Attributes
    ----------
    log_mass : (columns,)
        The log probability of each at alpha = 1, up to a constant.
    shares : (hierarchies,)
        The probability of each, given its column.
    answers : dict
        What it has been asked so far. A route comes back to its states, and people share beliefs.
    """

    def __init__(
        self, belief: Belief, columns: Array | None = None, width: int = 1, num_listed: int = 0
    ) -> None:
        self.belief, self.num_listed = belief, num_listed
        self.answers: dict[Hashable, Array] = {}
        self.columns = columns = np.zeros(len(belief.levels), int) if columns is None else columns
        peaks = np.full(width, NO_MASS)
        np.maximum.at(peaks, columns, belief.log_weights)
        # The floor keeps clear of subnormal numbers, which are slow.
        weights = np.exp(np.maximum(belief.log_weights - peaks[columns], -600.0))
        totals = np.maximum(np.bincount(columns, weights, width), 1.0)
        self.shares, self.log_mass = weights / totals[columns], peaks + np.log(totals)

    @cached_property
    def by_column(self) -> tuple[Array, Array]:
        """The hierarchies that matter, and their shares as (columns, those hierarchies)."""
        rows = np.flatnonzero(self.shares > _NEGLIGIBLE)
        weights = np.zeros((len(self.log_mass), len(rows)))
        weights[self.columns[rows], np.arange(len(rows))] = self.shares[rows]
        return rows, weights


def distinct_hierarchies(beliefs: Sequence[Belief]) -> tuple[Belief, sparse.csr_array]:
    """All that the beliefs hold, each once, and their weights as (beliefs, hierarchies)."""
    depth = max(each.levels.shape[1] for each in beliefs)
    levels = np.concatenate(
        [np.pad(b.levels, ((0, 0), (0, depth - b.levels.shape[1]), (0, 0))) for b in beliefs]
    )
    masks = [each.bridges for each in beliefs if each.bridges is not None]
    bridges = [np.concatenate(masks)] if masks else []
    first, places = distinct_rows(np.hstack([levels.reshape(len(levels), -1), *bridges]))
    owners = np.repeat(np.arange(len(beliefs)), [len(each.levels) for each in beliefs])
    weights = np.concatenate([each.weights for each in beliefs])
    links = bridges[0][first] if bridges else None
    hierarchies = Belief.of(beliefs[0].world, levels[first], bridges=links)
    return hierarchies, sparse.csr_array((weights, (owners, places)))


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
