"""What a participant can be asked, and the options that they have."""

from collections.abc import Iterable
from itertools import pairwise
from math import prod
from typing import Any, NamedTuple

import numpy as np

from hierarchy_ppl.errors import InputError
from hierarchy_ppl.planning import moves_of
from hierarchy_ppl.posterior.partitions import Array
from hierarchy_ppl.worlds.topology import State
from hierarchy_ppl.worlds.world import World

MOVE, ROUTE, SUBGOAL, BUS_STOP = OF_TASKS = ("move", "route", "subgoal", "bus_stop")
PRESS, RT = OF_STEPS = ("press", "rt")  # to one step of a sequence that is watched
RESPONSES = (*OF_TASKS, *OF_STEPS)
RAREST_ROUTE = 1e-200  # rarer ones count as this, which keeps clear of underflow


class Question(NamedTuple):
    """What one trial asks. A step leads from `start` to `goal`.

    A route, or a time in milliseconds, is scored as the choice between itself and all others.
    """

    response: str
    start: State = None
    goal: State = None
    route: tuple[State, ...] = ()
    offered: tuple[State, ...] = ()  # if only some of the options were

    def options(self, world: World) -> list[Any]:
        if self.offered:
            return list(self.offered)
        if self.response == MOVE:
            return list(moves_of(world)[self.start])
        if self.response == ROUTE:
            return [self.route, None]
        if self.response in OF_STEPS:
            return [True, False] if self.response == PRESS else [RT, None]
        return [state for state in world.nodes if state != self.start]

    def unlimited(self, world: World) -> tuple["Question", list[int] | slice]:
        """The question with every option open, and the places there of those that were offered."""
        if not self.offered:
            return self, slice(None)
        whole = self._replace(offered=())
        return whole, list(map(whole.options(world).index, self.offered))

    def chance(self, world: World) -> Array:
        """A lapse: a uniform option, or for a route a random walk that ends at the goal."""
        if self.response == ROUTE:
            steps = (1 / len(moves_of(world)[state]) for state, _ in pairwise(self.route))
            return route_or_other(max(prod(steps), RAREST_ROUTE))
        count = len(self.options(world))
        return np.full(count, 1 / count)


def route_or_other(chance: float) -> Array:
    return np.array([chance, max(1.0 - chance, 0.0)])


def responses_of(response: str | Iterable[str]) -> tuple[str, ...]:
    """Several may be listed, or have commas between them."""
    is_list = isinstance(response, Iterable) and not isinstance(response, str)
    text = ",".join(map(str, response)) if is_list else str(response)
    names = {name.strip().lower().replace("-", "_") for name in text.split(",")}
    if not names <= set(RESPONSES):
        raise InputError(f"The response is one of {', '.join(RESPONSES)}, not {text!r}.")
    if {MOVE, ROUTE} <= names:
        raise InputError("A route includes its first move. Score one or the other.")
    if names & set(OF_STEPS) and names & set(OF_TASKS):
        raise InputError("Responses to a sequence (press, rt) and to tasks need separate fits.")
    return tuple(name for name in RESPONSES if name in names)


def check_response(response: str | Iterable[str]) -> str:
    """In its usual spelling, such as "move" or "move,subgoal"."""
    return ",".join(responses_of(response))


def is_watched(response: str) -> bool:
    return responses_of(response)[0] in OF_STEPS
