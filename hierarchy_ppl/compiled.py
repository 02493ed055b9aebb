"""Numba decorators whose disk cache notices edits to neighbouring files."""

import hashlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.extending import register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])


@cache
def _digest(folder: Path) -> str:
    sources = b"".join(path.read_bytes() for path in sorted(folder.glob("*.py")))
    return hashlib.sha256(sources).hexdigest()[:10]


def compiled(function: Function) -> Function:
    """Compile a function that Python calls. It is cached on disk and releases the GIL."""
    # Numba checks only the function's own file, and would keep stale code from the files it
    # calls into. The cache is filed under this name.
    function.__qualname__ += "_" + _digest(Path(function.__code__.co_filename).parent)
    return cast(Function, numba.njit(cache=True, nogil=True, error_model="numpy")(function))


def inner(function: Function) -> Function:
    """Compile a function that only compiled code calls, and that allocates nothing.

    Without Numba's runtime, passing arrays costs no reference counting.
    """
    # Unlike `njit`, this does not compile again for each constant argument.
    return cast(Function, register_jitable(error_model="numpy", _nrt=False)(function))
