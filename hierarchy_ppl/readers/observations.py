"""Tables about the states of a world: tasks, rewards, hidden pairs and partitions."""

import re
from collections.abc import Sequence
from itertools import chain, repeat
from typing import Any

from hierarchy_ppl.readers.edge_list import PAIR_ALIASES
from hierarchy_ppl.readers.source import FilePath, shown
from hierarchy_ppl.readers.states import state_column
from hierarchy_ppl.readers.table import Table, column_key, read_table
from hierarchy_ppl.worlds.topology import Pair, State
from hierarchy_ppl.worlds.world import MAX_TASKS, World

_MAYBE_THOUSANDS = re.compile(r"[1-9][0-9]{0,2}[.,][0-9]{3}")
ALIASES = PAIR_ALIASES | {
    "state": ["node"],
    "cluster": ["community"],
    "count": ["counts", "n", "freq", "frequency", "repeats", "repetitions", "reps"],
}
# Without these columns the rows would be other data, and it is not clear how to read them.
_WEIGHTS = ("weight", "probability", "prob", "times", "number")
_DATES = ("date", "datetime", "timestamp", "day")


def read_tasks(
    path: FilePath, world: World, *, encoding: str = "utf-8"
) -> list[tuple[State, State, int]]:
    """Read a table of `start,goal[,count]`, as (start, goal, count) in the order of the file."""
    table = read_observations(path, ("start", "goal"), encoding, "count")
    starts, goals = (state_column(table, name, world) for name in ("start", "goal"))
    return list(zip(starts, goals, counts(table, MAX_TASKS), strict=True))


def read_rewards(path: FilePath, world: World, *, encoding: str = "utf-8") -> list[tuple[Any, ...]]:
    """Read a table of `state,reward[,time][,count]`, with any number of rows for a state.

    The rows are (state, reward), or (state, reward, time) if the table has times.
    """
    table = read_observations(path, ("state", "reward"), encoding, "time", "count")
    columns: list[Any] = [state_column(table, "state", world), table.numbers("reward")]
    if "time" in table:
        columns.append(table.optional_numbers("time"))
    return list(chain(*map(repeat, zip(*columns, strict=True), counts(table))))


def read_hidden(path: FilePath, world: World, *, encoding: str = "utf-8") -> list[Pair]:
    """Read a table of `source,target`: pairs of states not known to be joined or not."""
    table = read_observations(path, ("source", "target"), encoding)
    sources, targets = (state_column(table, name, world) for name in ("source", "target"))
    pairs = list(zip(sources, targets, strict=True))
    for row, pair in enumerate(pairs):
        if pair[0] == pair[1]:
            raise table.error(row, f"The pair joins {shown(pair[0])} to itself. Remove it.")
        if world.graph.has_edge(*pair):
            raise table.error(row, f"The pair {shown(pair)} is also an edge. Remove one of them.")
    return pairs


def read_partition(path: FilePath, world: World, *, encoding: str = "utf-8") -> dict[State, str]:
    """Read a table of `state,cluster` that covers every state, in the order of `world.nodes`."""
    table = read_observations(path, ("state", "cluster"), encoding)
    clusters: dict[State, str] = {}
    rows = zip(state_column(table, "state", world), table.column("cluster"), strict=True)
    for row, (state, cluster) in enumerate(rows):
        if clusters.setdefault(state, cluster) != cluster:
            message = f"State {shown(state)} is already in cluster {shown(clusters[state])}."
            raise table.error(row, f"{message} Keep one row for it.")
    if missing := [state for state in world.nodes if state not in clusters]:
        message = f"No cluster is given for {len(missing):,} of the states, such as "
        raise table.source.error(None, f"{message}{shown(missing[0])}. Add a row for each.")
    table.source.warn(len(table) - len(clusters), "Merged {} repeated row{}.")
    return {state: clusters[state] for state in world.nodes}


def read_observations(path: FilePath, needed: Sequence[str], encoding: str, *more: str) -> Table:
    """Other columns are ignored, unless they may be a count or a time under another heading."""
    table = read_table(path, needed, aliases=ALIASES, encoding=encoding)
    unused = table.other_columns(*needed, *more)
    for name, others in (("count", _WEIGHTS), ("time", _DATES)):
        for heading in (heading for heading in unused if column_key(heading) in others):
            if name in more and name not in table:
                advice = f"If it is the {name}, call it that and write numbers; if not, remove it."
                raise table.source.error(None, f"The column {shown(heading)} is not read. {advice}")
    table.source.warn(len(unused), "Ignored {} column{}: ", f"{shown(unused)[1:].rstrip(']')}.")
    table.source.warn(len(table) == 0, "The table has a header but no rows.")
    return table


def counts(table: Table, limit: int = 1_000_000) -> list[int]:
    """How many like observations each row stands for."""
    if "count" not in table:
        return [1] * len(table)
    values, total = table.numbers("count"), 0.0
    for row, (count, text) in enumerate(zip(values, table.column("count"), strict=True)):
        if _MAYBE_THOUSANDS.fullmatch(text) and count < 1000:
            raise table.error(row, f"The count {shown(text)} is ambiguous. Write digits only.")
        if count < 0 or not count.is_integer():
            raise table.error(row, f"The count {count:g} is not a whole number of at least 0.")
        if (total := total + count) > limit:
            raise table.error(row, f"The counts add up to more than the limit, {limit:,}.")
    return list(map(int, values))
