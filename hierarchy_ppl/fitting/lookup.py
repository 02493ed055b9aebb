"""From a model's name or file to a choice rule and the theory whose predictions it is given."""

import inspect
import runpy
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from os import PathLike, fspath
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from hierarchy_ppl.errors import InputError, ModelError, require_count
from hierarchy_ppl.fitting.data.choices import Choices
from hierarchy_ppl.fitting.data.sessions import Session
from hierarchy_ppl.fitting.data.tables import Tabulator
from hierarchy_ppl.fitting.data.terms import read_inputs
from hierarchy_ppl.fitting.likelihood.rules import Rule, parameter_names
from hierarchy_ppl.fitting.theory_learner import TheoryLearner
from hierarchy_ppl.inference.exact import estimated_seconds
from hierarchy_ppl.inference.moves.target import Target
from hierarchy_ppl.inference.tracing.lookup import BUILT_IN, check_parameters, load_model
from hierarchy_ppl.inference.tracing.program import closed_target
from hierarchy_ppl.learning.exact import ExactLearner, probe_world
from hierarchy_ppl.learning.particles import ParticleLearner
from hierarchy_ppl.learning.predictors import Learner
from hierarchy_ppl.models import choice
from hierarchy_ppl.rivals import Theory, load_theory, theory_names
from hierarchy_ppl.user_files import blaming
from hierarchy_ppl.worlds.world import World

ModelLike = str | PathLike[str] | Callable[..., Any]

METHODS = ("auto", "exact", "particles")
_OWN_RULES = {
    name: getattr(choice, name).model for name in ("mixture", "habit", "habit_tomov", "chance")
}
_EXACT_UP_TO_SECONDS = 0.06  # about 30,000 partitions
_FILE_MODULE = "_choice_file"


class Candidate(NamedTuple):
    """One model, ready to be fitted or simulated."""

    name: str
    rule: Rule
    held: dict[str, Any]  # the rule's parameters that were given
    settings: dict[str, Any]  # the theory's
    tabulator: Tabulator

    def table(self, session: Session, trials: pd.DataFrame) -> Choices:
        """The theory's predictions for one participant, and whatever else the rule reads."""
        inputs = read_inputs(self.rule.inputs, self.tabulator.world, session, trials)
        return self.tabulator.table(session)._replace(**inputs)


@dataclass(frozen=True)
class Setting:
    """What all models of one call share. It is equal by value, so that tables outlive the call."""

    world: World = field(compare=False)
    method: str
    particles: int
    _content: tuple[Any, ...] = field(init=False)

    def __post_init__(self) -> None:
        if self.method not in METHODS:
            raise InputError(f"The method is one of {', '.join(METHODS)}, not {self.method!r}.")
        require_count("particles", self.particles, least=2, most=100_000)
        if not isinstance(world := self.world, World):
            raise InputError("The world must be a World. Use load_world(name) or World(graph).")
        parts = world.nodes, world.names, world.edges, world.hidden, (*world.tasks,), world.rewards
        object.__setattr__(self, "_content", parts)


def model_names() -> list[str]:
    names = ["tomov", "flat", *_OWN_RULES, *theory_names(), *BUILT_IN]
    return [name for name in dict.fromkeys(names) if name != "learned_alpha"]


def _find_candidate(
    model: ModelLike, setting: Setting, response: str, parameters: Mapping[str, Any]
) -> Candidate:
    """The model, with those of `parameters` that it or its theory takes."""
    name, function, path, theory = _identify(model)
    if function is None:
        # Which file fits a theory depends on what the theory turns out to offer.
        own = {key: parameters[key] for key in parameters.keys() - {"epsilon", "beta", "alpha"}}
        learner = _tabulator(theory, setting, own)[0].learner
        function = choice.lapse.model
        if isinstance(learner, TheoryLearner) and learner.answers_by_scores(response):
            function = choice.softmax.model
        elif getattr(learner, "has_alpha", False):
            function = choice.hierarchical.model
    names = parameter_names(function, path)
    others = {key: value for key, value in parameters.items() if key not in names}
    tabulator, settings = _tabulator(theory, setting, others)
    if isinstance(tabulator.learner, TheoryLearner):
        tabulator.learner.answers_by_scores(response)
    held = {key: _numbers(key, parameters[key]) for key in names if key in parameters}
    rule = Rule(function, path, tuple(key for key in names if key not in held))
    return Candidate(name, rule, held, settings, tabulator)


def find_candidates(
    models: ModelLike | Iterable[ModelLike] | Mapping[str, ModelLike],
    setting: Setting,
    response: str,
    parameters: Mapping[str, Any],
) -> list[Candidate]:
    """Every one of `parameters` must belong to some model."""
    listed: Any = (
        models if isinstance(models, Iterable) and not isinstance(models, str) else [models]
    )
    pairs = listed.items() if isinstance(listed, Mapping) else [(None, model) for model in listed]
    found: dict[str, Candidate] = {}
    for name, model in pairs:
        candidate = _find_candidate(model, setting, response, parameters)
        candidate = candidate if name is None else candidate._replace(name=str(name))
        earlier = found.setdefault(candidate.name, candidate)
        if (earlier.rule, earlier.tabulator) != (candidate.rule, candidate.tabulator):
            raise InputError(f"Two different models are named {candidate.name}. Rename one.")
    if not found:
        raise InputError("There is no model to fit. Name at least one.")
    _refuse_unused(parameters, list(found.values()))
    return list(found.values())


