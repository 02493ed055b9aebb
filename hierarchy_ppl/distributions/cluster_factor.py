"""The open form of term: a score for each cluster, from sums over its states and inner edges."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from numpyro.distributions import constraints

from hierarchy_ppl.distributions.limbs import USUAL_LIMBS, in_limbs, joined
from hierarchy_ppl.distributions.term import Term, cluster_sizes
from hierarchy_ppl.errors import ModelError
from hierarchy_ppl.worlds.world import World


class ClusterFactor(Term):
    """A term of your own that adds one `score` for each cluster to the model's log density.

    Use it as ``numpyro.sample(name, ClusterFactor(...), obs=True)``. The score sees a cluster only
    through sums over its states and edges, such as its count of each colour.

    Parameters
    ----------
    world, cluster
        The world, and the value of the site `cluster`.
    score
        `score(size, state_sums, edge_sums, **parameters)` is one cluster's log weight, written in
        `jax.numpy`. −∞ rules the cluster out. NaN is refused, with the cluster that gave it.
    states
        A table with a row for each of `world.nodes`. `state_sums` adds up the cluster's rows.
    edges
        A table with a row for each of `world.edges`. `edge_sums` adds up the rows of the edges
        inside the cluster. A table that is left out gives an empty vector.
    **parameters
        Passed to `score`. They, and the tables, may depend on sampled values.

    Examples
    --------
    >>> import networkx as nx
    >>> def purity(size, state_sums, edge_sums, *, strength):
    ...     return -strength * state_sums[0] * (size - state_sums[0])
    >>> is_red = np.array([1, 1, 0, 1])
    >>> factor = ClusterFactor(
    ...     World(nx.path_graph(4)), np.array([0, 0, 0, 1]), purity, states=is_red, strength=1.5
    ... )
    >>> float(factor.log_prob(True))
    -3.0
    """

    support = constraints.boolean

    def __init__(
        self,
        world: World,
        cluster: Array,
        score: Callable[..., Any],
        *,
        states: Any = None,
        edges: Any = None,
        **parameters: Any,
    ) -> None:
        if not callable(score):
            raise ModelError(f"ClusterFactor's score must be a function, not {score!r}.")
        self.world, self.cluster = world, self._partition(world, cluster)
        self.score, self.parameters = score, parameters
        self.states = _table("states", states, world.num_states, "world.nodes")
        self.edges = _table("edges", edges, len(world.edges), "world.edges")
        super().__init__()

    def _score_one(self, size: Any, state_sums: Any, edge_sums: Any) -> Array:
        score = self.score(size, state_sums, edge_sums, **self.parameters)
        if score is None or np.size(score) != 1:
            found = "None" if score is None else f"the shape {np.shape(score)}"
            raise ModelError(f"ClusterFactor's score must return one number, not {found}.")
        return jnp.asarray(score, float).reshape(())

    def _sums(self, states: Any, edges: Any) -> tuple[Array, Array, Array]:
        """By label: the size, the sums over states and the sums over inner edges."""
        cluster = jnp.asarray(self.cluster)
        first, second = cluster[self.world.pairs[: len(self.edges)]].T
        inner_edges = jnp.where((first == second)[:, None], edges, 0.0)
        return (
            cluster_sizes(cluster),
            jax.ops.segment_sum(jnp.asarray(states), cluster, len(cluster)),
            jax.ops.segment_sum(inner_edges, first, len(cluster)),
        )

    def _score(self, value: Array) -> Array:
        return self._scores_by_label().sum()

    def _scores_by_label(self) -> Array:
        sums = self._sums(self.states, self.edges)
        is_used = sums[0] > 0
        # An unused label borrows a real cluster, since a NaN would reach the gradient.
        labels = jnp.where(is_used, jnp.arange(len(is_used)), jnp.asarray(self.cluster)[0])
        scores = jax.vmap(self._score_one)(*(by_label[labels] for by_label in sums))
        return jnp.where(is_used, scores, 0.0)

    def _score_each(self) -> Array:
        """By state, the score of its cluster less the score of that cluster without the state."""
        cluster, pairs = jnp.asarray(self.cluster), self.world.pairs[: len(self.edges)]
        states, edges = (in_limbs(table, USUAL_LIMBS) for table in (self.states, self.edges))
        size, state_sums, edge_sums = (by_label[cluster] for by_label in self._sums(states, edges))
        inner = jnp.where((cluster[pairs[:, 0]] == cluster[pairs[:, 1]])[:, None], edges, 0.0)
        own_edges = sum(jax.ops.segment_sum(inner, end, len(cluster)) for end in pairs.T)

        @jax.vmap
        def score(size: Array, *sums: Array) -> Array:
            return self._score_one(size, *(joined(each, USUAL_LIMBS) for each in sums))

        without = score(size - 1, state_sums - states, edge_sums - own_edges)
        without = jnp.where(jnp.isnan(without), -jnp.inf, without)
        return score(size, state_sums, edge_sums) - jnp.where(size > 1, without, 0.0)


def _table(name: str, table: Any, rows: int, order: str) -> Any:
    if table is None:
        return np.zeros((rows, 0))
    is_traced = any(isinstance(leaf, Array) for leaf in jax.tree.leaves(table))
    try:
        numbers = jnp.asarray(table, float) if is_traced else np.asarray(table, float)
    except (TypeError, ValueError):
        raise ModelError(f"ClusterFactor's {name} must be a table of numbers.") from None
    if numbers.ndim not in (1, 2) or len(numbers) != rows:
        raise ModelError(
            f"ClusterFactor's {name} needs a row for each of the {rows:,} in {order}, and has the "
            f"shape {numbers.shape}."
        )
    if not is_traced and not np.isfinite(numbers).all():
        raise ModelError(
            f"ClusterFactor's {name} must be finite. For a missing value write 0, and count the "
            "rows that have a value by a column of 1s and 0s, in place of the cluster's size."
        )
    return numbers[:, None] if numbers.ndim == 1 else numbers
