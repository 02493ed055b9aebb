"""Worlds: graphs with tasks, rewards and hidden pairs."""

from hierarchy_ppl.worlds.catalogue import builtin, builtin_names
from hierarchy_ppl.worlds.generated import four_rooms, hanoi, planted_rooms, street_map
from hierarchy_ppl.worlds.world import World

__all__ = [
    "World",
    "builtin",
    "builtin_names",
    "four_rooms",
    "hanoi",
    "planted_rooms",
    "street_map",
]
