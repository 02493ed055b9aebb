"""Files, folders and DataFrames of trials, each as a table with the usual headings."""

import json
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from hierarchy_ppl.errors import InputError
from hierarchy_ppl.readers.routes import BLANKS
from hierarchy_ppl.readers.source import EmptyFileError, FilePath, InputFile, read_source, shown
from hierarchy_ppl.readers.states import loosely
from hierarchy_ppl.readers.table import (
    MISSING,
    NO,
    YES,
    Table,
    cell_text,
    column_key,
    find_table,
    no_header,
)
from hierarchy_ppl.readers.trial_report import TrialReport, advice
from hierarchy_ppl.words import counted

# The columns that have a meaning, in the order of the result, each with its other headings.
HEADINGS: dict[str, Sequence[str]] = {
    "participant": (
        *("participant_id", "subject", "subject_id", "subj_id", "subj"),
        *("prolific_pid", "worker_id", "sub_id", "subj_idx", "subject_nr"),
        *("participant_private_id", "participant_public_id"),
    ),
    "trial": ("trial_number", "trial_index"),
    "condition": (),
    "phase": ("stage",),
    "start": ("start_state", "start_node"),
    "goal": ("goal_state", "goal_node"),
    "path": ("route",),
    **dict.fromkeys(("options", "subgoal", "bus_stop", "count", "reward", "rt_first_ms"), ()),
    "rt_total_ms": ("rt_tot",),
    "times_ms": (),
}
USUAL = ("start", "goal", "path")
NAMED_STATES = ("subgoal", "bus_stop")
ANSWERS = ("path", *NAMED_STATES)
WORLD_COLUMNS = ("world", "graph")
STATE_COLUMNS = ("start", "goal", *NAMED_STATES)
LIST_COLUMNS = ("path", "options")
# Each kind of judgement has the columns that pose it, and the one that answers it.
JUDGEMENTS = {
    "match": (("cue", "options"), "choice"),
    "same": (("cue", "target"), "answer"),
    "waypoint": (("start", "goal", "target"), "answer"),
}
JUDGED_STATES = ("cue", "target", "choice")
JUDGED = (*JUDGED_STATES, "answer")  # These have a meaning only beside the rest of a judgement.
NEEDS = (
    "A judgement has cue, options (all in one cell) and choice (a state); or cue, target and "
    "answer; or start, goal, target and answer."
)
PARTS = ("session", "day", "run", "block")  # of a person's time in the study, longest first
# Headings that may well name the participant, though not surely enough to be taken for it.
PERSON = re.compile(
    r"(sub|subj|subject|participant|ppt|pp|person|user|worker|player|respondent|sona)"
    r"(s?|idx?|nr|no|num|number|code|name|label)|[ps]id|who|initials|responseid"
)

# A table needs one of these sets of columns.
_SUFFICIENT = (USUAL, ("start", "goal", "subgoal"), ("path",), ("bus_stop",), ("state",))
_STEP_COLUMNS = ("state", "step", "walk", "press")
_KNOWN = (
    *HEADINGS,
    *WORLD_COLUMNS,
    *_STEP_COLUMNS,
    *JUDGED,
    "scrambled",
    "correct",
    "response",
    *PARTS,
)
_SUFFIXES = (".csv", ".tsv", ".txt", ".json", ".jsonl")
_JSON_OPENING = re.compile(r'\s*(\[\s*\{|\{\s*")')
_VALUE = re.compile(r"\S")
_PART_IN_NAME = re.compile(r"[_-](session|day|run)[_-]?([0-9]+)", re.IGNORECASE)


class NoTrialsError(InputError):
    """A file lacks the columns of trials, as when a participant left during the instructions."""


class ColumnMapping(dict[str, str | None]):
    """From a name used here to the user's heading. A column that is mapped is needed."""

    own: tuple[str, ...] = ()  # a response's columns that are not among `HEADINGS`


