"""The likelihood of the tasks."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array
from jax.scipy.special import xlogy
from numpyro.distributions import constraints

from hierarchy_ppl.distributions.term import Term, cluster_sizes
from hierarchy_ppl.worlds.world import World


class Tasks(Term):
    """A start is uniform; a goal has weight 1 in the start's cluster and `p_task` elsewhere.

    The value has rows of (start, goal, count), like `world.task_table`, and the density is that
    of the tasks in sequence. A count need not be whole, as after forgetting. Sampling gives one
    task for each row whose count is not 0.
    """

    support = constraints.independent(constraints.nonnegative, 2)

    def __init__(
        self, world: World, cluster: Array, p_task: Any, *, validate_args: bool | None = None
    ) -> None:
        self.world, self.cluster = world, self._partition(world, cluster)
        self.p_task = self._shaped("p_task", p_task)
        super().__init__(event_shape=world.task_table.shape, validate_args=validate_args)

    def _value_shape(self, given: tuple[int, ...]) -> tuple[int, ...]:
        return (*given[-2:-1], 3)  # any number of rows

    def _count(self, value: Array) -> tuple[Array, Array, Array]:
        cluster, repeats = jnp.asarray(self.cluster), value[:, 2] * 1.0
        origin, destination = cluster[value[:, :2].astype(int)].T
        starts = jnp.zeros(len(cluster)).at[origin].add(repeats)
        return starts, jnp.maximum(cluster_sizes(cluster), 1.0), repeats @ (origin != destination)

    def _score(self, counts: tuple[Array, Array, Array]) -> Array:
        starts, sizes, crossing = counts
        return xlogy(crossing, self.p_task) - starts @ self._log_normalisers(sizes)

    def _score_each(self, value: Any) -> Array:
        """The log probability of one task of each row."""
        origin, destination = jnp.asarray(self.cluster)[value[:, :2].astype(int)].T
        normalisers = self._log_normalisers(cluster_sizes(self.cluster)[origin])
        return xlogy(1.0 * (origin != destination), self.p_task) - normalisers

    def _log_normalisers(self, sizes: Array) -> Array:
        states = self.world.num_states
        return jnp.log(states * (sizes + self.p_task * (states - sizes)))

    def _draw(self, key: Array) -> Array:
        start_key, goal_key = jax.random.split(key)
        cluster = jnp.asarray(self.cluster)
        starts = jax.random.randint(start_key, self.event_shape[:1], 0, len(cluster))
        log_weights = jnp.where(cluster[starts, None] == cluster, 0.0, jnp.log(self.p_task))
        goals = jax.random.categorical(goal_key, log_weights)
        return jnp.stack([starts, goals, self.world.task_table[:, 2] > 0], axis=1)
