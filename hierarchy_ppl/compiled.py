"""Numba decorators whose disk cache notices an edit to anything that a function reaches."""

import hashlib
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import suppress
from enum import EnumMeta
from functools import cache
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core.caching import FunctionCache, NullCache
from numba.extending import is_jitted, register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])
# Numba has its own code for what these offer, and does not compile theirs.
_LIBRARIES = {"numba", "numpy", *sys.stdlib_module_names}


def _names_in(code: CodeType) -> set[str]:
    nested = (_names_in(each) for each in code.co_consts if isinstance(each, CodeType))
    return set(code.co_names).union(*nested)


def _look_up(names: list[str], scope: dict[str, Any], within: tuple[str, ...] = ()) -> list[object]:
    """The values of these names, as globals or as attributes of a module that is one."""
    found: list[object] = []
    for name in filter(scope.__contains__, names):
        value = scope[name]
        if not isinstance(value, ModuleType):
            found.append((name, value))
        elif value.__name__.partition(".")[0] in _LIBRARIES or value.__name__ in within:
            found.append((name, value.__name__))
        else:
            found.append(_look_up(names, vars(value), (*within, value.__name__)))
    return found


def _describe(value: Any, seen: list[FunctionType]) -> Iterator[object]:
    """All that Numba takes from a value, down to the code and constants that a function uses.

    It is read from memory, since a file may have been edited after it was imported.
    """
    parts: Any = ()
    if is_jitted(value):
        parts = (value.py_func, sorted(value.targetoptions.items()))
    elif isinstance(value, FunctionType):
        yield value.__module__, value.__qualname__
        if value not in seen and str(value.__module__).partition(".")[0] not in _LIBRARIES:
            seen.append(value)
            cells = [cell.cell_contents for cell in value.__closure__ or ()]
            used = _look_up(sorted(_names_in(value.__code__)), value.__globals__)
            options = getattr(value, "numba_options", None)
            parts = (value.__code__, value.__defaults__, options, cells, used)
    elif isinstance(value, CodeType):
        yield value.co_code, value.co_names, value.co_varnames
        parts = value.co_consts
    elif isinstance(value, np.ndarray):
        yield value.dtype, value.shape, value.tobytes()
    elif isinstance(value, numba.types.BaseTuple):
        parts = (getattr(value, "fields", ()), *getattr(value, "types", ()))
    elif isinstance(value, tuple | list | EnumMeta):
        yield len(value), getattr(value, "_fields", None)
        parts = value
    elif isinstance(value, frozenset):
        yield sorted(map(repr, value))
    else:
        yield value, getattr(value, "_fields", None), getattr(value, "_field_defaults", None)
    for part in parts:
        yield from _describe(part, seen)


@cache
def _warn_of_no_cache() -> None:
    warnings.warn(
        "Compiled code cannot be kept, so every run compiles it again. Set NUMBA_CACHE_DIR to a "
        "folder that can be written to and has room.",
        RuntimeWarning,
        stacklevel=1,
    )


class _Cache(NullCache):
    """Numba's own looks only at the caller's file, and ends the run on a damaged file or full disk.

    It has no public way to change either.
    """

    def __init__(self, dispatcher: Any) -> None:
        self._dispatcher = dispatcher

    def _files(self, sig: Any) -> FunctionCache:
        """Numba's cache, under a name that only this code and these argument types have."""
        function = self._dispatcher.py_func
        digest = hashlib.sha256(Path(function.__code__.co_filename).read_bytes())
        digest.update(repr(list(_describe((self._dispatcher, sig), []))).encode())
        name = f"{function.__name__}_{digest.hexdigest()[:16]}"
        code = function.__code__.replace(co_qualname=name)
        return FunctionCache(FunctionType(code, function.__globals__, closure=function.__closure__))

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            return self._files(sig).load_overload(sig, target_context)
        except Exception:  # unpickling a damaged file can raise anything
            return None

    def save_overload(self, sig: Any, cres: Any) -> None:
        try:
            files = self._files(sig)
            try:
                files.save_overload(sig, cres)
            except Exception:  # it first reads the index, which may be damaged
                files.flush()
                files.save_overload(sig, cres)
        except (OSError, RuntimeError):  # a full disk, or no folder that can be written to
            with suppress(OSError, RuntimeError):
                self._files(sig).flush()  # the index may now name a file that was not replaced
            _warn_of_no_cache()


def compiled(function: Function) -> Function:
    """Compile a function that Python calls. It is cached on disk and releases the GIL."""
    dispatcher: Any = numba.njit(nogil=True, error_model="numpy")(function)
    dispatcher._cache = _Cache(dispatcher)  # as `cache=True` does
    return cast(Function, dispatcher)


def _register(function: Function, forceinline: bool) -> Function:
    options = {"error_model": "numpy", "_nrt": False, "forceinline": forceinline}
    vars(function)["numba_options"] = options
    # Unlike `njit`, this does not compile again for each constant argument.
    return cast(Function, register_jitable(**options)(function))


def inner(function: Function) -> Function:
    """Compile a function that only compiled code calls, and that allocates nothing.

    Without Numba's runtime, passing arrays costs no reference counting.
    """
    return _register(function, forceinline=False)


def inlined(function: Function) -> Function:
    """As `inner`, for one that runs so often that passing it many arrays would cost too much."""
    return _register(function, forceinline=True)
