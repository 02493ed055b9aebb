"""A file's bytes and text, and messages that point into it."""

import codecs
import gzip
import re
import warnings
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from pathlib import Path

from hierarchy_ppl.errors import InputError, InputWarning
from hierarchy_ppl.limits import ANY_WORLD, SizeLimit

FilePath = str | PathLike[str]

MAX_BYTES = 1_000_000_000
_NOT_TEXT = {
    ".xlsx .xls .ods .numbers": "a spreadsheet. Save the sheet as CSV",
    ".mat": "a MATLAB file. Save it as CSV, with writematrix or writetable",
    ".npy .npz": "a NumPy file. Save it as text, with numpy.savetxt",
}
_CONTROL_BYTE = re.compile(rb"[\x01-\x08]")


class EmptyFileError(InputError):
    """A file holds nothing but white space."""


@dataclass
class InputFile:
    """A file's bytes. `limit` bounds a graph in it, and `locate` finds the line of a place."""

    path: Path
    content: bytes = b""
    encoding: str = "utf-8"
    limit: SizeLimit = ANY_WORLD
    locate: Callable[[str], int] | None = None
    format_is_given: bool = False

    @cached_property
    def text(self) -> str:
        """The content, with every line ending in a line feed."""
        try:
            text = self.content.decode(self.encoding)
        except UnicodeError as error:
            raise self._not_text(self.content.count(b"\n", 0, getattr(error, "start", 0))) from None
        if "\0" in text:
            raise self._not_text(text.count("\n", 0, text.index("\0")))
        text = text.lstrip("\ufeff").rstrip("\x1a").replace("\r\n", "\n").replace("\r", "\n")
        if not text or text.isspace():
            raise EmptyFileError(f"{self.path}: The file is empty.")
        return text

    @property
    def suffix(self) -> str:
        return Path(self.path.name.lower().removesuffix(".gz")).suffix

    @property
    def stem(self) -> str:
        return Path(self.path.name.removesuffix(".gz")).stem

    @contextmanager
    def reading_json(self, where: int | str | None = None) -> Iterator[None]:
        try:
            yield
        except InputError:
            raise
        except (ValueError, RecursionError) as error:
            message = f"This is not valid JSON, and cannot be read: {getattr(error, 'msg', error)}."
            raise self.error(where or getattr(error, "lineno", None), message) from None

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

    def _not_text(self, lines_above: int) -> InputError:
        is_wide = self.content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        if not is_wide and _CONTROL_BYTE.search(self.content):
            return self.error(None, "This is not a text file. Unpack it, or export it as CSV.")
        remedy = "Name its encoding with --encoding, such as cp1252 or utf-16, or save it as UTF-8."
        return self.error(lines_above + 1, f"This is not {self.encoding} text. {remedy}")


def read_source(path: FilePath, encoding: str = "utf-8") -> InputFile:
    source = InputFile(Path(path), encoding=encoding)
    for kind in (kind for suffixes, kind in _NOT_TEXT.items() if source.suffix in suffixes.split()):
        raise source.error(None, f"This is {kind}.")
    try:
        b" ".decode(encoding, "ignore")
    except (LookupError, UnicodeError):
        raise InputError(f"--encoding {encoding!r} is unknown. Try utf-8 or cp1252.") from None
    source.content = _read_bytes(source)
    return source


def _read_bytes(source: InputFile) -> bytes:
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
