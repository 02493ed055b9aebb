"""Files, folders and DataFrames of trials, each as a table of text with the usual headings."""

import json
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from hierarchy_ppl.errors import InputError
from hierarchy_ppl.readers.routes import Cells
from hierarchy_ppl.readers.source import EmptyFileError, FilePath, Source, read_source, shown
from hierarchy_ppl.readers.table import MISSING, Table, column_key, find_table, no_header
from hierarchy_ppl.readers.trial_report import TrialReport
from hierarchy_ppl.words import counted

ColumnMapping = Mapping[str, str | None]

# The columns that have a meaning, in the order of the result, each with its other headings.
HEADINGS: dict[str, Sequence[str]] = {
    "participant": (
        *("participant_id", "subject", "subject_id", "subj_id", "subj"),
        *("prolific_pid", "worker_id", "run_id"),
        *("sub_id", "subj_idx", "subject_nr", "participant_private_id", "participant_public_id"),
    ),
    "trial": ("trial_number", "trial_index"),
    "condition": (),
    "phase": ("stage",),
    "start": ("start_state", "start_node"),
    "goal": ("goal_state", "goal_node"),
    "path": ("route",),
    "options": (),
    "subgoal": (),
    "bus_stop": (),
    "count": (),
    "reward": (),
    "rt_first_ms": (),
    "rt_total_ms": ("rt_tot",),
}
USUAL = ("start", "goal", "path")
# A table needs one of these sets of columns.
SUFFICIENT = (USUAL, ("start", "goal", "subgoal"), ("path",), ("bus_stop",), ("state",))
# These have a meaning only in a table with a row for each step.
STEP_COLUMNS = ("state", "step", "walk", "press")
WORLD_COLUMNS = ("world", "graph")
STATE_COLUMNS = ("start", "goal", "subgoal", "bus_stop")
LIST_COLUMNS = ("path", "options")

PARTS_OF_A_SITTING = ("session", "phase", "block")
# Headings that may well name the participant, though not surely enough to be taken for it.
PERSON = re.compile(
    r"(sub|subj|subject|participant|ppt|pp|person|user|worker|player|respondent|sona)"
    r"(s?|idx?|nr|no|num|number|code|name|label)|[psu]?id|name|who|initials|responseid"
)

_CHECKED = (*WORLD_COLUMNS, *PARTS_OF_A_SITTING, *STEP_COLUMNS, "trialtype", "rt", "list")
_ANSWERS = {"path", "subgoal", "bus_stop"}
_SUFFIXES = (".csv", ".tsv", ".txt", ".json", ".jsonl")
_JSON_OPENING = re.compile(r'\s*(\[\s*\{|\{\s*")')
_SPACE = re.compile(r"\s*")


class NoTrialsError(InputError):
    """A file lacks the columns of trials, as when a participant left during the instructions."""


def check_mapping(columns: ColumnMapping | None) -> dict[str, str | None]:
    names = {column_key(name): name for name in (*HEADINGS, *WORLD_COLUMNS, *STEP_COLUMNS)}
    mapping = {}
    for name, heading in (columns or {}).items():
        if column_key(str(name)) not in names:
            raise InputError(
                f"The column mapping has {shown(name)} on the left, where it needs one of "
                f"{', '.join(names.values())}. Your own heading goes on the right."
            )
        mapping[names[column_key(name)]] = str(heading) if heading else None
    headings = [column_key(heading) for heading in mapping.values() if heading]
    if len(set(headings)) < len(headings) or not _possible_sets(mapping):
        raise InputError("The column mapping must give start, goal, path and the rest one each.")
    if mapping.get("graph"):
        raise InputError("The column graph can only be mapped to nothing. Map world instead.")
    return mapping


def _possible_sets(mapping: ColumnMapping) -> list[Sequence[str]]:
    return [names for names in SUFFICIENT if all(mapping.get(name, name) for name in names)]


