"""Read participants' trials into one tidy table, and write such a table."""

import re
import warnings
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import chain, product
from pathlib import Path
from typing import Any, Literal

import pandas as pd
from pandas.api.types import is_list_like

from hierarchy_ppl.errors import InputError, InputWarning
from hierarchy_ppl.readers import trial_checks as checks
from hierarchy_ppl.readers import trial_sources as sources
from hierarchy_ppl.readers.routes import Cells
from hierarchy_ppl.readers.source import FilePath
from hierarchy_ppl.readers.state_names import NamesLike, StateNames
from hierarchy_ppl.readers.states import grouped, look_alikes
from hierarchy_ppl.readers.table import cell_text, column_key
from hierarchy_ppl.readers.trial_judgements import read_judgements
from hierarchy_ppl.readers.trial_report import TrialReport
from hierarchy_ppl.readers.trial_rows import TIMES, Reading, Record, numbers
from hierarchy_ppl.readers.trial_sources import HEADINGS, LIST_COLUMNS, STATE_COLUMNS, USUAL
from hierarchy_ppl.readers.trial_steps import as_trials
from hierarchy_ppl.readers.trial_times import read_times
from hierarchy_ppl.readers.trial_worlds import frame_worlds, world_heading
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
    columns: Mapping[str, str | None] | None = None,
    where: Mapping[str, Any] | None = None,
    time_unit: Literal["ms", "s"] | None = None,
    press_key: str | None = None,
    encoding: str = "utf-8",
    drop_impossible: bool = False,
    keep_unanswered: bool = True,
    names: NamesLike | None = None,
    questions: Mapping[str, Sequence[str]] | None = None,
) -> tuple[pd.DataFrame, TrialReport]:
    """Read trials from a table, a jsPsych or PsychoPy export, a folder of them or a DataFrame.

    Parameters
    ----------
    source
        It needs a column `path`, usually with `start` and `goal`, or else `bus_stop`, or `start`,
        `goal` and `subgoal`. Without `participant`, each file is one person; without `trial`, rows
        are in the order in which they happened. A table with `state` in place of `path` has a row
        for each step. If it has goals, a trial's steps are joined; otherwise each is a trial.
        Judgements may stand between trials or steps: `cue`, `options` and `choice`; `cue`, `target`
        and `answer`; or `start`, `goal`, `target` and `answer`. A step whose `phase` is scrambled,
        or whose column `scrambled` says yes, is a walk of one state.
    world
        Where the trials took place. Every move must follow one of its edges. Of a mapping of
        several, each trial is on the one that its column `world` names.
    columns
        A mapping from a name used here to your own heading, such as ``{"path": "visited"}``. Map
        a name to None if your column of that name means something else.
    where
        Read only the rows that have these values, as in ``{"screen": "probe", "run": [1, 2]}``.
    time_unit
        The unit of the times. By default it is milliseconds, and seconds are refused.
    press_key
        The key that marks a boundary, if the column `press` has several; or yes in `answer`.
    encoding
        The text encoding of the files. It is never guessed.
    drop_impossible
        Drop and report a trial with an impossible move, instead of refusing it.
    keep_unanswered
        Keep a trial that has a start and a goal but no response, such as a timeout; its path is
        its start. `fit` and `predict` learn from its task, and do not score it.
    names
        If each person saw their own names or pictures for the states, and the source holds those:
        the file of trial lists, or a table of `participant`, `state` and `name`. A column `list`
        in the source says whose names apply, where that is not the participant's.
    questions
        For another response: its column of answers, with the columns that pose its question, as
        in ``{"choice": ["options"]}``. Their cells are read as states or lists of states, and a
        row that has them needs no path. `fit` gives this itself.

    Returns
    -------
    trials : DataFrame
        Ordered by `participant` (text) and `trial` (integer). `start` and `goal` are the world's
        own labels or None, and `path` is a tuple of them that begins at the start. If the source
        has them: `condition` and `phase` (text); `subgoal` and `bus_stop` (a state or None, on
        rows whose path may be empty); `reward`, `rt_first_ms` and `rt_total_ms` (floats);
        `options` (a tuple of states), `count`, `world` and `press`; `times_ms` (a tuple with a
        float for each move, or empty); `cue`, `target` and `choice` (a state or None) and `answer`
        ("yes", "no" or None), on rows whose path is empty; and every other column.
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
    if time_unit not in (None, "ms", "s") or not isinstance(where or {}, Mapping):
        raise InputError('time_unit is "ms" or "s", and where maps headings to their values.')
    questions, worlds = dict(questions or {}), by_name(world)
    mapping = sources.check_mapping(columns or {}, chain(questions, *questions.values()))
    frame = source if isinstance(source, pd.DataFrame) else None
    cells = {name: Cells(each, labels=frame is not None) for name, each in worlds.items()}
    book = None if names is None else StateNames(names, *worlds.values(), encoding=encoding)
    options = time_unit, press_key, drop_impossible, questions
    reading = Reading(cells, mapping, where or {}, book, *options)
    report = reading.report
    if isinstance(source, pd.DataFrame):
        label, tables = "DataFrame", [sources.frame_table(source, mapping)]
    else:
        label, tables = str(source), sources.file_tables(source, mapping, encoding, report)
    sources.check_mapped(tables, mapping, label)
    people = _read_people(list(filter(None, map(reading.trial_rows, tables))), reading, label)
    rows = checks.usable(list(chain(*people)), reading, keep_unanswered)
    report.notes += [
        text.replace("{}", counted(n, noun)) for (text, noun), n in reading.changes.items() if n
    ]
    if not rows:
        raise InputError(" ".join([f"{label}: There are no usable trials.", *report.remarks()]))
    trials = _as_frame(rows, frame, UNNAMED not in worlds, mapping.own)
    report.trials, report.participants = len(trials), trials["participant"].nunique()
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
    trials: pd.DataFrame,
    path: FilePath,
    world: Worlds,
    *,
    names: NamesLike | None = None,
    questions: Mapping[str, Sequence[str]] | None = None,
) -> None:
    """Write trials as CSV that `read_trials` reads back, whatever the world's labels are.

    A path is its states with spaces between, or a JSON list if any name in the world has more
    than letters, digits, dots, dashes and underscores. A file name ending in .gz is compressed.
    With `names`, as for `read_trials`, states are written as each participant saw them. Give
    `questions` too, if another response has columns of its own.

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
    worlds, text = by_name(world), trials.reset_index(drop=True)
    cells = {name: Cells(each) for name, each in worlds.items()}
    owners = [UNNAMED] * len(text) if UNNAMED in worlds else frame_worlds(text, worlds)
    book = None if names is None else StateNames(names, *worlds.values())

    def written(is_list: bool, owner: str, person: Any, value: Any) -> str:
        if pd.isna(value) is True:
            return ""
        if book is not None:
            return book.written(worlds[owner], person, value if is_list else [value], is_list)
        return cells[owner].write_route(value) if is_list else cells[owner].write_state(value)

    def written_own(owner: str, person: Any, value: Any) -> Any:
        """An answer such as "yes" is no state, and stays as it is."""
        is_state = value in worlds[owner].graph and not isinstance(value, bool)
        is_list = not is_state and isinstance(value, list | tuple)
        return written(is_list, owner, person, value) if is_state or is_list else value

    mapping = sources.check_mapping({}, chain(questions or {}, *(questions or {}).values()))
    judged = sources.judged_columns(list(text), text.itertuples(index=False), mapping)
    people = text["list" if "list" in text else "participant"]
    for name in (name for name in (*STATE_COLUMNS, *LIST_COLUMNS) if name in text):
        rows = zip(owners, people, text[name], strict=True)
        text[name] = [written(name in LIST_COLUMNS, *row) for row in rows]
    for name in text.columns.intersection([*mapping.own, *{*judged} - {"answer"}]):
        text[name] = list(map(written_own, owners, people, text[name]))
    if "times_ms" in text:
        text["times_ms"] = [
            " ".join(cell_text(time) or "NA" for time in cell) if is_list_like(cell) else cell
            for cell in text["times_ms"]
        ]
    write_csv(text, path)


