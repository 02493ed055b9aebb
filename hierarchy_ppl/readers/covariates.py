"""Read a table of participants, and any table's columns as covariates."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TypeAlias

import pandas as pd

from hierarchy_ppl.errors import InputError
from hierarchy_ppl.readers.numerals import is_number
from hierarchy_ppl.readers.source import FilePath, InputFile, shown
from hierarchy_ppl.readers.table import MISSING, Table, cell_text, column_key, read_table
from hierarchy_ppl.readers.trial_sources import HEADINGS

Participants: TypeAlias = FilePath | pd.DataFrame | Table

_PARTICIPANT = "participant"
_ALIASES = {_PARTICIPANT: (*HEADINGS[_PARTICIPANT], "id")}


def read_participants(source: Participants, encoding: str = "utf-8") -> Table:
    """A row for each, named in a column `participant`, or in a DataFrame's index of that name."""
    if isinstance(source, Table):
        return source
    if not isinstance(source, pd.DataFrame):
        return read_table(source, [_PARTICIPANT], aliases=_ALIASES, encoding=encoding)
    is_new = source.index.name is not None and source.index.name not in source
    frame = source.reset_index() if is_new else source
    table = as_table(frame, "The participants", [f"row {label}" for label in source.index])
    for alias in (alias for alias in (_PARTICIPANT, *_ALIASES[_PARTICIPANT]) if alias in table):
        key = column_key(alias)
        return replace(
            table, header=[_PARTICIPANT if column_key(h) == key else h for h in table.header]
        )
    raise InputError("The participants have no column participant. Add it, with their names.")


def as_table(frame: pd.DataFrame, label: str, places: Sequence[str]) -> Table:
    rows = [list(map(cell_text, row)) for row in frame.to_numpy(object)]
    return Table(InputFile(Path(label)), ",", list(map(str, frame.columns)), places, rows)


def rows_for(table: Table, people: Sequence[str]) -> Table:
    """The row of each of these participants, in their order."""
    places: dict[str, int] = {}
    for row, name in enumerate(table.column(_PARTICIPANT, allow_empty=True)):
        if places.setdefault(name, row) != row and name in people:
            raise table.error(row, f"Participant {shown(name)} has a second row. Keep one.")
    for name in (name for name in people if name not in places):
        message = f"Participant {shown(name)} has no row. Add one, or exclude them."
        raise table.source.error(None, message)
    return table.select([places[name] for name in people])


def covariate(table: Table, name: str, *, is_category: bool = False) -> pd.Series:
    """Numbers, if most of the cells are; and otherwise text."""
    cells = table.column(name, allow_empty=True)
    numeric = {cell for cell in set(cells) if is_number(cell)}
    is_numeric = not is_category and 2 * sum(cell in numeric for cell in cells) >= len(cells)
    for row, cell in enumerate(cells):
        if cell.lower() in MISSING and (is_numeric or cell.lower() != "none"):
            raise table.error(row, f"The {name} is missing. Add it, or exclude the participant.")
    if is_numeric:
        return pd.Series(table.numbers(name))
    spellings: dict[str, str] = {}
    for cell in dict.fromkeys(cells):
        if (first := spellings.setdefault("".join(cell.casefold().split()), cell)) != cell:
            raise table.error(
                cells.index(cell),
                f"The column {name} has both {shown(first)} and {shown(cell)}. Spell them alike, "
                "or if they differ, name them apart.",
            )
    return pd.Series(cells, dtype=object)
