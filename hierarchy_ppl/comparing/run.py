"""`compare`: infer one world under several models, or along one parameter."""

import inspect
import warnings
from collections.abc import Iterable, Mapping
from os import PathLike
from typing import Any

import jax
import networkx as nx
from tqdm.auto import tqdm

from hierarchy_ppl import limits
from hierarchy_ppl.comparing.caveats import review
from hierarchy_ppl.comparing.comparison import Comparison
from hierarchy_ppl.errors import InputError, InputWarning, ModelError, require_count, require_number
from hierarchy_ppl.inference.defaults import default_model
from hierarchy_ppl.inference.run import infer
from hierarchy_ppl.inference.tracing.definitions import (
    Model,
    ModelLike,
    check_parameters,
    load_model,
)
from hierarchy_ppl.inference.tracing.program import program_for
from hierarchy_ppl.worlds.world import World, as_world

MAX_RUNS = 100


def compare(
    world: World | nx.Graph,
    models: Iterable[ModelLike] | Mapping[str, ModelLike] | ModelLike | None = None,
    *,
    sweep: Mapping[str, Iterable[float]] | None = None,
    method: str = "auto",
    chains: int = 4,
    warmup: int | None = None,
    draws: int | None = None,
    thinning: int | None = None,
    seed: int = 0,
    progress: bool = False,
    **parameters: Any,
) -> Comparison:
    """The evidence of each model on one world, with its standard error, and their Bayes factors.

    Each run is `infer(..., evidence=True)`, whose settings these are. There may be up to 100.

    Parameters
    ----------
    models
        Built-in names, files or functions. A mapping gives them names of your own. The default,
        for a sweep, is that of `infer`.
    sweep
        One parameter and its values, such as `{"alpha": [0.1, 1, 10]}`. A model that does not
        take it runs once.
    **parameters
        Passed to each model that takes them.

    Examples
    --------
    >>> compare(nx.barbell_graph(4, 0), sweep={"alpha": [1, 100]}).best
    'tomov (alpha=1)'
    """
    world = as_world(world)
    limits.INFERENCE.check(world.num_states)
    key, values = _swept(sweep, parameters)
    given = parameters if key is None else parameters | {key: values[0]}
    runs: dict[str, tuple[str, Model, dict[str, Any]]] = {}
    with jax.enable_x64():
        for name, model in _named(default_model(world) if models is None else models).items():
            taken = _taken(model, world, given)
            if key is None or key not in taken:
                runs[name] = name, model, taken
            else:
                runs |= {f"{name} ({key}={v})": (name, model, taken | {key: v}) for v in values}
        for unused in sorted(given.keys() - {k for *_, taken in runs.values() for k in taken}):
            raise InputError(f"None of the models has a parameter {unused!r}.")
        if len(runs) < 2:
            raise InputError("Give two or more models to compare, or a parameter to sweep.")
        require_count("The number of runs", len(runs), most=MAX_RUNS)
        for _, model, taken in runs.values():  # refuse a bad value before hours go on the others
            program_for(model, world, taken)
    settings: dict[str, Any] = {"method": method, "chains": chains, "warmup": warmup}
    settings |= {"draws": draws, "thinning": thinning, "seed": seed, "evidence": True}
    posteriors = {
        run: infer(world, model=model, **settings, **taken)
        for run, (_, model, taken) in tqdm(runs.items(), disable=not progress, leave=False)
    }
    faults, weights = review(posteriors, seed)
    for fault in faults:
        warnings.warn(fault, InputWarning, stacklevel=2)
    names = [name for name, *_ in runs.values()]
    return Comparison(posteriors, names, key, faults, weights)


def _swept(sweep: Any, parameters: Mapping[str, Any]) -> tuple[str | None, list[Any]]:
    if sweep is None:
        return None, []
    if not isinstance(sweep, Mapping) or len(sweep) != 1:
        raise InputError("sweep takes one parameter and its values, such as {'alpha': [1, 2]}.")
    [(key, given)] = sweep.items()
    if key in parameters:
        raise InputError(f"{key} is both set and swept. Choose one.")
    values = list(given) if isinstance(given, Iterable) else [given]
    distinct = {require_number(f"A value of {key}", value) for value in values}
    if not values or len(distinct) < len(values):
        raise InputError(f"The values of {key} must be one or more different numbers.")
    return key, [value.item() if hasattr(value, "item") else value for value in values]


def _named(models: Any) -> dict[str, Model]:
    if isinstance(models, Mapping):
        return {str(name): load_model(model) for name, model in models.items()}
    is_one = isinstance(models, str | PathLike) or not isinstance(models, Iterable)
    loaded = [load_model(model) for model in ([models] if is_one else models)]
    short = [model.name for model in loaded]
    names = [m.path if m.path and short.count(m.name) > 1 else m.name for m in loaded]
    if len(set(names)) < len(names):
        raise InputError(
            f"Two of the models are named {max(names, key=names.count)}. Give each once; in "
            "Python, a mapping can name them."
        )
    return dict(zip(names, loaded, strict=True))


def _taken(model: Model, world: World, parameters: Mapping[str, Any]) -> dict[str, Any]:
    """The parameters that the model accepts, less any that it infers for itself."""
    taken = {key: value for key, value in parameters.items() if _accepts(model, key)}
    declared = inspect.signature(model.function).parameters
    if taken.keys() <= declared.keys():
        return taken
    named = {key: value for key, value in taken.items() if key in declared}
    latents = program_for(model, world, named).structure.latents
    return {key: value for key, value in taken.items() if key in named or key not in latents}


def _accepts(model: Model, key: str) -> bool:
    try:
        check_parameters(model, {key: None})
    except InputError as error:
        return isinstance(error, ModelError)  # the name is known, and others are still missing
    return key not in inspect.signature(infer).parameters
