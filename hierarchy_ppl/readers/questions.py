"""A table with a row for each question that participants are to be asked."""

from collections.abc import Sequence
from typing import Any

from hierarchy_ppl.errors import InputError
from hierarchy_ppl.readers.routes import Cells
from hierarchy_ppl.readers.source import FilePath, shown
from hierarchy_ppl.readers.table import read_table
from hierarchy_ppl.worlds.world import World


def read_questions(
    path: FilePath, world: World, columns: Sequence[str], encoding: str
) -> list[dict[str, Any]]:
    """Each cell is a state or a list of states."""
    if not columns:
        raise InputError("This response has no columns that pose it. Leave --questions out.")
    table, cells = read_table(path, columns, encoding=encoding), Cells(world)
    if not table.rows:
        raise table.source.error(None, "The table has no rows. Add one for each question.")
    unused = table.other_columns(*columns)
    table.source.warn(len(unused), "Ignored {} column{}: ", f"{shown(unused)}.")
    questions: list[dict[str, Any]] = [{} for _ in table.rows]
    for name in columns:
        for row, text in enumerate(table.column(name, allow_empty=True)):
            if cells.is_blank(text):
                raise table.error(row, f"A question needs its {name}. Add it or remove the row.")
            try:
                questions[row][name] = cells.read_states(text)
            except InputError as error:
                raise table.error(row, str(error)) from None
    return questions
