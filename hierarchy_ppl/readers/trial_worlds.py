"""Which world each row of a table of trials is on."""

from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from hierarchy_ppl.readers.routes import Cells
from hierarchy_ppl.readers.source import Source, shown
from hierarchy_ppl.readers.states import plain_spelling
from hierarchy_ppl.readers.table import MISSING, Table, column_key
from hierarchy_ppl.readers.trial_sources import WORLD_COLUMNS, cell_text
from hierarchy_ppl.worlds.several import UNNAMED, Worlds, by_name
from hierarchy_ppl.worlds.world import World


class RowWorlds:
    """Finds each row's world by its column `world`, or else `graph`."""

    def __init__(self, given: Worlds) -> None:
        self._cells = {name: Cells(world) for name, world in by_name(given).items()}
        self.are_named = UNNAMED not in self._cells
        loose = [_loosely(name) for name in self._cells]
        self._loose = dict(zip(loose, self._cells, strict=True))
        if len(self._loose) < len(loose):  # Two names look alike, so only exact ones will do.
            self._loose = {}

    def names(self, table: Table) -> list[str]:
        """A row that names none of the worlds is refused."""
        texts, found = self._look_up(table)
        for row in (row for row, name in enumerate(found) if name is None):
            known = ", ".join(map(shown, list(self._cells)[:5])) + ", ..." * (len(self._cells) > 5)
            fault = f"The world {shown(texts[row])} is not among those given"
            fault = "The world is missing" if texts[row].lower() in MISSING else fault
            raise table.error(row, f"{fault}. Name one of {known}.")
        return [name for name in found if name is not None]

    def cells(self, table: Table) -> list[Cells]:
        """The first world stands in for that of a row with none, which may be no trial at all."""
        first = next(iter(self._cells.values()))
        return [first if name is None else self._cells[name] for name in self._look_up(table)[1]]

    def _look_up(self, table: Table) -> tuple[list[str], list[str | None]]:
        heading = world_heading(table) if self.are_named else None
        if heading is None and len(self._cells) > 1:
            advice = "Add one, or give it in a column mapping."
            raise table.source.error(
                None, f"There are several worlds, but no column world. {advice}"
            )
        if heading is None:
            return [], [*self._cells] * len(table)
        texts = table.column(heading, allow_empty=True)
        known = {t: t if t in self._cells else self._loose.get(_loosely(t)) for t in set(texts)}
        return texts, [known[text] for text in texts]


def world_heading(table: Table) -> str | None:
    return next((name for name in WORLD_COLUMNS if name in table), None)


def frame_worlds(frame: pd.DataFrame, worlds: Mapping[str, World]) -> list[str]:
    """The name of each row's world."""
    header = [name for name in frame.columns if column_key(str(name)) in WORLD_COLUMNS]
    rows = [list(map(cell_text, row)) for row in frame[header].to_numpy(object).tolist()]
    places = [f"row {label}" for label in frame.index]
    return RowWorlds(worlds).names(Table(Source(Path("DataFrame")), ",", header, places, rows))


def without_world(frame: pd.DataFrame) -> pd.DataFrame:
    """Less its column `world`, however that is spelled, to make way for the names as checked."""
    return frame.loc[:, [column_key(str(name)) != "world" for name in frame.columns]]


def _loosely(name: str) -> str:
    """As a spreadsheet or pandas may have rewritten it."""
    text = plain_spelling(name).casefold().removesuffix(".0").removesuffix(",0")
    return text.lstrip("0") or text[-1:] if text.isdecimal() else text
