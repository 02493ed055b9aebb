"""From a name or a path to a world."""

import difflib
import os
import re
from pathlib import Path

from hierarchy_ppl.errors import InputError
from hierarchy_ppl.readers.counted import is_counted, read_counted
from hierarchy_ppl.readers.edge_list import find_edge_table, read_edge_list
from hierarchy_ppl.readers.gml import read_gml
from hierarchy_ppl.readers.graphml import read_graphml
from hierarchy_ppl.readers.maze import is_maze, read_maze
from hierarchy_ppl.readers.node_link import read_node_link
from hierarchy_ppl.readers.observations import read_hidden, read_rewards, read_tasks
from hierarchy_ppl.readers.source import FilePath, Source, read_source
from hierarchy_ppl.worlds.catalogue import builtin, builtin_names, is_builtin
from hierarchy_ppl.worlds.world import World

_BY_SUFFIX = {
    ".gml": read_gml,
    ".graphml": read_graphml,
    ".xml": read_graphml,
    ".json": read_node_link,
    ".maze": read_maze,
}
_BY_OPENING = {
    re.compile(r"\s*<(\?xml|graphml)\b"): read_graphml,
    re.compile(r'\s*\{\s*"'): read_node_link,
    re.compile(r"\s*((Creator|Version)\b[^\n]*\n\s*)*graph\s*\["): read_gml,
}


def load_world(
    source: FilePath,
    *,
    tasks: FilePath | None = None,
    rewards: FilePath | None = None,
    hidden: FilePath | None = None,
    encoding: str = "utf-8",
) -> World:
    """Load a built-in world or a graph file, and add the rows of any tables to what it holds.

    Parameters
    ----------
    source
        A built-in name, or the path of an edge list, GraphML, GML, node-link JSON, a text maze or
        a file in the format of Tomov et al. Any file may be gzipped. States from a file are
        strings, except in a maze, where they are (row, column).
    tasks, rewards, hidden
        Paths of tables with the columns `start,goal[,count]`, `state,reward` and `source,target`.
    encoding
        Of all the files. It is never guessed.

    Raises
    ------
    InputError
        If a file cannot be read. Whatever is dropped or merged gives an `InputWarning`.

    Examples
    --------
    >>> load_world("mines")
    World(9 states, 14 edges, 1 reward)
    """
    world = _named_world(source, encoding)
    if hidden is not None:
        pairs = read_hidden(hidden, world, encoding=encoding)
        world = world.replace(hidden=[*world.hidden, *pairs])
    if tasks is not None:
        world = world.replace(tasks=[*world.tasks, *read_tasks(tasks, world, encoding=encoding)])
    if rewards is not None:
        values = read_rewards(rewards, world, encoding=encoding)
        world = world.replace(rewards=[*world.rewards, *values])
    return world


def _named_world(source: FilePath, encoding: str) -> World:
    if isinstance(source, str) and is_builtin(source):
        return builtin(source)
    if not os.path.exists(source):  # noqa: PTH110 - Path.exists raises on a name that is too long.
        close = difflib.get_close_matches(str(source).lower(), builtin_names(), n=1)
        advice = f"Built-in worlds: {', '.join(builtin_names())}."
        if Path(source).suffix:
            advice = "Check the path."
        if close:
            advice = f"Did you mean {close[0]}?"
        raise InputError(f"{source} is neither a file nor a built-in world. {advice}")
    return _read_world(read_source(source, encoding))


def _read_world(source: Source) -> World:
    for opening, reader in _BY_OPENING.items():
        if opening.match(source.text):
            return World(reader(source))
    if source.suffix in _BY_SUFFIX:
        return World(_BY_SUFFIX[source.suffix](source))
    table = find_edge_table(source)
    if table is None and is_maze(source):
        return World(read_maze(source))
    if table is None and is_counted(source):
        return read_counted(source)
    return World(read_edge_list(source, table))
