"""Write tables that are safe to open in a spreadsheet."""

from __future__ import annotations

import re
from numbers import Number
from os import PathLike
from typing import TYPE_CHECKING

from hierarchy_ppl.atomic import staged_file

if TYPE_CHECKING:
    import pandas as pd

__all__ = ["write_csv"]

# Text that already has apostrophes gets one more, so that `unguard` undoes `guard` exactly.
_FORMULA = re.compile(r"'*\s*[=+@-]")
_SIGNED_NUMBER = re.compile(r"[+-][0-9]+(\.[0-9]+)?")


def guard(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    return f"'{text}" if _FORMULA.match(text) and not _SIGNED_NUMBER.fullmatch(text) else text


def unguard(text: str) -> str:
    """Remove the apostrophe that `guard` added."""
    return text[1:] if text.startswith("'") and guard(text[1:]) == text else text


def write_csv(frame: pd.DataFrame, path: str | PathLike[str], *, index: bool = False) -> None:
    """Write `frame` as UTF-8 CSV, whole or not at all; a name ending in .gz is compressed.

    Text that starts with =, +, - or @, in a cell or a heading, gets a leading apostrophe, which
    this package's readers remove. Row labels are written only if `index` is true.

    Examples
    --------
    >>> import pandas as pd, pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "rewards.csv")
    ...     write_csv(pd.DataFrame({"state": ["=A1"], "reward": [-2.5]}), path)
    ...     path.read_text().split()
    ['state,reward', "'=A1,-2.5"]
    """
    safe = frame.reset_index(allow_duplicates=True) if index else frame.copy()
    for position, dtype in enumerate(safe.dtypes):
        if dtype.kind == "O":
            safe.isetitem(position, safe.iloc[:, position].astype(object).map(_guard_value))
    safe.columns = [_guard_value(name) for name in safe.columns]
    with staged_file(path) as scratch:
        # With CRLF line ends, the csv module quotes a cell that holds either character.
        safe.to_csv(scratch, index=False, encoding="utf-8", lineterminator="\r\n")


def _guard_value(value: object) -> object:
    if isinstance(value, Number):
        return value
    text = str(value)
    return value if guard(text) == text else guard(text)
