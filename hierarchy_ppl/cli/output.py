"""What a command prints and writes."""

import argparse
import json
import math
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from hierarchy_ppl.atomic import check_file, check_folder, check_replaceable, staged_results

if TYPE_CHECKING:
    from hierarchy_ppl.posterior import Posterior
    from hierarchy_ppl.posterior.partitions import Array

_MOST_STATES_IN_MATRIX = 500


class Files(NamedTuple):
    """What a command saves: `write(path)` writes `what`, and `tidy()` runs once it is in place."""

    what: str
    path: str
    write: Callable[[str], object]
    tidy: Callable[[], object] = lambda: None


class Destination(NamedTuple):
    """Where the user sent a command's files."""

    path: Path
    results: Sequence[str]  # patterns of the names in a folder, or none if `path` is the file
    command: str
    overwrite: bool

    def check(self) -> None:
        """Refuse now what `write` would refuse after the long work."""
        (check_folder if self.results else check_file)(self.path)
        found = [path for pattern in self.results for path in self.path.glob(pattern)]
        check_replaceable(*self._owner(), found if self.results else [self.path], self.overwrite)

    def write(self, files: Files) -> None:
        with staged_results(*self._owner(), overwrite=self.overwrite) as scratch:
            files.write(str(scratch if self.results else scratch / self.path.name))
        files.tidy()

    def _owner(self) -> tuple[Path, str]:
        if self.results:
            return self.path, self.command
        return self.path.parent, f"{self.command}-{self.path.name}"


def add_out(
    parser: argparse.ArgumentParser, *results: str, flag: str = "--out", **options: Any
) -> None:
    """The flag that names a command's one file, or with `results` the folder for all of them."""
    name = parser.add_argument(flag, **options).dest
    parser.add_argument(
        "--overwrite",
        action="store_true",
        help="also replace files that this command did not write, or that were edited since",
    )
    parser.set_defaults(destination=partial(_destination, name, results))


def _destination(
    name: str, results: Sequence[str], arguments: argparse.Namespace
) -> Destination | None:
    if (path := getattr(arguments, name)) is None:
        return None
    return Destination(Path(path), results, arguments.command, arguments.overwrite)


class Output(NamedTuple):
    """A command's result: `data` for `--json`, and `text` for people."""

    data: dict[str, Any]
    text: str
    files: Files | None = None

    def as_json(self) -> str:
        return json.dumps(_plain(self.data), allow_nan=False)


def coclustering_of(posterior: "Posterior", *, is_upper: bool = False) -> "Array | None":
    """The matrix for `--json`, or None if there is none or it is too large to print."""
    if posterior.world.num_states > _MOST_STATES_IN_MATRIX or (
        is_upper and posterior.upper is None
    ):
        return None
    return (posterior.upper_coclustering() if is_upper else posterior.coclustering()).to_numpy()


def _plain(value: Any) -> Any:
    """Strict JSON has no NaN or infinity, so they become null."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
