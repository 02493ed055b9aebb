"""From what a learner would answer to what a participant does, by the choice models of `fit`."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any, TypeVar

import jax
import numpy as np
from numpyro import handlers

from hierarchy_ppl.choices import Choices
from hierarchy_ppl.errors import InputError, require_number
from hierarchy_ppl.fitting.data.terms import IS_PRESS
from hierarchy_ppl.fitting.usual_rules import EPSILON, USUAL_VALUES, usual_rule
from hierarchy_ppl.inference.moves.target import Array
from hierarchy_ppl.models.choice import lapse
from hierarchy_ppl.responses.answering import padded
from hierarchy_ppl.studies.rules import Answers, ResponseRule
from hierarchy_ppl.worlds.world import World

Option = TypeVar("Option")
_OUTCOMES_AT_ONCE = 256  # so that all conditions with like questions share compiled code


def chances_of_scoring(
    world: World, rule: ResponseRule, answers: Answers, values: Mapping[str, float]
) -> Array:
    """(outcomes, questions, 2): the probability of a hit, and of an answer that is counted."""
    usual = usual_rule(answers.theory, (rule.response,))
    values = USUAL_VALUES | dict(usual.defaults) | {**rule.values, **values}
    chance = padded(
        [question.chance(world, answers.theory.guesses) for question in rule.questions(world)]
    )
    counts, parts = padded(rule.counts(world)), []
    for first in range(0, len(answers.chances), _OUTCOMES_AT_ONCE):
        rows = np.arange(first, first + _OUTCOMES_AT_ONCE).clip(max=len(answers.chances) - 1)
        scores = None if answers.scores is None else answers.scores[rows]
        chosen = _chosen(usual.function, values, chance, answers.chances[rows], scores)
        parts.append(np.einsum("hqo,qos->hqs", chosen, counts))
    return np.concatenate(parts)[: len(answers.chances)]


def with_lapse(
    probabilities: Mapping[Option, float], options: Iterable[Option], epsilon: float = EPSILON
) -> dict[Option, float]:
    """The probability of each of `options`, from the model's own, which may leave some out.

    With probability `epsilon` the response is the model's, and otherwise it is uniform.

    Examples
    --------
    >>> with_lapse({5: 1.0}, [5, 7], epsilon=0.5)
    {5: 0.75, 7: 0.25}
    """
    epsilon, allowed = require_number("epsilon", epsilon, 0, 1), dict.fromkeys(options)
    for option in probabilities.keys() - allowed:
        raise InputError(f"The model chooses {option!r}, which is not one of the options.")
    own = np.array([[[probabilities.get(option, 0.0) for option in allowed]]], float)
    chosen = _chosen(lapse.model, {"epsilon": epsilon}, np.full(own.shape[1:], 1 / own.size), own)
    return dict(zip(allowed, chosen.ravel().tolist(), strict=True))


def _chosen(
    model: Callable[..., Any], values: Any, chance: Array, own: Array, scores: Array | None = None
) -> Array:
    with jax.enable_x64():
        return np.asarray(_on_each(model, values, chance, own, scores))


@partial(jax.jit, static_argnums=0)
def _on_each(model: Callable[..., Any], values: Any, chance: Any, own: Any, scores: Any) -> Any:
    def on_one(own: Any, scores: Any) -> Any:
        zeros, terms = chance[:, :1] * 0, {IS_PRESS: np.eye(1, chance.shape[1])}
        choices = Choices(chance, chance, zeros, zeros, own[:, None], scores, terms)
        return handlers.substitute(model, values)(choices)

    return jax.vmap(on_one)(own, scores)
