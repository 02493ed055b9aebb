"""What the distributions of this package have in common."""

from collections.abc import Callable
from math import prod
from numbers import Real
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from numpyro.distributions import Distribution
from numpyro.util import not_jax_tracer

from hierarchy_ppl.errors import InputError, ModelError
from hierarchy_ppl.worlds.world import World


class Term(Distribution):
    """A distribution whose log density is a cheap function of some counts.

    The counts cost a pass over the graph and involve no parameter, so the kernel takes them once
    per draw, and NUTS then differentiates only `_score`.
    """

    def _count(self, value: Array) -> Any:
        return value

    def _score(self, counts: Any) -> Array:
        raise NotImplementedError

    def _draw(self, key: Array) -> Array:
        raise NotImplementedError(f"{type(self).__name__} cannot generate values.")

    def log_prob(self, value: Any, intermediates: Any = None) -> Array:
        value, shape = jnp.asarray(value), self._value_shape(np.shape(value))
        if value.ndim > len(shape):
            return jax.vmap(self.log_prob)(value)
        score = self._score(self._count(self._shaped("value", value, shape)))
        if vars(self).get("_validate_args"):
            return jnp.where(self._validate_sample(value), score, -jnp.inf)
        return score

    def sample(self, key: Any, sample_shape: tuple[int, ...] = ()) -> Array:
        if not sample_shape:
            return self._draw(key)
        draws = jax.vmap(self._draw)(jax.random.split(key, prod(sample_shape)))
        return draws.reshape(sample_shape + self.event_shape)

    def _value_shape(self, given: tuple[int, ...]) -> tuple[int, ...]:
        return self.event_shape

    def _shaped(self, name: str, value: Any, shape: tuple[int, ...] = ()) -> Any:
        """Return `value` if it has `shape`. Broadcasting any other would count the data again."""
        given = np.shape(value)
        if given == shape:
            return value
        if not shape and prod(given) == 1:
            return jnp.reshape(jnp.asarray(value), ())
        wanted = f"has the shape {shape}" if shape else "is one number"
        remedy = "" if shape else " For a value of each cluster's own, use ClusterFactor."
        raise ModelError(
            f"{type(self).__name__}'s {name} {wanted}, and this one has the shape {given}.{remedy}"
        )

    def _by_state(self, name: str, value: Any, num_states: int) -> Any:
        """Where each state has a term of its own, there may be one number for each, or for all."""
        is_shared = np.size(value) == 1 and np.shape(value) != (num_states,)
        return self._shaped(name, value, () if is_shared else (num_states,))

    def _partition(self, world: World, cluster: Any) -> Any:
        return self._shaped("cluster", cluster, (world.num_states,))

    def _mask(self, name: str, world: World, mask: Any) -> Any:
        return self._shaped(name, mask, (len(world.pairs),))

    def tree_flatten(self) -> tuple[tuple[Any, ...], tuple[Any, ...]]:
        """Every attribute is kept, so a subclass works under `jit` without declaring its own."""
        declared, static = self.gather_pytree_data_fields(), self.gather_pytree_aux_fields()
        data = {
            name: value
            for name, value in vars(self).items()
            if name in declared or (name not in static and _holds_arrays(value))
        }
        return (data,), tuple(item for item in vars(self).items() if item[0] not in data)

    @classmethod
    def tree_unflatten(cls, aux_data: tuple[Any, ...], params: tuple[Any, ...]) -> Distribution:
        term: Any = cls.__new__(cls)
        vars(term).update(aux_data, **params[0])
        return term


def _holds_arrays(value: Any) -> bool:
    """Python's whole numbers may be shapes, so they stay constants."""
    leaves = jax.tree.leaves(value)
    is_array = any(isinstance(leaf, float | np.ndarray | Array) for leaf in leaves)
    return is_array or isinstance(value, dict | list)


def cluster_sizes(cluster: Array) -> Array:
    """The size of each label's cluster, as floats; unused labels have size 0."""
    return jnp.zeros(len(cluster)).at[cluster].add(1.0)


def clusters_in(cluster: Array, groups: Array) -> Array:
    """The number of clusters in each label's group, as floats. `groups` is by state."""
    return jnp.round(jnp.zeros(len(cluster)).at[groups].add(1 / cluster_sizes(cluster)[cluster]))


def checked(name: str, value: Any, is_valid: Callable[[Any], bool], requirement: str) -> Any:
    """Return `value`, refusing an invalid number now. A traced value is checked when it is read."""
    is_known = isinstance(value, np.ndarray | Array) and not_jax_tracer(value) and not value.shape
    number = value.item() if is_known else value
    if isinstance(number, str) or (isinstance(number, Real) and not is_valid(number)):
        raise InputError(f"{name} must be {requirement}, not {number!r}.")
    return value


def positive(name: str, value: Any) -> Any:
    return checked(name, value, lambda number: 0 < number < float("inf"), "a positive number")