def _refuse_unused(parameters: Iterable[str], candidates: list[Candidate]) -> None:
    used = {key for candidate in candidates for key in (*candidate.held, *candidate.settings)}
    for key in parameters:
        if key not in used:
            known = dict.fromkeys(name for c in candidates for name in (*c.rule.free, *c.held))
            raise InputError(
                f"{key!r} is not a parameter of {' or '.join(c.name for c in candidates)}. "
                f"Besides a theory's own settings, there is: {', '.join(known) or 'none'}."
            )


def _numbers(name: str, value: Any) -> Any:
    array = np.asarray(value)
    if array.dtype.kind not in "iuf" or array.ndim > 1 or not np.isfinite(array).all():
        raise InputError(f"{name} must be a finite number, not {value!r}.")
    return array.astype(float)[()]


class _Source(NamedTuple):
    """A theory: a name, class, function or file, with the file's text so that edits are seen."""

    model: Any
    is_rival: bool
    text: bytes = b""


def _identify(model: ModelLike) -> tuple[str, Any, str, _Source]:
    """A name, the choice function if the model has its own, that function's file, the theory."""
    if inspect.ismodule(model):
        model = getattr(model, "model", model)
    if isinstance(model, type) and issubclass(model, Theory):
        return model.name or model.__name__, None, "", _Source(model, True)
    if callable(model):
        name = getattr(model, "__name__", "model")
        name = getattr(model, "__module__", "").rpartition(".")[2] if name == "model" else name
        if _takes_choices(model):
            return name, model, "", _theory_of(model, name)
        return name, None, "", _Source(model, False)
    text = fspath(model) if isinstance(model, str | PathLike) else repr(model)
    name = text.strip().lower().replace("-", "_")
    if name in _OWN_RULES:
        theory = getattr(choice, name).THEORY
        theory = _Source(theory, theory not in BUILT_IN)
        return name, _OWN_RULES[name], "", theory
    if name == "learned_alpha":
        raise InputError("Use the model tomov, for which alpha is a parameter that fit estimates.")
    if name in model_names():
        return name, None, "", _Source(name, name not in BUILT_IN)
    if not name.endswith(".py"):
        raise InputError(
            f"There is no model named {text!r}. Use a .py file, or one of: "
            f"{', '.join(model_names())}."
        )
    if not Path(text).is_file():
        raise InputError(f"{text}: there is no such file.")
    content = Path(text).read_bytes()
    defined = _run_file(text, content)
    if _takes_choices(function := defined.get("model")):
        return Path(text).name, function, text, _theory_of(function, text)
    is_rival = any(
        isinstance(value, type) and issubclass(value, Theory) and value.__module__ == _FILE_MODULE
        for value in defined.values()
    )
    return Path(text).name, None, "", _Source(text, is_rival, content)


@lru_cache(maxsize=32)
def _run_file(path: str, content: bytes) -> dict[str, Any]:
    with blaming(path):
        return runpy.run_path(path, run_name=_FILE_MODULE)


def _takes_choices(function: Any) -> bool:
    return callable(function) and list(inspect.signature(function).parameters)[:1] == ["choices"]


def _theory_of(function: Any, label: str) -> _Source:
    theory = getattr(function, "__globals__", {}).get("THEORY", "tomov")
    is_file = isinstance(theory, str) and theory.lower().endswith(".py")
    if is_file and label.lower().endswith(".py"):
        theory = Path(label).parent / theory
        if theory.is_file() and _takes_choices(
            _run_file(str(theory), theory.read_bytes()).get("model")
        ):
            raise ModelError(f"{label}: THEORY must name a theory, not another choice model.")
    return _identify(theory)[3]


def _tabulator(
    source: _Source, setting: Setting, offered: Mapping[str, Any]
) -> tuple[Tabulator, dict[str, Any]]:
    settings = {key: value for key, value in offered.items() if _takes(source, setting, key)}
    for key, value in settings.items():
        if np.ndim(value):
            raise InputError(f"{key} must be one number, the same for every participant.")
    return _remembered(source, setting, tuple(sorted(settings.items()))), settings


@lru_cache(maxsize=256)
def _takes(source: _Source, setting: Setting, key: str) -> bool:
    if source.is_rival:
        return key in inspect.signature(load_theory(source.model, setting.world).setup).parameters
    model = load_model(source.model)
    try:
        check_parameters(model, {key: None})
    except InputError:
        return False
    return True


@lru_cache(maxsize=8)
def _remembered(source: _Source, setting: Setting, settings: tuple[Any, ...]) -> Tabulator:
    world, given = setting.world, dict(settings)
    if source.is_rival:
        return Tabulator(world, TheoryLearner(load_theory(source.model, world, **given)))
    probe = closed_target(source.model, probe_world(world), given)
    has_alpha = False
    if "alpha" not in given and _takes(source, setting, "alpha"):
        one, two = (
            closed_target(source.model, probe_world(world), given | {"alpha": alpha})
            for alpha in (1.0, 2.0)
        )
        if has_alpha := _differ_by_powers_of_two(one, two):
            probe = one
    is_small = estimated_seconds(probe) < _EXACT_UP_TO_SECONDS
    learner: Learner
    if setting.method == "exact" or (setting.method == "auto" and is_small):
        learner = ExactLearner(world, probe, has_alpha)
    else:
        learner = ParticleLearner(world, source.model, given, has_alpha, setting.particles)
    return Tabulator(world, learner)


def _differ_by_powers_of_two(one: Target, two: Target) -> bool:
    """Whether doubling alpha did nothing but weigh K clusters by 2^K."""
    gains = np.diff(np.subtract(two.count_weights, one.count_weights)[1:])
    rest = set(Target._fields) - {"count_weights", "log_constant"}
    is_same = all(np.array_equal(getattr(one, name), getattr(two, name)) for name in rest)
    return is_same and bool(np.allclose(gains, np.log(2)))
