"""Links between clusters and the bridges that realise them.

Both are masks over `world.pairs`. A pair seen to have no edge cannot be a bridge, so nothing
here grows with the square of the number of states or clusters.
"""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array
from jax.scipy.special import xlog1py, xlogy
from numpyro.distributions import constraints

from hierarchy_ppl.distributions.term import Term, cluster_sizes
from hierarchy_ppl.errors import ModelError
from hierarchy_ppl.worlds.world import World

MASK = constraints.independent(constraints.boolean, 1)


class Crossings:
    """The pairs of a world, grouped by the two clusters that they join."""

    def __init__(self, world: World, cluster: Array) -> None:
        ends = jnp.asarray(cluster)[world.pairs]
        low, high = ends.min(axis=1), ends.max(axis=1)
        order = jnp.lexsort((high, low))
        is_new = (low[order] != jnp.roll(low[order], 1)) | (high[order] != jnp.roll(high[order], 1))
        self.group = jnp.zeros(len(low), dtype=int).at[order].set(jnp.cumsum(is_new))
        self.crosses = low != high
        sizes = cluster_sizes(cluster)
        self.possible_pairs = sizes[low] * sizes[high]

    def total(self, values: Array) -> Array:
        """For each pair, the sum of `values` over its group."""
        return jnp.zeros(len(values) + 1).at[self.group].add(values * 1.0)[self.group]

    def count_links(self, links: Array) -> tuple[Array, Array]:
        """Each pair's share of a link, and whether the mask is one of links at all."""
        links, members = links.astype(bool), self.total(jnp.ones(len(links)))
        return links / members, jnp.all(~links | (self.crosses & (self.total(links) == members)))

    def highest(self, scores: Array) -> Array:
        """A mask of the pair with the highest score in each group."""
        order = jnp.lexsort((scores, self.group))
        is_last = self.group[order] != jnp.append(self.group[order][1:], -1)[: len(order)]
        return jnp.zeros(len(order), dtype=bool).at[order].set(is_last)


class Links(Term):
    """Each two clusters are linked with probability `p_high` (the paper's E′ and p′).

    The value is True for the pairs whose two states lie in linked clusters.
    """

    support = MASK

    def __init__(
        self, world: World, cluster: Array, p_high: Any, *, validate_args: bool | None = None
    ) -> None:
        self.world, self.cluster = world, self._partition(world, cluster)
        self.p_high = self._shaped("p_high", p_high)
        super().__init__(event_shape=(len(world.pairs),), validate_args=validate_args)

    def _count(self, value: Array) -> tuple[Array, Array, Array]:
        shares, is_valid = Crossings(self.world, self.cluster).count_links(value)
        linked = jnp.round(jnp.sum(shares))
        num_clusters = jnp.sum(cluster_sizes(self.cluster) > 0) * 1.0
        return linked, num_clusters * (num_clusters - 1) / 2 - linked, is_valid

    def _score(self, counts: tuple[Array, Array, Array]) -> Array:
        linked, unlinked, is_valid = counts
        score = xlogy(linked, self.p_high) + xlog1py(unlinked, -self.p_high)
        return jnp.where(is_valid, score, -jnp.inf)

    def _draw(self, key: Array) -> Array:
        # An unobserved world lists every pair, and `share` is 1. In an observed one this is the
        # prior given that no bridge falls on a pair seen to have no edge.
        crossings = Crossings(self.world, self.cluster)
        count = len(crossings.group)
        share = self.p_high * crossings.total(jnp.ones(count)) / crossings.possible_pairs
        uniform = jax.random.uniform(key, (count + 1,))[crossings.group]
        return crossings.crosses & (uniform < share / (share + 1 - self.p_high))


class Bridges(Term):
    """Each link has one bridge, uniform over the pairs of states between its two clusters."""

    support = MASK

    def __init__(
        self, world: World, cluster: Array, links: Array, *, validate_args: bool | None = None
    ) -> None:
        self.world, self.cluster = world, self._partition(world, cluster)
        self.links = self._mask("links", world, links)
        super().__init__(event_shape=(len(world.pairs),), validate_args=validate_args)

    def _score(self, value: Array) -> Array:
        crossings = Crossings(self.world, self.cluster)
        score = -jnp.sum(value * jnp.log(crossings.possible_pairs))
        return jnp.where(jnp.all(crossings.total(value) == self.links), score, -jnp.inf)

    def _draw(self, key: Array) -> Array:
        crossings = Crossings(self.world, self.cluster)
        return crossings.highest(jax.random.uniform(key, self.event_shape)) & self.links


class AdjacentLinks(Term):
    """A factor, observed as True: clusters are linked exactly where a seen edge joins them.

    Each bridge is uniform over those edges. This is the reading of the authors' MATLAB code.
    """

    support = constraints.boolean

    def __init__(
        self, world: World, cluster: Array, bridges: Array, *, validate_args: bool | None = None
    ) -> None:
        if not world.is_observed:
            raise ModelError("Links that follow the seen edges cannot generate them; use tomov.")
        self.world, self.cluster = world, self._partition(world, cluster)
        self.bridges = self._mask("bridges", world, bridges)
        super().__init__(validate_args=validate_args)

    def _score(self, value: Array) -> Array:
        crossings = Crossings(self.world, self.cluster)
        is_edge = self.world.observed("edges")
        edges = crossings.total(is_edge & crossings.crosses)
        is_valid = jnp.all(crossings.total(self.bridges) == (edges > 0))
        is_valid &= jnp.all(is_edge | (self.bridges == 0))
        score = -jnp.sum(self.bridges * jnp.log(jnp.maximum(edges, 1.0)))
        return jnp.where(is_valid, score, -jnp.inf)
