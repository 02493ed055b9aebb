"""Which world each row of a table of trials is on."""

from collections.abc import Collection, Iterable, Mapping

import pandas as pd

from hierarchy_ppl.errors import InputError
from hierarchy_ppl.readers.source import shown
from hierarchy_ppl.readers.states import loosely
from hierarchy_ppl.readers.table import MISSING, cell_text, column_key
from hierarchy_ppl.readers.trial_report import advice
from hierarchy_ppl.readers.trial_sources import WORLD_COLUMNS
from hierarchy_ppl.worlds.world import World


def world_heading(header: Iterable[str]) -> str | None:
    headings = {column_key(str(heading)): heading for heading in header}
    return next((headings[name] for name in WORLD_COLUMNS if name in headings), None)


def find_world(names: Collection[str], text: str | None) -> str:
    """The name that a cell gives. None stands for a table without the column."""
    if text is None and len(names) > 1:
        remedy = advice("world", "HEADING")
        raise InputError(f"There are several worlds, but no column world. Give {remedy}.")
    if text is None or text in names:
        return text or next(iter(names))
    if len(alike := [name for name in names if loosely(name) == loosely(text)]) == 1:
        return alike[0]
    fault = "is missing" if text.lower() in MISSING else f"{shown(text)} is not among those given"
    raise InputError(f"The world {fault}. Name one of {shown(list(names))}.")


def frame_worlds(frame: pd.DataFrame, worlds: Mapping[str, World]) -> list[str]:
    """The name of each row's world."""
    heading = world_heading(frame.columns)
    texts = [None] * len(frame) if heading is None else list(map(cell_text, frame[heading]))
    names = {text: find_world(worlds, text) for text in dict.fromkeys(texts)}
    return [names[text] for text in texts]


def without_world(frame: pd.DataFrame) -> pd.DataFrame:
    """Less its column `world`, however that is spelled, to make way for the names as checked."""
    return frame.loc[:, [column_key(str(name)) != "world" for name in frame.columns]]
