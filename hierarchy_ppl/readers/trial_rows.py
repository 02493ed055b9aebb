"""From one table of text to checked trials."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import groupby, pairwise
from pathlib import Path
from typing import Any

import networkx as nx

from hierarchy_ppl.errors import InputError
from hierarchy_ppl.readers.routes import Cells, Route
from hierarchy_ppl.readers.source import shown
from hierarchy_ppl.readers.table import MISSING, Table, column_key
from hierarchy_ppl.readers.trial_report import (
    IMPOSSIBLE_MOVE,
    NO_RESPONSE,
    NOT_A_TRIAL,
    DroppedRow,
    TrialReport,
)
from hierarchy_ppl.readers.trial_sources import PARTS_OF_A_SITTING, PERSON, STATE_COLUMNS, USUAL
from hierarchy_ppl.readers.trial_worlds import RowWorlds
from hierarchy_ppl.words import counted

_TIMES = ("rt_first_ms", "rt_total_ms")
NUMBER_COLUMNS = ("reward", *_TIMES)

_FIRST_OF_SEVERAL = re.compile(r"[0-9]+(?= |$)")
_LARGEST_TRIAL = 2**53
_LARGEST_COUNT = 1_000_000

# Each kind of change, with the noun that it counts.
_NAMED_BY_FILE = "Found no participant's name in {}, and took each for one person.", "file"
_NAME_FILLED = "Gave the only participant's name in its file to {} that had none.", "trial"
_RENUMBERED = "Numbered the trials straight through for {} whose numbers restart.", "participant"
_START_ADDED = "Put the start in front of {}, in files whose paths all leave it out.", "path"
_STAYS_MERGED = "Merged a state that follows itself in {}.", "path"
_NO_GOALS = "Found no column goal in {}. If the trials had goals, give a column mapping.", "file"
_NEGATIVE_TIMES = "Took {} below zero to be missing.", "time"
_UNANSWERED = "Kept {} with no response, to be learned from but not scored.", "trial"
_UNEARNED = "Left out the reward of {} with no response, since no state was reached.", "trial"


@dataclass
class Piece:
    """The trials of one table: its rows that were kept, their positions, and typed columns."""

    table: Table
    positions: list[int]
    columns: dict[str, list[Any]]


@dataclass
class TrialChecker:
    """Reads one table after another, and keeps the account of what was dropped or changed."""

    worlds: RowWorlds
    report: TrialReport
    drop_impossible: bool
    keep_unanswered: bool
    one_person_each: bool  # The user has mapped the participant to nothing.
    changes: Counter[tuple[str, str]] = field(default_factory=Counter)
    _routes: dict[tuple[Cells, str], Route] = field(default_factory=dict)

    def notes(self) -> list[str]:
        return [text.format(counted(n, noun)) for (text, noun), n in self.changes.items() if n]

    def trial_rows(self, whole: Table) -> list[int]:
        """The positions of the rows that are trials. The others are reported."""
        cells = self.worlds.cells(whole)

        def have_any(*names: str) -> list[bool]:
            texts = zip(cells, *(optional(whole, name) for name in names), strict=True)
            return [not all(map(own.is_blank, row)) for own, *row in texts]

        answered, has_task = have_any("path", "subgoal", "bus_stop"), have_any("start", "goal")
        rows = [row for row in range(len(whole)) if answered[row] or has_task[row]]
        kept = set(rows) - _echoes(whole, rows, answered)
        for row, name in enumerate(optional(whole, "participant")):
            if row not in kept:
                self.drop(whole, row, name, NOT_A_TRIAL)
        return sorted(kept)

    def read(self, table: Table, positions: list[int], *, expect_names: bool) -> Piece:
        """`table` has only trials, which were at `positions` in the source."""
        columns: dict[str, list[Any]] = {"participant": self._participants(table, expect_names)}
        if self.worlds.are_named:
            columns["world"] = self.worlds.names(table)
        cells = self.worlds.cells(table)
        graphs = [own.world.graph for own in cells]
        columns["path"] = parsed(table, "path", cells, Cells.read_route, self._routes)
        _refuse_steps(table, graphs, columns["path"])
        columns["trial"] = self._trial_numbers(table, columns["participant"])
        self.changes[_NO_GOALS] += "path" in table and "goal" not in table
        for name in ("condition", "phase"):
            if name in table:
                columns[name] = [text or None for text in optional(table, name)]
        for name in STATE_COLUMNS:
            if name in table or name in USUAL:
                columns[name] = parsed(table, name, cells, Cells.read_state, {})
        if "options" in table:
            columns["options"] = parsed(table, "options", cells, Cells.read_route, self._routes)
        if "count" in table:
            columns["count"] = _counts(table)
        self._complete_paths(columns, graphs)
        for name in NUMBER_COLUMNS:
            if name in table:
                columns[name] = table.optional_numbers(name)
        for times in (columns[name] for name in _TIMES if name in columns):
            for row in (row for row, time in enumerate(times) if time is not None and time < 0):
                times[row] = None
                self.changes[_NEGATIVE_TIMES] += 1
        if "RTs" in table and "rt_total_ms" in table and "rt_first_ms" not in table:
            # The experiments of Tomov et al. list the time to each key press.
            firsts = map(_FIRST_OF_SEVERAL.match, optional(table, "RTs"))
            columns["rt_first_ms"] = [float(first[0]) if first else None for first in firsts]

        kept = self._usable_rows(table, columns, graphs)
        columns = {name: [values[row] for row in kept] for name, values in columns.items()}
        return Piece(table.select(kept), [positions[row] for row in kept], columns)

    def drop(self, table: Table, row: int, participant: str, reason: str) -> None:
        file = str(table.source.path)
        self.report.dropped.append(DroppedRow(file, place_of(table, row), participant, reason))

    def _participants(self, table: Table, expect_names: bool) -> list[str]:
        names = optional(table, "participant")
        distinct = set(names) - {""}
        if not distinct:
            if not self.one_person_each:
                _refuse_unnamed_people(table, expect_names)
            self.changes[_NAMED_BY_FILE] += expect_names and bool(names) and "count" not in table
            return [Path(table.source.path.name.removesuffix(".gz")).stem] * len(table)
        if len(distinct) == 1:
            self.changes[_NAME_FILLED] += names.count("")
            return [*distinct] * len(table)
        return table.column("participant")

    def _trial_numbers(self, table: Table, participants: list[str]) -> list[int]:
        """The table's own numbers, unless it has none or they restart with each phase or block."""
        rows_of = defaultdict(list)
        for row, participant in enumerate(participants):
            rows_of[participant].append(row)
        numbers = _whole_numbers(table) if "trial" in table else [0] * len(table)
        parts = list(zip(*(optional(table, name) for name in PARTS_OF_A_SITTING), strict=True))
        for rows in rows_of.values():
            if "trial" in table:
                if len({numbers[row] for row in rows}) == len(rows):
                    continue
                rows = _across_restarts(table, rows, numbers, parts, participants[rows[0]])
                self.changes[_RENUMBERED] += 1
            for number, row in enumerate(rows, start=1):
                numbers[row] = number
        return numbers

    def _complete_paths(self, columns: dict[str, list[Any]], graphs: list[nx.Graph]) -> None:
        paths, starts = columns["path"], columns["start"]
        walked = [row for row, path in enumerate(paths) if path and starts[row] is not None]
        if all(graphs[row].has_edge(starts[row], paths[row][0]) for row in walked):
            self.changes[_START_ADDED] += len(walked)
            for row in walked:
                paths[row] = (starts[row], *paths[row])
        merged = {path: tuple(state for state, _ in groupby(path)) for path in set(paths)}
        self.changes[_STAYS_MERGED] += sum(len(merged[path]) < len(path) for path in paths)
        columns["path"] = [merged[path] for path in paths]
        for row, path in enumerate(paths):
            if path and starts[row] is None:
                starts[row] = path[0]

    def _usable_rows(
        self, table: Table, columns: dict[str, list[Any]], graphs: list[nx.Graph]
    ) -> list[int]:
        answers = [columns[name] for name in ("subgoal", "bus_stop") if name in columns]
        fault_of, kept = cache(_fault), []
        rows = zip(*(columns[n] for n in ("participant", "start", "goal", "path")), strict=True)
        for row, (participant, start, goal, path) in enumerate(rows):
            fault = fault_of(graphs[row], start, path)
            if columns.get("options") and (options := columns["options"][row]):
                named = [column[row] for column in answers if column[row] is not None]
                fault = fault or _fault_of_options(graphs[row], start, path, named, options)
            # Staying put is a response only where nobody was asked to go anywhere else.
            responded = len(path) > 1 or (len(path) == 1 and goal in (None, start))
            if fault:
                if not self.drop_impossible:
                    advice = "Check that this is the right world, then mend or remove the row."
                    raise table.error(row, f"{fault} {advice}")
                self.drop(table, row, participant, IMPOSSIBLE_MOVE)
            elif responded or any(column[row] is not None for column in answers):
                kept.append(row)
            elif self.keep_unanswered and start is not None and goal is not None:
                kept.append(row)
                self._leave_unanswered(columns, row)
            else:
                self.report._may_keep |= start is not None and goal is not None
                self.drop(table, row, participant, NO_RESPONSE)
        return kept

    def _leave_unanswered(self, columns: dict[str, list[Any]], row: int) -> None:
        # A learner would take an empty path for an unknown one, and walk to the goal.
        columns["path"][row] = (columns["start"][row],)
        self.changes[_UNANSWERED] += 1
        if "reward" in columns and columns["reward"][row] is not None:
            columns["reward"][row] = None
            self.changes[_UNEARNED] += 1


