"""The one resolver: from a name, file, function or class to a `ModelRecord`.

Only here is a model's kind asked, and only here are its file's constants and docstring read.
"""

import inspect
import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from math import inf, isfinite
from numbers import Real
from pathlib import Path
from types import MappingProxyType
from typing import Any

from hierarchy_ppl.errors import InputError, ModelError
from hierarchy_ppl.inference.tracing.definitions import (
    BUILT_IN,
    Model,
    ModelFunction,
    ModelLike,
    keywords_of,
    locate,
    parameters_of,
)
from hierarchy_ppl.learning.discovery import Discovery
from hierarchy_ppl.learning.record import ChoiceRule, ModelRecord
from hierarchy_ppl.learning.theory import PREDICTIONS, Theory, predictions_of
from hierarchy_ppl.learning.watching import WatchingDiscovery
from hierarchy_ppl.rivals import baselines, diffusion, learners, mcnamee, rrtd, schapiro, solway
from hierarchy_ppl.user_files import constants_of, final_subclasses, is_built_in, run_file
from hierarchy_ppl.worlds.world import World

_BUILT_IN: dict[str, type[Theory]] = {
    theory.name: theory
    for theory in (
        Discovery,
        solway.Solway,
        schapiro.Schapiro,
        mcnamee.McNamee,
        rrtd.RandomWalk,
        rrtd.BreadthFirst,
        rrtd.IterativeDeepening,
        baselines.Betweenness,
        baselines.Degree,
        baselines.QCut,
        learners.QLearning,
        learners.Association,
        diffusion.SuccessorRepresentation,
        diffusion.DiffusionKernel,
        baselines.Flat,
        baselines.Chance,
    )
}
_NOTHING: Mapping[str, Any] = MappingProxyType({})
_END_OF_SENTENCE = re.compile(r"(?<!\bal)(?<!e\.g)(?<!i\.e)\.(?:\s|$)")


def theory_names(prediction: str | None = None) -> tuple[str, ...]:
    """The built-in theories, or those that answer one prediction method.

    Examples
    --------
    >>> theory_names("reward_estimates")
    ('tomov', 'successor', 'diffusion_kernel', 'chance')
    """
    if prediction is not None and prediction not in PREDICTIONS:
        raise InputError(f"{prediction!r} is not one of {', '.join(PREDICTIONS)}.")
    return tuple(
        name
        for name, theory in _BUILT_IN.items()
        if prediction is None or prediction in predictions_of(theory)
    )


def load_theory(model: ModelLike, world: World, *, seed: int = 0, **parameters: Any) -> Theory:
    """Set a theory up on a world.

    Parameters
    ----------
    model
        One of `theory_names()`, a subclass of `Theory`, or a Python file that defines one. A
        NumPyro model that `infer` accepts is a theory too.
    world, seed, **parameters
        As for `Theory`.

    Examples
    --------
    >>> import networkx as nx
    >>> load_theory("flat", World(nx.cycle_graph(4))).next_move_probabilities(0, 2)
    {1: 0.5, 3: 0.5}
    """
    return resolve(model).load(world, seed, parameters)


def resolve(
    model: ModelLike | Model,
    rules: Mapping[str, ModelFunction] = _NOTHING,
    watches: bool = False,
    run: Callable[[str], Mapping[str, Any]] = run_file,
) -> ModelRecord:
    """Given the built-in choice `rules`, the model may be a choice rule too.

    If it `watches`, the theory takes the form that it has in a sequence. `run` runs a file.
    """
    name, defined, path = locate(model, {**_BUILT_IN, **BUILT_IN, **rules}, run)
    found: Any = defined.get("model")
    kinds = final_subclasses(defined, Theory) if path else []
    if isinstance(found, type) and issubclass(found, Theory) and not kinds:
        return _of_rival(name if path else found.name or found.__name__, found, path, watches)
    name = found.__module__.rpartition(".")[2] if name == "model" else name
    if rules and _takes_choices(found):
        theory = {**constants_of(found), **defined}.get("THEORY", "tomov")
        if path and isinstance(theory, str) and theory.lower().endswith(".py"):
            theory = Path(path).parent / theory
        record = resolve(theory, watches=watches, run=run)
        return replace(record, name=name, rule=choice_rule(found, path, defined))
    if len(kinds) == 1:
        return _of_rival(name, kinds[0], path, watches)
    if kinds or not callable(found):
        raise ModelError(
            f"{path} defines {len(kinds)} subclasses of Theory. It needs exactly one, "
            "or a NumPyro function named model."
        )
    if _takes_choices(found):
        raise ModelError(f"{name} is a choice model, for fit. A theory is needed here.")
    return _of_generative(Model(name, found, path), watches)


