"""Finished jobs on disk: one file each, named by everything that decides its result."""

import hashlib
import json
import warnings
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from importlib import import_module
from importlib.metadata import version
from pathlib import Path
from typing import Any, TypeVar

from hierarchy_ppl.atomic import keep_if_possible
from hierarchy_ppl.errors import InputError, InputWarning

Result = TypeVar("Result")
FORMAT = 2
_PACKAGES = ("hierarchy_ppl", "hierarchy_ppl.inference", "hierarchy_ppl.models")
_LIBRARIES = ("arviz", "jax", "networkx", "numba", "numpy", "numpyro", "scipy")


def as_json(value: Any) -> str:
    return json.dumps(value, sort_keys=True, default=_plain)


def _plain(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else repr(value)  # a state may be anything


def digest(value: Any) -> str:
    return hashlib.sha256(as_json(value).encode()).hexdigest()


@cache
def code_digest() -> str:
    """Of this package's source, which an editable install lets change, and its libraries."""
    folders = [Path(import_module(name).__path__[0]) for name in _PACKAGES]
    files = [path for folder in folders for path in sorted(folder.rglob("*.py"))]
    sources = [hashlib.sha256(path.read_bytes()).hexdigest() for path in files]
    return digest([sources, list(map(version, _LIBRARIES))])


class Store:
    def __init__(self, folder: Path, suffix: str = ".json") -> None:
        if folder.exists() and not folder.is_dir():
            raise InputError(f"{folder} is a file; name a folder for the finished jobs.")
        folder.mkdir(parents=True, exist_ok=True)
        self._folder, self._suffix = folder, suffix

    def load(self, key: str, load: Callable[[Path], Result]) -> Result | None:
        """None if the job has to run, because it is missing or damaged."""
        path = self._path(key)
        if not path.exists():
            return None
        with suppress(ValueError, KeyError, TypeError):
            return load(path)
        warnings.warn(f"{path} is damaged, so its job is run afresh.", InputWarning, stacklevel=1)
        return None

    def save(self, key: str, save: Callable[[Path], object]) -> None:
        keep_if_possible(self._path(key), save)

    def read(self, key: str) -> Any:
        return self.load(key, lambda path: json.loads(path.read_bytes())[key])

    def write(self, key: str, result: Any) -> None:
        self.save(key, lambda path: path.write_text(as_json({key: result})))

    def _path(self, key: str) -> Path:
        """The format is in the name, so another version's file is neither read nor replaced."""
        return self._folder / f"{digest([FORMAT, key])[:32]}{self._suffix}"
