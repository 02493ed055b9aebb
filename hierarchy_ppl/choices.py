"""What a choice model is given: one participant's trials, as arrays of probabilities."""

import math
from functools import partial, reduce
from itertools import product
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from hierarchy_ppl.errors import ModelError

_FEW_OPTIONS = 4
# The nodes of `by_alpha` are evenly spaced in arcsinh(ln alpha / _BEND), for |ln alpha| up to 14.
_NODES, _BEND, _EDGE = 96, 2.0, 2.7
_MOST_ENTRIES, _TRIALS_AT_ONCE = 60_000_000, 64
_CUBIC = np.linalg.inv(np.vander([-1, 0, 1, 2]))
_NO_PROBABILITY = 1e-12  # offered options with far less than this between them are equally likely
_DEGREES = 5  # of Student's t, whose tails allow for the steps on which someone looked away
_PEAK = 8 / (3 * math.pi * math.sqrt(_DEGREES))
MOST_DISCOUNT, SUCCESSOR_TERMS = 0.99, tuple(f"successor_{order}" for order in range(7))


class Kept(NamedTuple):
    """With `inertia`: each hierarchy that one person may hold, and their chances to redraw it."""

    classes: Any  # (trials, hierarchies): which row of `given_count` is each one's prediction
    answers: Any  # (trials,): the place of the answer among the options, or −1
    asked_at: Any  # (trials,): the event
    events: Any  # (events, 3): a row of `priors`, the redraws just before, and a trial from 1, or 0
    focus: Any  # (1,): the event at which the person's hierarchy is wanted
    priors: Any  # (beliefs, hierarchies): the ideal observer's, at alpha = 1
    counts: Any  # (hierarchies,): the power of alpha in each one's prior
    levels: Any  # (hierarchies, levels, states)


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
        The theory's subgoal scores, standardised over all states of all worlds.
    terms : mapping to (trials, options), or (trials, 1) for the terms of times and steps
        For moves: "shortest", "is_goal" and "distance"; the participant's memories of their own
        moves, "task", "state", "chunk" and "cost"; and the "value" that `q_learning` gives. For
        their times: "is_first", "log_distance" and "log_degree". Read them by name. The name of a
        response, such as "subgoal", is 1 on the trials that ask for it, and the name of a
        built-in theory gives its standardised subgoal scores. For steps, "is_press" is 1 for
        the option of pressing, and "log_time" is ln of the response time in milliseconds.
        "since_state", "since_step" and "since_press" are ln of the number of steps since each.
    columns : mapping to (trials, 1) or (trials, options)
        Any numeric column of the trials, read by name. A value for each option comes from
        the columns `NAME_STATE`.
    limited : (trials, 1) or None
        1 on the trials that offered only some of the options; None if there are no such trials.
    by_alpha : (nodes, trials × options) or None
        The prediction at fixed values of alpha. It only makes `predicted` faster.
    boundary : (trials, 1)
        For a step, the theory's probability that it crossed a boundary.
    kept
        For `inertia`. A model never reads it: it is given one hierarchy's predictions at a time.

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
    limited: Any = None
    by_alpha: Any = None
    boundary: Any = None
    kept: Any = None

    def predicted(self, alpha: Any = 1.0) -> Array:
        """The theory's prediction, averaged over the posterior given the earlier trials.

        `alpha` is a number, or has shape (trials, 1). It is the concentration of the partition's
        prior, and multiplies the probability of a partition with K clusters by alpha^K. Where only
        some options were offered, the average is renormalised over those.
        """
        if self.by_alpha is not None and jnp.ndim(alpha) == 0:
            place = (jnp.arcsinh(jnp.log(alpha) / _BEND) / _EDGE + 1) * (_NODES - 1) / 2
            place = jnp.clip(place, 1, _NODES - 2)
            node = jnp.minimum(place.astype(int), _NODES - 3)
            around = jax.lax.dynamic_slice_in_dim(self.by_alpha, node - 1, 4)
            # Written as its own tangent, the cubic's gradient is one sum where it would be four.
            ahead = jax.lax.stop_gradient(place - node)
            value, slope = (
                sum(weight * row for weight, row in zip(weights, around, strict=True))
                for weights in jax.jvp(partial(jnp.polyval, _CUBIC), (ahead,), (ahead * 0 + 1,))
            )
            average = value + slope * (place - node - ahead)
            average = jnp.maximum(average, 0.0).reshape(self.chance.shape)
        else:
            counts = jnp.arange(self.log_mass.shape[-1])
            weights = jax.nn.softmax(self.log_mass + counts * jnp.log(alpha), axis=-1)
            average = jnp.einsum("...k,...ko->...o", weights, self.given_count)
        if self.limited is None:
            return average
        return jnp.where(self.limited > 0, renormalised(average, self.chance), average)

    def surprise(self) -> Array:
        """(trials, 1): for a response time, −log₂ of the theory's probability of the step."""
        return -jnp.log2(jnp.maximum(self.predicted()[..., :1], _NO_PROBABILITY))

    def timed(self, log_median: Any, noise: Any) -> Array:
        """The probability of each response time, to the millisecond, and that of any other time.

        The natural logarithm of the time is `log_median` plus `noise` times Student's t with five
        degrees of freedom. Each argument is a number, or has shape (trials, 1).
        """
        log_time = self.terms["log_time"][..., :1]
        spread = 1 + ((log_time - log_median) / noise) ** 2 / _DEGREES
        own = jnp.minimum(_PEAK * jnp.exp(-log_time) / (noise * spread**3), 1.0)
        places = jnp.arange(self.chance.shape[-1])
        return own * (places == 0) + (1 - own) * (places == 1)

    def successor(self, discount: Any) -> Array:
        """(trials, 1): what a successor representation with this discount makes of each step.

        For a time it is the step's surprise, in bits. For a press it is minus the correlation of
        the two states' expected successors. Each is less its mean over the steps so far.
        """
        angle = jnp.arccos(jnp.clip(2 * discount / MOST_DISCOUNT - 1, -1 + 1e-12, 1 - 1e-12))
        terms = enumerate(self.terms[name][..., :1] for name in SUCCESSOR_TERMS)
        return reduce(jnp.add, (jnp.cos(order * angle) * term for order, term in terms))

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


