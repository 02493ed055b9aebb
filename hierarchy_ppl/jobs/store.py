"""Finished jobs on disk: one JSON file each, named by everything that decides its result."""

import hashlib
import json
from functools import cache
from importlib import import_module
from importlib.metadata import version
from pathlib import Path
from typing import Any

from hierarchy_ppl.atomic import staged_file
from hierarchy_ppl.errors import InputError

FORMAT = 1
_PACKAGES = ("hierarchy_ppl", "hierarchy_ppl.inference", "hierarchy_ppl.models")
_LIBRARIES = ("arviz", "jax", "networkx", "numba", "numpy", "numpyro", "scipy")


def as_json(value: Any) -> str:
    return json.dumps(value, sort_keys=True, default=lambda array: array.tolist())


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
    def __init__(self, folder: Path) -> None:
        if folder.exists() and not folder.is_dir():
            raise InputError(f"{folder} is a file; name a folder for the finished jobs.")
        folder.mkdir(parents=True, exist_ok=True)
        self._folder = folder

    def read(self, key: str) -> Any:
        """None if the job has to run: it is missing, damaged or of an older format."""
        path = self._path(key)
        try:
            record = json.loads(path.read_bytes())
            is_newer, is_current = record["format"] > FORMAT, record["format"] == FORMAT
            result = record["result"] if is_current and record["key"] == key else None
        except (FileNotFoundError, ValueError, KeyError, TypeError):
            return None
        if is_newer:
            raise InputError(
                f"{path} has format {record['format']}, and this version reads up to {FORMAT}. "
                "Upgrade hierarchy-ppl, or keep the jobs in another folder."
            )
        return result

    def write(self, key: str, result: Any) -> None:
        with staged_file(self._path(key)) as scratch:
            scratch.write_text(as_json({"format": FORMAT, "key": key, "result": result}))

    def _path(self, key: str) -> Path:
        return self._folder / f"{key[:32]}.json"
