"""The table of walks, with or without a graph."""

from hierarchy_ppl.errors import InputError
from hierarchy_ppl.readers.routes import Cells, Route, split_route
from hierarchy_ppl.readers.source import FilePath
from hierarchy_ppl.readers.states import look_alikes, plain_spelling
from hierarchy_ppl.readers.table import Table, read_table
from hierarchy_ppl.worlds.walks import WalkError
from hierarchy_ppl.worlds.world import World


def with_walks(world: World | None, path: FilePath, encoding: str) -> World:
    """`world` with a walk from each row of the column `path`. With none, the walks make it."""
    table = read_table(path, ("path",), aliases={"path": ["walk", "route"]}, encoding=encoding)
    texts = table.column("path", allow_empty=True)
    if world is None:
        world = _unwalked(table, texts)
    cells, walks = Cells(world), dict[int, Route]()
    for row, text in enumerate(texts):
        try:
            walks |= {row: route} if (route := cells.read_route(text)) else {}
        except InputError as error:
            raise table.error(row, str(error)) from None
    table.source.warn(len(texts) - len(walks), "Skipped {} row{} with no path.")
    if len(walks) > 1 and all(len(walk) == 1 for walk in walks.values()):
        raise table.source.error(None, "Each path has one state. Put a whole walk in one cell.")
    try:
        return world.replace(walks=[*walks.values(), *world.walks])
    except WalkError as error:
        raise table.error(list(walks)[error.number - 1], f"The walk {error.fault}") from None


def _unwalked(table: Table, texts: list[str]) -> World:
    """The states that the paths name, with every pair hidden."""
    names = dict.fromkeys(plain_spelling(name) for text in texts for name in split_route(text))
    if not names:
        raise table.source.error(None, "The table has no path, so there is no world.")
    alike = look_alikes(names)
    table.source.warn(
        len(alike), "Kept {} pair{} of like names apart: ", f"{'; '.join(alike[:3])}."
    )
    try:
        return World.from_walks([], names)
    except InputError as error:
        raise table.source.error(None, f"{error} Give a WORLD too.") from None
