"""Tables about the states of a world: tasks, rewards, hidden pairs and partitions."""

import re
from collections.abc import Sequence
from typing import Any

from hierarchy_ppl.readers.edge_list import PAIR_ALIASES
from hierarchy_ppl.readers.numerals import is_number
from hierarchy_ppl.readers.source import FilePath, shown
from hierarchy_ppl.readers.states import state_column
from hierarchy_ppl.readers.table import Table, read_table
from hierarchy_ppl.worlds.topology import Pair, State
from hierarchy_ppl.worlds.world import MAX_TASKS, World

_MAYBE_THOUSANDS = re.compile(r"[1-9][0-9]{0,2}[.,][0-9]{3}")
_STATE_ALIASES = {"state": ["node"], "cluster": ["community"]}


def read_tasks(
    path: FilePath, world: World, *, encoding: str = "utf-8"
) -> list[tuple[State, State, int]]:
    """Read a table of `start,goal[,count]`, as (start, goal, count) in the order of the file."""
    table = read_table(path, ("start", "goal"), encoding=encoding)
    _warn_of_unused(table, ("start", "goal", "count"))
    starts, goals = (state_column(table, name, world) for name in ("start", "goal"))
    texts = table.column("count") if "count" in table else ["1"] * len(table)
    counts = table.numbers("count") if "count" in table else [1.0] * len(table)
    total = 0.0
    for row, (count, text) in enumerate(zip(counts, texts, strict=True)):
        if _MAYBE_THOUSANDS.fullmatch(text) and count < 1000:
            raise table.error(row, f"The count {shown(text)} is ambiguous. Write digits only.")
        if count < 0 or not count.is_integer():
            raise table.error(row, f"The count {count:g} is not a whole number of at least 0.")
        total += count
        if total > MAX_TASKS:
            raise table.error(row, f"The counts add up to more than the limit, {MAX_TASKS:,}.")
    return list(zip(starts, goals, map(int, counts), strict=True))


def read_rewards(path: FilePath, world: World, *, encoding: str = "utf-8") -> list[tuple[Any, ...]]:
    """Read a table of `state,reward[,time]`, with any number of rows for a state.

    The rows are (state, reward), or (state, reward, time) if the table has times.
    """
    table = read_table(path, ("state", "reward"), aliases=_STATE_ALIASES, encoding=encoding)
    _warn_of_unused(table, ("state", "reward", "time"))
    columns: list[Any] = [state_column(table, "state", world), table.numbers("reward")]
    if "time" in table:
        if any(map(is_number, set(table.column("time", allow_empty=True)))):
            columns.append(table.optional_numbers("time"))
        else:  # Dates or clock times, perhaps, and most models can do without them.
            message = "Ignored the column time, which has no numbers. Write times like 12 or 0.5."
            table.source.warn(len(table) > 0, message)
    return list(zip(*columns, strict=True))


def read_hidden(path: FilePath, world: World, *, encoding: str = "utf-8") -> list[Pair]:
    """Read a table of `source,target`: pairs of states not known to be joined or not."""
    table = read_table(path, ("source", "target"), aliases=PAIR_ALIASES, encoding=encoding)
    _warn_of_unused(table, ("source", "target"))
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
    table = read_table(path, ("state", "cluster"), aliases=_STATE_ALIASES, encoding=encoding)
    _warn_of_unused(table, ("state", "cluster"))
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


def _warn_of_unused(table: Table, used: Sequence[str]) -> None:
    unused = table.other_columns(*used)
    table.source.warn(len(unused), "Ignored {} column{}: ", f"{shown(unused)[1:].rstrip(']')}.")
    table.source.warn(len(table) == 0, "The table has a header but no rows.")
