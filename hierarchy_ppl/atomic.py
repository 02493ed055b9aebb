"""Write results so that an interrupted run leaves what was there before."""

import tempfile
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path

from hierarchy_ppl.errors import InputError


@contextmanager
def staged_folder(folder: str | PathLike[str]) -> Iterator[Path]:
    """Yield a scratch folder, whose files move into `folder` once all of them are written.

    Other files in `folder` are left alone. Enter it before long work, to fail early on a bad path.
    """
    target = Path(folder)
    if target.exists() and not target.is_dir():
        raise InputError(f"{target} is a file; name a folder for the output.")
    existed = target.exists()
    target.mkdir(parents=True, exist_ok=True)
    try:
        with tempfile.TemporaryDirectory(dir=target, prefix=".partial-") as scratch:
            yield Path(scratch)
            for path in sorted(path for path in Path(scratch).rglob("*") if path.is_file()):
                destination = target / path.relative_to(scratch)
                destination.parent.mkdir(parents=True, exist_ok=True)
                path.replace(destination)
    finally:
        if not existed and not any(target.iterdir()):
            target.rmdir()


@contextmanager
def staged_file(path: str | PathLike[str]) -> Iterator[Path]:
    """Yield a scratch path, which replaces `path` once it is written."""
    target = Path(path)
    if target.is_dir():
        raise InputError(f"{target} is a folder; name a file for the output.")
    with staged_folder(target.parent) as scratch:
        yield scratch / target.name


def keep_if_possible(path: Path, write: Callable[[Path], object]) -> bool:
    """Write a file that only saves time later. A full disk must not end the work that it guards."""
    try:
        with staged_file(path) as scratch:
            write(scratch)
    except OSError as error:
        message = f"Progress cannot be kept in {path.parent}: {error.strerror}. The run goes on."
        warnings.warn(message, RuntimeWarning, stacklevel=1)
        return False
    return True
