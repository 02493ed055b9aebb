"""Find a theory by its name or its file."""

import inspect
from collections.abc import Callable, Mapping
from os import PathLike, fspath
from pathlib import Path
from typing import Any, NamedTuple, TypeGuard

from hierarchy_ppl.errors import InputError, ModelError
from hierarchy_ppl.inference.tracing.lookup import BUILT_IN, Model, ModelLike, load_model
from hierarchy_ppl.learning.discovery import Discovery
from hierarchy_ppl.learning.theory import PREDICTIONS, Theory, predictions_of
from hierarchy_ppl.learning.watching import WatchingDiscovery
from hierarchy_ppl.rivals import (
    baselines,
    diffusion,
    learners,
    mcnamee,
    rrtd,
    schapiro,
    sequences,
    solway,
)
from hierarchy_ppl.user_files import blaming, final_subclasses, run_file, with_constants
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
_IN_SEQUENCES: dict[Any, type[Theory]] = {
    Discovery: WatchingDiscovery,
    schapiro.Schapiro: sequences.StepSchapiro,
    learners.Association: sequences.StepAssociation,
    diffusion.SuccessorRepresentation: sequences.StepSuccessor,
}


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


class ModelSource(NamedTuple):
    """What a name or a file stands for."""

    name: str
    definition: Any  # a subclass of `Theory`, a function `model(world)` or one `model(choices)`
    path: str = ""  # of the file that it was read from


def resolve(
    model: ModelLike | ModelSource, choice_models: Mapping[str, Callable[..., Any]] | None = None
) -> ModelSource:
    """Given the built-in `choice_models`, a name or a file may stand for such a model too."""
    if isinstance(model, ModelSource):
        return model
    if is_theory(model):
        return ModelSource(model.name or model.__name__, model)
    if callable(model) or inspect.ismodule(model):
        name, given, _ = load_model(model)
        return ModelSource(given.__module__.rpartition(".")[2] if name == "model" else name, given)
    text = fspath(model) if isinstance(model, str | PathLike) else repr(model)
    name, named = text.strip().lower().replace("-", "_"), _BUILT_IN | BUILT_IN
    named |= choice_models or {}
    if name in named:
        return ModelSource(name, named[name])
    if not name.endswith(".py"):
        raise InputError(
            f"There is no model named {text!r}. Use a .py file, or one of: {', '.join(named)}."
        )
    defined = run_file(text)
    function = defined.get("model")
    final = final_subclasses(defined, Theory)
    if choice_models and callable(function) and takes_choices(function):
        return ModelSource(Path(text).name, with_constants(function, defined), text)
    if callable(function) and not final:
        return ModelSource(Path(text).name, function, text)
    if len(final) == 1:
        return ModelSource(Path(text).name, final[0], text)
    raise ModelError(
        f"{text} defines {len(final)} subclasses of Theory. It needs exactly one, "
        "or a NumPyro function named model."
    )


def is_theory(value: Any) -> TypeGuard[type[Theory]]:
    return isinstance(value, type) and issubclass(value, Theory)


def takes_choices(function: Any) -> bool:
    return callable(function) and list(inspect.signature(function).parameters)[:1] == ["choices"]


def load_theory(
    model: ModelLike | ModelSource, world: World, *, seed: int = 0, **parameters: Any
) -> Theory:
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
    return _load(resolve(model), Discovery, world, seed, parameters)


def in_sequences(source: ModelSource) -> ModelSource:
    """The form that a theory takes when it watches a sequence, on a graph that it does not know."""
    if not is_theory(source.definition):
        return source
    return source._replace(definition=_IN_SEQUENCES.get(source.definition, source.definition))


def load_watcher(
    model: ModelLike | ModelSource, world: World, *, seed: int = 0, **parameters: Any
) -> Theory:
    """As `load_theory`, for a sequence."""
    return _load(in_sequences(resolve(model)), WatchingDiscovery, world, seed, parameters)


def _load(
    source: ModelSource, learner: type[Theory], world: World, seed: int, parameters: dict[str, Any]
) -> Theory:
    """`learner` is the theory that a generative model is given to."""
    if takes_choices(source.definition):
        raise ModelError(f"{source.name} is a choice model, for fit. A theory is needed here.")
    with blaming(source.path):
        if is_theory(source.definition):
            return source.definition(world, seed=seed, **parameters)
        return learner(world, seed=seed, model=Model(*source), **parameters)
