"""Whether one state can be reached from another."""

from collections.abc import Callable
from functools import cache, lru_cache

import networkx as nx

from hierarchy_ppl.planning.levels import moves_of
from hierarchy_ppl.worlds.topology import State
from hierarchy_ppl.worlds.world import World


def leads_to(world: World, start: State, goal: State) -> bool:
    """Whether a route of at least one move does, keeping to one-way edges."""
    return start != goal and _reach(moves_of(world))(start, goal)


@lru_cache(maxsize=64)
def _reach(moves: nx.Graph) -> Callable[[State, State], bool]:
    pieces = nx.condensation(moves.to_directed(as_view=True))
    piece = pieces.graph["mapping"]
    beyond = cache(lambda first: nx.descendants(pieces, first) | {first})
    return lambda start, goal: piece[goal] in beyond(piece[start])
