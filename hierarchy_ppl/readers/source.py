"""A file's text, and messages that point into it."""

import gzip
import warnings
import zlib
from collections.abc import Callable
from os import PathLike
from pathlib import Path
from typing import NamedTuple

from hierarchy_ppl.errors import InputError, InputWarning

FilePath = str | PathLike[str]

MAX_BYTES = 1_000_000_000
_SPREADSHEETS = (".xlsx", ".xls", ".ods", ".numbers")


class EmptyFileError(InputError):
    """A file holds nothing but white space."""


class Source(NamedTuple):
    """A text file, with every line ending in a line feed. `locate` finds the line of a place."""

    path: Path
    text: str
    locate: Callable[[str], int] | None = None

    @property
    def suffix(self) -> str:
        return Path(self.path.name.lower().removesuffix(".gz")).suffix

    def error(self, where: int | str | None, message: str) -> InputError:
        """A refusal at a line number, at a place such as "edge 3", or of the whole file."""
        if isinstance(where, str) and self.locate:
            where = f"line {self.locate(where)}, {where}"
        place = f", line {where}" if isinstance(where, int) else f", {where}" if where else ""
        return InputError(f"{self.path}{place}: {message}")

    def warn(self, count: int, message: str, detail: str = "") -> None:
        """Warn unless `count` is 0. The two {} of `message` take the count and a plural s."""
        if count:
            text = message.format(f"{count:,}", "" if count == 1 else "s")
            warnings.warn(f"{self.path}: {text}{detail}", InputWarning, stacklevel=3)


def read_source(path: FilePath, encoding: str = "utf-8") -> Source:
    source = Source(Path(path), "")
    if source.suffix in _SPREADSHEETS:
        raise source.error(None, "This is a spreadsheet. Save the sheet as CSV.")
    content = _read_bytes(source)
    remedy = "Name its encoding with --encoding, such as cp1252 or utf-16, or save it as UTF-8."
    try:
        text = content.decode(encoding)
    except LookupError:
        raise InputError(f"--encoding {encoding!r} is unknown. Try utf-8 or cp1252.") from None
    except UnicodeError as error:
        line = content.count(b"\n", 0, getattr(error, "start", 0)) + 1
        raise source.error(line, f"This is not {encoding} text. {remedy}") from None
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise source.error(line, f"This is not {encoding} text. {remedy}")
    text = text.lstrip("\ufeff").rstrip("\x1a").replace("\r\n", "\n").replace("\r", "\n")
    if not text or text.isspace():
        raise EmptyFileError(f"{source.path}: The file is empty.")
    return source._replace(text=text)


def _read_bytes(source: Source) -> bytes:
    opener = gzip.open if source.path.suffix.lower() == ".gz" else open
    try:
        if source.path.stat().st_size <= MAX_BYTES:
            with opener(source.path, "rb") as file:
                content = file.read(MAX_BYTES + 1)
            if len(content) <= MAX_BYTES:
                return content
    except (OSError, EOFError, ValueError, zlib.error) as error:
        reason = getattr(error, "strerror", None) or error
        raise source.error(None, f"Cannot read the file ({reason}).") from None
    raise source.error(None, f"Files are limited to {MAX_BYTES:,} bytes.")


def shown(text: object) -> str:
    """Users' text, quoted and short enough for a one-line message."""
    quoted = repr(text)
    return quoted if len(quoted) <= 80 else f"{quoted[:77]}..."