def _read_people(files: list[list[Record]], reading: Reading, label: str) -> list[list[Record]]:
    """Each participant's trials in order, from the rows of each file."""
    everything = list(chain(*files))
    if UNNAMED in reading.worlds:
        for heading in {world_heading(rows[0].table.header) or "" for rows in files}:
            sources.check_one_world({heading: (row.get(heading) for row in everything)}, label)
    unnamed = [row for row in everything if not row.is_named]
    is_one_file = bool(files) and files[0][0].table.source.path == Path(label)
    if unnamed and "participant" not in reading.mapping:
        checks.check_unnamed_people(unnamed, is_one_file)
        if is_one_file and "count" not in unnamed[0]:
            reading.note("Found no participant's name in {}, and took it for one person.", "file")
    trials = []
    for rows in files:
        has_no_goal = "path" in rows[0] and "goal" not in rows[0]
        reading.note("Found no column goal in {}, so its trials have none.", "file", has_no_goal)
        reading.read_values(rows)
        read_judgements(rows, reading)
        read_times(rows, reading)
        own = as_trials(rows, reading) if sources.has_steps(rows[0].table) else rows
        checks.complete_paths(own, reading)
        trials += own
    people = grouped(trials, lambda row: row["participant"])
    for rows in people.values():
        checks.check_times(rows, reading.time_unit)
    return [checks.in_order(people[name], reading) for name in sorted(people, key=_natural_order)]


