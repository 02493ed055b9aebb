"""Mean rewards of states, and the likelihood of the rewards seen."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array
from jax.scipy.stats import norm
from numpyro.distributions import constraints

from hierarchy_ppl.distributions.term import Term, positive
from hierarchy_ppl.worlds.world import World


class StateMeans(Term):
    """Each state's mean reward is normal about `theta[cluster]`, with deviation `mu_sd`."""

    support = constraints.real_vector
    pytree_data_fields = ("cluster", "theta", "mu_sd")

    def __init__(self, cluster: Array, theta: Array, mu_sd: Any) -> None:
        self.cluster, self.theta, self.mu_sd = cluster, theta, positive("mu_sd", mu_sd)
        super().__init__(event_shape=(len(cluster),))

    def _score(self, value: Array) -> Array:
        return norm.logpdf(value, jnp.asarray(self.theta)[self.cluster], self.mu_sd).sum()

    def _draw(self, key: Array) -> Array:
        noise = jax.random.normal(key, self.event_shape)
        return jnp.asarray(self.theta)[self.cluster] + self.mu_sd * noise


class Rewards(Term):
    """Each reward is normal about its state's `mu`, with deviation `reward_sd`.

    The value is like `world.reward_summary`, and the density is that of the rewards themselves.
    """

    support = constraints.real_matrix
    pytree_data_fields = ("world", "mu", "reward_sd")

    def __init__(self, world: World, mu: Array, reward_sd: Any) -> None:
        self.world, self.mu, self.reward_sd = world, mu, positive("reward_sd", reward_sd)
        super().__init__(event_shape=(world.num_states, 2))

    def _score(self, value: Array) -> Array:
        counts, variance = self.world.reward_counts, jnp.square(self.reward_sd)
        squares = value[:, 1] + counts * (value[:, 0] - self.mu) ** 2
        return -0.5 * jnp.sum(squares / variance + counts * jnp.log(2 * jnp.pi * variance))

    def _draw(self, key: Array) -> Array:
        mean_key, scatter_key = jax.random.split(key)
        counts = self.world.reward_counts
        noise = jax.random.normal(mean_key, counts.shape) / jnp.sqrt(jnp.maximum(counts, 1))
        scatter = jax.random.chisquare(scatter_key, jnp.maximum(counts - 1.0, 1.0))
        means = jnp.where(counts > 0, self.mu + self.reward_sd * noise, 0.0)
        return jnp.stack([means, jnp.where(counts > 1, scatter * self.reward_sd**2, 0.0)], axis=1)
