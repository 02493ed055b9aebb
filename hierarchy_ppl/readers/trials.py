"""Read participants' trials into one tidy table, and write such a table."""

import re
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from hierarchy_ppl.errors import InputError, InputWarning
from hierarchy_ppl.readers.routes import Cells
from hierarchy_ppl.readers.source import FilePath, shown
from hierarchy_ppl.readers.state_names import NamesLike, StateNames
from hierarchy_ppl.readers.states import look_alikes
from hierarchy_ppl.readers.table import Table, column_key
from hierarchy_ppl.readers.trial_report import TrialReport
from hierarchy_ppl.readers.trial_rows import NUMBER_COLUMNS, Piece, TrialChecker
from hierarchy_ppl.readers.trial_sources import (
    HEADINGS,
    LIST_COLUMNS,
    STATE_COLUMNS,
    USUAL,
    WORLD_COLUMNS,
    ColumnMapping,
    check_mapping,
    check_one_world,
    file_tables,
    frame_table,
    has_steps,
)
from hierarchy_ppl.readers.trial_steps import as_trial_rows
from hierarchy_ppl.readers.trial_worlds import RowWorlds, frame_worlds, without_world
from hierarchy_ppl.tables import write_csv
from hierarchy_ppl.words import counted
from hierarchy_ppl.worlds.several import UNNAMED, Worlds, by_name

# Codes such as 007, identifiers too long for a float, and lists such as "472 158".
_NOT_A_QUANTITY = re.compile(r"0[0-9]|[0-9]{16}|.* ")
_DIGITS = re.compile(r"([0-9]{1,100})")


def read_trials(
    source: FilePath | pd.DataFrame,
    world: Worlds,
    *,
    columns: ColumnMapping | None = None,
    encoding: str = "utf-8",
    drop_impossible: bool = False,
    keep_unanswered: bool = False,
    names: NamesLike | None = None,
) -> tuple[pd.DataFrame, TrialReport]:
    """Read trials from a table, a jsPsych or PsychoPy export, a folder of them or a DataFrame.

    Parameters
    ----------
    source
        It needs a column `path`, usually with `start` and `goal`, or else `bus_stop`, or `start`,
        `goal` and `subgoal`. Without `participant`, each file is one person; without `trial`, rows
        are in the order in which they happened. A table with `state` in place of `path` has a row
        for each step. If it has goals, a trial's steps are joined; otherwise each is a trial.
    world
        Where the trials took place. Every move must follow one of its edges. Of a mapping of
        several, each trial is on the one that its column `world` names.
    columns
        A mapping from a name used here to your own heading, such as ``{"path": "visited"}``. Map
        a name to None if your column of that name means something else.
    encoding
        The text encoding of the files. It is never guessed.
    drop_impossible
        Drop and report a trial with an impossible move, instead of refusing it.
    keep_unanswered
        Keep a trial that has a start and a goal but no response, such as a timeout; its path is
        its start. The person saw its task, so `fit` and `predict` learn from it without scoring it.
    names
        If each person saw their own names or pictures for the states, and the source holds those:
        the file of trial lists, or a table of `participant`, `state` and `name`. A column `list`
        in the source says whose names apply, where that is not the participant's.

    Returns
    -------
    trials : DataFrame
        Ordered by `participant` (text) and `trial` (integer). `start` and `goal` are the world's
        own labels or None, and `path` is a tuple of them that begins at the start. If the source
        has them: `condition` and `phase` (text); `subgoal` and `bus_stop` (a state or None, on
        rows whose path may be empty); `reward`, `rt_first_ms` and `rt_total_ms` (floats);
        `options` (a tuple of states), `count`, `world` and `press`; and every other column.
    report : TrialReport
        What was dropped or changed. Each of its remarks is also an `InputWarning`.

    Examples
    --------
    >>> from hierarchy_ppl.worlds import builtin
    >>> rows = pd.DataFrame({"subject": ["a"], "start": [6], "goal": [4], "path": ["6 5 4"]})
    >>> trials, report = read_trials(rows, builtin("subway10"))
    >>> trials.loc[0, "path"], str(report)
    ((6, 5, 4), 'Read 1 trial of 1 participant.')
    """
    mapping, worlds, report = check_mapping(columns), RowWorlds(world), TrialReport()
    one_person_each = mapping.get("participant", "") is None
    checker = TrialChecker(worlds, report, drop_impossible, keep_unanswered, one_person_each)
    if isinstance(source, pd.DataFrame):
        label, tables = "DataFrame", [frame_table(source, mapping, worlds.cells)]
    else:
        label, tables = str(source), file_tables(source, mapping, encoding, report)
    if names is not None:
        book = StateNames(names, *by_name(world).values(), encoding=encoding)
        tables = [
            book.mapped_back(table, [*STATE_COLUMNS, *["state"] * has_steps(table)], LIST_COLUMNS)
            for table in tables
        ]
    found = [_trial_rows(table, checker, mapping) for table in tables]
    if not worlds.are_named:
        check_one_world(_world_columns([table for table, _ in found]), label)
    pieces = [
        checker.read(table, rows, expect_names=table.source.path == Path(label))
        for table, rows in found
    ]
    if isinstance(source, pd.DataFrame):
        others = _kept_columns(source, pieces[0])
    else:
        others = _other_columns(pieces)
    others = without_world(others) if worlds.are_named else others
    report.notes += checker.notes()
    if not any(piece.positions for piece in pieces):
        raise InputError(" ".join([f"{label}: There are no usable trials.", *report.remarks()]))
    _check_shared_participants(pieces)

    trials = pd.concat([_usual_columns(pieces), others], axis=1)
    people = sorted(set(trials["participant"]), key=_natural_order)
    ranks = trials["participant"].map({name: rank for rank, name in enumerate(people)})
    trials = trials.iloc[np.lexsort((trials["trial"], ranks))].reset_index(drop=True)
    report.trials, report.participants = len(trials), len(people)
    for kind in (kind for kind in ("participant", "condition", "phase") if kind in trials):
        if twins := look_alikes(trials[kind].dropna().unique()):
            report.notes.append(
                f"Kept {counted(len(twins), 'pair')} of {kind}s with look-alike names apart, "
                f"such as {twins[0]}. Spell each name one way."
            )
    for remark in report.remarks():
        warnings.warn(remark, InputWarning, stacklevel=2)
    return trials, report


