"""Rewrite a table that has a row for each step as one that has a row for each trial.

Where there are goals, the steps of a trial are joined into its path. Otherwise the table is a
sequence, and each step becomes a trial of its own, whose path is the state before it and its own.
"""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from itertools import groupby
from typing import Any

from hierarchy_ppl.readers.routes import Cells
from hierarchy_ppl.readers.source import shown
from hierarchy_ppl.readers.table import MISSING, Table, column_key
from hierarchy_ppl.readers.trial_report import NOT_A_TRIAL
from hierarchy_ppl.readers.trial_rows import TrialChecker, optional, parsed, row_keys
from hierarchy_ppl.readers.trial_sources import ColumnMapping
from hierarchy_ppl.readers.trial_worlds import world_heading

_NO_PRESS = {"0", "0.0", "0,0", "false", "no", "n"}
_YES = {"1", "1.0", "1,0", "true", "yes", "y"}
_BLANK = MISSING | {"undefined"}


def as_trial_rows(
    whole: Table, checker: TrialChecker, mapping: ColumnMapping
) -> tuple[Table, list[int]]:
    """The new table, and the position in `whole` of each of its rows."""
    positions, texts = [], optional(whole, "state")
    people, cells = optional(whole, "participant"), checker.worlds.cells(whole)
    for row, text in enumerate(texts):
        if cells[row].is_blank(text):
            checker.drop(whole, row, people[row], NOT_A_TRIAL)
        else:
            positions.append(row)
    table, cells = whole.select(positions), [cells[row] for row in positions]
    checker.worlds.names(table)
    states = parsed(table, "state", cells, Cells.read_state, {})
    has_goals = not all(map(Cells.is_blank, cells, optional(table, "goal")))
    if has_goals:
        table, kept = _joined(table, cells, states)
    else:
        table, kept = _linked(table, cells, states, mapping)
    return table, [positions[row] for row in kept]


def _joined(table: Table, cells: list[Cells], states: list[Any]) -> tuple[Table, list[int]]:
    """A trial keeps its first row, and the rewards and times of all its rows are added up."""
    if "trial" not in table:
        advice = "Add a column trial, with the same number on all the steps of one."
        raise table.source.error(None, f"It is not clear where a trial's steps end. {advice}")
    groups = defaultdict(list)
    for row, key in enumerate(row_keys(table, "trial")):
        groups[key].append(row)
    steps = _numbers(table, "step")
    trials = [_in_order(table, rows, steps, "step") for rows in groups.values()]
    goals = optional(table, "goal")
    for row in (r for rows in trials for r in rows if goals[r] not in ("", goals[rows[0]])):
        raise table.error(row, "The goal changes within a trial. Give each trial its own number.")
    columns = {"path": [cells[rows[0]].write_route(states[r] for r in rows) for rows in trials]}
    for name in (name for name in ("reward", "rt_total_ms") if name in table):
        values = table.optional_numbers(name)
        # A value that every row repeats is the trial's own.
        given = [[value for r in rows if (value := values[r]) is not None] for rows in trials]
        is_repeated = all(len(set(own)) <= 1 for own in given)
        columns[name] = [repr(own[0] if is_repeated else sum(own)) if own else "" for own in given]
    firsts = [rows[0] for rows in trials]
    return _with_columns(table.select(firsts), columns, ("state", "step")), firsts