def check_mapping(columns: Mapping[str, str | None], of_responses: Iterable[str]) -> ColumnMapping:
    mapping = ColumnMapping({name: name for name in of_responses if name not in HEADINGS})
    mapping.own = tuple(mapping)
    known = dict.fromkeys((*_KNOWN, *mapping.own))
    names = {column_key(name): name for name in known}
    for name, heading in columns.items():
        if column_key(str(name)) not in names:
            raise InputError(
                f"The column mapping has {shown(name)} on the left, where it needs one of "
                f"{', '.join(known)}. Your own heading goes on the right."
            )
        mapping[names[column_key(name)]] = str(heading) if heading else None
    headings = [column_key(heading) for heading in mapping.values() if heading]
    if len(set(headings)) < len(headings):
        raise InputError("The column mapping uses a heading twice. Give each name its own.")
    if mapping.get("graph"):
        raise InputError("The column graph can only be mapped to nothing. Map world instead.")
    return mapping


def yes_or_no(cell: object) -> str | None:
    """The answer "yes" or "no", however it is written, or None for a blank."""
    text = loosely(cell_text(cell))
    if text in BLANKS:
        return None
    if text not in YES | NO:
        raise InputError(f"{shown(cell)} is neither yes nor no. Write yes or no, or 1 or 0.")
    return "yes" if text in YES else "no"


def judged_columns(
    header: Sequence[str], rows: Iterable[Sequence[Any]], mapping: ColumnMapping
) -> tuple[str, ...]:
    """Those that hold judgements. Where they are filled only beside paths, they are the trials'."""
    names = _of_whole_kinds(header, mapping)
    judged = [header.index(name) for name in names]
    walked = [header.index(name) for name in ("path", "state") if name in header][:1]

    def has_any(row: Sequence[Any], places: list[int]) -> bool:
        return any(cell_text(row[place]).lower() not in BLANKS for place in places)

    return names if names and any(has_any(r, judged) > has_any(r, walked) for r in rows) else ()


def _of_whole_kinds(header: Collection[str], mapping: ColumnMapping) -> tuple[str, ...]:
    whole = [names for names in _judgements(mapping) if all(name in header for name in names)]
    return tuple(name for name in JUDGED if any(name in names for names in whole))


def _judgements(mapping: ColumnMapping) -> list[tuple[str, ...]]:
    """The columns of each kind, unless a user's own response has taken its answer."""
    return [(*asks, answer) for asks, answer in JUDGEMENTS.values() if answer not in mapping.own]


def check_mapped(tables: Sequence[Table], mapping: ColumnMapping, label: str) -> None:
    """A file of judgements may lack the columns of steps, and the reverse, but not every file."""
    found = {name for table in tables for name in table.header}
    unused = {name: heading for name, heading in mapping.items() if heading and name not in found}
    for name, heading in unused.items():
        if not any(heading in table for table in tables):
            raise _no_column(tables[0], name, mapping)
    if unused:
        raise InputError(f"{label}: No table has all the columns of a judgement. {NEEDS}")


def _no_column(table: Table, name: str, mapping: ColumnMapping) -> InputError:
    header = table.own_header or table.header
    return table.source.error(
        None,
        f"There is no column {shown(mapping.get(name) or name)} among {shown(header)}. "
        f"Give the column mapping {advice(name, 'HEADING')}.{f' {NEEDS}' * (name in JUDGED)}",
    )


def check_one_world(values: Mapping[str, Iterable[Any]], label: object) -> None:
    """Refuse trials that say, in a column `world` or `graph`, that they are on several."""
    for heading, column in values.items():
        if (name := column_key(str(heading))) in WORLD_COLUMNS:
            found = [t for t in dict.fromkeys(map(cell_text, column)) if t.lower() not in MISSING]
            if len(found) > 1:
                raise InputError(
                    f"{label}: The column {shown(heading)} has {len(found):,} values, such as "
                    f"{shown(found[0])} and {shown(found[1])}, but one world is given. Give "
                    "each world under its name, as by --world NAME=FILE. If all trials are on this "
                    f"one, give {advice(name, None)}."
                )


