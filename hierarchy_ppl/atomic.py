"""Write results whole or not at all, and never over a file that is someone else's."""

import hashlib
import json
import os
import secrets
import shutil
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import takewhile
from os import PathLike
from pathlib import Path

from hierarchy_ppl.errors import InputError

RECEIPTS = ".hierarchy-ppl"  # beside the results: what each writer left there, with checksums


def check_folder(folder: str | PathLike[str]) -> list[Path]:
    """Refuse a folder that cannot be written, and return those on the way that are yet to be made.

    It leaves nothing behind, so it can come before long work.
    """
    chain = [Path(folder), *Path(folder).parents]
    missing = list(takewhile(lambda path: not path.exists(), chain))
    if missing == chain:
        raise InputError(f"There is no drive {chain[-1]}; name another place for the output.")
    nearest = chain[len(missing)]
    if not nearest.is_dir():
        raise InputError(f"{nearest} is a file; name a folder for the output.")
    try:
        _new_folder(nearest).rmdir()  # `os.access` knows nothing of Windows' permissions
    except OSError as error:
        raise InputError(
            f"{nearest} cannot be written to ({error.strerror}); name another place for the output."
        ) from None
    return missing


def check_file(path: str | PathLike[str]) -> None:
    """As `check_folder`, for a file."""
    if Path(path).is_dir():
        raise InputError(f"{path} is a folder; name a file for the output.")
    check_folder(Path(path).parent)


def check_replaceable(folder: Path, writer: str, paths: Iterable[Path], overwrite: bool) -> None:
    """Refuse to replace a file that is not just as this writer left it, unless it is empty."""
    own = _own_files(folder, writer)
    for path in sorted(filter(Path.exists, paths)):
        if not path.is_file():
            raise InputError(f"{path} is not a plain file; name another place for the output.")
        if not overwrite and path not in own and path.stat().st_size:
            raise InputError(
                f"{path} would be replaced, and it is not this command's own unedited result. "
                "Name another place for the output, or on the command line add --overwrite."
            )


@contextmanager
def staged_results(
    folder: str | PathLike[str], writer: str, *, overwrite: bool = False
) -> Iterator[Path]:
    """Yield a scratch folder, whose files then take the place of this writer's earlier ones.

    Other files in `folder` are left alone. With `overwrite`, those in the way are replaced too.
    """
    target = Path(folder)
    with _scratch_in(target) as scratch:
        yield scratch
        shutil.rmtree(scratch / RECEIPTS, ignore_errors=True)  # of a writer within this one
        new = {path.relative_to(scratch): path for path in scratch.rglob("*") if path.is_file()}
        check_replaceable(target, writer, (target / name for name in new), overwrite)
        checksums = {name.as_posix(): _checksum(path) for name, path in new.items()}
        (scratch / RECEIPTS).mkdir()
        _receipt(scratch, writer).write_text(json.dumps(checksums, sort_keys=True))
        moves = {target / name: path for name, path in new.items()}
        moves[_receipt(target, writer)] = _receipt(scratch, writer)
        _exchange({*filter(os.path.lexists, moves), *_own_files(target, writer)}, moves, target)


@contextmanager
def staged_file(path: str | PathLike[str]) -> Iterator[Path]:
    """Yield a scratch path, which replaces `path` once it is written."""
    target = Path(path)
    check_file(target)
    with _scratch_in(target.parent) as scratch:
        yield scratch / target.name
        (scratch / target.name).replace(target)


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


def _new_folder(parent: Path) -> Path:
    # On Windows, files from a folder of `tempfile` could be opened by their owner alone.
    folder = parent / f".partial-{secrets.token_hex(4)}"
    folder.mkdir()
    return folder


@contextmanager
def _scratch_in(folder: Path) -> Iterator[Path]:
    missing = check_folder(folder)
    try:
        with ExitStack() as stack:
            folder.mkdir(parents=True, exist_ok=True)
            scratch = _new_folder(folder)
            stack.callback(shutil.rmtree, scratch, ignore_errors=True)
            yield scratch
    finally:
        with suppress(OSError):  # only empty ones go
            for made in missing:
                made.rmdir()


def _exchange(old: set[Path], new: dict[Path, Path], folder: Path) -> None:
    """Set the old files aside and move each new one to its key, or else put everything back."""
    aside = _new_folder(folder)
    try:
        with ExitStack() as undo:
            for number, path in enumerate(sorted(old)):
                try:
                    undo.callback(path.replace(aside / f"{number}-{path.name}").replace, path)
                except PermissionError as error:
                    cause = f"{path} is open in another program, or is protected"
                    raise PermissionError(error.errno, cause) from error
            for path, source in new.items():
                path.parent.mkdir(parents=True, exist_ok=True)
                undo.callback(source.replace(path).unlink)
            undo.pop_all()
        shutil.rmtree(aside, ignore_errors=True)
    finally:
        with suppress(OSError):  # it stays if a file could not be put back
            aside.rmdir()


def _receipt(folder: Path, writer: str) -> Path:
    return folder / RECEIPTS / f"{writer}.written"


def _checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _own_files(folder: Path, writer: str) -> set[Path]:
    try:
        listed = json.loads(_receipt(folder, writer).read_bytes())
    except (OSError, ValueError):
        return set()
    sums = {folder / name: checksum for name, checksum in listed.items()}
    return {path for path in sums if path.is_file() and _checksum(path) == sums[path]}