def _fault(graph: nx.Graph, start: Any, path: Route) -> str:
    if path and path[0] != start:
        return f"The path begins at {shown(path[0])}, but the start is {shown(start)}."
    for source, target in pairwise(path):
        if not graph.has_edge(source, target):
            return f"The path moves from {shown(source)} to {shown(target)}, along no edge."
    return ""


def _fault_of_options(
    graph: nx.Graph, start: Any, path: Route, named: list[Any], options: Route
) -> str:
    """The options are those of a named state if there is one, and otherwise of the first move."""
    for state in options if not named and len(path) > 1 else ():
        if not graph.has_edge(start, state):
            return f"The option {shown(state)} is no neighbour of the start, {shown(start)}."
    for state in (state for state in named or path[1:2] if state not in options):
        return f"{shown(state)} was chosen, but is not among the options."
    return ""


def place_of(table: Table, row: int) -> str:
    place = table.lines[row]
    return f"line {place}" if isinstance(place, int) else place


def optional(table: Table, name: str) -> list[str]:
    return table.column(name, allow_empty=True) if name in table else [""] * len(table)


def row_keys(table: Table, *names: str) -> list[tuple[str, ...]]:
    """Each row's participant, part of the sitting and these columns."""
    columns = (optional(table, name) for name in ("participant", *PARTS_OF_A_SITTING, *names))
    return list(zip(*columns, strict=True))


