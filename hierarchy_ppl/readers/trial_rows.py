"""From a table to the rows that are trials, with states and numbers in place of text."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache, partial
from itertools import chain, groupby
from typing import Any

from hierarchy_ppl.errors import InputError
from hierarchy_ppl.readers import trial_sources as sources
from hierarchy_ppl.readers.routes import BLANKS, Cells
from hierarchy_ppl.readers.source import shown
from hierarchy_ppl.readers.state_names import StateNames
from hierarchy_ppl.readers.states import grouped, loosely
from hierarchy_ppl.readers.table import Table, cell_text, column_key
from hierarchy_ppl.readers.trial_report import (
    FILTERED,
    NOT_A_TRIAL,
    DroppedRow,
    TrialReport,
    advice,
)
from hierarchy_ppl.readers.trial_worlds import find_world, world_heading
from hierarchy_ppl.worlds.several import UNNAMED

TIMES = ("rt_first_ms", "rt_total_ms")

_PART = re.compile(rf"(phase|{'|'.join(sources.PARTS)})(id|nr?|no|num|number|index|idx|s?thisn)?")
_FIRST_OF_LIST = re.compile(r"""\[\s*['"]?( |[^\s,'"\]]*)""")
_WHOLE_NUMBERS = {"trial": range(-(2**53), 2**53), "count": range(1_000_001)}


class Record(dict[str, Any]):
    """A row's cells by heading. Reading replaces their text by values."""

    cells: Cells  # of its world
    is_named = True  # False if its participant is only the file's name
    left_out: Sequence["Record"] = ()  # the same person's rows just above, which are no trials
    judged: Sequence[str] = ()  # its table's columns of judgements
    is_judgement = False  # in a table of steps, a row for a response of the user's own is one too
    after: Sequence["Record"] = ()  # the judgements between a step and the one before

    def __init__(self, table: Table, position: int, parts: Mapping[str, str]) -> None:
        """`parts` has the kind of each column, such as block, that divides a person's trials."""
        self.table, self.position, self.parts = table, position, parts
        for heading, cell in zip(table.header, table.rows[position], strict=True):
            # Columns of one heading are one, as when PsychoPy saves `participant` twice.
            if heading not in self or not cell_text(self[heading]):
                self[heading] = cell
            elif heading and cell_text(cell) not in ("", cell_text(self[heading])):
                both = f"{shown(self[heading])} and {shown(cell)}"
                raise self.error(f"The 2 columns named {shown(heading)} differ: {both}. Keep one.")

    @property
    def place(self) -> str:
        place = self.table.lines[self.position]
        return f"line {place}" if isinstance(place, int) else place

    def text(self, heading: str) -> str:
        """The cell as it was saved."""
        header, cells = self.table.header, self.table.rows[self.position]
        return cell_text(cells[header.index(heading)]) if heading in header else ""

    def part(self, *headings: str) -> tuple[str, ...]:
        """Whose it is and which part of their trials, and then these cells."""
        return self["participant"], *map(self.text, (*self.parts, *headings))

    def is_scrambled(self) -> bool:
        """Whether it is marked as following no graph."""
        try:
            is_marked = "scrambled" in self and sources.yes_or_no(self["scrambled"]) == "yes"
        except InputError as error:
            remedy = f"If the column means something else, give {advice('scrambled', None)}."
            raise self.error(f"In the column scrambled: {error} {remedy}") from None
        return is_marked or (self.get("phase") or "").casefold() == "scrambled"

    def set_aside(self, name: str) -> None:
        """Keep a cell that is no judgement's under another heading."""
        self[f"original_{name}"], self[name] = cell_text(self[name]), ""

    def error(self, message: str) -> InputError:
        return self.table.error(self.position, message)


@dataclass
class Reading:
    """The options of `read_trials`, and the account of what was dropped or changed."""

    worlds: Mapping[str, Cells]
    mapping: sources.ColumnMapping
    where: Mapping[str, Any]
    names: StateNames | None
    time_unit: str | None
    press_key: str | None
    drop_impossible: bool
    questions: Mapping[str, Sequence[str]]  # a response's own columns, as for `read_trials`
    report: TrialReport = field(default_factory=TrialReport)
    changes: Counter[tuple[str, str]] = field(default_factory=Counter)

    def note(self, message: str, noun: str, count: int = 1) -> None:
        self.changes[message, noun] += count

    def drop(self, row: Record, reason: str) -> None:
        file = str(row.table.source.path)
        self.report.dropped.append(DroppedRow(file, row.place, row.text("participant"), reason))

    def trial_rows(self, table: Table) -> list[Record]:
        """The rows that pass the filter and are trials, each with its participant and world."""
        if "state" in self.mapping.own:
            table = _with_blank_tasks(table)
        parts = {h: found[1] for h in table.header if (found := _PART.fullmatch(column_key(h)))}
        everything = [Record(table, position, parts) for position in range(len(table))]
        selected = self._selected(table, everything)
        judged = sources.judged_columns(table.header, table.rows, self.mapping)
        has_steps = sources.has_steps(table)
        heading, look_up = world_heading(table.header), cache(partial(find_world, self.worlds))
        for row in selected:
            row.cells = next(iter(self.worlds.values()))
            if UNNAMED not in self.worlds:
                with suppress(InputError):  # A row that is no trial need not have a world.
                    row.cells = self.worlds[look_up(row[heading] if heading else None)]
            if judged:
                self._tell_judgement(row, judged, "state" if has_steps else "path")
            if has_steps and self.mapping.own and self._has_any(row, self.mapping.own):
                row.is_judgement = not self._has_any(row, ["state"])
        self._name_people(selected)
        answers = [*sources.ANSWERS, *self.mapping.own, *{"choice", "answer"}.intersection(judged)]
        posing = ["start", "goal", *chain(*self.questions.values())]
        asked = ["state"] if has_steps else [*posing, *answers]
        rows = [row for row in selected if row.is_judgement or self._has_any(row, asked)]
        rows = self._without_echoes(rows, ["state", *answers])
        passed, kept = set(map(id, selected)), set(map(id, rows))
        for own in grouped(everything, lambda row: row.get("participant")).values():
            above: list[Record] = []
            for row in own:
                if id(row) in kept:
                    row.left_out, above = above, []
                else:
                    above.append(row)
                    self.drop(row, NOT_A_TRIAL if id(row) in passed else FILTERED)
        for row in rows:
            if not row["participant"]:
                raise row.error("The participant is missing. Add it or remove the row.")
            if UNNAMED not in self.worlds:
                row["world"] = _at(row, "", look_up, row[heading] if heading else None)
        return rows

    def _tell_judgement(self, row: Record, judged: Sequence[str], walked: str) -> None:
        row.judged = judged
        filled = [name for name in judged if self._is_filled(row, name)]
        row.is_judgement = bool(filled)
        # A program may save every response under one heading, those to steps too.
        if filled and {*filled} <= {"choice", "answer"} and self._has_any(row, [walked]):
            row.is_judgement = False
            for name in filled:
                row.set_aside(name)

    def read_values(self, rows: list[Record]) -> None:
        """Of one table. In one of steps, a row's path is for now its state alone."""
        header = rows[0].table.header
        has_steps = sources.has_steps(rows[0].table)
        has_goals = "goal" in header and (
            not rows[0].judged or any(self._has_any(r, ["goal"]) > r.is_judgement for r in rows)
        )
        of_states = [*self._state_columns(rows[0]), *sources.LIST_COLUMNS]
        of_states = [name for name in of_states if name in header]
        absent = {n: () if n == "path" else None for n in sources.USUAL if n not in header}
        for row in rows:
            row.update(absent)
            for name in of_states:
                read = row.cells.read_route if name in ("path", "options") else row.cells.read_state
                row[name] = _at(row, name, read, row[name])
            for name in self.mapping.own:
                own = row.cells.read_answer if name in self.questions else row.cells.read_states
                row[name] = _at(row, name, own, row.get(name))
            if has_steps:
                state = _at(row, "state", row.cells.read_state, row.pop("state"))
                row["path"] = () if state is None else (state,)
            row.update({name: row[name] or None for name in ("condition", "phase") if name in row})
            if "rt_first_ms" not in header and "rt_first_ms" not in self.mapping:
                if "RTs" in row and "rt_total_ms" in row:  # Tomov et al. list each key's time.
                    row["rt_first_ms"] = row["RTs"].partition(" ")[0]
                elif has_steps and not has_goals and {"trial_type", "rt"} <= row.keys():
                    row["rt_first_ms"] = row["rt"]
            if "rt_first_ms" in row:
                row["rt_first_ms"] = first_of_list(row["rt_first_ms"])
        for name in ("trial", *["step"] * has_steps, "count", "reward", *TIMES):
            if name in rows[0]:
                for row, number in zip(rows, numbers(rows, name), strict=True):
                    row[name] = self._checked_number(row, name, number)

    def _state_columns(self, row: Record) -> list[str]:
        judged = (name for name in sources.JUDGED_STATES if name in row.judged)
        return [*sources.STATE_COLUMNS, *(name for name in judged if name not in self.mapping.own)]

    def _checked_number(self, row: Record, name: str, number: float | None) -> float | None:
        if number is None:
            if name == "trial" or (name == "step" and not row.is_judgement):
                raise row.error(f"The {name} is missing. Add it or remove the row.")
            return 1 if name == "count" else None
        if name in _WHOLE_NUMBERS:
            if not number.is_integer() or int(number) not in _WHOLE_NUMBERS[name]:
                raise row.error(
                    f"The {name} {number:g} is not a whole number of usable size. If the column "
                    f"means something else, give {advice(name, None)}."
                )
            return int(number)
        is_instant = number == 0 and name == "rt_first_ms" and sources.has_steps(row.table)
        if name in TIMES and (number < 0 or is_instant):
            self.note(f"Took {{}} {'below' if number else 'of'} zero to be missing.", "time")
            return None
        return round(number * 1000, 6) if name in TIMES and self.time_unit == "s" else number

    def _selected(self, table: Table, rows: list[Record]) -> list[Record]:
        pairs = [*zip(table.header, table.header, strict=True)]
        pairs += zip(table.own_header, table.header, strict=True)
        headings = {column_key(own): heading for own, heading in pairs}
        for name, given in self.where.items():
            if (heading := headings.get(column_key(str(name)))) is None:
                message = f"The filter needs a column {shown(name)}, among {shown(table.header)}."
                raise table.source.error(None, f"{message} Check its spelling.")
            values = given if isinstance(given, list | tuple | set | range) else [given]
            wanted, plain = {loosely(cell_text(value)) for value in values}, cache(loosely)
            rows = [row for row in rows if plain(row.text(heading)) in wanted]
        return rows

    def _has_any(self, row: Record, headings: Sequence[str]) -> bool:
        return any(self._is_filled(row, heading) for heading in headings if heading in row)

    def _is_filled(self, row: Record, heading: str) -> bool:
        if heading in self.questions and heading in self.mapping.own:
            return row.cells.read_answer(row[heading]) is not None
        return not row.cells.is_blank(row[heading])

    def _without_echoes(self, rows: list[Record], answers: Sequence[str]) -> list[Record]:
        """Less the rows that only repeat a task, as for a fixation cross or in an inner loop."""
        silent = {id(row) for row in rows if not self._has_any(row, answers)}
        if not silent:
            return rows
        # jsPsych counts such rows as trials of their own, of a type that never has an answer.
        if "trial_type" in rows[0]:
            asking = {row["trial_type"] for row in rows if id(row) not in silent}
            runs = [list(run) for _, run in groupby(rows, lambda row: row.part("start", "goal"))]
            rows = [r for run in runs for r in [r for r in run if r["trial_type"] in asking] or run]
        # Of the rows of one numbered trial, those with an answer stay, or else the last.
        echoed = {row.get("trial") for row in rows if id(row) in silent} - {"", None}
        numbered = [row for row in rows if row.get("trial") in echoed]
        trials = grouped(numbered, lambda r: (r.is_judgement, r.part("trial", "start", "goal")))
        echoes = set(map(id, numbered)) & silent
        echoes -= {id(own[-1]) for own in trials.values() if silent.issuperset(map(id, own))}
        return [row for row in rows if id(row) not in echoes]

    def _name_people(self, rows: list[Record]) -> None:
        """A file of one person may give their name, or their list, only once or by its own name."""
        people, lists = (
            {row.text(heading) or row.get(heading) for row in rows} - {"", None}
            for heading in ("participant", "list")
        )
        for row in rows:
            if not people:
                row.is_named, source = False, row.table.source
                is_own = "participant" in self.mapping
                row["participant"] = source.stem if is_own else sources.in_file_name(source)[0]
            elif len(people) == 1:
                (row["participant"],) = people
            if self.names is not None:
                whose = row["list"] if len(lists) > 1 else next(iter(lists), row["participant"])
                of_states = (*self._state_columns(row), *["state"] * sources.has_steps(row.table))
                for name in row.keys() & {*of_states, *sources.LIST_COLUMNS}:
                    if cell_text(row[name]):
                        is_list = name in sources.LIST_COLUMNS
                        row[name] = _at(
                            row, name, self.names.mapped_back, whose, row[name], is_list
                        )
                for name in row.keys() & set(self.mapping.own):
                    if name in self.questions:
                        cells = row[name], row.get("options")
                        row[name] = _at(row, name, self.names.answer_back, whose, *cells)
                    else:
                        row[name] = _at(row, name, self.names.states_back, whose, row[name])


def numbers(rows: Sequence[Record], heading: str) -> list[float | None]:
    lines, cells = [r.table.lines[r.position] for r in rows], [[r.get(heading) or ""] for r in rows]
    column = replace(rows[0].table, header=[heading], lines=lines, rows=cells)
    return column.optional_numbers(heading)


def first_of_list(text: str) -> str:
    """A program may save every key or click of a trial, and the first is the response."""
    found = _FIRST_OF_LIST.match(text)
    return found[1] if found else "" if text.lower() == "undefined" else text


def is_blank(text: str) -> bool:
    return text.lower() in BLANKS


def _with_blank_tasks(table: Table) -> Table:
    """Without a column of paths, a response's own column `state` would pass for a sequence."""
    added = [name for name in sources.USUAL if name not in table.header]
    header, own_header = [*table.header, *added], [*table.own_header, *added]
    rows = [row + [""] * len(added) for row in table.rows]
    return replace(table, header=header, own_header=own_header, rows=rows)


def _at(row: Record, heading: str, read: Any, *arguments: Any) -> Any:
    try:
        return read(*arguments)
    except InputError as error:
        raise row.error(f"In the {heading}: {error}" if heading else str(error)) from None
