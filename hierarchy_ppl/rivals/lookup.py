"""Find a theory by its name or its file."""

import runpy
from os import PathLike, fspath
from pathlib import Path
from typing import Any

from hierarchy_ppl import models
from hierarchy_ppl.errors import InputError, ModelError
from hierarchy_ppl.learning.discovery import Discovery
from hierarchy_ppl.learning.theory import PREDICTIONS, Theory, predictions_of
from hierarchy_ppl.limits import INFERENCE, SizeLimit
from hierarchy_ppl.rivals import baselines, diffusion, learners, mcnamee, rrtd, schapiro, solway
from hierarchy_ppl.user_files import blaming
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
_FILE_MODULE = "_theory_file"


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


def load_theory(
    model: str | PathLike[str] | type[Theory], world: World, *, seed: int = 0, **parameters: Any
) -> Theory:
    """Set a theory up on a world.

    Parameters
    ----------
    model
        One of `theory_names()`, a subclass of `Theory`, or a Python file that defines one. The
        name or file of a NumPyro model that `infer` accepts is a theory too.
    world, seed, **parameters
        As for `Theory`.

    Examples
    --------
    >>> import networkx as nx
    >>> load_theory("flat", World(nx.cycle_graph(4))).next_move_probabilities(0, 2)
    {1: 0.5, 3: 0.5}
    """
    if isinstance(model, type) and issubclass(model, Theory):
        return model(world, seed=seed, **parameters)
    text = fspath(model) if isinstance(model, str | PathLike) else repr(model)
    name = _key(text)
    if name in _BUILT_IN:
        return _BUILT_IN[name](world, seed=seed, **parameters)
    if name.endswith(".py"):
        with blaming(text):
            found = _theory_in(text)
            if found is not None:
                return found(world, seed=seed, **parameters)
    elif name in models.__all__:
        text = name
    else:
        raise InputError(
            f"There is no model named {text!r}. Use a .py file, or one of: {', '.join(_BUILT_IN)}."
        )
    theory = Discovery(world, seed=seed, model=text, **parameters)
    theory.name = Path(text).stem
    return theory


def size_limit(model: str, of_discovery: SizeLimit) -> SizeLimit:
    """The largest world for a model that a command names, known before the world is read."""
    name = _key(model)
    if name in (*models.__all__, "mixture"):
        return of_discovery
    return SizeLimit(name, _BUILT_IN[name].max_states) if name in _BUILT_IN else INFERENCE


def _key(name: str) -> str:
    return name.strip().lower().replace("-", "_")


def _theory_in(path: str) -> type[Theory] | None:
    """The theory that a file defines, or None if it defines a NumPyro model instead."""
    if not Path(path).is_file():
        raise InputError(f"{path}: there is no such file.")
    names = runpy.run_path(path, run_name=_FILE_MODULE)
    defined = {
        value
        for value in names.values()
        if isinstance(value, type)
        and issubclass(value, Theory)
        and value.__module__ == _FILE_MODULE
    }
    # A class that another one in the file extends is only a base.
    final = [theory for theory in defined if defined.isdisjoint(theory.__subclasses__())]
    if len(final) == 1:
        return final[0]
    if not final and callable(names.get("model")):
        return None
    raise ModelError(
        f"{path} defines {len(final)} subclasses of Theory. It needs exactly one, "
        "or a NumPyro function named model."
    )
