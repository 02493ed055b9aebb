"""Keep a long run's finished segments on disk, so that running it again resumes it."""

import contextlib
import hashlib
import shutil
import threading
import time
import warnings
from collections.abc import Iterator
from os import PathLike
from pathlib import Path
from typing import Any

import jax
import numpy as np

from hierarchy_ppl.atomic import keep_if_possible
from hierarchy_ppl.errors import InputWarning
from hierarchy_ppl.inference.moves.target import Array
from hierarchy_ppl.jobs.store import code_digest

FORMAT_VERSION = 2
SECONDS_BETWEEN_SAVES = 20.0
Record = dict[str, Array]


class Checkpoints(PathLike[str]):
    """A checkpoint folder that remembers which runs it was given to, for others may share it."""

    def __init__(self, parent: Path) -> None:
        self._parent = parent
        self.own: list[Path] = []

    def __fspath__(self) -> str:
        return str(self._parent)

    def remove_own(self) -> None:
        for folder in self.own:
            shutil.rmtree(folder, ignore_errors=True)
        with contextlib.suppress(OSError):  # it holds other runs, or was never made
            self._parent.rmdir()


def run_folder(parent: str | PathLike[str], identity: Any) -> Path:
    """A folder named for everything that decides the draws, so no other run can resume from it."""
    digest = hashlib.sha256(f"{FORMAT_VERSION} {code_digest()}".encode())
    for leaf in jax.tree.leaves(identity):
        digest.update(leaf.tobytes() if hasattr(leaf, "tobytes") else repr(leaf).encode())
    folder = Path(parent) / f"checkpoint-{digest.hexdigest()[:16]}"
    if isinstance(parent, Checkpoints):
        parent.own.append(folder)
    return folder


class _Journal:
    """One chain's segments in one round. Each file has a state and the draws since the last."""

    def __init__(self, folder: Path, name: str) -> None:
        self._folder, self._name = folder, name
        self._saved_segments = 0
        self._latest: tuple[int, Any] | None = None  # the segments and the state, if not yet saved
        self._unsaved: list[Record] = []

    def replay(self, state_like: Any) -> Iterator[tuple[int, Any, Record]]:
        """Each save's number of finished segments, its state and its draws, up to any damage."""
        paths = sorted(self._folder.glob(f"{self._name}-*.npz"))
        for index, path in enumerate(paths):
            try:
                self._saved_segments, state, record = self._read(path, state_like)
            except MemoryError:
                raise
            except Exception:  # zipfile and NumPy raise many kinds on a damaged file
                message = f"{path} is damaged or follows a gap, so that part is sampled afresh."
                warnings.warn(message, InputWarning, stacklevel=1)
                for unusable in paths[index:]:
                    unusable.unlink(missing_ok=True)
                return
            yield self._saved_segments, state, record

    def _read(self, path: Path, state_like: Any) -> tuple[int, Any, Record]:
        leaves, tree = jax.tree.flatten(state_like)
        with path.open("rb") as file, np.load(file) as saved:
            if saved["follows"] != self._saved_segments:
                raise ValueError("An earlier save is missing.")
            state = jax.tree.unflatten(tree, [saved[f"state{i}"] for i in range(len(leaves))])
            record = {name: saved[f"site{i}"] for i, name in enumerate(saved["names"].tolist())}
            return int(saved["segments"]), state, record

    def note(self, segments: int, state: Any, record: Record) -> None:
        self._latest = segments, state
        self._unsaved += [record] if record else []

    def save(self) -> None:
        if self._latest is None:
            return
        segments, state = self._latest
        names = list(self._unsaved[0]) if self._unsaved else []
        arrays: dict[str, Any] = {f"state{i}": x for i, x in enumerate(jax.tree.leaves(state))}
        for index, name in enumerate(names):
            arrays[f"site{index}"] = np.concatenate([part[name] for part in self._unsaved])
        arrays |= {"version": FORMAT_VERSION, "follows": self._saved_segments, "names": names}
        if keep_if_possible(
            self._folder / f"{self._name}-{segments:09}.npz",
            lambda scratch: np.savez(scratch, segments=segments, **arrays),
        ):
            self._saved_segments, self._latest, self._unsaved = segments, None, []


class Journals(contextlib.AbstractContextManager["Journals"]):
    """All of a run's journals, saved by one clock, since a long run can be many short chains.

    They are also saved if the run is cut short. With no folder, nothing is kept.
    """

    def __init__(self, folder: Path | None = None) -> None:
        self._folder, self._saved_at, self._lock = folder, time.monotonic(), threading.Lock()
        self._open: dict[str, _Journal] = {}
        self._ended: list[_Journal] = []

    def replay(self, name: str, state_like: Any) -> Iterator[tuple[int, Any, Record]]:
        """Open a journal, and give what it has saved."""
        if self._folder is None:
            return iter(())
        with self._lock:
            journal = self._open[name] = _Journal(self._folder, name)
        return journal.replay(state_like)

    def note(self, name: str, segments: int, state: Any, record: Record, *, is_last: bool) -> None:
        if self._folder is None:
            return
        with self._lock:
            self._open[name].note(segments, state, record)
            if is_last:
                self._ended.append(self._open.pop(name))
            if time.monotonic() - self._saved_at >= SECONDS_BETWEEN_SAVES:
                self._save()

    def __exit__(self, failure: object, *_: object) -> None:
        if failure is not None or (self._folder is not None and self._folder.exists()):
            with self._lock:
                self._save()

    def _save(self) -> None:
        for journal in [*self._ended, *self._open.values()]:
            journal.save()
        self._ended, self._saved_at = [], time.monotonic()
