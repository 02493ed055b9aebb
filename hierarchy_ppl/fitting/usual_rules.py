"""The choice model that a theory is given when it comes without one, and its usual values."""

from collections.abc import Callable
from typing import Any

from hierarchy_ppl.errors import InputError
from hierarchy_ppl.fitting.likelihood.rules import parameter_names
from hierarchy_ppl.learning.theory import Theory
from hierarchy_ppl.models import choice
from hierarchy_ppl.responses.answering import source_of
from hierarchy_ppl.responses.lookup import Responses
from hierarchy_ppl.responses.response import Source

EPSILON = 0.6
# epsilon and alpha are those of Tomov et al.
USUAL_VALUES = {"epsilon": EPSILON, "alpha": 1.0, "weight": 0.5, "beta": 1.0}
_TOGETHER: dict[tuple[str, ...], str] = {
    ("lapse", "softmax"): "lapse_or_softmax",
    ("press", "response_time"): "press_and_time",
}


def usual_rule(theory: Theory, responses: Responses, has_alpha: bool = False) -> Callable[..., Any]:
    """With `has_alpha`, the theory's predictions can be reweighted for any alpha."""
    names = {
        "softmax" if source_of(each, theory) is Source.SCORES else each.choice_model
        for each in responses
    }
    return _model_for({"hierarchical"} if has_alpha and names == {"lapse"} else names)


def usual_names(responses: Responses) -> tuple[str, ...]:
    """The parameters that it may have, whatever the theory."""
    names = {each.choice_model for each in responses}
    is_plain = names == {"lapse"}
    return ("epsilon", "beta", "alpha") if is_plain else parameter_names(_model_for(names), "")


def _model_for(names: set[str]) -> Callable[..., Any]:
    listed = tuple(sorted(names))
    if (name := listed[0] if len(listed) == 1 else _TOGETHER.get(listed)) is None:
        raise InputError(f"No choice model joins {' and '.join(listed)}. Give one as a file.")
    return getattr(choice, name).model
