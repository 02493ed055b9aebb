"""Run a user's Python file, and report a fault in it by its line, not by a traceback."""

import inspect
import runpy
import traceback
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial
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
    model = inspect.unwrap(model)
    if isinstance(model, partial):
        return constants_of(model.func)
    return getattr(model, "__globals__", {})


def final_subclasses(defined: Mapping[str, Any], base: type) -> list[Any]:
    """Those that a file defines. One that another there extends is only a base."""
    kinds = {each for each in defined.values() if isinstance(each, type) and issubclass(each, base)}
    own = {kind for kind in kinds if kind.__module__ == FILE_MODULE}
    return [kind for kind in own if own.isdisjoint(kind.__subclasses__())]


def is_built_in(kind: type) -> bool:
    """A class of the package reads nothing but its arguments. A user's may read anything."""
    return kind.__module__.startswith("hierarchy_ppl.")


def blaming_own(function: Any) -> AbstractContextManager[None]:
    """`blaming`, if this function is from a user's file."""
    is_users = function.__module__ == FILE_MODULE
    return blaming(function.__code__.co_filename) if is_users else nullcontext()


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
