"""Built-in worlds by name."""

import re
from collections.abc import Callable

from hierarchy_ppl.errors import InputError, require_count
from hierarchy_ppl.limits import ANY_WORLD, SizeLimit
from hierarchy_ppl.worlds.generated import MAX_DISCS, four_rooms, hanoi, planted_rooms, street_map
from hierarchy_ppl.worlds.study_graphs import STUDY_GRAPHS
from hierarchy_ppl.worlds.world import World

_MAKERS: dict[str, Callable[[int], World]] = {
    "hanoi": hanoi,
    "rooms": planted_rooms,
    "streets": street_map,
}
_SIZED = re.compile(f"({'|'.join(_MAKERS)})_?([0-9]{{1,18}})")


def builtin_names() -> tuple[str, ...]:
    """Names that `builtin` accepts. In `hanoi3`, `rooms10000` and `streets1000`, any size will do.

    Examples
    --------
    >>> builtin_names()[:2]
    ('schapiro', 'solway1')
    """
    return (*STUDY_GRAPHS, "four_rooms", "hanoi3", "hanoi4", "streets1000", "rooms10000")


def is_builtin(name: str) -> bool:
    key = _key(name)
    return key in builtin_names() or _SIZED.fullmatch(key) is not None


def builtin(name: str) -> World:
    """A built-in world, by its name in any letter case.

    States have a `pos` attribute (x, y) for drawing, and a `community` where the world was
    designed with one grouping in mind. Inference reads neither.

    Examples
    --------
    >>> builtin("schapiro")
    World(15 states, 30 edges)
    >>> builtin("Hanoi2")
    World(9 states, 12 edges)
    """
    return builtin_within(name, ANY_WORLD)


def builtin_within(name: str, limit: SizeLimit) -> World:
    """The world, unless its name shows that it is past the limit. Making it could take minutes."""
    key = _key(str(name))
    if sized := _SIZED.fullmatch(key):
        make, size = _MAKERS[sized[1]], int(sized[2])
        if make is hanoi:
            require_count("The number of discs", size, most=MAX_DISCS)
        limit.check(3**size if make is hanoi else size)
        return named(make(size), key)
    if key not in builtin_names():
        raise InputError(f"No built-in world is named {name!r}. Try {', '.join(builtin_names())}.")
    world = four_rooms() if key == "four_rooms" else STUDY_GRAPHS[key].world()
    limit.check(world.num_states)
    return named(world, key)


def named(world: World, name: str) -> World:
    """Give a new world the name that its pages show, unless its graph has one."""
    world.graph.name = world.graph.name or name
    return world


def _key(name: str) -> str:
    return name.strip().lower().replace("-", "_")
