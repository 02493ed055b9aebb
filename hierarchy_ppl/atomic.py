"""Write results so that an interrupted run leaves what was there before."""

import os
import tempfile
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from itertools import takewhile
from os import PathLike
from pathlib import Path

from hierarchy_ppl.errors import InputError


def check_folder(folder: str | PathLike[str]) -> list[Path]:
    """Refuse a folder that cannot be written, and return those on the way that are yet to be made.

    It writes nothing, so it can come before long work.
    """
    chain = [Path(folder), *Path(folder).parents]
    missing = list(takewhile(lambda path: not path.exists(), chain))
    nearest = chain[len(missing)]
    if not nearest.is_dir():
        raise InputError(f"{nearest} is a file; name a folder for the output.")
    if not os.access(nearest, os.W_OK | os.X_OK):
        raise InputError(f"{nearest} cannot be written to; name another place for the output.")
    return missing


def check_file(path: str | PathLike[str]) -> None:
    """As `check_folder`, for a file."""
    if Path(path).is_dir():
        raise InputError(f"{path} is a folder; name a file for the output.")
    check_folder(Path(path).parent)


@contextmanager
def staged_folder(folder: str | PathLike[str]) -> Iterator[Path]:
    """Yield a scratch folder, whose files move into `folder` once all of them are written.

    Other files in `folder` are left alone.
    """
    target, missing = Path(folder), check_folder(folder)
    try:
        target.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=target, prefix=".partial-") as scratch:
            yield Path(scratch)
            for path in sorted(path for path in Path(scratch).rglob("*") if path.is_file()):
                destination = target / path.relative_to(scratch)
                destination.parent.mkdir(parents=True, exist_ok=True)
                path.replace(destination)
    finally:
        with suppress(OSError):  # only empty ones go
            for made in missing:
                made.rmdir()


@contextmanager
def staged_file(path: str | PathLike[str]) -> Iterator[Path]:
    """Yield a scratch path, which replaces `path` once it is written."""
    target = Path(path)
    check_file(target)
    with staged_folder(target.parent) as scratch:
        yield scratch / target.name


def keep_if_possible(path: Path, write: Callable[[Path], object]) -> bool:
    """Write a file that only saves time later. A full disk must not end the work that it guards."""
    try:
        with staged_file(path) as scratch:
            write(scratch)
    except (OSError, InputError) as error:
        cause = getattr(error, "strerror", error)
        message = f"The run goes on, but its progress cannot be kept in {path.parent}: {cause}"
        warnings.warn(message, RuntimeWarning, stacklevel=1)
        return False
    return True
