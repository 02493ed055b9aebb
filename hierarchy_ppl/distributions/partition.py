"""Priors over partitions."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.scipy.special import gammaln
from numpyro.distributions.constraints import Constraint

from hierarchy_ppl.distributions.product_draws import MAX_STATES, draw_partition
from hierarchy_ppl.distributions.term import Term, checked, cluster_sizes, positive
from hierarchy_ppl.errors import require_count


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

    def __init__(self, num_states: int, *, validate_args: bool | None = None) -> None:
        self.num_states = num_states
        super().__init__(event_shape=(num_states,), validate_args=validate_args)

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

    def _weights(self) -> tuple[Array, Array]:
        """Both log weights, for each size and each number of clusters from 0 up."""
        counts = jnp.arange(1.0, self.num_states + 1)
        by_size, by_count = (
            jnp.concatenate([jnp.zeros(1), jnp.broadcast_to(weights, counts.shape)])
            for weights in (self.log_size_weight(counts), self.log_count_weight(counts))
        )
        return by_size, by_count

    def _draw(self, key: Array) -> Array:
        require_count(
            "To draw from this prior, the number of states", self.num_states, 1, MAX_STATES
        )

        def draw(weights: Any, seed: Any) -> Any:
            by_size, by_count = np.asarray(weights, float)
            return draw_partition(by_size, by_count, np.random.default_rng(int(seed)))

        labels = jax.ShapeDtypeStruct(self.event_shape, jnp.int32)
        weights, seed = jnp.stack(self._weights()), jax.random.bits(key, dtype=jnp.uint32)
        return jax.pure_callback(draw, labels, weights, seed, vmap_method="sequential")


class PitmanYor(PartitionPrior):
    """The two-parameter restaurant process. A `discount` above 0 favours many small clusters."""

    def __init__(
        self,
        num_states: int,
        alpha: Any = 1.0,
        discount: Any = 0.0,
        *,
        validate_args: bool | None = None,
    ) -> None:
        alpha, discount = self._shaped("alpha", alpha), self._shaped("discount", discount)
        self.discount = checked("discount", discount, lambda d: 0 <= d < 1, "from 0 to below 1")
        self.alpha = positive("alpha", alpha)
        super().__init__(num_states, validate_args=validate_args)

    def log_size_weight(self, size: Array) -> Array:
        return gammaln(size - self.discount) - gammaln(1.0 - self.discount)

    def log_count_weight(self, num_clusters: Array) -> Array:
        openings = jnp.cumsum(jnp.log(self.alpha + self.discount * jnp.arange(self.num_states)))
        return openings[jnp.asarray(num_clusters, dtype=int) - 1] - self._log_normaliser()

    def _log_normaliser(self) -> Array:
        return jnp.log(self.alpha + jnp.arange(self.num_states)).sum()

    def _draw(self, key: Array) -> Array:
        def seat(room: Any, share: Array) -> tuple[Any, Array]:
            # A table weighs 1 for each guest but its first, and 1 − discount for that one.
            tables_joined, joined, opened = room
            place = share * (self.alpha + joined + opened)
            table = jnp.minimum((place - joined) / (1 - self.discount), opened).astype(int)
            label = jnp.where(place < joined, tables_joined[place.astype(int)], table)
            is_new = label == opened
            return (tables_joined.at[joined].set(label), joined + ~is_new, opened + is_new), label

        empty = jnp.zeros(self.num_states, int), jnp.zeros((), int), jnp.zeros((), int)
        return jax.lax.scan(seat, empty, jax.random.uniform(key, self.event_shape))[1]


class ChineseRestaurant(PitmanYor):
    """The Chinese restaurant process. A larger `alpha` favours more clusters.

    Examples
    --------
    >>> round(float(jnp.exp(ChineseRestaurant(3, alpha=1.0).log_prob([0, 0, 0]))), 4)
    0.3333
    """

    def __init__(
        self, num_states: int, alpha: Any = 1.0, *, validate_args: bool | None = None
    ) -> None:
        super().__init__(num_states, alpha, validate_args=validate_args)

    def log_count_weight(self, num_clusters: Array) -> Array:
        return num_clusters * jnp.log(self.alpha) - self._log_normaliser()