def _echoes(table: Table, rows: list[int], answered: list[bool]) -> set[int]:
    """Rows that only repeat another row's task, as for a fixation cross or in an inner loop."""
    if all(answered[row] for row in rows):
        return set()
    echoes: set[int] = set()
    if "trial_type" in table:  # jsPsych counts such rows as trials of their own.
        kinds, tasks = optional(table, "trial_type"), row_keys(table, "start", "goal")
        asking = {kinds[row] for row in rows if answered[row]}
        for run in (list(run) for _, run in groupby(rows, tasks.__getitem__)):
            if any(kinds[row] in asking for row in run):
                echoes.update(row for row in run if kinds[row] not in asking)
    if "trial" in table:
        keys, numbers = row_keys(table, "trial", "start", "goal"), optional(table, "trial")
        seen = {keys[row] for row in rows if answered[row]}
        for row in reversed(rows):  # If no row of a trial has a response, its last one stays.
            if not answered[row] and row not in echoes and numbers[row]:
                if keys[row] in seen:
                    echoes.add(row)
                seen.add(keys[row])
    return echoes


def _refuse_steps(table: Table, graphs: list[nx.Graph], paths: list[Route]) -> None:
    """Read as trials, the rows of a log of moves would each be a task of its own."""
    if any(len(path) > 1 for path in paths):
        return
    is_numbered = "trial" in table
    starts, texts = optional(table, "start"), optional(table, "path")
    keys = row_keys(table, *(["trial"] if is_numbered else ["start", "goal"]))
    for row, (before, path) in enumerate(pairwise(paths), start=1):
        if before and path and keys[row - 1] == keys[row]:
            began = not starts[row] or starts[row] == texts[row - 1]
            if is_numbered or (began and graphs[row].has_edge(*before, *path)):
                raise table.error(
                    row,
                    "The file seems to have a row for each move. Call the column state, not path; "
                    "or give each trial one row, with all its states in the path.",
                )


