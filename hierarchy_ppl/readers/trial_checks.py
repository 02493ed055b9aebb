"""What must hold of the result: people are told apart, and trials are ordered and possible."""

import re
from functools import cache
from itertools import chain, combinations, groupby, pairwise
from operator import ne
from statistics import median
from typing import Any

import networkx as nx

from hierarchy_ppl.readers.routes import Route
from hierarchy_ppl.readers.source import shown
from hierarchy_ppl.readers.states import grouped
from hierarchy_ppl.readers.table import MISSING, column_key
from hierarchy_ppl.readers.trial_report import IMPOSSIBLE_MOVE, NO_RESPONSE, advice
from hierarchy_ppl.readers.trial_rows import Reading, Record
from hierarchy_ppl.readers.trial_sources import NAMED_STATES, PARTS, PERSON, has_steps
from hierarchy_ppl.readers.trial_times import of_moves

_FASTEST_MS = 20  # No person's median is as low,
_SLOWEST_MS = {"rt_first_ms": 120_000, "rt_total_ms": 900_000, "times_ms": 120_000}  # or as high.


def check_unnamed_people(rows: list[Record], is_one_file: bool) -> None:
    """Where files' names stand for people, no column that may name people says otherwise."""
    for heading in dict.fromkeys(chain(*rows)):
        key = column_key(heading)
        # These may as well name a row or a stimulus, and `participants` may go with counts.
        is_vague = key in ("id", "uid", "name")
        is_person = PERSON.fullmatch(key) and not (key[-1] == "s" and "count" in rows[0])
        if is_person or (is_vague and is_one_file):
            pairs = {(row["participant"], row.text(heading)) for row in rows}
            pairs = {pair for pair in pairs if pair[1].lower() not in MISSING}
            people, names = ({pair[end] for pair in pairs} for end in (0, 1))
            if len(pairs) > min(len(people), len(names)) and not (
                is_vague and len(names) == len(rows)
            ):
                raise rows[0].table.source.error(
                    None,
                    f"No participant is named, but {shown(heading)} has {len(names):,} values. If "
                    f"they are people, give {advice('participant', heading)}. If they are not, "
                    "give that column another name.",
                )


def check_times(rows: list[Record], unit: str | None) -> None:
    """One person's times are plausible as milliseconds."""
    for name, slowest in _SLOWEST_MS.items():
        timed = [row for row in rows if row.get(name)]
        cells = [row[name] for row in timed]
        times = [time for time in (chain(*cells) if name == "times_ms" else cells) if time > 0]
        if len(times) < 3:
            continue
        usual = median(times)
        opening = f"The median {name} of participant {shown(rows[0]['participant'])} is {usual:g}"
        if unit is None and usual < _FASTEST_MS and any(time % 1 for time in times):
            remedy = 'Give --time-unit s (in read_trials, time_unit="s").'
            raise timed[0].error(f"{opening}, which looks like seconds. {remedy}")
        if unit == "s" and usual > slowest:
            raise timed[0].error(f"{opening} if the times are seconds. Leave the time unit out.")


def in_order(rows: list[Record], reading: Reading) -> list[Record]:
    """One person's trials. Their own numbers stay, unless they restart with each file or part."""
    if len({row.get("trial") for row in rows} - {None}) == len(rows):
        return sorted(rows, key=lambda row: row["trial"])
    files = list(grouped(rows, lambda row: id(row.table)).values())
    files.sort(key=lambda own: (_sitting(own), own[0].get("trial", 0)))
    for earlier, later in combinations(files, 2):
        other, row = earlier[0], later[0]
        numbers = [{each.get("trial") for each in own} for own in (earlier, later)]
        is_ordered = numbers[0].isdisjoint(numbers[1]) and "trial" in other and "trial" in row
        differing = [two for two in zip(*map(_sitting, (earlier, later)), strict=True) if ne(*two)]
        # A file of judgements with no run's number is not known to come before the first run.
        is_mixed = ne(*(all(each.is_judgement for each in own) for own in (earlier, later)))
        if is_ordered or (differing and (all(differing[0]) or not is_mixed)):
            continue
        remedy = f"Remove a copy, or say which came first by {advice('session', 'HEADING')}."
        if is_mixed:
            remedy = "Give each file a column session, or number the trials straight through."
        elif row.text("task") != other.text("task"):
            remedy = f"Read one task, as by {advice('task', other.text('task'), 'where')}."
        raise row.error(
            f"Participant {shown(row['participant'])} is also in {other.table.source.path.name}, "
            f"and no trial, session or run numbers put the two in order. {remedy}"
        )
    ordered = []
    for own in files:
        runs = [list(run) for _, run in groupby(own, Record.part)]
        # If the rows of a part are scattered, the table does not tell which part came first.
        for run in runs if len(runs) == len(set(map(Record.part, own))) else [own]:
            run.sort(key=lambda row: row.get("trial", 0))
            for first, row in pairwise(run):
                if "trial" in row and row["trial"] == first["trial"]:
                    raise row.error(
                        f"Participant {shown(row['participant'])} already has a trial "
                        f"{row['trial']}, at {first.place}. If these are two people, give each a "
                        "name of their own in a column participant. If the numbers restart with "
                        f"each part, name its column, as by {advice('block', 'HEADING')}."
                    )
            ordered += run
    message = "Numbered the trials straight through for {} whose numbers restart."
    reading.note(message, "participant", "trial" in rows[0])
    for number, row in enumerate(ordered, start=1):
        row["trial"] = number
    return ordered