def file_tables(
    path: FilePath, mapping: ColumnMapping, encoding: str, report: TrialReport
) -> list[Table]:
    """One table for a file, or one for each file of trials in a folder or a BIDS data set."""
    if not (folder := Path(path)).is_dir():
        return [_file_table(path, mapping, encoding)]
    files = sorted(folder.glob("sub-*/**/sub-*_events.tsv*")) or sorted(folder.iterdir())
    files = [file for file in files if not file.name.startswith((".", "~$"))]
    readable = [file for file in files if file.is_file() and InputFile(file).suffix in _SUFFIXES]
    tables, faults = [], []
    for file in readable:
        try:
            tables.append(_file_table(file, mapping, encoding))
        except (NoTrialsError, EmptyFileError) as fault:
            faults.append(fault)
    if not tables:
        none = f"{path}: The folder has no file that ends in {', '.join(_SUFFIXES)}."
        below = " Files in its subfolders are not read." * any(map(Path.is_dir, files))
        raise InputError(f"{faults[0] if faults else none}{below}")
    judging = {table.source.path: table for table in tables if _only_judges(table, mapping)}
    tables = [table for table in tables if table.source.path not in judging]
    # Beside whole tables, a file with only a column `path` or `state` is more likely stimuli.
    tables = [table for table in tables if set(USUAL) <= set(table.header)] or tables
    tables = [table for table in tables if not has_steps(table)] or tables
    tables += judging.values()
    read = {table.source.path for table in tables}
    # Tables come first, because one of them may be a participant who is missed.
    if skipped := [file.name for file in dict.fromkeys(readable + files) if file not in read]:
        names = ", ".join(skipped[:5]) + (", ..." if len(skipped) > 5 else "")
        report.notes.append(f"Skipped {counted(len(skipped), 'file')} not read as trials: {names}.")
    return tables


def _only_judges(table: Table, mapping: ColumnMapping) -> bool:
    walked = (table.column(n, allow_empty=True) for n in ("path", "state") if n in table.header)
    return bool(_of_whole_kinds(table.header, mapping)) and not any(map(any, walked))


def has_steps(table: Table) -> bool:
    """Whether it has a row for each step, and not for each trial."""
    return "state" in table.header and set(ANSWERS).isdisjoint(table.header)


def _sufficient(mapping: ColumnMapping) -> list[tuple[str, ...]]:
    return [*_SUFFICIENT, *[mapping.own] * bool(mapping.own), *_judgements(mapping)]


def in_file_name(source: InputFile) -> tuple[str, dict[str, str]]:
    """The person and the parts in a name such as sub-01_task-walk_run-2_events, or ann_day2."""
    parts = {name.lower(): value for name, value in _PART_IN_NAME.findall(source.stem)}
    if not source.stem.startswith("sub-"):
        return _PART_IN_NAME.sub("", source.stem), parts
    parts = dict(re.findall(r"_(ses|task|run)-([^_]+)", source.stem))
    return source.stem.split("_")[0], {n.replace("ses", "session"): v for n, v in parts.items()}


def frame_table(frame: pd.DataFrame, mapping: ColumnMapping) -> Table:
    """The frame as text, except for states, which may be the world's own labels."""
    places = [f"row {label}" for label in frame.index]
    table = Table(InputFile(Path("DataFrame")), ",", list(map(str, frame.columns)), places, [])
    table = _with_usual_header(table, mapping)
    labels = (*STATE_COLUMNS, *LIST_COLUMNS, *JUDGED_STATES, "state", "times_ms", *mapping.own)
    cells = zip(table.header, frame.to_numpy(object).T.tolist(), strict=True)
    columns = [own if name in labels else list(map(cell_text, own)) for name, own in cells]
    return replace(table, rows=list(map(list, zip(*columns, strict=True))))


def _file_table(path: FilePath, mapping: ColumnMapping, encoding: str) -> Table:
    source = read_source(path, encoding)
    is_json = source.suffix in (".json", ".jsonl") or _JSON_OPENING.match(source.text)
    table = _json_table(source) if is_json else _text_table(source, mapping)
    parts = {name: value for name, value in in_file_name(source)[1].items() if name not in table}
    rows = [[*row, *parts.values()] for row in table.rows]
    return _with_usual_header(replace(table, header=[*table.header, *parts], rows=rows), mapping)


