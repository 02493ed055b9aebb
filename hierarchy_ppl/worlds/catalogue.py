"""Built-in worlds by name."""

import re

from hierarchy_ppl.errors import InputError
from hierarchy_ppl.worlds.generated import MAX_DISCS, four_rooms, hanoi, planted_rooms
from hierarchy_ppl.worlds.study_graphs import STUDY_GRAPHS
from hierarchy_ppl.worlds.world import World

_SIZED = re.compile(r"(hanoi|rooms)_?([0-9]{1,18})")


def builtin_names() -> tuple[str, ...]:
    """Names that `builtin` accepts. In `hanoi3` and `rooms10000`, any number may stand.

    Examples
    --------
    >>> builtin_names()[:2]
    ('schapiro', 'solway1')
    """
    return (*STUDY_GRAPHS, "four_rooms", "hanoi3", "hanoi4", "rooms10000")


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
    key = _key(str(name))
    if key in STUDY_GRAPHS:
        return STUDY_GRAPHS[key].world()
    if key == "four_rooms":
        return four_rooms()
    if sized := _SIZED.fullmatch(key):
        size = int(sized[2])
        return hanoi(size) if sized[1] == "hanoi" else planted_rooms(size)
    raise InputError(f"No built-in world is named {name!r}. Try {', '.join(builtin_names())}.")


def states_in_name(name: str) -> int:
    """The size of a world such as `rooms10000`, without making it; 0 if the name does not say."""
    if not (sized := _SIZED.fullmatch(_key(name))):
        return 0
    size = int(sized[2])
    if sized[1] == "rooms":
        return size
    return int(3**size) if size <= MAX_DISCS else 0


def _key(name: str) -> str:
    return name.strip().lower().replace("-", "_")
