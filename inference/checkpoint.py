"""Keep a long run's finished segments on disk, so that running it again resumes it."""

import hashlib
import time
from collections.abc import Iterator
from os import PathLike
from pathlib import Path
from typing import Any

import jax
import numpy as np

from hierarchy_ppl import __version__
from hierarchy_ppl.atomic import staged_file
from hierarchy_ppl.inference.moves.target import Array

FORMAT_VERSION = 1
SECONDS_BETWEEN_SAVES = 20.0
Record = dict[str, Array]


def run_folder(parent: str | PathLike[str], identity: Any) -> Path:
    """A folder named for everything that decides the draws, so no other run can resume from it."""
    digest = hashlib.sha256(f"{FORMAT_VERSION} {__version__}".encode())
    for leaf in jax.tree.leaves(identity):
        digest.update(leaf.tobytes() if isinstance(leaf, np.ndarray) else repr(leaf).encode())
    return Path(parent) / f"checkpoint-{digest.hexdigest()[:16]}"


class Journal:
    """One chain's segments in one round. Each file has a state and the draws since the last."""

    def __init__(self, folder: Path | None, name: str) -> None:
        self._folder, self._name = folder, name
        self._saved_at = time.monotonic()
        self._unsaved: list[Record] = []

    def replay(self, state_like: Any) -> Iterator[tuple[int, Any, Record]]:
        """Each save's number of finished segments, its state and its draws."""
        leaves, tree = jax.tree.flatten(state_like)
        for path in sorted(self._folder.glob(f"{self._name}-*.npz")) if self._folder else []:
            with np.load(path) as saved:
                state = jax.tree.unflatten(tree, [saved[f"state{i}"] for i in range(len(leaves))])
                record = {name: saved[f"site{i}"] for i, name in enumerate(saved["names"].tolist())}
                yield int(saved["segments"]), state, record

    def note(self, segments: int, state: Any, record: Record, *, is_last: bool) -> None:
        if self._folder is None:
            return
        self._unsaved += [record] if record else []
        is_due = time.monotonic() - self._saved_at >= SECONDS_BETWEEN_SAVES
        if not is_due and not (is_last and self._folder.exists()):
            return
        names = list(self._unsaved[0]) if self._unsaved else []
        arrays: dict[str, Any] = {f"state{i}": x for i, x in enumerate(jax.tree.leaves(state))}
        for index, name in enumerate(names):
            arrays[f"site{index}"] = np.concatenate([part[name] for part in self._unsaved])
        with staged_file(self._folder / f"{self._name}-{segments:09}.npz") as path:
            np.savez(path, version=FORMAT_VERSION, segments=segments, names=names, **arrays)
        self._saved_at, self._unsaved = time.monotonic(), []
