"""The column `times_ms`, which has the time before each move of a path."""

import math
import re
from collections.abc import Iterable, Sequence
from itertools import pairwise

import numpy as np

from hierarchy_ppl.readers.numerals import parse_number
from hierarchy_ppl.readers.routes import literal_list, unbracketed
from hierarchy_ppl.readers.source import shown
from hierarchy_ppl.readers.table import cell_text
from hierarchy_ppl.readers.trial_report import advice
from hierarchy_ppl.readers.trial_rows import Reading, Record, is_blank
from hierarchy_ppl.readers.trial_sources import has_steps
from hierarchy_ppl.words import counted

Times = tuple[float, ...]

_BETWEEN = re.compile(r"\s*[;|,]\s*|\s+")
_DECIMAL_COMMA = re.compile(r"(?<=[0-9]),(?=[0-9])")
_SPACE_BAR = "32"


def read_times(rows: list[Record], reading: Reading) -> None:
    """Of one table, whose paths have been read."""
    is_given, has_one = "times_ms" in rows[0], has_steps(rows[0].table)
    is_tomovs = {"RTs", "keys", "rt_total_ms"} <= rows[0].keys() and not has_one
    if not is_given and (not is_tomovs or "times_ms" in reading.mapping):
        return
    for row in rows:
        times = _listed(row, "times_ms" if is_given else "RTs", reading)
        if has_one and len(times) > 1:
            raise row.error("A step has one time in times_ms. Write one number, like 1450.5.")
        row["times_ms"] = times if is_given else _of_keys(row, times)


def of_moves(row: Record) -> Times:
    """The row's times, for its path once each state that follows itself has been merged."""
    times, steps, rule = row["times_ms"], list(pairwise(row["path"])), ""
    if all(map(math.isnan, times)):
        return ()
    moves = [place for place, (source, target) in enumerate(steps, 1) if source != target]
    if has_steps(row.table):
        rule = " A step's time is that of the move to its state, so the start's is blank."
        if len(times) > len(steps) and not (steps and times[0] > 0):
            times = times[1:]
    else:
        while len(times) > len(steps) and math.isnan(times[-1]):  # Arrays are padded to one width.
            times = times[:-1]
    if len(times) not in (len(moves), len(steps)):
        raise row.error(
            f"The path has {counted(len(moves), 'move')}, but times_ms has {len(times)}. Give one "
            f"time for each move, with NA for a missing one.{rule} If the column means something "
            f"else, give {advice('times_ms', None)}."
        )
    return _added_up(times, moves) if len(times) == len(steps) else tuple(times)


def _listed(row: Record, heading: str, reading: Reading) -> Times:
    cell = row[heading]
    text = cell_text(cell.tolist() if isinstance(cell, np.ndarray) else cell)
    if is_blank(text):
        return ()
    if (items := literal_list(text)) is None:
        text = unbracketed(text).strip()
        items = _BETWEEN.split(text)
        # Where a spreadsheet writes decimal commas, the path tells them from separators.
        if row.table.separator == ";" and (has_steps(row.table) or len(items) >= len(row["path"])):
            decimals = _BETWEEN.split(_DECIMAL_COMMA.sub(".", text))
            items = decimals if len(decimals) >= len(row["path"]) - 1 else items
    times = []
    for item in items:
        if (time := math.nan if is_blank(item) else parse_number(item)) is None:
            raise row.error(f"In the {heading}: {shown(item)} is no time. Write them like 812 430.")
        reading.note("Took {} below zero to be missing.", "time", time < 0)
        time = round(time * 1000, 6) if reading.time_unit == "s" else time
        times.append(math.nan if time < 0 else time)
    return tuple(times)


def _of_keys(row: Record, times: Times) -> Times:
    """Tomov et al. list the time of each key, and may number those that moved."""
    keys, moves = row["keys"].split(), len(row["path"]) - 1
    if "valid_keys" in row:
        moved = [int(text) for text in row["valid_keys"].split() if text.isdecimal()]
    else:
        is_plain = _SPACE_BAR in keys and keys.index(_SPACE_BAR) == len(keys) - 1
        moved = list(range(1, len(keys))) * is_plain
    is_ordered = all(a < b for a, b in pairwise([0, *moved, len(times) + 1]))
    is_sound = is_ordered and len(moved) == moves and len(keys) == len(times)
    return _added_up(times, moved) if is_sound else ()


def _added_up(times: Sequence[float], moves: Iterable[int]) -> Times:
    """The time before a move includes the keys that did nothing. `moves` count from 1."""
    return tuple(sum(times[after:last]) for after, last in pairwise([0, *moves]))
