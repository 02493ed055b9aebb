"""The table of walks, with or without a graph."""

from itertools import chain

from hierarchy_ppl.errors import InputError
from hierarchy_ppl.readers.routes import Cells, Route, split_routes
from hierarchy_ppl.readers.source import FilePath, shown
from hierarchy_ppl.readers.states import look_alikes, plain_spelling
from hierarchy_ppl.readers.table import Table, read_table
from hierarchy_ppl.worlds.walks import WalkError
from hierarchy_ppl.worlds.world import World


def with_walks(world: World | None, path: FilePath, encoding: str) -> World:
    """`world` with a walk from each row of the column `path`. With none, the walks make it."""
    table = read_table(path, ("path",), aliases={"path": ["walk", "route"]}, encoding=encoding)
    texts = table.column("path", allow_empty=True)
    if world is None:
        routes: list[Route] = [tuple(map(plain_spelling, row)) for row in split_routes(texts)]
    else:
        cells = Cells(world)
        routes = [_route(cells, table, row, text) for row, text in enumerate(texts)]
    walks = {row: route for row, route in enumerate(routes) if route}
    table.source.warn(len(texts) - len(walks), "Skipped {} row{} with no path.")
    table.source.warn("count" in table, "Ignored the column count: each row is one walk.")
    if walks and all(len(walk) == 1 for walk in walks.values()):
        message = "Each path has one state. Put a whole walk in one cell, as in: a b c"
        raise table.source.error(None, message)
    world = _unwalked(table, walks) if world is None else world
    try:
        return world.replace(walks=[*walks.values(), *world.walks])
    except WalkError as error:
        raise table.error(list(walks)[error.number - 1], f"The walk {error.fault}") from None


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