def write_trials(
    trials: pd.DataFrame, path: FilePath, world: Worlds, *, names: NamesLike | None = None
) -> None:
    """Write trials as CSV that `read_trials` reads back, whatever the world's labels are.

    A path is its states with spaces between, or a JSON list if any name in the world has more
    than letters, digits, dots, dashes and underscores. A file name ending in .gz is compressed.
    With `names`, as for `read_trials`, states are written as each participant saw them.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> from hierarchy_ppl.worlds import builtin
    >>> row = {"participant": "a", "trial": 1, "start": 6, "goal": 4, "path": (6, 5, 4)}
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     file = pathlib.Path(folder, "trials.csv")
    ...     write_trials(pd.DataFrame([row]), file, builtin("subway10"))
    ...     file.read_text().splitlines()
    ['participant,trial,start,goal,path', 'a,1,6,4,6 5 4']
    """
    if missing := [name for name in ("participant", "trial", *USUAL) if name not in trials]:
        raise InputError(f"The trials have no column {' or '.join(missing)}. Add it.")
    worlds, parts = by_name(world), []
    trials = trials.reset_index(drop=True)
    owners = [UNNAMED] * len(trials) if UNNAMED in worlds else frame_worlds(trials, worlds)
    book = None if names is None else StateNames(names, *worlds.values())
    for owner, rows in trials.groupby(np.array(owners, object)):
        cells, text = Cells(worlds[str(owner)]), rows.copy()
        for name in (name for name in (*STATE_COLUMNS, *LIST_COLUMNS) if name in rows):
            write = cells.write_route if name in LIST_COLUMNS else cells.write_state
            text[name] = ["" if pd.isna(value) is True else write(value) for value in rows[name]]
        parts.append(book.as_seen(text, cells, STATE_COLUMNS, LIST_COLUMNS) if book else text)
    text = pd.concat(parts).sort_index() if parts else trials
    write_csv(text, path)


