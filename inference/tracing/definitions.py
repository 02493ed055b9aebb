"""Find what a name or a file defines, and the keywords that it takes."""

import inspect
from collections.abc import Callable, Mapping
from os import PathLike, fspath
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from hierarchy_ppl import models
from hierarchy_ppl.errors import InputError, ModelError
from hierarchy_ppl.user_files import run_file

if TYPE_CHECKING:
    from hierarchy_ppl.posterior import Posterior

ModelFunction = Callable[..., Any]
ModelLike = str | PathLike[str] | ModelFunction
BUILT_IN: dict[str, ModelFunction] = {name: getattr(models, name).model for name in models.__all__}


class Model(NamedTuple):
    name: str
    function: ModelFunction
    path: str  # of the file that it was read from, or empty


def locate(
    model: ModelLike | Model,
    built_in: Mapping[str, ModelFunction],
    run: Callable[[str], Mapping[str, Any]] = run_file,
) -> tuple[str, Mapping[str, Any], str]:
    """A model's name, all that its file defines, and that file. With no file there is `model`."""
    if isinstance(model, Model):
        return model.name, {"model": model.function}, model.path
    if inspect.ismodule(model):
        model = getattr(model, "model", model)
    if callable(model):
        names = [name for name, function in BUILT_IN.items() if function is model]
        own = getattr(model, "__name__", "model")
        # A loaded posterior finds a built-in model by its name.
        return names[0] if names else own + " (own)" * (own in BUILT_IN), {"model": model}, ""
    text = fspath(model) if isinstance(model, str | PathLike) else repr(model)
    name = text.strip().lower().replace("-", "_")
    if name in built_in:
        return name, {"model": built_in[name]}, ""
    if not name.endswith(".py"):
        raise InputError(
            f"There is no model named {text!r}. Use a .py file, or one of: {', '.join(built_in)}."
        )
    return Path(text).name, run(text), text


def load_model(model: ModelLike | Model) -> Model:
    """A built-in model's name, a Python file that defines `model`, or the function itself."""
    name, defined, path = locate(model, BUILT_IN)
    if not callable(function := defined.get("model")):
        raise ModelError(f"{path} defines no function named model.")
    return Model(name, function, path)


def model_of(posterior: "Posterior", model: ModelLike | None) -> Model:
    """The model that made a posterior: `model` if that is given."""
    model = model or posterior.model_function
    if model is None and posterior.model not in BUILT_IN:
        raise InputError(
            f"A saved posterior holds no code. Pass its model, {posterior.model}, as model= or "
            "--model."
        )
    return load_model(model or posterior.model)


def keywords_of(function: Callable[..., Any]) -> tuple[tuple[str, ...], bool]:
    """Its parameters after the first, and whether it takes any others too."""
    declared = list(inspect.signature(function).parameters.values())[1:]
    names = tuple(each.name for each in declared if each.kind is not each.VAR_KEYWORD)
    return names, len(names) < len(declared)


def parameters_of(function: ModelFunction) -> tuple[tuple[str, ...], bool]:
    """The built-in variants hand other keywords on to `tomov`. A user's may take anything."""
    names, takes_others = keywords_of(function)
    inherited = keywords_of(models.tomov.model)[0] if takes_others else ()
    return (*dict.fromkeys(names + inherited),), takes_others and function not in BUILT_IN.values()


def check_parameters(model: Model, parameters: Mapping[str, Any]) -> None:
    """Refuse a parameter that the model does not take, naming those that it does."""
    names, takes_others = parameters_of(model.function)
    for name in parameters:
        if name not in names and not takes_others:
            known = f"It has {', '.join(names)}." if names else "It has none."
            raise InputError(f"The model {model.name} has no parameter {name!r}. {known}")
    try:
        inspect.signature(model.function).bind(None, **parameters)
    except TypeError as error:
        raise ModelError(f"{model.name} cannot be called as model(world): {error}.") from None
