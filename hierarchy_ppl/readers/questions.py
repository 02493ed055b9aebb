"""A table with a row for each question that participants are to be asked."""

from collections.abc import Sequence
from typing import Any

from hierarchy_ppl.errors import InputError
from hierarchy_ppl.readers.routes import Cells
from hierarchy_ppl.readers.source import FilePath, read_source
from hierarchy_ppl.readers.table import column_key, find_table, no_header
from hierarchy_ppl.worlds.world import World


def read_questions(
    path: FilePath, world: World, columns: Sequence[str], encoding: str
) -> list[dict[str, Any]]:
    """Each cell is a state or a list of states."""
    source, cells = read_source(path, encoding), Cells(world)
    if (table := find_table(source, list(columns), {})) is None:
        raise no_header(source, list(columns))
    places = {name: list(map(column_key, table.header)).index(column_key(name)) for name in columns}
    questions = []
    for position, row in enumerate(table.rows):
        try:
            questions.append(
                {name: cells.read_states(row[place]) for name, place in places.items()}
            )
        except InputError as error:
            raise table.error(position, str(error)) from None
        if None in questions[-1].values():
            raise table.error(position, f"A question needs {' and '.join(columns)}.")
    return questions