def _text_table(source: InputFile, mapping: ColumnMapping) -> Table:
    for names in (names for names in _sufficient(mapping) if all(mapping.get(n, n) for n in names)):
        aliases = {name: HEADINGS.get(name, ()) for name in names if name not in mapping}
        table = find_table(source, [mapping.get(name) or name for name in names], aliases)
        if table is not None:
            return table
    needed = ["state"] if "state" in mapping else mapping.own or USUAL
    wanted, example = [mapping.get(name) or name for name in needed], (*mapping.own, "path")[0]
    remedy = (
        f"Give a column mapping, as in {advice(example, 'HEADING')}; or map state, if the file "
    )
    remedy += "has a row for each step."
    if any(find_table(source, [name]) is not None for name in JUDGED_STATES):
        remedy = f"{NEEDS} For other trials: {remedy}"
    raise NoTrialsError(f"{no_header(source, wanted)} {remedy}")


def _with_usual_header(table: Table, mapping: ColumnMapping) -> Table:
    """Rename what has a meaning. A column that the mapping displaces becomes `original_...`."""
    keys, displaced = list(map(column_key, table.header)), set(map(column_key, mapping))
    free = set(keys) - {column_key(heading) for heading in mapping.values() if heading}
    found = {name for name, heading in mapping.items() if heading and column_key(heading) in keys}
    for name in {*HEADINGS, *JUDGED, "scrambled"} - mapping.keys():
        found |= {name for each in (name, *HEADINGS.get(name, ())) if column_key(each) in free}
    judged = _of_whole_kinds(found, mapping)
    idle = set(JUDGED) - {*judged, *mapping.own}
    usual = [f"original_{name}" if column_key(name) in displaced else name for name in table.header]
    # Some hosts of online studies call each participant a run.
    last_resort = () if any(map(PERSON.fullmatch, keys)) else ("run_id",)
    aliases = HEADINGS | {"participant": (*HEADINGS["participant"], *last_resort)}
    names = dict.fromkeys([*mapping, *HEADINGS, *judged, *{"scrambled"} & found])
    for name in (name for name in names if name not in idle):
        wanted = [mapping[name]] if name in mapping else [name, *aliases.get(name, ())]
        key = next((column_key(w) for w in wanted if w and column_key(w) in keys), None)
        for place in [place for place, other in enumerate(keys) if other == key]:
            usual[place], keys[place] = name, "-"  # No heading has this key, so it is used once.
    missing = [name for name in mapping if mapping[name] and name not in (*usual, *idle)]
    if set(ANSWERS).isdisjoint(usual):
        usual = [column_key(n) if column_key(n) in _STEP_COLUMNS else n for n in usual]
    if judged and {"state", *ANSWERS}.isdisjoint(usual):
        missing = [name for name in missing if name in ("participant", "trial", *mapping.own)]
    elif "state" in usual and set(ANSWERS).isdisjoint(usual):
        missing = [name for name in missing if name != "options"]
    if not any(set(names) <= set(usual) for names in _sufficient(mapping)):
        missing.insert(0, "state" if "state" in mapping else "path")
    for name in missing:
        refusal = _no_column(table, name, mapping)
        raise NoTrialsError(str(refusal)) if name in (*USUAL, "state") else refusal
    for place, name in enumerate(usual):
        while name and name not in HEADINGS and usual[place] in usual[:place]:
            usual[place] += "_again"
    return replace(table, header=usual, own_header=table.header)


def _json_table(source: InputFile) -> Table:
    """Records as jsPsych saves them: one list, or one list or record after another."""
    decoder, records, position = json.JSONDecoder(), list[Any](), 0
    while found := _VALUE.search(source.text, position):
        with source.reading_json():
            value, position = decoder.raw_decode(source.text, found.start())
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
