"""What a participant can be asked, and the options that they have."""

from itertools import pairwise
from math import prod
from typing import Any, NamedTuple

import numpy as np

from hierarchy_ppl.errors import InputError
from hierarchy_ppl.posterior.partitions import Array
from hierarchy_ppl.worlds.topology import State
from hierarchy_ppl.worlds.world import World

MOVE, ROUTE, SUBGOAL, BUS_STOP = RESPONSES = ("move", "route", "subgoal", "bus_stop")
RAREST_ROUTE = 1e-200  # rarer ones count as this, which keeps clear of underflow


class Question(NamedTuple):
    """What one trial asks. A route is scored as the choice between itself and all others."""

    response: str
    start: State = None
    goal: State = None
    route: tuple[State, ...] = ()

    def options(self, world: World) -> list[Any]:
        if self.response == MOVE:
            return list(world.graph[self.start])
        if self.response == ROUTE:
            return [self.route, None]
        return [state for state in world.nodes if state != self.start]

    def chance(self, world: World) -> Array:
        """A lapse: a uniform option, or for a route a random walk that ends at the goal."""
        if self.response == ROUTE:
            steps = (1 / len(world.graph[state]) for state, _ in pairwise(self.route))
            return route_or_other(max(prod(steps), RAREST_ROUTE))
        count = len(self.options(world))
        return np.full(count, 1 / count)


def route_or_other(chance: float) -> Array:
    return np.array([chance, max(1.0 - chance, 0.0)])


def check_response(response: str) -> str:
    name = str(response).strip().lower().replace("-", "_")
    if name not in RESPONSES:
        raise InputError(f"The response is one of {', '.join(RESPONSES)}, not {response!r}.")
    return name
