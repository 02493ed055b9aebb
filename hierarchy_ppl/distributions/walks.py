"""A graph that is known only in part, and random walks on it."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.scipy.special import xlogy
from numpyro.distributions import constraints

from hierarchy_ppl.distributions.edges import Edges
from hierarchy_ppl.distributions.links import MASK
from hierarchy_ppl.distributions.term import Term
from hierarchy_ppl.errors import ModelError
from hierarchy_ppl.worlds.world import World


class HiddenEdges(Term):
    """Complete the graph: draw each hidden pair as the term `seen` would have.

    `edges` is that term's value. The result is a mask over `world.pairs`, seen edges included.
    """

    support = MASK

    def __init__(self, seen: Edges, edges: Array, *, validate_args: bool | None = None) -> None:
        if not isinstance(seen, Edges):
            raise ModelError("HiddenEdges takes the Edges distribution itself, and then its value.")
        self.seen, self.edges = seen, self._mask("edges", seen.world, edges)
        super().__init__(event_shape=seen.event_shape, validate_args=validate_args)

    def _is_known(self) -> Any:
        return self.seen.world.observed("edges") if self.seen.world.is_observed else True

    def _score(self, value: Array) -> Array:
        chances = jnp.where(self._is_known(), self.edges, self.seen._chances())
        return jnp.sum(jnp.log(jnp.where(value, chances, 1 - chances)))

    def _draw(self, key: Array) -> Array:
        return jnp.where(self._is_known(), self.edges, self.seen.sample(key))


class Walks(Term):
    """The likelihood of `world.walks`. Sample it with ``obs=True``.

    A walk starts at a uniform state, and each step is to a uniform neighbour in `graph`, which is
    a mask over `world.pairs`.
    """

    support = constraints.boolean

    def __init__(self, world: World, graph: Array, *, validate_args: bool | None = None) -> None:
        self.world, self.graph = world, self._mask("graph", world, graph)
        super().__init__(validate_args=validate_args)

    def _starts_and_exits(self) -> Any:
        counts = self.world._walk_counts
        return counts.T if len(counts) else np.zeros((2, self.world.num_states))

    def _score(self, value: Array) -> Array:
        size, (starts, exits) = self.world.num_states, self._starts_and_exits()
        degrees = jnp.zeros(size).at[self.world.pairs].add(1.0 * jnp.asarray(self.graph)[:, None])
        return -starts.sum() * jnp.log(size) - jnp.sum(xlogy(exits, degrees))
