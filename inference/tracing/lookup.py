"""Find a model by its name or its file."""

import inspect
from collections.abc import Callable, Mapping
from os import PathLike, fspath
from pathlib import Path
from typing import Any, NamedTuple

from hierarchy_ppl import models
from hierarchy_ppl.errors import InputError, ModelError
from hierarchy_ppl.user_files import run_file

ModelFunction = Callable[..., Any]
ModelLike = str | PathLike[str] | ModelFunction
BUILT_IN: dict[str, ModelFunction] = {name: getattr(models, name).model for name in models.__all__}


class Model(NamedTuple):
    name: str
    function: ModelFunction
    path: str  # of the file that it was read from, or empty


def load_model(model: ModelLike | Model) -> Model:
    """A built-in model's name, a Python file that defines `model`, or the function itself."""
    if isinstance(model, Model):
        return model
    if inspect.ismodule(model):
        model = getattr(model, "model", model)
    if callable(model):
        names = [name for name, function in BUILT_IN.items() if function is model]
        own = getattr(model, "__name__", "model")
        # A loaded posterior finds a built-in model by its name.
        return Model(names[0] if names else own + " (own)" * (own in BUILT_IN), model, "")
    text = fspath(model) if isinstance(model, str | PathLike) else repr(model)
    name = text.strip().lower().replace("-", "_")
    if name in BUILT_IN:
        return Model(name, BUILT_IN[name], "")
    if not name.endswith(".py"):
        raise InputError(
            f"There is no model named {text!r}. Use a .py file, or one of: {', '.join(BUILT_IN)}."
        )
    function = run_file(text).get("model")
    if not callable(function):
        raise ModelError(f"{text} defines no function named model.")
    return Model(Path(text).name, function, text)


def check_parameters(model: Model, parameters: Mapping[str, Any]) -> None:
    """Refuse a parameter that the model does not take, naming those that it does."""
    signature = inspect.signature(model.function)
    declared = list(signature.parameters.values())[1:]
    names = [item.name for item in declared if item.kind is not item.VAR_KEYWORD]
    if len(names) < len(declared):
        # The built-in variants hand the rest on to `tomov`. A user's may take anything.
        inherited = list(inspect.signature(models.tomov.model).parameters)[1:]
        others = inherited if model.function in BUILT_IN.values() else list(parameters)
        names = list(dict.fromkeys(names + others))
    for name in parameters:
        if name not in names:
            known = f"It has {', '.join(names)}." if names else "It has none."
            raise InputError(f"The model {model.name} has no parameter {name!r}. {known}")
    try:
        signature.bind(None, **parameters)
    except TypeError as error:
        raise ModelError(f"{model.name} cannot be called as model(world): {error}.") from None
