"""Mean rewards of states, and the likelihood of the rewards seen."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.scipy.stats import norm
from numpyro.distributions import constraints

from hierarchy_ppl.distributions.term import Term, positive
from hierarchy_ppl.worlds.world import World


def reward_priors(
    world: World,
    theta_mean: Any = None,
    theta_sd: Any = None,
    mu_sd: Any = None,
    reward_sd: Any = None,
) -> tuple[Any, ...]:
    """These four parameters, with any that is None scaled to `world.reward_span`.

    So the clusters do not depend on the unit of reward. A span of 0 to 30 gives the paper's values.

    Examples
    --------
    >>> import networkx as nx
    >>> world = World(nx.path_graph(2), rewards=[(0, 30.0)])
    >>> [float(value) for value in reward_priors(world, reward_sd=1)]
    [15.0, 10.0, 10.0, 1.0]
    """
    low, high = world.reward_span
    given = theta_mean, theta_sd, mu_sd, reward_sd
    scaled = (low + high) / 2, (high - low) / 3, (high - low) / 3, (high - low) / 6
    return tuple(usual if own is None else own for own, usual in zip(given, scaled, strict=True))


def reward_score(
    size: Any, state_sums: Any, edge_sums: Any, *, theta_mean: Any, theta_variance: Any
) -> Array:
    """A cluster's rewards with theta and mu integrated out, as the score of a `ClusterFactor`.

    A state's row holds the precision of its mean reward about theta, and that precision times
    the mean. The score is the log likelihood less what it would be if theta were 0.
    """
    precision, pull = state_sums[0], state_sums[1]
    spread = 1 + theta_variance * precision
    squares = theta_variance * pull * pull + theta_mean * (2 * pull - theta_mean * precision)
    return 0.5 * (squares / spread - jnp.log(spread))


class StateMeans(Term):
    """Each state's mean reward is normal about `theta[cluster]`, with deviation `mu_sd`."""

    support = constraints.real_vector

    def __init__(
        self, cluster: Array, theta: Array, mu_sd: Any, *, validate_args: bool | None = None
    ) -> None:
        self.cluster = self._shaped("cluster", cluster, (np.size(cluster),))
        self.theta = self._shaped("theta", theta, (len(cluster),))
        self.mu_sd = positive("mu_sd", self._by_state("mu_sd", mu_sd, len(cluster)))
        super().__init__(event_shape=(len(cluster),), validate_args=validate_args)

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

    def __init__(
        self, world: World, mu: Array, reward_sd: Any, *, validate_args: bool | None = None
    ) -> None:
        self.world, self.mu = world, self._by_state("mu", mu, world.num_states)
        reward_sd = self._by_state("reward_sd", reward_sd, world.num_states)
        self.reward_sd = positive("reward_sd", reward_sd)
        super().__init__(event_shape=(world.num_states, 2), validate_args=validate_args)

    def _score(self, value: Array) -> Array:
        counts, variance = self.world.reward_counts, jnp.square(self.reward_sd)
        squares = value[:, 1] + counts * (value[:, 0] - self.mu) ** 2
        return -0.5 * jnp.sum(squares / variance + counts * jnp.log(2 * jnp.pi * variance))

    def _score_each(self, prior: StateMeans | None) -> Array:
        """Each of `world.rewards` given `mu`, or with `mu` integrated over `prior`.

        In the second case it is also given the other rewards of its state.
        """
        world = self.world
        states = np.array([world.index(state) for state, _ in world.rewards])
        values = np.array([value for _, value in world.rewards])
        given = (self.mu, 0.0) if prior is None else (prior.theta[prior.cluster], prior.mu_sd)
        mean, mu_sd, reward_sd = (
            jnp.broadcast_to(part, (world.num_states,))[states] for part in (*given, self.reward_sd)
        )
        others = world.reward_counts[states] - 1
        others_total = (others + 1) * world.reward_summary[states, 0] - values
        weight = mu_sd**2 / (reward_sd**2 + others * mu_sd**2)
        mean += weight * (others_total - others * mean)
        return norm.logpdf(values, mean, reward_sd * jnp.sqrt(1 + weight))

    def _draw(self, key: Array) -> Array:
        mean_key, scatter_key = jax.random.split(key)
        counts = self.world.reward_counts
        noise = jax.random.normal(mean_key, counts.shape) / jnp.sqrt(jnp.maximum(counts, 1))
        scatter = jax.random.chisquare(scatter_key, jnp.maximum(counts - 1.0, 1.0))
        means = jnp.where(counts > 0, self.mu + self.reward_sd * noise, 0.0)
        return jnp.stack([means, jnp.where(counts > 1, scatter * self.reward_sd**2, 0.0)], axis=1)
