"""From one table of text to checked trials."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise
from pathlib import Path
from typing import Any

from hierarchy_ppl.errors import InputError
from hierarchy_ppl.readers.routes import Cells, Route
from hierarchy_ppl.readers.source import shown
from hierarchy_ppl.readers.table import Table
from hierarchy_ppl.readers.trial_report import (
    IMPOSSIBLE_MOVE,
    NO_RESPONSE,
    NOT_A_TRIAL,
    DroppedRow,
    TrialReport,
)
from hierarchy_ppl.readers.trial_sources import STATE_COLUMNS
from hierarchy_ppl.words import counted

NUMBER_COLUMNS = ("reward", "rt_first_ms", "rt_total_ms")

_PARTS_OF_A_SITTING = ("session", "phase", "block")
_FIRST_OF_SEVERAL = re.compile(r"[0-9]+(?= |$)")
_LARGEST_TRIAL = 2**53

# Each kind of change, with the noun that it counts.
_NAMED_BY_FILE = "Found no participant's name in {}, and took each for one person.", "file"
_NAME_FILLED = "Gave the only participant's name in its file to {} that had none.", "trial"
_RENUMBERED = "Numbered the trials straight through for {} whose numbers restart.", "participant"
_START_ADDED = "Put the start in front of {}, in files whose paths all leave it out.", "path"
_STAYS_MERGED = "Merged a state that follows itself in {}.", "path"


@dataclass
class Piece:
    """The trials of one table: its rows that were kept, their positions, and typed columns."""

    table: Table
    positions: list[int]
    columns: dict[str, list[Any]]


class TrialChecker:
    """Reads one table after another, and keeps the account of what was dropped or changed."""

    def __init__(self, cells: Cells, report: TrialReport, drop_impossible: bool) -> None:
        self.cells, self.report, self.drop_impossible = cells, report, drop_impossible
        self.changes: Counter[tuple[str, str]] = Counter()
        self._routes: dict[str, Route] = {}

    def notes(self) -> list[str]:
        return [text.format(counted(n, noun)) for (text, noun), n in self.changes.items() if n]

    def read(self, whole: Table, *, expect_names: bool) -> Piece:
        places = [i for i, name in enumerate(whole.header) if name in (*STATE_COLUMNS, "path")]
        is_trial = [not all(self.cells.is_blank(row[i]) for i in places) for row in whole.rows]
        for row, name in enumerate(_optional(whole, "participant")):
            if not is_trial[row]:
                self._drop(whole, row, name, NOT_A_TRIAL)
        positions = [row for row in range(len(whole)) if is_trial[row]]
        table = whole.select(positions)

        columns: dict[str, list[Any]] = {"participant": self._participants(table, expect_names)}
        columns["trial"] = self._trial_numbers(table, columns["participant"])
        for name in ("condition", "phase"):
            if name in table:
                columns[name] = [text or None for text in _optional(table, name)]
        for name in STATE_COLUMNS:
            if name in table:
                columns[name] = _parsed(table, name, self.cells.read_state, {})
        self._complete_paths(table, columns)
        for name in NUMBER_COLUMNS:
            if name in table:
                columns[name] = table.optional_numbers(name)
        if "RTs" in table and "rt_total_ms" in table and "rt_first_ms" not in table:
            # The experiments of Tomov et al. list the time to each key press.
            firsts = map(_FIRST_OF_SEVERAL.match, _optional(table, "RTs"))
            columns["rt_first_ms"] = [float(first[0]) if first else None for first in firsts]

        kept = self._usable_rows(table, columns)
        columns = {name: [values[row] for row in kept] for name, values in columns.items()}
        return Piece(table.select(kept), [positions[row] for row in kept], columns)

    def _drop(self, table: Table, row: int, participant: str, reason: str) -> None:
        file = str(table.source.path)
        self.report.dropped.append(DroppedRow(file, place_of(table, row), participant, reason))

    def _participants(self, table: Table, expect_names: bool) -> list[str]:
        names = _optional(table, "participant")
        distinct = set(names) - {""}
        if not distinct:
            self.changes[_NAMED_BY_FILE] += expect_names and bool(names)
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
        parts = list(zip(*(_optional(table, name) for name in _PARTS_OF_A_SITTING), strict=True))
        for rows in rows_of.values():
            if "trial" in table:
                if len({numbers[row] for row in rows}) == len(rows):
                    continue
                rows = _across_restarts(table, rows, numbers, parts, participants[rows[0]])
                self.changes[_RENUMBERED] += 1
            for number, row in enumerate(rows, start=1):
                numbers[row] = number
        return numbers

    def _complete_paths(self, table: Table, columns: dict[str, list[Any]]) -> None:
        paths = _parsed(table, "path", self.cells.read_route, self._routes)
        starts = columns["start"]
        walked = [row for row, path in enumerate(paths) if path and starts[row] is not None]
        if all(self.cells.world.graph.has_edge(starts[row], paths[row][0]) for row in walked):
            self.changes[_START_ADDED] += len(walked)
            for row in walked:
                paths[row] = (starts[row], *paths[row])
        merged = {path: tuple(state for state, _ in groupby(path)) for path in set(paths)}
        self.changes[_STAYS_MERGED] += sum(len(merged[path]) < len(path) for path in paths)
        columns["path"] = [merged[path] for path in paths]
        for row, path in enumerate(paths):
            if path and starts[row] is None:
                starts[row] = path[0]

    def _usable_rows(self, table: Table, columns: dict[str, list[Any]]) -> list[int]:
        answers = [columns[name] for name in ("subgoal", "bus_stop") if name in columns]
        faults: dict[tuple[Any, Route], str] = {}
        kept = []
        rows = zip(*(columns[n] for n in ("participant", "start", "goal", "path")), strict=True)
        for row, (participant, start, goal, path) in enumerate(rows):
            if (start, path) not in faults:
                faults[start, path] = self._fault(start, path)
            # Staying put is a response only where nobody was asked to go anywhere else.
            responded = len(path) > 1 or (len(path) == 1 and goal in (None, start))
            if faults[start, path]:
                if not self.drop_impossible:
                    advice = "Check that this is the right world, then mend or remove the row."
                    raise table.error(row, f"{faults[start, path]} {advice}")
                self._drop(table, row, participant, IMPOSSIBLE_MOVE)
            elif responded or any(column[row] is not None for column in answers):
                kept.append(row)
            else:
                self._drop(table, row, participant, NO_RESPONSE)
        return kept

    def _fault(self, start: Any, path: Route) -> str:
        if path and path[0] != start:
            return f"The path begins at {shown(path[0])}, but the start is {shown(start)}."
        for source, target in pairwise(path):
            if not self.cells.world.graph.has_edge(source, target):
                return f"The path moves from {shown(source)} to {shown(target)}, along no edge."
        return ""


def place_of(table: Table, row: int) -> str:
    place = table.lines[row]
    return f"line {place}" if isinstance(place, int) else place


def _optional(table: Table, name: str) -> list[str]:
    return table.column(name, allow_empty=True) if name in table else [""] * len(table)


def _parsed(
    table: Table, name: str, read: Callable[[str], Any], known: dict[str, Any]
) -> list[Any]:
    texts = table.column(name, allow_empty=True)
    for row, text in enumerate(texts):
        if text not in known:
            try:
                known[text] = read(text)
            except InputError as error:
                raise table.error(row, f"In the {name}: {error}") from None
    return [known[text] for text in texts]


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
                    f"{place_of(table, first)}. Give each person a name of their own, and number "
                    "their trials straight through or map the column trial to nothing.",
                )
    return [row for run in runs for row in sorted(run, key=numbers.__getitem__)]