def _linked(
    table: Table, cells: list[Cells], states: list[Any], mapping: ColumnMapping
) -> tuple[Table, list[int]]:
    order, previous = [], dict[int, int]()
    for walk in _walks(table):
        order += walk
        previous |= dict(zip(walk[1:], walk, strict=False))
    paths = [
        [states[previous[row]], states[row]] if row in previous else [states[row]] for row in order
    ]
    own, table = [cells[row] for row in order], table.select(order)
    columns = {
        "start": [each.write_state(path[0]) for each, path in zip(own, paths, strict=True)],
        "goal": [""] * len(order),
        "path": list(map(Cells.write_route, own, paths)),
    }
    is_jspsych = "trial_type" in table and "rt" in table
    if is_jspsych and "rt_first_ms" not in {*table.header, *mapping}:
        columns["rt_first_ms"] = optional(table, "rt")
    if "press" in table:
        is_key = is_jspsych and column_key(mapping.get("press") or "") == "response"
        columns["press"] = _presses(table, is_key)
    numbers = row_keys(table, "trial")
    if "trial" in table and len(set(numbers)) < len(numbers):
        name = "original_trial" if "walk" in table else "walk"
        table = replace(table, header=[name if old == "trial" else old for old in table.header])
    return _with_columns(table, columns, ("state",)), order


def _walks(table: Table) -> list[list[int]]:
    """The rows of each unbroken walk, in the order in which they were seen."""
    steps, trials = _numbers(table, "step"), _numbers(table, "trial")
    people, parts = optional(table, "participant"), row_keys(table)
    keys = row_keys(table, "trial")
    # A trial number that several rows share is that of their walk.
    is_shared = trials is not None and len(set(keys)) < len(keys)
    if "walk" in table:
        parts = list(zip(people, optional(table, "walk"), strict=True))
    elif is_shared:
        parts = keys
    worlds, by_person = optional(table, world_heading(table) or "world"), defaultdict(list)
    for row, person in enumerate(people):
        by_person[person].append(row)
    walks = []
    for rows in by_person.values():
        if trials is not None and len({trials[row] for row in rows}) == len(rows):
            rows.sort(key=trials.__getitem__)
        runs = [list(run) for _, run in groupby(rows, lambda row: (parts[row], worlds[row]))]
        if steps is not None:
            walks += [_in_order(table, run, steps, "step") for run in runs]
        else:
            walks += [_in_order(table, run, None if is_shared else trials, "trial") for run in runs]
    return walks


def _numbers(table: Table, name: str) -> list[float] | None:
    return table.numbers(name) if name in table else None


def _in_order(table: Table, rows: list[int], numbers: list[float] | None, name: str) -> list[int]:
    if numbers is None:
        return rows
    seen = set()
    for row in rows:
        if numbers[row] in seen:
            raise table.error(
                row,
                f"The {name} {numbers[row]:g} comes twice in one walk. Tell the walks apart by a "
                "column trial or walk, or remove the row.",
            )
        seen.add(numbers[row])
    return sorted(rows, key=numbers.__getitem__)


def _presses(table: Table, is_key: bool) -> list[str]:
    """1 or 0. In a column that says no in so many words, a blank is a step with no question."""
    texts = [text.lower() for text in optional(table, "press")]
    if is_key:  # jsPsych saves the space bar as a space, which looks like nothing.
        times = optional(table, "rt")
        texts = [
            "space" if not text and time.lower() not in _BLANK else text
            for text, time in zip(texts, times, strict=True)
        ]
    noes = set() if is_key else _NO_PRESS
    keys = [text for text in dict.fromkeys(texts) if text not in noes | _BLANK]
    if len(keys) > 1 and not set(keys) <= _YES:
        raise table.error(
            texts.index(keys[1]),
            f"The press is {shown(keys[1])} here, and {shown(keys[0])} before. Write 1 for a "
            "press at a boundary, and 0 for none.",
        )
    blank = "0" if noes.isdisjoint(texts) else ""
    return [blank if text in _BLANK else "0" if text in noes else "1" for text in texts]


def _with_columns(table: Table, columns: Mapping[str, list[str]], used: tuple[str, ...]) -> Table:
    """Old columns keep their places, with no heading if they are used up or replaced."""
    header = ["" if name in (*columns, *used) else name for name in table.header]
    rows = [[*row, *new] for row, *new in zip(table.rows, *columns.values(), strict=True)]
    return replace(table, header=[*header, *columns], rows=rows)