def with_alpha_table(choices: Choices) -> Choices:
    """Stacked tables whose `predicted` is a cubic, at a cost that no longer grows with counts."""
    *leading, counts = choices.log_mass.shape
    is_large = choices.chance.size * _NODES > _MOST_ENTRIES
    if choices.kept is not None or len(leading) != 2 or counts == 1 or is_large:
        return choices
    tilts = np.outer(_BEND * np.sinh(np.linspace(-_EDGE, _EDGE, _NODES)), np.arange(counts))
    table = np.empty((leading[0], _NODES, *choices.chance.shape[1:]))
    for cell, first in product(range(leading[0]), range(0, leading[1], _TRIALS_AT_ONCE)):
        trials = slice(first, first + _TRIALS_AT_ONCE)
        logs = choices.log_mass[cell, trials, None] + tilts
        # The floor keeps clear of subnormal numbers, which are slow.
        weights = np.exp(np.maximum(logs - logs.max(axis=-1, keepdims=True), -300.0))
        averages = weights @ choices.given_count[cell, trials] / weights.sum(-1, keepdims=True)
        table[cell, :, trials] = averages.swapaxes(0, 1)
    return choices._replace(by_alpha=table.reshape(leading[0], _NODES, -1))


def renormalised(chances: Any, chance: Any) -> Any:
    """Over the offered options. It is `chance` if they have no probability, with no jump."""
    return (chances + _NO_PROBABILITY * chance) / (chances.sum(-1, keepdims=True) + _NO_PROBABILITY)
