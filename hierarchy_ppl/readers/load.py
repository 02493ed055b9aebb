"""From a name or a path to a world."""

import difflib
import os
from dataclasses import replace
from pathlib import Path
from typing import Any

from hierarchy_ppl.errors import InputError
from hierarchy_ppl.limits import ANY_WORLD, SizeLimit
from hierarchy_ppl.readers.features import with_features
from hierarchy_ppl.readers.formats import find_format, read_file
from hierarchy_ppl.readers.observations import read_hidden, read_rewards, read_tasks
from hierarchy_ppl.readers.source import FilePath, read_source
from hierarchy_ppl.readers.walks import with_walks
from hierarchy_ppl.worlds.catalogue import builtin_names, builtin_within, is_builtin, named
from hierarchy_ppl.worlds.world import World


def load_world(
    source: FilePath | None = None,
    *,
    format: str | None = None,
    tasks: FilePath | None = None,
    rewards: FilePath | None = None,
    hidden: FilePath | None = None,
    features: FilePath | None = None,
    walks: FilePath | None = None,
    encoding: str = "utf-8",
) -> World:
    """Load a built-in world or a graph file, and add the rows of any tables to what it holds.

    Parameters
    ----------
    source
        A built-in name, or the path of a graph file, which may be gzipped. States from a file are
        strings, except in a maze or map, where they are (row, column).
    format
        For a file whose suffix does not say: "edgelist", "matrix", "adjlist", "graphml", "gexf",
        "gml", "json", "pajek", "mtx", "maze", "movingai" or "tomov".
    tasks, rewards, hidden
        Paths of tables with the columns `start,goal[,count]`, `state,reward[,time]` and
        `source,target`.
    features
        The path of a table with the column `state`, then one for each feature. A blank is missing.
    walks
        The path of a table with a `path` for each walk, or a `state` for each step. With no
        `source`, the states are those that were visited, and every pair not walked is hidden.
    encoding
        The text encoding of all the files. It is never guessed.

    Raises
    ------
    InputError
        If a file cannot be read. Whatever is dropped or merged gives an `InputWarning`.

    Examples
    --------
    >>> load_world("mines")
    World(9 states, 14 edges, 1 reward)
    """
    tables = {"tasks": tasks, "rewards": rewards, "hidden": hidden, "features": features}
    return read_with_tables(source, format, encoding, ANY_WORLD, **tables, walks=walks)


def read_with_tables(
    source: FilePath | None, format: str | None, encoding: str, limit: SizeLimit, **tables: Any
) -> World:
    names = "tasks", "rewards", "hidden", "features", "walks"
    tasks, rewards, hidden, features, walks = map(tables.get, names)
    if source is None:
        if walks is None:
            raise InputError("Name a world: a built-in one or a graph file, or else give walks.")
        if hidden is not None:
            raise InputError("With walks alone, all other pairs are hidden: leave hidden out.")
        world = with_walks(None, walks, encoding)
        limit.check(world.num_states)
    else:
        world = named(read_graph(source, format, encoding, limit), Path(source).name)
        if hidden is not None:
            pairs = read_hidden(hidden, world, encoding=encoding)
            world = world.replace(hidden=[*world.hidden, *pairs])
        world = world if walks is None else with_walks(world, walks, encoding)
    if tasks is not None:
        world = world.replace(tasks=[*world.tasks, *read_tasks(tasks, world, encoding=encoding)])
    if rewards is not None:
        values = read_rewards(rewards, world, encoding=encoding)
        world = world.replace(rewards=[*world._reward_rows(), *values])
    return world if features is None else with_features(world, features, encoding)


def read_graph(source: FilePath, format: str | None, encoding: str, limit: SizeLimit) -> World:
    given = None if format is None else find_format(format)
    if isinstance(source, str) and is_builtin(source):
        return builtin_within(source, limit)
    if not os.path.exists(source):  # noqa: PTH110 - Path.exists raises on a name that is too long.
        close = difflib.get_close_matches(str(source).lower(), builtin_names(), n=1)
        advice = f"Built-in worlds: {', '.join(builtin_names())}."
        if Path(source).suffix:
            advice = "Check the path."
        if close:
            advice = f"Did you mean {close[0]}?"
        raise InputError(f"{source} is neither a file nor a built-in world. {advice}")
    return read_file(replace(read_source(source, encoding), limit=limit), given)
