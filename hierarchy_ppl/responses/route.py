"""The whole route to a goal, scored as the choice between itself and all others."""

from collections.abc import Mapping
from functools import lru_cache
from itertools import pairwise
from math import prod
from typing import Any

import numpy as np
from scipy.special import roots_sh_legendre

from hierarchy_ppl.errors import InputError
from hierarchy_ppl.learning.mind import Mind
from hierarchy_ppl.planning import Hierarchy, first_step_probabilities, moves_of, route_probability
from hierarchy_ppl.planning.batch import kept_hierarchy
from hierarchy_ppl.planning.levels import Rules
from hierarchy_ppl.planning.probabilities import opening_probability
from hierarchy_ppl.planning.reach import leads_to
from hierarchy_ppl.posterior.partitions import Array
from hierarchy_ppl.responses.move import Move, task_of, until_arrival
from hierarchy_ppl.responses.response import Response, Row, it_or_other
from hierarchy_ppl.worlds.topology import State
from hierarchy_ppl.worlds.world import World

_RAREST = 1e-200  # rarer routes count as this, which keeps clear of underflow
_SLIPS, _SLIP_WEIGHTS = roots_sh_legendre(64)  # exact for routes of up to 128 moves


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
        """A route with slips: a random first move, and then a shortest way, but for random moves.

        The share of those is uniform from 0 to 1, so it takes in both one slip and a random walk.
        """
        (start, *rest), goal = trial["path"], trial["goal"]
        chances = _SLIP_WEIGHTS / len(moves_of(world)[start])
        for here, move in pairwise(rest):
            moves = slipping_moves(world, here, goal)
            chances = chances * ((1 - _SLIPS) * moves[move] + _SLIPS / len(moves))
        return it_or_other(max(chances.sum(), _RAREST))

    def guess(self, world: World, trial: Row) -> Array:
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
        route = until_arrival(row)
        return None if len(route) < 2 else ({**task, "path": route}, route)

    def countable(self, trial: Row) -> tuple[Response, Row, Any]:
        return Move(), {"start": trial["start"], "goal": trial["goal"]}, trial["path"][1]


@lru_cache(maxsize=10_000)
def slipping_moves(world: World, here: State, goal: State) -> dict[State, float]:
    """The probability of each move between slips. Past a point of no return, all are alike."""
    moves = moves_of(world)[here]
    if not leads_to(world, here, goal):
        return {move: 1 / len(moves) for move in moves}
    flat = kept_hierarchy(world, np.zeros(world.num_states, np.int32).tobytes())
    return dict.fromkeys(moves, 0.0) | first_step_probabilities(flat, here, goal)
