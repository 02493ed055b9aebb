"""A person who keeps their hierarchy from one trial to the next, with probability `inertia`.

Otherwise they draw a new one from the ideal observer's posterior. The hierarchy is then the hidden
state of a Markov chain. The choice model sees one hierarchy at a time, and the forward algorithm
gives the probability of each answer, given the earlier ones.
"""

from collections.abc import Callable, Mapping
from functools import wraps
from typing import Any

import jax
import jax.numpy as jnp
import numpyro.distributions as dist
from numpyro import handlers, sample
from numpyro.distributions.transforms import SigmoidTransform

from hierarchy_ppl.choices import Choices, Kept
from hierarchy_ppl.errors import ModelError

INERTIA = "inertia"
LEAST = 1e-100  # of a likelihood, so that an answer that no hierarchy gives teaches nothing
Function = Callable[[Choices], Any]


def with_inertia(function: Function) -> Function:
    """The choice model, for a person who keeps hierarchies."""

    @wraps(function)
    def model(choices: Choices) -> Any:
        # The logit is ln of a hierarchy's lifetime less one: about 20 trials, from 1 to 3,000.
        prior = dist.TransformedDistribution(dist.Normal(3.0, 2.5), SigmoidTransform())
        inertia = sample(INERTIA, prior)
        if choices.kept is None:  # a simulated person's table has the hierarchy that they hold
            return function(choices)
        chances, alpha = by_class(function, choices)
        return _forward(choices.kept, chances, inertia, alpha)[choices.kept.asked_at]

    return model


def at_values(model: Function, choices: Choices, values: Mapping[str, Any]) -> tuple[Any, Any]:
    """`by_class` for a model from `with_inertia`."""
    return by_class(handlers.substitute(vars(model)["__wrapped__"], dict(values)), choices)


def by_class(function: Function, choices: Choices) -> tuple[Any, Any]:
    """(trials, classes, options) for each distinct prediction; and the alpha that it asked for."""
    alphas = []

    class OneHierarchy(Choices):
        def predicted(self, alpha: Any = 1.0) -> Any:
            alphas.append(alpha)
            return super().predicted()

    trials, classes, options = choices.given_count.shape
    rest = choices._replace(kept=None, by_alpha=None, given_count=None, log_mass=None)
    if classes > 1:
        rest = jax.tree.map(lambda field: jnp.repeat(field, classes, axis=0), rest)
    given = choices.given_count.reshape(-1, 1, options)
    one = OneHierarchy(*rest._replace(given_count=given, log_mass=jnp.zeros((len(given), 1))))
    chances, alpha = function(one), (*alphas, 1.0)[0]
    if jnp.ndim(alpha):
        raise ModelError("With inertia, alpha must be one number for all of a person's trials.")
    return chances.reshape(trials, classes, options), alpha


def tilted(kept: Kept, alpha: Any) -> Any:
    """(beliefs, hierarchies): the ideal observer's, at this alpha."""
    tilts = kept.counts * jnp.log(alpha)
    weights = kept.priors * jnp.exp(jnp.maximum(tilts - tilts.max(), -300.0))
    totals = weights.sum(axis=-1, keepdims=True)
    return weights / jnp.where(totals > 0, totals, 1.0)  # padding must leave gradients finite


def _forward(kept: Kept, chances: Any, inertia: Any, alpha: Any) -> Any:
    """The probability of each option at each event."""
    kept = jax.tree.map(jnp.asarray, kept)
    priors = tilted(kept, alpha)

    def step(belief: Any, event: Any) -> tuple[Any, Any]:
        which, redraws, number = event
        keep, answer = inertia**redraws, kept.answers[number - 1]
        prior = keep * belief + (1 - keep) * priors[which]
        own = chances[number - 1][kept.classes[number - 1]]
        is_answered = (number > 0) & (answer >= 0)
        joint = prior * jnp.where(is_answered, jnp.maximum(own[:, answer], LEAST), 1.0)
        return joint / joint.sum(), prior @ own

    return jax.lax.scan(step, priors[0], tuple(kept.events.T))[1]