def choice_rule(
    function: ModelFunction, path: str = "", defined: Mapping[str, Any] = _NOTHING
) -> ChoiceRule:
    """A file may import its function. What it has `defined` then overrides that one's own file."""
    constants, label = {**constants_of(function), **defined}, path or "The model"

    def names(key: str) -> tuple[str, ...] | None:
        given = constants.get(key)
        if given is None:
            return None
        if not isinstance(given, list | tuple | set) or not all(isinstance(n, str) for n in given):
            raise ModelError(f'{label}: {key} must be a list of names, such as ["gain"].')
        return tuple(sorted(given))

    def numbers(key: str, kind: str, above: float) -> Mapping[str, float]:
        given = constants.get(key, {})
        if not isinstance(given, Mapping) or not all(
            isinstance(value, Real) and isfinite(value) and float(value) > above
            for value in given.values()
        ):
            raise ModelError(f"{label}: {key} must hold {kind} numbers, by name.")
        return given

    def text(key: str) -> str | None:
        given = constants.get(key)
        return given if isinstance(given, str) else None

    code = getattr(inspect.unwrap(function), "__code__", None)
    return ChoiceRule(
        function,
        path,
        stem="" if code is None else Path(code.co_filename).stem,
        words=_words_of(function),
        varying=names("VARYING"),
        centred=names("CENTRED") or (),
        spread_scales=numbers("SPREAD_SCALES", "positive", 0.0),
        defaults=numbers("DEFAULTS", "finite", -inf),
        free=names("FREE") or (),
        baseline=text("BASELINE"),
        addition=text("ADDITION"),
    )


def _of_generative(model: Model, watches: bool) -> ModelRecord:
    names, takes_others = parameters_of(model.function)
    return ModelRecord(
        name=model.name,
        theory_name=model.name,
        path=model.path,
        words=_words_of(model.function) or Path(model.name).stem,
        is_built_in=model.function in BUILT_IN.values(),
        learner=WatchingDiscovery if watches else Discovery,
        learner_parameters=("levels", "retention"),
        takes_others=takes_others,
        generative=model,
        generative_parameters=names,
    )


def _of_rival(name: str, kind: type[Theory], path: str, watches: bool) -> ModelRecord:
    learner = _in_sequences(kind) if watches else kind
    names, takes_others = keywords_of(learner.setup)
    words = _first_sentence(learner.__doc__) or kind.name or kind.__name__
    return ModelRecord(
        name=name,
        theory_name=name,
        path=path,
        words="" if learner.guesses else words,
        is_built_in=is_built_in(learner),
        learner=learner,
        learner_parameters=names,
        takes_others=takes_others,
    )


def _in_sequences(kind: type[Theory]) -> type[Theory]:
    """An inherited form knows nothing of what a subclass changes, so it cannot stand for that."""
    if (form := kind.in_sequences) is None:
        return kind
    if not (isinstance(form, type) and issubclass(form, Theory)):
        raise ModelError(f"{kind.__name__}.in_sequences must be a subclass of Theory, or None.")
    owner = next(each for each in kind.__mro__ if "in_sequences" in vars(each))
    own = {key for each in kind.__mro__ if each not in owner.__mro__ for key in vars(each)}
    if changed := sorted(k for k in own if k == "__init__" or not (k == "name" or k[:2] == "__")):
        raise ModelError(
            f"{kind.__name__} changes {', '.join(changed)}, which the form that {owner.__name__} "
            "takes in a sequence would ignore. Set in_sequences in it to your own subclass of "
            f"{owner.__name__}.in_sequences."
        )
    return form


def _takes_choices(function: object) -> bool:
    return callable(function) and list(inspect.signature(function).parameters)[:1] == ["choices"]


def _words_of(function: ModelFunction) -> str:
    """From its file's docstring if it is that file's `model`, and otherwise from its own."""
    if not inspect.isfunction(function := inspect.unwrap(function)):
        return ""
    around = function.__globals__
    is_files_model = around.get("model") is function and "__file__" in around
    return _first_sentence((is_files_model and around.get("__doc__")) or function.__doc__)


def _first_sentence(docstring: str | None) -> str:
    paragraph = " ".join((docstring or "").strip().split("\n\n")[0].replace("`", "").split())
    return _END_OF_SENTENCE.split(paragraph)[0]
