"""The likelihood of the graph."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.scipy.special import xlog1py, xlogy

from hierarchy_ppl.distributions.links import MASK
from hierarchy_ppl.distributions.term import Term, cluster_sizes
from hierarchy_ppl.worlds.world import World


class Edges(Term):
    """Two states are joined with probability 1 on a bridge, `p` in a cluster, `p * q` otherwise.

    The value is a mask over `world.pairs`. Pairs that are not listed there count as seen to have
    no edge, and the hidden pairs of an observed world are not scored.
    """

    support = MASK

    def __init__(
        self,
        world: World,
        cluster: Array,
        p: Any,
        q: Any,
        bridges: Array | None = None,
        *,
        validate_args: bool | None = None,
    ) -> None:
        self.world, self.cluster = world, self._partition(world, cluster)
        self.p, self.q = self._shaped("p", p), self._shaped("q", q)
        self.bridges = None if bridges is None else self._mask("bridges", world, bridges)
        super().__init__(event_shape=(len(world.pairs),), validate_args=validate_args)

    def _kinds(self) -> tuple[Array, Array]:
        ends = jnp.asarray(self.cluster)[self.world.pairs]
        inside = ends[:, 0] == ends[:, 1]
        bridges = jnp.zeros_like(inside) if self.bridges is None else self.bridges
        return inside, jnp.asarray(bridges, dtype=bool)

    def _chances(self) -> Array:
        """The probability that each of `world.pairs` is an edge."""
        inside, bridges = self._kinds()
        return jnp.where(bridges, 1.0, jnp.where(inside, self.p, self.p * self.q))

    def _count(self, value: Array) -> tuple[Array, Array]:
        inside, bridges = self._kinds()
        seen = self.world.observed("edges")
        seen = np.ones(self.event_shape, dtype=bool) if seen is None else seen
        present = value.astype(bool) & seen
        listed = present | ~seen
        sizes, states = cluster_sizes(self.cluster), self.world.num_states
        inside_pairs = jnp.sum(sizes * (sizes - 1) / 2)
        counts = [
            jnp.sum(present & inside) * 1.0,
            inside_pairs - jnp.sum(listed & inside),
            jnp.sum(present & ~inside & ~bridges) * 1.0,
            states * (states - 1) / 2 - inside_pairs - jnp.sum(listed & ~inside),
        ]
        return jnp.stack(counts), jnp.all(listed | ~bridges)

    def _score(self, counts: tuple[Array, Array]) -> Array:
        (inside, inside_gaps, across, across_gaps), is_valid = counts
        score = xlogy(inside, self.p) + xlog1py(inside_gaps, -self.p)
        score += xlogy(across, self.p * self.q) + xlog1py(across_gaps, -self.p * self.q)
        return jnp.where(is_valid, score, -jnp.inf)

    def _seen_pairs(self) -> tuple[Any, Any, Any]:
        """The two ends of every pair that is not hidden, and whether it is an edge."""
        world = self.world
        kinds = np.zeros((world.num_states, world.num_states), np.int8)
        kinds[tuple(np.sort(world.pairs).T)] = np.where(world.observed("edges"), 1, -1)
        first, second = np.nonzero(np.triu(kinds >= 0, k=1))
        return first, second, kinds[first, second] == 1

    def _score_each(self, p_high: Any) -> Array:
        """Each of `_seen_pairs` given all the others, with links and bridges summed out."""
        first, second, is_edge = self._seen_pairs()
        cluster, sizes = jnp.asarray(self.cluster), cluster_sizes(self.cluster)
        ends, across = cluster[self.world.pairs], self.p * self.q
        # A bridge on a hidden pair explains nothing, and one on an edge makes that edge certain.
        is_seen = self.world.observed("edges")
        kinds = np.column_stack([is_seen, ~is_seen]) * 1.0
        tallies = jnp.zeros((len(cluster), len(cluster), 2)).at[ends[:, 0], ends[:, 1]].add(kinds)
        one, other = cluster[first], cluster[second]
        edges, hidden = (tallies[one, other] + tallies[other, one]).T
        each = p_high / (sizes[one] * sizes[other])
        others = edges - is_edge
        elsewhere = 1 - p_high + each * (hidden + jnp.where(others > 0, others / across, 0.0))
        chance = jnp.where(one == other, self.p, (across * elsewhere + each) / (elsewhere + each))
        return jnp.where(is_edge, jnp.log(chance), jnp.log1p(-chance))

    def _draw(self, key: Array) -> Array:
        return jax.random.bernoulli(key, self._chances())
