"""A level above the clusters: groups of them, which make their links likelier."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array
from jax.scipy.special import gammaln, xlog1py, xlogy

from hierarchy_ppl.distributions.links import MASK, Crossings
from hierarchy_ppl.distributions.partition import ChineseRestaurant, partitions
from hierarchy_ppl.distributions.term import Term, clusters_in, positive
from hierarchy_ppl.worlds.world import World


class Groups(Term):
    """The Chinese restaurant process over the clusters. The value is each state's group."""

    support = partitions

    def __init__(
        self, cluster: Array, alpha: Any = 1.0, *, validate_args: bool | None = None
    ) -> None:
        self.cluster, self.alpha_2 = cluster, positive("alpha", self._shaped("alpha", alpha))
        super().__init__(event_shape=(len(cluster),), validate_args=validate_args)

    def _score(self, value: Array) -> Array:
        cluster, alpha = jnp.asarray(self.cluster), self.alpha_2
        sizes = clusters_in(cluster, value)
        score = jnp.sum(jnp.where(sizes > 0, jnp.log(alpha) + gammaln(jnp.maximum(sizes, 1)), 0.0))
        is_nested = jnp.all(jnp.zeros_like(value).at[cluster].set(value)[cluster] == value)
        return jnp.where(is_nested, score + gammaln(alpha) - gammaln(alpha + sizes.sum()), -jnp.inf)

    def _draw(self, key: Array) -> Array:
        # The first K customers of a larger restaurant are seated as those of one of K.
        return ChineseRestaurant(len(self.cluster), self.alpha_2).sample(key)[self.cluster]


class NestedLinks(Term):
    """Links between clusters, made from their groups as edges are made from the clusters.

    Two clusters are linked with probability `p_2` in a group, and `p_2 * q_2` across. With
    probability `p_top`, two groups also have a top bridge: one of their pairs of clusters that is
    linked for certain. Top bridges are summed out, and the value is a mask as for `Links`.

    Inference sums the links out too. With r the prior chance of a link, and w its likelihood ratio,
    two clusters give the factor f = 1 − r + r·w. Two groups give 1 − `p_top` + `p_top` times the
    mean of w / f over the pairs of clusters between them.
    """

    support = MASK

    def __init__(
        self,
        world: World,
        cluster: Array,
        groups: Array,
        p_2: Any,
        q_2: Any,
        p_top: Any,
        *,
        validate_args: bool | None = None,
    ) -> None:
        self.world, self.cluster = world, self._partition(world, cluster)
        self.groups = self._shaped("groups", groups, (world.num_states,))
        self.p_high, self.q_2 = self._shaped("p_2", p_2), self._shaped("q_2", q_2)
        self.p_top = self._shaped("p_top", p_top)
        super().__init__(event_shape=(len(world.pairs),), validate_args=validate_args)

    def _count(self, value: Array) -> tuple[Array, ...]:
        shares, is_valid = Crossings(self.world, self.cluster).count_links(value)
        top, groups = Crossings(self.world, self.groups), jnp.asarray(self.groups)
        sizes = clusters_in(jnp.asarray(self.cluster), groups)
        inside, across = jnp.round(shares @ ~top.crosses), jnp.round(shares @ top.crosses)
        inside_pairs = _pairs_of(sizes).sum()
        across_gaps = _pairs_of(sizes.sum()) - inside_pairs - across
        # Each listed pair of states has a share of its two groups, and the density of their links.
        top_shares = top.count_links(top.crosses)[0]
        linked = top.total(shares) / jnp.prod(sizes.clip(1)[groups[self.world.pairs]], axis=1)
        apart = _pairs_of(jnp.sum(sizes > 0)) - jnp.round(top_shares.sum())
        counts = jnp.stack([inside, inside_pairs - inside, across, across_gaps, apart])
        return counts, top_shares, linked, is_valid

    def _score(self, counts: tuple[Array, ...]) -> Array:
        (inside, inside_gaps, across, across_gaps, apart), top_shares, linked, is_valid = counts
        rate = self.p_high * self.q_2
        score = xlogy(inside, self.p_high) + xlog1py(inside_gaps, -self.p_high)
        score += xlogy(across, rate) + xlog1py(across_gaps, -rate) + xlog1py(apart, -self.p_top)
        score += jnp.sum(xlog1py(top_shares, self.p_top * (linked / rate - 1)))
        return jnp.where(is_valid, score, -jnp.inf)

    def _draw(self, key: Array) -> Array:
        # This is the prior only on an unobserved world, which lists every pair.
        crossings, top = Crossings(self.world, self.cluster), Crossings(self.world, self.groups)
        own, ranks, of_top = jax.random.uniform(key, (3, len(crossings.group) + 1))
        is_bridge = top.crosses & top.highest(ranks[crossings.group])
        is_bridge &= of_top[top.group] < self.p_top
        rate = self.p_high * jnp.where(top.crosses, self.q_2, 1.0)
        is_linked = (own[crossings.group] < rate) | (crossings.total(is_bridge) > 0)
        return crossings.crosses & is_linked


def _pairs_of(count: Array) -> Array:
    return count * (count - 1) / 2
