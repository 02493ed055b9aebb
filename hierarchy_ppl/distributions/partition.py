"""Priors over partitions."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array
from jax.scipy.special import gammaln
from numpyro.distributions.constraints import Constraint

from hierarchy_ppl.distributions.term import Term, checked, cluster_sizes, positive


class _Partitions(Constraint):
    """Labels that count up from 0 in order of first appearance: one vector per partition."""

    is_discrete = True
    event_dim = 1

    def __call__(self, labels: Any) -> Array:
        labels = jnp.asarray(labels)
        highest = jax.lax.cummax(labels, axis=labels.ndim - 1)
        is_gradual = jnp.all(jnp.diff(highest, axis=-1) <= 1, axis=-1)
        return (labels[..., 0] == 0) & jnp.all(labels >= 0, axis=-1) & is_gradual

    def feasible_like(self, prototype: Any) -> Array:
        return jnp.zeros_like(prototype)

    def tree_flatten(self) -> tuple[tuple[()], tuple[tuple[()], dict[str, Any]]]:
        return (), ((), {})


partitions = _Partitions()


class PartitionPrior(Term):
    """Base for priors of the form log P = log_count_weight(K) + Σ log_size_weight(size).

    Define those two methods, elementwise in `jax.numpy`, and every method of inference runs at
    full speed. The log evidence is meaningful only if the prior sums to 1.
    """

    support = partitions
    pytree_aux_fields: tuple[str, ...] = ("num_states",)

    def __init__(self, num_states: int) -> None:
        self.num_states = num_states
        super().__init__(event_shape=(num_states,))

    def log_size_weight(self, size: Array) -> Array:
        """The factor that one cluster of `size` states contributes."""
        raise NotImplementedError

    def log_count_weight(self, num_clusters: Array) -> Array:
        """The factor for having `num_clusters` clusters, the normaliser included."""
        raise NotImplementedError

    def _count(self, value: Array) -> Array:
        return cluster_sizes(value)

    def _score(self, sizes: Array) -> Array:
        by_size = jnp.where(sizes > 0, self.log_size_weight(jnp.maximum(sizes, 1.0)), 0.0)
        return by_size.sum() + self.log_count_weight(jnp.sum(sizes > 0, dtype=sizes.dtype))


class PitmanYor(PartitionPrior):
    """The two-parameter restaurant process. A `discount` above 0 favours many small clusters."""

    pytree_data_fields = ("alpha", "discount")

    def __init__(self, num_states: int, alpha: Any = 1.0, discount: Any = 0.0) -> None:
        self.discount = checked("discount", discount, lambda d: 0 <= d < 1, "from 0 to below 1")
        self.alpha = positive("alpha", alpha)
        super().__init__(num_states)

    def log_size_weight(self, size: Array) -> Array:
        return gammaln(size - self.discount) - gammaln(1.0 - self.discount)

    def log_count_weight(self, num_clusters: Array) -> Array:
        openings = jnp.cumsum(jnp.log(self.alpha + self.discount * jnp.arange(self.num_states)))
        return openings[jnp.asarray(num_clusters, dtype=int) - 1] - self._log_normaliser()

    def _log_normaliser(self) -> Array:
        return jnp.log(self.alpha + jnp.arange(self.num_states)).sum()

    def _draw(self, key: Array) -> Array:
        def seat(sizes: Array, key: Array) -> tuple[Array, Array]:
            opened = jnp.sum(sizes > 0)
            weights = jnp.where(sizes > 0, sizes - self.discount, 0.0)
            weights = weights.at[opened].set(self.alpha + self.discount * opened)
            label = jax.random.categorical(key, jnp.log(weights))
            return sizes.at[label].add(1.0), label

        keys = jax.random.split(key, self.num_states)
        return jax.lax.scan(seat, jnp.zeros(self.num_states), keys)[1]


class ChineseRestaurant(PitmanYor):
    """The Chinese restaurant process. A larger `alpha` favours more clusters.

    Examples
    --------
    >>> round(float(jnp.exp(ChineseRestaurant(3, alpha=1.0).log_prob([0, 0, 0]))), 4)
    0.3333
    """

    def __init__(self, num_states: int, alpha: Any = 1.0) -> None:
        super().__init__(num_states, alpha)

    def log_count_weight(self, num_clusters: Array) -> Array:
        return num_clusters * jnp.log(self.alpha) - self._log_normaliser()