def _sitting(rows: list[Record]) -> list[list[int]]:
    """The numbers in a file's session, day, run and block."""
    texts = {kind: rows[0].text(heading) for heading, kind in rows[0].parts.items()}
    return [list(map(int, re.findall("[0-9]{1,18}", texts.get(kind, "")))) for kind in PARTS]


def complete_paths(rows: list[Record], reading: Reading) -> None:
    """Each path of one table begins at its start, and never stays at a state."""
    if not has_steps(rows[0].table) and all(len(row["path"]) <= 1 for row in rows):
        _refuse_moves(rows)
    walked = [row for row in rows if row["path"] and row["start"] is not None]
    if all(row.cells.world.graph.has_edge(row["start"], row["path"][0]) for row in walked):
        message = "Put the start in front of {}, in files whose paths all leave it out."
        reading.note(message, "path", len(walked))
        for row in walked:
            row["path"] = (row["start"], *row["path"])
    for row in rows:
        if row["goal"] is None and len(row["path"]) > 1 and row.is_scrambled():
            row.update(
                {"times_ms": ()} if "times_ms" in row else {}, start=None, path=row["path"][-1:]
            )
        if "times_ms" in row:
            row["times_ms"] = of_moves(row)
    for row in (row for row in rows if row["path"]):
        path = tuple(state for state, _ in groupby(row["path"]))
        reading.note("Merged a state that follows itself in {}.", "path", path != row["path"])
        row["path"], row["start"] = path, path[0] if row["start"] is None else row["start"]


def _refuse_moves(rows: list[Record]) -> None:
    """Read as trials, the rows of a log of moves would each be a task of its own."""
    same = ["trial"] if "trial" in rows[0] else ["start", "goal"]
    for before, row in pairwise(rows):
        if before["path"] and row["path"] and before.part(*same) == row.part(*same):
            goes_on = row.cells.world.graph.has_edge(*before["path"], *row["path"])
            if "trial" in row or (goes_on and row["start"] in (None, *before["path"])):
                raise row.error(
                    "The file seems to have a row for each move. Call the column state, not path; "
                    "or give each trial one row, with all its states in the path."
                )


def usable(rows: list[Record], reading: Reading, keep_unanswered: bool) -> list[Record]:
    """The trials whose moves are possible, and that have a response or a task to learn from."""
    fault_of, kept = cache(_fault), []
    for row in rows:
        start, goal, path = row["start"], row["goal"], row["path"]
        named = tuple(row[name] for name in NAMED_STATES if row.get(name) is not None)
        has_own = any(row[name] is not None for name in reading.mapping.own)
        is_answered = any(row[name] is not None for name in {"choice", "answer"} & {*row.judged})
        has_own |= is_answered or (row.is_judgement and keep_unanswered)
        options = () if has_own else row.get("options", ())
        if fault := fault_of(row.cells.world.graph, start, path, named, options):
            if not reading.drop_impossible:
                ends = f" If a walk ends here, give {advice('walk', 'HEADING')}."
                raise row.error(
                    f"{fault} Check that this is the right world.{ends * has_steps(row.table)} "
                    "To leave out such trials, give --drop-impossible (drop_impossible=True)."
                )
            reading.drop(row, IMPOSSIBLE_MOVE)
        # Staying put is a response only where nobody was asked to go anywhere else.
        elif named or has_own or len(path) > 1 or (path and goal in (None, start)):
            kept.append(row)
        elif keep_unanswered and start is not None and goal is not None:
            reading.note("Kept {} with no response, to be learned from but not scored.", "trial")
            row["path"] = (start,)  # A learner would take an empty path for an unknown one.
            if row.get("reward") is not None:
                reading.note("Left out the reward of {} that reached no state.", "trial")
                row["reward"] = None
            kept.append(row)
        else:
            reading.drop(row, NO_RESPONSE)
    return kept


def _fault(graph: nx.Graph, start: Any, path: Route, named: Route, options: Route) -> str:
    """The options are those of a named state if there is one, and otherwise of the first move."""
    if path and path[0] != start:
        return f"The path begins at {shown(path[0])}, but the start is {shown(start)}."
    for source, target in pairwise(path):
        if not graph.has_edge(source, target):
            return f"The path moves from {shown(source)} to {shown(target)}, along no edge."
    for state in options if not named and len(path) > 1 else ():
        if not graph.has_edge(start, state):
            return f"The option {shown(state)} is no neighbour of the start, {shown(start)}."
    for state in (state for state in named or path[1:2] if options and state not in options):
        return f"{shown(state)} was chosen, but is not among the options."
    return ""
