"""The choice model that a theory is given when it comes without one, and its usual values."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial, wraps
from typing import Any

import jax.numpy as jnp
import numpyro.distributions as dist
from numpyro import sample
from numpyro.primitives import Messenger

from hierarchy_ppl.choices import Choices
from hierarchy_ppl.fitting.data.terms import ASKED, LOG_TIME
from hierarchy_ppl.fitting.likelihood.rules import Rule, parameter_names
from hierarchy_ppl.learning.record import ChoiceRule
from hierarchy_ppl.learning.theory import Theory
from hierarchy_ppl.models import choice
from hierarchy_ppl.responses.answering import source_of
from hierarchy_ppl.responses.lookup import BUILT_IN_RESPONSES, Responses
from hierarchy_ppl.responses.response import Source
from hierarchy_ppl.rivals.resolver import choice_rule

EPSILON = 0.6
# epsilon and alpha are those of Tomov et al.
USUAL_VALUES = {"epsilon": EPSILON, "alpha": 1.0, "weight": 0.5, "beta": 1.0}

Part = tuple[ChoiceRule, Sequence[str]]  # with the names of the responses that it is for


def usual_rule(theory: Theory, responses: Responses, has_alpha: bool = False) -> ChoiceRule:
    """With `has_alpha`, the theory's predictions can be reweighted for any alpha."""
    files = {
        each.name: "softmax" if source_of(each, theory) is Source.SCORES else each.choice_model
        for each in responses
    }
    if has_alpha and {*files.values()} == {"lapse"}:
        return _built_in("hierarchical")
    rule = _joined(_parts(files))
    return replace(rule, function=_with_alpha(rule.function)) if has_alpha else rule


def usual_names(responses: Responses) -> tuple[str, ...]:
    """The parameters that it may have, whatever the theory."""
    files = dict.fromkeys(each.choice_model for each in responses)
    files |= {"softmax": None} if "lapse" in files else {}
    names = (name for file in files for name in parameter_names(_built_in(file).function, ""))
    return (*dict.fromkeys(names), "alpha")


def own_rule(rule: ChoiceRule, responses: Responses) -> ChoiceRule:
    """A model's own, told of the `responses` if it asks. Times that it omits get the usual one."""
    function = rule.function
    if "responses" in inspect.signature(function).parameters:
        names = tuple(each.name for each in responses)
        told = wraps(function)(partial(function, responses=names))
        # VARYING also lists the parameters of responses that are not asked for.
        unused = {*parameter_names(partial(told, responses=(*BUILT_IN_RESPONSES,)), rule.path)}
        unused -= {*parameter_names(told, rule.path)}
        varying = rule.varying and tuple(name for name in rule.varying if name not in unused)
        rule = replace(rule, function=told, varying=varying)
    times = {each.name: each.choice_model for each in responses if each.is_timed}
    if not 0 < len(times) < len(responses) or LOG_TIME in Rule.of(rule, ()).inputs.terms:
        return rule
    return _joined([(rule, ()), *_parts(times)])


def _built_in(file: str) -> ChoiceRule:
    return choice_rule(getattr(choice, file).model)


def _parts(files: dict[str, str]) -> list[Part]:
    """From each response's file."""
    return [
        (_built_in(file), [name for name in files if files[name] == file])
        for file in dict.fromkeys(files.values())
    ]


def _joined(parts: list[Part]) -> ChoiceRule:
    """Each response by its own model. Parameters of one name, such as epsilon, are one."""
    (first, _), *others = parts
    if not others:
        return first

    def model(choices: Choices) -> Any:
        with _SharedSites():
            chances = first.function(choices)
            for rule, names in others:
                is_asked = sum(choices.terms[ASKED + name] for name in names) > 0
                chances = jnp.where(is_asked, rule.function(choices), chances)
        return chances

    rules, varying = [rule for rule, _ in parts], None
    if any(rule.varying is not None for rule in rules):
        # A held-out score integrates over all that vary, so each model keeps only its first.
        varying = tuple(name for rule in rules for name in _varying(rule)[:1])
    return replace(
        first,
        function=model,
        words="; ".join(rule.words for rule in rules),
        varying=varying,
        spread_scales={k: v for rule in rules for k, v in rule.spread_scales.items()},
        defaults={k: v for rule in rules for k, v in rule.defaults.items()},
    )


def _varying(rule: ChoiceRule) -> tuple[str, ...]:
    return parameter_names(rule.function, rule.path) if rule.varying is None else rule.varying


def _with_alpha(function: Callable[[Choices], Any]) -> Callable[[Choices], Any]:
    @wraps(function)
    def model(choices: Choices) -> Any:
        predicted = choices.predicted(sample("alpha", dist.LogNormal(0.0, 2.0)))
        collapsed = {"given_count": predicted[..., None, :], "log_mass": predicted[..., :1] * 0}
        return function(choices._replace(**collapsed, by_alpha=None))

    return model


class _SharedSites(Messenger):
    """A site that comes again has the value that it had, and is hidden from other handlers."""

    def __init__(self) -> None:
        super().__init__()
        self._values: dict[str, Any] = {}

    def process_message(self, msg: dict[str, Any]) -> None:
        if msg["type"] == "sample" and msg["name"] in self._values:
            msg["value"], msg["stop"] = self._values[msg["name"]], True

    def postprocess_message(self, msg: dict[str, Any]) -> None:
        if msg["type"] == "sample":
            self._values[msg["name"]] = msg["value"]
