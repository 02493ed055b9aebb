"""Numba decorators whose disk cache notices edits to neighbouring files."""

import hashlib
import warnings
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import FunctionCache
from numba.extending import register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])
_INNER = {"error_model": "numpy", "_nrt": False}


@cache
def _digest(folder: Path) -> str:
    sources = b"".join(path.read_bytes() for path in sorted(folder.glob("*.py")))
    return hashlib.sha256(sources).hexdigest()[:10]


@cache
def _warn_of_no_cache() -> None:
    warnings.warn(
        "Compiled code cannot be kept, so every run compiles it again. Set NUMBA_CACHE_DIR to a "
        "folder that can be written to and has room.",
        RuntimeWarning,
        stacklevel=1,
    )


class _Cache(FunctionCache):
    """Numba's own ends the run if the disk is full."""

    def save_overload(self, sig: Any, data: Any) -> None:
        try:
            super().save_overload(sig, data)
        except OSError:
            with suppress(OSError):
                self.flush()  # the index may now name a file that was not replaced
            _warn_of_no_cache()


def compiled(function: Function) -> Function:
    """Compile a function that Python calls. It is cached on disk and releases the GIL."""
    # Numba checks only the function's own file, and would keep stale code from the files it
    # calls into. The cache is filed under this name.
    function.__qualname__ += "_" + _digest(Path(function.__code__.co_filename).parent)
    dispatcher: Any = numba.njit(nogil=True, error_model="numpy")(function)
    try:
        dispatcher._cache = _Cache(function)  # as `cache=True` does
    except RuntimeError:  # Numba found no folder that it can write to
        _warn_of_no_cache()
    return cast(Function, dispatcher)


def inner(function: Function) -> Function:
    """Compile a function that only compiled code calls, and that allocates nothing.

    Without Numba's runtime, passing arrays costs no reference counting.
    """
    # Unlike `njit`, this does not compile again for each constant argument.
    return cast(Function, register_jitable(**_INNER, forceinline=False)(function))


def inlined(function: Function) -> Function:
    """As `inner`, for one that runs so often that passing it many arrays would cost too much."""
    return cast(Function, register_jitable(**_INNER, forceinline=True)(function))
