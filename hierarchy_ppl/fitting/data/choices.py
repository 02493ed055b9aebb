"""What a choice model is given: one participant's trials, as arrays of probabilities."""

from functools import reduce
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from hierarchy_ppl.errors import ModelError

_FEW_OPTIONS = 4


class Choices(NamedTuple):
    """One participant's scored trials. A model returns an array of shape (trials, options).

    The options of a trial come in no set order, and those that it lacks have probability 0. A
    model must treat each trial on its own, since the list is padded.

    Attributes
    ----------
    chance : (trials, options)
        The probability of each option on a lapse, which is a random response.
    flat : (trials, options)
        The probability of each option for a planner that takes a shortest path.
    practice : (trials, 1)
        How many trials the participant had done before, scored or not.
    log_mass : (trials, counts)
        The log posterior of each number of clusters at alpha = 1, given the earlier trials. The
        numbers are consecutive. A theory without alpha has one column.
    given_count : (trials, counts, options)
        The theory's prediction given that number of clusters.
    scores : (trials, options) or None
        The theory's subgoal scores, standardised over all states.
    terms : mapping to (trials, options)
        For first moves: "shortest", "is_goal" and "distance", and the participant's memories of
        their own moves, "task", "state", "chunk" and "cost". Read them by name.
    columns : mapping to (trials, 1) or (trials, options)
        Any numeric column of the trials, read by name. A value for each option comes from
        the columns `NAME_STATE`.

    Examples
    --------
    One cluster favours the first option, and two clusters favour the second:

    >>> even = jnp.full((1, 2), 0.5)
    >>> choices = Choices(even, even, jnp.zeros((1, 1)), jnp.log(even), jnp.eye(2)[None], None)
    >>> [round(chance, 3) for chance in choices.predicted(alpha=3.0)[0].tolist()]
    [0.25, 0.75]
    """

    chance: Any
    flat: Any
    practice: Any
    log_mass: Any
    given_count: Any
    scores: Any
    terms: Any = None
    columns: Any = None

    def predicted(self, alpha: Any = 1.0) -> Array:
        """The theory's prediction, averaged over the posterior given the earlier trials.

        `alpha` is a number, or has shape (trials, 1). It is the concentration of the partition's
        prior, and multiplies the probability of a partition with K clusters by alpha^K.
        """
        counts = jnp.arange(self.log_mass.shape[-1])
        weights = jax.nn.softmax(self.log_mass + counts * jnp.log(alpha), axis=-1)
        return jnp.einsum("...k,...ko->...o", weights, self.given_count)

    def logit(self, utility: Any) -> Array:
        """Probabilities in proportion to exp(utility), over the options that each trial has."""
        offered = jnp.where(self.chance > 0, utility, -jnp.inf)
        if offered.shape[-1] > _FEW_OPTIONS:
            return jax.nn.softmax(offered, axis=-1)
        # XLA is slow to reduce over a short last axis: written out, a gradient takes 40% less time.
        options = [offered[..., index] for index in range(offered.shape[-1])]
        largest = jax.lax.stop_gradient(reduce(jnp.maximum, options))
        weights = [jnp.exp(option - largest) for option in options]
        total = sum(weights)
        return jnp.stack([weight / total for weight in weights], axis=-1)

    def softmax(self, beta: Any) -> Array:
        """Probabilities in proportion to exp(beta × score), for subgoals and bus stops."""
        if self.scores is None:
            raise ModelError(
                "choices.softmax needs subgoal or bus-stop answers, and a THEORY that scores "
                "states, such as betweenness."
            )
        return self.logit(beta * self.scores)