def _as_frame(
    rows: list[Record], source: pd.DataFrame | None, has_worlds: bool, own: Sequence[str]
) -> pd.DataFrame:
    """The columns with a meaning come first. A DataFrame's others keep their types."""
    asked = {name for row in rows if row.is_judgement for name in row.judged}
    judged = [name for name in sources.JUDGED if name in asked]
    for row, name in product(rows, asked - set(own)):
        if name not in row.judged and name in row:
            row.set_aside(name)
            row[name] = None
    found, columns, own = dict.fromkeys(chain(*rows)), {}, [*judged, *own]
    for name in ("participant", "trial", *["world"] * has_worlds, *list(HEADINGS)[2:], *own):
        if name in found:
            kind = float if name in ("reward", *TIMES) else None
            dtype = object if name in (*STATE_COLUMNS, *LIST_COLUMNS, *own) else kind
            blank = () if name in ("options", "times_ms") else None
            columns[name] = pd.Series([row.get(name, blank) for row in rows], dtype=dtype)
    table, positions = rows[0].table, [row.position for row in rows]
    for name in (name for name in found if name and name not in columns):
        if has_worlds and column_key(name) == "world":
            continue
        is_rewritten = sources.has_steps(table) and name == "press"
        if source is not None and name in table.header and not is_rewritten:
            columns[name] = source.iloc[positions, table.header.index(name)].reset_index(drop=True)
        else:
            columns[name] = _other_column(rows, name)
    return pd.DataFrame(columns)


def _other_column(rows: list[Record], heading: str) -> pd.Series:
    """Numbers if it holds nothing else in any file, and otherwise text."""
    values: list[Any] = [row.get(heading) or None for row in rows]
    if not any(map(_NOT_A_QUANTITY.match, set(values) - {None})):
        with suppress(InputError):
            values = [
                int(n) if n is not None and n % 1 == 0 and abs(n) < 1e15 else n
                for n in numbers(rows, heading)
            ]
    return pd.Series(values, dtype=None if values.count(None) < len(values) else float)


def _natural_order(name: str) -> tuple[list[Any], str]:
    """p2 comes before p10."""
    parts = _DIGITS.split(name)
    return [int(part) if place % 2 else part for place, part in enumerate(parts)], name