def check_one_world(values: Mapping[str, Iterable[Any]], label: object) -> None:
    """Refuse trials that say, in a column `world` or `graph`, that they are on several."""
    for heading, column in values.items():
        if (name := column_key(str(heading))) in WORLD_COLUMNS:
            found = [
                text
                for text in dict.fromkeys(map(cell_text, column))
                if text.lower() not in MISSING
            ]
            if len(found) > 1:
                raise InputError(
                    f"{label}: The column {shown(heading)} has {len(found):,} values, such as "
                    f"{shown(found[0])} and {shown(found[1])}, but one world is given. Give "
                    "each world under its name, as by --world NAME=FILE. If all trials are on this "
                    f"one, rename the column or map {name} to nothing."
                )


def file_tables(
    path: FilePath, mapping: ColumnMapping, encoding: str, report: TrialReport
) -> list[Table]:
    """One table for a file, or one for each file of trials in a folder."""
    if not Path(path).is_dir():
        return [_file_table(path, mapping, encoding)]
    files = sorted(file for file in Path(path).iterdir() if not file.name.startswith((".", "~$")))
    tables, skipped, faults = [], [], []
    for file in files:
        if not file.is_file() or Source(file).suffix not in _SUFFIXES:
            skipped.append(file.name)
            continue
        try:
            tables.append(_file_table(file, mapping, encoding))
        except (NoTrialsError, EmptyFileError) as fault:
            skipped.append(file.name)
            faults.append(fault)
    # Beside whole tables, a file with only a column `path` or `state` is more likely stimuli.
    for is_whole in (lambda t: set(USUAL) <= set(t.header), lambda t: not has_steps(t)):
        if whole := list(filter(is_whole, tables)):
            skipped += [table.source.path.name for table in tables if not is_whole(table)]
            tables = whole
    if not tables:
        none = InputError(f"{path}: The folder has no file that ends in {', '.join(_SUFFIXES)}.")
        raise faults[0] if faults else none
    if skipped:
        # Tables come first, because one of them may be a participant who is missed.
        skipped.sort(key=lambda name: (Source(Path(name)).suffix not in _SUFFIXES, name))
        names = ", ".join(skipped[:5]) + (", ..." if len(skipped) > 5 else "")
        report.notes.append(f"Skipped {counted(len(skipped), 'file')} not read as trials: {names}.")
    return tables


def has_steps(table: Table) -> bool:
    """Whether it has a row for each step, and not for each trial."""
    return _ANSWERS.isdisjoint(table.header)


def frame_table(
    frame: pd.DataFrame, mapping: ColumnMapping, cells_of: Callable[[Table], list[Cells]]
) -> Table:
    """The frame as text. Columns that no check reads are left blank, to be copied as they are."""
    source, places = Source(Path("DataFrame")), [f"row {label}" for label in frame.index]
    header = _usual_header(source, list(map(str, frame.columns)), mapping)

    def state_text(cells: Cells, value: Any) -> str:
        return cells.write_state(value) if value in cells.world.graph else cell_text(value)

    def route_text(cells: Cells, value: Any) -> str:
        if not isinstance(value, list | tuple | np.ndarray):
            return cell_text(value)
        items = value.tolist() if isinstance(value, np.ndarray) else value
        if all(item in cells.world.graph for item in items):
            return cells.write_route(items)
        return cell_text(list(items))

    spell = dict.fromkeys((*STATE_COLUMNS, "state"), state_text)
    spell |= dict.fromkeys(LIST_COLUMNS, route_text)
    texts = [
        list(map(cell_text, frame.iloc[:, place].tolist()))
        if (name in HEADINGS and name not in spell)
        or column_key(name) in _CHECKED
        or PERSON.fullmatch(column_key(name))
        else [""] * len(frame)
        for place, name in enumerate(header)
    ]
    table = Table(source, ",", header, places, list(map(list, zip(*texts, strict=True))))
    cells = cells_of(table)
    for place, name in enumerate(header):
        for row, own, value in zip(
            table.rows, cells, frame.iloc[:, place].tolist() if name in spell else (), strict=False
        ):
            row[place] = spell[name](own, value)
    return _merged(table)


def _file_table(path: FilePath, mapping: ColumnMapping, encoding: str) -> Table:
    source = read_source(path, encoding)
    if source.suffix in (".json", ".jsonl") or _JSON_OPENING.match(source.text):
        table = _json_table(source)
    else:
        table = _text_table(source, mapping)
    return _merged(replace(table, header=_usual_header(source, table.header, mapping)))


