"""Run a user's Python file, and report a fault in it by its line, not by a traceback."""

import inspect
import runpy
import traceback
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial, update_wrapper
from pathlib import Path
from typing import Any

from hierarchy_ppl.errors import InputError, ModelError

FILE_MODULE = "_user_file"  # the `__module__` of what a file defines


def run_file(path: str) -> dict[str, Any]:
    """The names that it defines."""
    if not Path(path).is_file():
        raise InputError(f"{path}: there is no such file.")
    with blaming(path):
        return runpy.run_path(path, run_name=FILE_MODULE)


def constants_of(model: Callable[..., Any]) -> Mapping[str, Any]:
    """What a model's file sets beside it, such as `THEORY`."""
    if hasattr(model, "_constants"):
        return model._constants
    model = inspect.unwrap(model)
    if isinstance(model, partial):
        return constants_of(model.func)
    return getattr(model, "__globals__", {})


def with_constants(model: Callable[..., Any], defined: Mapping[str, Any]) -> Callable[..., Any]:
    """A file may import its model. What it sets then overrides the model's own file."""
    if getattr(model, "__module__", None) == FILE_MODULE:
        return model
    adopted = update_wrapper(partial(model), model)
    vars(adopted)["_constants"] = {**constants_of(model), **defined}
    return adopted


@contextmanager
def blaming(path: str) -> Iterator[None]:
    """Turn an exception from the code in a user's file into a refusal that names the line."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [frame.lineno for frame in frames if frame.filename == path]
        message = str(error).strip().partition("\n")[0]
        if isinstance(error, SyntaxError) and error.filename in (path, None):
            lines, message = [error.lineno or 1], error.msg
        if not lines:
            raise
        raise ModelError(f"{path}, line {lines[-1]}: {type(error).__name__}: {message}") from error
