"""The whole route to a goal, scored as the choice between itself and all others."""

from collections.abc import Mapping
from itertools import pairwise
from math import prod
from typing import Any

import numpy as np

from hierarchy_ppl.errors import InputError
from hierarchy_ppl.learning.mind import Mind
from hierarchy_ppl.planning import Hierarchy, moves_of, route_probability
from hierarchy_ppl.planning.levels import Rules
from hierarchy_ppl.planning.probabilities import opening_probability
from hierarchy_ppl.posterior.partitions import Array
from hierarchy_ppl.responses.move import Move, task_of
from hierarchy_ppl.responses.response import Response, Row, it_or_other
from hierarchy_ppl.worlds.world import World

_RAREST = 1e-200  # rarer routes count as this, which keeps clear of underflow


class Route(Move):
    noun, models = "route", Response.models

    def options(self, world: World, trial: Row) -> list[Any]:
        return [trial["path"], None]

    def probabilities(self, hierarchy: Hierarchy, trial: Row) -> Mapping[Any, float]:
        route, goal, is_sampled = trial["path"], trial["goal"], hierarchy.sampled_links
        if route[-1] == goal:
            chance = route_probability(hierarchy, route, sampled_links=is_sampled)
        else:
            chance = opening_probability(hierarchy, route, goal, Rules(sampled_links=is_sampled))
        return {route: chance, None: max(1 - chance, 0.0)}

    def lapse(self, world: World, trial: Row) -> Array:
        """A random walk, which ends at the goal."""
        steps = (1 / len(moves_of(world)[state]) for state in trial["path"][:-1])
        return it_or_other(max(prod(steps), _RAREST))

    def batch(self, world: World, levels: Array, bridges: Array | None, trial: Row) -> Array | None:
        has_loop = len(set(trial["path"])) < len(trial["path"])  # which no plan has
        return it_or_other(np.zeros(len(levels))) if has_loop else None

    def of_theory(self, mind: Mind, trial: Row) -> Array:
        shares = [mind.moves(here, trial["goal"])[to] for here, to in pairwise(trial["path"])]
        return it_or_other(max(prod(shares), _RAREST) if all(shares) else 0.0)

    def read(self, world: World, row: Row) -> tuple[Row, Any] | None:
        if (task := task_of(world, row)) is None:
            return None
        if row["options"] and set(row["options"]) != set(moves_of(world)[task["start"]]):
            raise InputError("Only some moves were offered, so score the move, not the route.")
        path, goal = row["path"] or (), task["goal"]
        route = path[: path.index(goal) + 1] if goal in path else path  # the rest is no plan
        return None if len(route) < 2 else ({**task, "path": route}, route)

    def countable(self, trial: Row) -> tuple[Response, Row, Any]:
        return Move(), {"start": trial["start"], "goal": trial["goal"]}, trial["path"][1]
