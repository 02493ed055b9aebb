"""The table of what states look like."""

from typing import Any

from hierarchy_ppl.errors import InputError
from hierarchy_ppl.readers.numerals import is_number
from hierarchy_ppl.readers.source import FilePath, shown
from hierarchy_ppl.readers.states import look_alikes, plain_spelling, state_column
from hierarchy_ppl.readers.table import MISSING, Table, are_row_numbers, column_key, read_table
from hierarchy_ppl.worlds.features import CATEGORY, NUMBER, name_and_kind
from hierarchy_ppl.worlds.topology import State
from hierarchy_ppl.worlds.world import World


def with_features(world: World, path: FilePath, encoding: str) -> World:
    """`world` with a table of `state`, then a column for each feature. A blank is missing."""
    table = read_table(path, ("state",), aliases={"state": ["node"]}, encoding=encoding)
    before = table.header[: list(map(column_key, table.header)).index("state")]
    row_names = [h for h in before if h and are_row_numbers(table.column(h, allow_empty=True))]
    table.source.warn(len(row_names), "Took {} column{} for row names: ", shown(row_names))
    if not (headings := table.other_columns("state", *row_names)):
        raise table.source.error(None, "The table needs a column for a feature, beside state.")
    table.source.warn(len(table) == 0, "The table has a header but no rows.")
    columns = [_column(table, heading) for heading in headings]
    rows: dict[State, dict[str, Any]] = {}
    for row, state in enumerate(state_column(table, "state", world)):
        values = {heading: column[row] for heading, column in zip(headings, columns, strict=True)}
        if rows.setdefault(state, values) != values:
            raise table.error(
                row, f"State {shown(state)} already has other features. Keep one row."
            )
    table.source.warn(len(table) - len(rows), "Merged {} repeated row{}.")
    try:
        return world.replace(features=rows)
    except InputError as error:
        raise table.source.error(None, str(error)) from None


def _column(table: Table, heading: str) -> list[Any]:
    name, kind = name_and_kind(heading)
    cells = table.column(heading, allow_empty=True)
    filled = [cell for cell in cells if cell.lower() not in MISSING]
    words = [cell for cell in filled if not is_number(cell)]
    if kind == NUMBER or (kind is None and filled and not words):
        numbers = table.optional_numbers(heading)
        # By value, since spreadsheets write 1.0 as 1, and pandas writes 1 as 1.0 beside a blank.
        if any(number and not number.is_integer() for number in numbers):
            return numbers
        return [None if number is None else int(number) for number in numbers]
    if kind is None and 0 < 2 * len(words) <= len(filled):
        raise table.error(
            cells.index(words[0]),
            f"The {name} {shown(words[0])} stands among numbers. Leave a missing value blank, "
            f"or head the column {name}:{CATEGORY}.",
        )
    # "none" is a likely category, as in a column of landmarks.
    texts = [
        plain_spelling(cell) if cell.lower() not in MISSING - {"none"} else "" for cell in cells
    ]
    marks = sum(bool(cell) and not text for cell, text in zip(cells, texts, strict=True))
    table.source.warn(marks, "Took {} cell{} such as NA for missing, in ", f"{shown(name)}.")
    fault = [f"has the like categories {pair}" for pair in look_alikes(dict.fromkeys(texts))]
    if len(filled) > 4 and len(set(filled)) == len(filled):
        fault.append("has another value for each state, as names or numbers with units do")
    if kind is None and fault:
        message = f"The column {shown(name)} {fault[0]}. Mend it, or head it {name}:{CATEGORY}."
        raise table.source.error(None, message)
    return texts