def _trial_rows(
    table: Table, checker: TrialChecker, mapping: ColumnMapping
) -> tuple[Table, list[int]]:
    """A row for each trial, and their positions in the source."""
    if has_steps(table):
        return as_trial_rows(table, checker, mapping)
    positions = checker.trial_rows(table)
    return table.select(positions), positions


def _kept_columns(frame: pd.DataFrame, piece: Piece) -> pd.DataFrame:
    """A DataFrame's other columns, with their types, and then any that reading has added."""
    header, width = piece.table.header, frame.shape[1]
    others = frame.iloc[piece.positions].reset_index(drop=True).set_axis(header[:width], axis=1)
    if "press" in header[width:]:
        others["press"] = pd.Series(piece.table.optional_numbers("press"), dtype=float)
    return others.drop(columns=[*HEADINGS, ""], errors="ignore")


def _world_columns(tables: Sequence[Table]) -> dict[str, list[str]]:
    values: dict[str, list[str]] = {name: [] for name in WORLD_COLUMNS}
    for table in tables:
        for place, key in enumerate(map(column_key, table.header)):
            if key in values:
                values[key] += [row[place] for row in table.rows]
    return values


def _usual_columns(pieces: Sequence[Piece]) -> pd.DataFrame:
    columns = {}
    for name in ("participant", "trial", "world", *list(HEADINGS)[2:]):
        if any(name in piece.columns for piece in pieces):
            blank = [[None] * len(piece.table) for piece in pieces]
            parts = (
                piece.columns.get(name, none) for piece, none in zip(pieces, blank, strict=True)
            )
            kind = float if name in NUMBER_COLUMNS else None
            dtype = object if name in (*STATE_COLUMNS, *LIST_COLUMNS) else kind
            columns[name] = pd.Series([value for part in parts for value in part], dtype=dtype)
    return pd.DataFrame(columns)


def _other_columns(pieces: Sequence[Piece]) -> pd.DataFrame:
    """Each column as numbers if it holds nothing else in any file, and otherwise as text."""
    found: dict[str, dict[int, Table]] = {}
    for number, piece in enumerate(pieces):
        for place, name in enumerate(piece.table.header):
            if name and name not in HEADINGS:
                while number in found.setdefault(name, {}):
                    name += "_again"
                found[name][number] = piece.table.only(place)
    columns = {}
    for name, tables in found.items():
        parts: dict[int, Any] = {number: _quantities(table) for number, table in tables.items()}
        if None in parts.values():
            parts = {n: [row[0] or None for row in table.rows] for n, table in tables.items()}
        values = [
            value
            for number, piece in enumerate(pieces)
            for value in parts.get(number, [None] * len(piece.table))
        ]
        columns[name] = pd.Series(values, dtype=None if values.count(None) < len(values) else float)
    return pd.DataFrame(columns)


def _quantities(column: Table) -> list[float | None] | None:
    if any(map(_NOT_A_QUANTITY.match, {row[0] for row in column.rows})):
        return None
    try:
        numbers = column.optional_numbers(column.header[0])
    except InputError:
        return None
    return [int(n) if n is not None and n.is_integer() and abs(n) < 1e15 else n for n in numbers]


def _check_shared_participants(pieces: Sequence[Piece]) -> None:
    """One person may have several files, if the trial numbers say which came first."""
    of_trial: dict[tuple[str, int], Table] = {}
    of_person: dict[str, Table] = {}
    for piece in pieces if len(pieces) > 1 else ():
        keys = zip(piece.columns["participant"], piece.columns["trial"], strict=True)
        for row, key in enumerate(keys):
            other = of_person.setdefault(key[0], piece.table)
            if "trial" in other.header and "trial" in piece.table.header:
                other = of_trial.setdefault(key, piece.table)
            if other is not piece.table:
                raise piece.table.error(
                    row,
                    f"Participant {shown(key[0])} is also in {other.source.path.name}. Remove one "
                    "file, change one name, or number the trials on from one file to the next.",
                )


def _natural_order(name: str) -> tuple[list[Any], str]:
    """p2 comes before p10."""
    parts = _DIGITS.split(name)
    return [int(part) if place % 2 else part for place, part in enumerate(parts)], name