def _text_table(source: Source, mapping: ColumnMapping) -> Table:
    for names in _possible_sets(mapping):
        aliases = {name: HEADINGS.get(name, ()) for name in names if name not in mapping}
        table = find_table(source, [mapping.get(name) or name for name in names], aliases)
        if table is not None:
            return table
    refusal = no_header(source, [mapping.get(name) or name for name in USUAL])
    raise NoTrialsError(f"{refusal} Rename the columns, or give a column mapping.")


def _usual_header(source: Source, header: list[str], mapping: ColumnMapping) -> list[str]:
    """Rename what has a meaning. A column that the mapping displaces becomes `original_...`."""
    keys = list(map(column_key, header))
    displaced = set(map(column_key, mapping))
    usual = [f"original_{name}" if column_key(name) in displaced else name for name in header]
    for name in {**mapping, **HEADINGS}:
        wanted = [mapping[name]] if name in mapping else [name, *HEADINGS[name]]
        key = next((column_key(w) for w in wanted if w and column_key(w) in keys), None)
        for place in [place for place, found in enumerate(keys) if found == key]:
            usual[place], keys[place] = name, "-"  # No heading has this key, so it is used once.
    missing = [name for name in mapping if mapping[name] and name not in usual]
    if _ANSWERS.isdisjoint(usual):
        usual = [column_key(n) if column_key(n) in STEP_COLUMNS else n for n in usual]
    if not any(set(names) <= set(usual) for names in SUFFICIENT):
        missing.insert(0, "path")
    for name in missing:
        message = f"There is no column {shown(mapping.get(name) or name)} among {shown(header)}. "
        advice = f"Rename the column for {name}, or give it in a column mapping."
        refusal = source.error(None, message + advice)
        raise NoTrialsError(str(refusal)) if name in (*USUAL, "state") else refusal
    return usual


def _merged(table: Table) -> Table:
    """Columns of one heading are one if they agree, as when PsychoPy saves `participant` twice."""
    header = list(table.header)
    for place, name in enumerate(table.header):
        if name in HEADINGS and (first := table.header.index(name)) != place:
            for row, cells in enumerate(table.rows):
                if cells[first] and cells[place] and cells[first] != cells[place]:
                    values = f"{shown(cells[first])} and {shown(cells[place])}"
                    message = f"The 2 columns named {shown(name)} differ: {values}. Keep one."
                    raise table.error(row, message)
                cells[first] = cells[first] or cells[place]
            header[place] = ""
    return replace(table, header=header)


def _json_table(source: Source) -> Table:
    """Records as jsPsych saves them: one list, or one list or record after another."""
    decoder = json.JSONDecoder()
    records: list[Any] = []
    position = 0
    while (space := _SPACE.match(source.text, position)) and space.end() < len(source.text):
        try:
            value, position = decoder.raw_decode(source.text, space.end())
        except (ValueError, RecursionError) as error:
            reason = getattr(error, "msg", "too deep or too long")
            line = getattr(error, "lineno", None)
            raise source.error(line, f"This is not valid JSON ({reason}).") from None
        if isinstance(value, dict) and isinstance(value.get("trials"), list):
            shared = {key: item for key, item in value.items() if key != "trials"}
            value = [shared | row if isinstance(row, dict) else row for row in value["trials"]]
        records += value if isinstance(value, list) else [value]
    places = [f"record {number}" for number in range(1, len(records) + 1)]
    for place, record in zip(places, records, strict=True):
        if not isinstance(record, dict):
            raise source.error(place, f"Expected an object for a trial, not {shown(record)}.")
    header = list(dict.fromkeys(key for record in records for key in record))
    rows = [[cell_text(record.get(key)) for key in header] for record in records]
    return Table(source, ",", header, places, rows)


def cell_text(value: Any) -> str:
    if isinstance(value, str):
        return value.strip()
    if isinstance(value, list | dict):
        return json.dumps(value, ensure_ascii=False, default=str)
    if pd.isna(value) is True:
        return ""
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)
