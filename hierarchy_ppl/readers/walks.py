"""The table of walks, with or without a graph."""

import warnings
from itertools import chain

import networkx as nx

from hierarchy_ppl.errors import InputError
from hierarchy_ppl.readers.observations import ALIASES, counts
from hierarchy_ppl.readers.routes import BLANKS, Cells, Route, split_routes
from hierarchy_ppl.readers.source import FilePath, read_source, shown
from hierarchy_ppl.readers.states import look_alikes, plain_spelling
from hierarchy_ppl.readers.table import Table, find_table, read_table
from hierarchy_ppl.readers.trials import read_trials
from hierarchy_ppl.worlds.topology import State
from hierarchy_ppl.worlds.walks import WalkError
from hierarchy_ppl.worlds.world import World


def with_walks(world: World | None, path: FilePath, encoding: str) -> World:
    """`world` with a walk from each row of the column `path`. With none, the walks make it."""
    source = read_source(path, encoding)
    if find_table(source, ["state"]) is not None and find_table(source, ["path"]) is None:
        return _with_steps(world, path, encoding)
    aliases = ALIASES | {"path": ["route", "walk"]}
    table = read_table(path, ("path",), aliases=aliases, encoding=encoding)
    texts = table.column("path", allow_empty=True)
    if world is None:
        routes: list[Route] = [tuple(map(plain_spelling, row)) for row in split_routes(texts)]
    else:
        cells = Cells(world)
        routes = [_route(cells, table, row, text) for row, text in enumerate(texts)]
    walks = {row: route for row, route in enumerate(routes) if route}
    table.source.warn(len(texts) - len(walks), "Skipped {} row{} with no path.")
    if walks and all(len(walk) == 1 for walk in walks.values()):
        message = "Each path has one state. Put a whole walk in one cell, as in: a b c"
        raise table.source.error(None, message)
    world = _unwalked(table, walks) if world is None else world
    rows = [row for row, count in enumerate(counts(table)) if row in walks for _ in range(count)]
    try:
        return world.replace(walks=[*(walks[row] for row in rows), *world.walks])
    except WalkError as error:
        raise table.error(rows[error.number - 1], f"The walk {error.fault}") from None


def _with_steps(world: World | None, path: FilePath, encoding: str) -> World:
    """From a row for each step, by the rules for a sequence of trials."""
    if world is None:
        states = read_table(path, ["state"], encoding=encoding).column("state", allow_empty=True)
        world = World.from_walks([], [state for state in states if state.lower() not in BLANKS])
    possible = World(nx.compose(world.graph, nx.Graph(list(world.hidden))))
    walks: list[list[State]] = []
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Found no participant")
        steps, _ = read_trials(path, possible, encoding=encoding)
    for route in filter(None, steps["path"]):
        if walks and len(route) == 2 and walks[-1][-1] == route[0]:
            walks[-1].append(route[1])
        else:
            walks.append(list(route))
    return world.replace(walks=[*walks, *world.walks])


def _route(cells: Cells, table: Table, row: int, text: str) -> Route:
    try:
        return cells.read_route(text)
    except InputError as error:
        raise table.error(row, str(error)) from None


def _unwalked(table: Table, walks: dict[int, Route]) -> World:
    """The states that the paths name, with every pair hidden."""
    names = dict.fromkeys(map(str, chain(*(walk for walk in walks.values() if walk[1:]))))
    if not names:
        raise table.source.error(None, "The table has no path, so there is no world.")
    for row, walk in walks.items():
        for name in map(str, walk):
            if name not in names or (name.isascii() and not any(map(str.isalnum, name))):
                raise table.error(
                    row,
                    f"{shown(name)} does not look like a state. Put the same separator between "
                    "the states of every path, or give a WORLD too.",
                )
    alike = look_alikes(names)
    listed = f"{'; '.join(alike[:3])}."
    table.source.warn(len(alike), "Kept {} pair{} of like names apart: ", listed)
    try:
        return World.from_walks([], names)
    except InputError as error:
        raise table.source.error(None, f"{error} Give a WORLD too.") from None
