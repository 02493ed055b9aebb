"""What the distributions of this package have in common."""

from collections.abc import Callable
from math import prod
from numbers import Real
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array
from numpyro.distributions import Distribution

from hierarchy_ppl.errors import InputError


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
        value = jnp.asarray(value)
        if value.ndim > len(self.event_shape):
            return jax.vmap(self.log_prob)(value)
        return self._score(self._count(value))

    def sample(self, key: Any, sample_shape: tuple[int, ...] = ()) -> Array:
        if not sample_shape:
            return self._draw(key)
        draws = jax.vmap(self._draw)(jax.random.split(key, prod(sample_shape)))
        return draws.reshape(sample_shape + self.event_shape)


def cluster_sizes(cluster: Array) -> Array:
    """The size of each label's cluster, as floats; unused labels have size 0."""
    return jnp.zeros(len(cluster)).at[cluster].add(1.0)


def checked(name: str, value: Any, is_valid: Callable[[Any], bool], requirement: str) -> Any:
    """Return `value`, refusing an invalid number now. A traced value is checked when it is read."""
    if isinstance(value, str) or (isinstance(value, Real) and not is_valid(value)):
        raise InputError(f"{name} must be {requirement}, not {value!r}.")
    return value


def positive(name: str, value: Any) -> Any:
    return checked(name, value, lambda number: 0 < number < float("inf"), "a positive number")
