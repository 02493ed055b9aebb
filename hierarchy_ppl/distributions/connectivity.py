"""The penalty on clusters that are in pieces."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array
from numpyro.distributions import constraints

from hierarchy_ppl.distributions.term import Term, checked, cluster_sizes, clusters_in
from hierarchy_ppl.worlds.world import World


class Connectivity(Term):
    """A penalty on clusters that are in pieces. Sample it with ``obs=True``.

    It adds −`penalty` to the log density for each two states of a cluster that have no path
    between them inside it. An infinite `penalty` rules such clusters out.

    It is not normalised, and NumPyro's `Predictive` ignores it, as it does every factor.
    """

    support = constraints.boolean

    def __init__(
        self,
        world: World,
        cluster: Array,
        edges: Array,
        penalty: Any,
        *,
        validate_args: bool | None = None,
    ) -> None:
        self.world, self.cluster = world, self._partition(world, cluster)
        self.edges, penalty = self._mask("edges", world, edges), self._shaped("penalty", penalty)
        self.penalty = _checked_penalty(penalty)
        super().__init__(validate_args=validate_args)

    def _count(self, value: Array) -> Array:
        cluster = jnp.asarray(self.cluster)
        first, second = jnp.asarray(self.world.pairs).T
        joins = jnp.asarray(self.edges, dtype=bool) & (cluster[first] == cluster[second])
        pieces = _components(len(cluster), first, jnp.where(joins, second, first))
        return (jnp.sum(cluster_sizes(cluster) ** 2) - jnp.sum(cluster_sizes(pieces) ** 2)) / 2

    def _score(self, broken_pairs: Array) -> Array:
        return _penalised(self.penalty, broken_pairs)


class GroupConnectivity(Term):
    """`Connectivity` one level up. Sample it with ``obs=True``.

    It adds −`penalty` for each two clusters of a group that no seen edges inside it connect.
    """

    support = constraints.boolean

    def __init__(
        self,
        world: World,
        cluster: Array,
        groups: Array,
        penalty: Any,
        *,
        validate_args: bool | None = None,
    ) -> None:
        self.world, self.cluster = world, self._partition(world, cluster)
        self.groups = self._shaped("groups", groups, (world.num_states,))
        self.penalty_2 = _checked_penalty(self._shaped("penalty", penalty))
        super().__init__(validate_args=validate_args)

    def _score(self, value: Array) -> Array:
        cluster, groups = jnp.asarray(self.cluster), jnp.asarray(self.groups)
        ends = jnp.asarray(self.world.pairs)[: len(self.world.edges)].T
        first, second = cluster[ends]
        joins = groups[ends[0]] == groups[ends[1]]
        pieces = _components(len(cluster), first, jnp.where(joins, second, first))[cluster]
        squares = clusters_in(cluster, groups) ** 2 - clusters_in(cluster, pieces) ** 2
        return _penalised(self.penalty_2, jnp.sum(squares) / 2)


def _checked_penalty(penalty: Any) -> Any:
    return checked("penalty", penalty, lambda x: x >= 0, "at least 0")


def _penalised(penalty: Any, broken_pairs: Array) -> Array:
    return -jnp.where(broken_pairs > 0, penalty, 0.0) * broken_pairs  # ∞ × 0 would be NaN


def _components(num_states: int, first: Array, second: Array) -> Array:
    """Label each state by the lowest state that it can reach: hook roots, then halve the paths."""

    def hook(carried: tuple[Array, Array]) -> tuple[Array, Array]:
        parent = carried[0]
        left, right = parent[first], parent[second]
        hooked = parent.at[jnp.maximum(left, right)].min(jnp.minimum(left, right))
        return hooked[hooked], jnp.any(left != right) | jnp.any(hooked[hooked] != parent)

    start = (jnp.arange(num_states), jnp.array(True))
    return jax.lax.while_loop(lambda carried: carried[1], hook, start)[0]
