"""A table with a row for each question that participants are to be asked."""

from collections.abc import Sequence
from typing import Any

from hierarchy_ppl.errors import InputError
from hierarchy_ppl.readers.routes import Cells
from hierarchy_ppl.readers.source import FilePath, read_source, shown
from hierarchy_ppl.readers.table import find_table, no_header
from hierarchy_ppl.worlds.world import World


def read_questions(
    path: FilePath, world: World, kinds: Sequence[Sequence[str]], encoding: str
) -> list[dict[str, Any]]:
    """Each row fills the columns of one of the `kinds`, with states or lists of states."""
    if not (kinds := [columns for columns in kinds if columns]):
        raise InputError("This response has no columns that pose it. Leave --questions out.")
    source, cells = read_source(path, encoding), Cells(world)
    tables = (find_table(source, columns) for columns in kinds)
    if (table := next((each for each in tables if each is not None), None)) is None:
        raise no_header(source, kinds[-1])
    if not table.rows:
        raise table.source.error(None, "The table has no rows. Add one for each question.")
    kinds = [columns for columns in kinds if all(name in table for name in columns)]
    names = dict.fromkeys(name for columns in kinds for name in columns)
    unused = table.other_columns(*names)
    table.source.warn(len(unused), "Ignored {} column{}: ", f"{shown(unused)}.")
    questions: list[dict[str, Any]] = [{} for _ in table.rows]
    for name in names:
        for row, text in enumerate(table.column(name, allow_empty=True)):
            try:
                questions[row] |= {} if cells.is_blank(text) else {name: cells.read_states(text)}
            except InputError as error:
                raise table.error(row, str(error)) from None
    for row, question in enumerate(questions):
        for name in min(([n for n in columns if n not in question] for columns in kinds), key=len):
            raise table.error(row, f"A question needs its {name}. Add it or remove the row.")
    return questions
