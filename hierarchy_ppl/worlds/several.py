"""One world, or several by name, as the trials of a study may be on."""

from collections.abc import Mapping
from typing import TypeAlias

from hierarchy_ppl.errors import InputError, require_count
from hierarchy_ppl.words import counted
from hierarchy_ppl.worlds.world import World

Worlds: TypeAlias = World | Mapping[str, World]

MAX_WORLDS = 2_000
UNNAMED = ""  # the name of a world that is given alone


def by_name(given: Worlds) -> dict[str, World]:
    """Names become text, as they are in a table."""
    if isinstance(given, World):
        return {UNNAMED: given}
    if not isinstance(given, Mapping) or not all(isinstance(w, World) for w in given.values()):
        raise InputError(
            "The world must be a World, or a mapping from names to them. "
            "Use load_world(name), World(graph) or load_worlds(folder)."
        )
    require_count("The number of worlds", len(given), most=MAX_WORLDS)
    worlds = {str(name).strip(): world for name, world in given.items()}
    if len(worlds) < len(given) or UNNAMED in worlds:
        raise InputError("Each world needs a name of its own, which is not empty.")
    return worlds


def described(given: Worlds) -> str:
    if isinstance(given, World):
        return repr(given)
    sizes = sorted(world.num_states for world in given.values())
    span = f"{sizes[0]:,}" + f" to {sizes[-1]:,}" * (sizes[0] < sizes[-1])
    return f"{counted(len(sizes), 'named world')} of {span} states"