def _counts(table: Table) -> list[int]:
    """A blank is one response."""
    counts = [1.0 if count is None else count for count in table.optional_numbers("count")]
    for row, count in enumerate(counts):
        if not count.is_integer() or not 0 <= count <= _LARGEST_COUNT:
            raise table.error(
                row,
                f"The count {count:g} is not a whole number from 0 to {_LARGEST_COUNT:,}. If the "
                "column is not the number of like responses, map count to nothing.",
            )
    return list(map(int, counts))


def _refuse_unnamed_people(table: Table, expect_names: bool) -> None:
    """Without a participant, all rows are one person's, unless another column says otherwise."""
    for place, heading in enumerate(table.header):
        # Beside counts, a heading such as `participants` says how many there were.
        if PERSON.fullmatch(key := column_key(heading)) and not (
            key[-1] == "s" and "count" in table
        ):
            names = {row[place] for row in table.rows if row[place].lower() not in MISSING}
            # These may as well name a row or a stimulus, above all in one person's own file.
            is_vague = key in ("id", "uid", "name")
            if len(names) > 1 and (not is_vague or (expect_names and len(names) < len(table))):
                raise table.source.error(
                    None,
                    f"No participant is named, but {shown(heading)} has {len(names):,} "
                    "values. If they are people, rename it participant or give the column mapping "
                    f"participant={heading}. If they are not, give that column another name.",
                )


def parsed(
    table: Table,
    name: str,
    cells: list[Cells],
    read: Callable[[Cells, str], Any],
    known: dict[tuple[Cells, str], Any],
) -> list[Any]:
    keys = list(zip(cells, optional(table, name), strict=True))
    for row, key in enumerate(keys):
        if key not in known:
            try:
                known[key] = read(*key)
            except InputError as error:
                raise table.error(row, f"In the {name}: {error}") from None
    return [known[key] for key in keys]


def _whole_numbers(table: Table) -> list[int]:
    numbers = table.numbers("trial")
    for row, number in enumerate(numbers):
        if not number.is_integer() or abs(number) > _LARGEST_TRIAL:
            raise table.error(row, f"The trial {number:g} is not a whole number of usable size.")
    return list(map(int, numbers))


def _across_restarts(
    table: Table, rows: list[int], numbers: list[int], parts: Sequence[Any], participant: str
) -> list[int]:
    """Order one person's rows by part, as the parts come in the table, and then by number."""
    runs = [list(run) for _, run in groupby(rows, parts.__getitem__)]
    # If the rows of a part are scattered, the table does not tell which part came first.
    together = len(runs) == len({parts[row] for row in rows})
    for run in runs if together else [rows]:
        seen: dict[int, int] = {}
        for row in run:
            if (first := seen.setdefault(numbers[row], row)) != row:
                raise table.error(
                    row,
                    f"Participant {shown(participant)} already has a trial {numbers[row]}, at "
                    f"{place_of(table, first)}. Give each person a name of their own in a column "
                    "participant, and number each person's trials straight through.",
                )
    return [row for run in runs for row in sorted(run, key=numbers.__getitem__)]
