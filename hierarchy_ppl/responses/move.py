"""The first move towards a goal."""

from collections.abc import Mapping
from itertools import pairwise
from typing import Any

import numpy as np

from hierarchy_ppl.errors import InputError
from hierarchy_ppl.learning.mind import Mind
from hierarchy_ppl.learning.theory import NoPredictionError, Theory
from hierarchy_ppl.planning import Hierarchy, first_step_probabilities, moves_of
from hierarchy_ppl.planning.batch import first_step_table, rules_for
from hierarchy_ppl.planning.reach import leads_to
from hierarchy_ppl.posterior.partitions import Array
from hierarchy_ppl.responses.response import Response, Row, Source
from hierarchy_ppl.worlds.topology import State
from hierarchy_ppl.worlds.world import World


class Move(Response):
    question, answer = ("start", "goal"), "path"
    noun, travels, needs_tasks, fits = "move", True, True, ("temperature",)
    models = (*Response.models, "habit", "habit_tomov")
    needs = "a start, another state as its goal, and a move with an alternative"

    def options(self, world: World, trial: Row) -> list[Any]:
        return list(moves_of(world)[trial["start"]])

    def probabilities(self, hierarchy: Hierarchy, trial: Row) -> Mapping[Any, float]:
        task = trial["start"], trial["goal"]
        return first_step_probabilities(hierarchy, *task, sampled_links=hierarchy.sampled_links)

    def batch(self, world: World, levels: Array, bridges: Array | None, trial: Row) -> Array | None:
        task, neighbours = (trial["start"], trial["goal"]), list(world.graph[trial["start"]])
        table = first_step_table(world, levels, *task, bridges=bridges, rules=rules_for(bridges))
        return table[:, list(map(neighbours.index, self.options(world, trial)))]

    def source(self, theory: Theory) -> Source:
        if "next_move_probabilities" not in theory.predictions:
            can_name = "subgoal_scores" in theory.predictions
            advice = " It can be fitted to subgoal or bus_stop answers." * can_name
            raise NoPredictionError(f"{theory.name} predicts no moves.{advice}")
        return Source.HIERARCHIES if theory.plans_moves else Source.THEORY

    def of_theory(self, mind: Mind, trial: Row) -> Array:
        return np.array(list(mind.moves(trial["start"], trial["goal"]).values()))

    def read(self, world: World, row: Row) -> tuple[Row, Any] | None:
        task, path = task_of(world, row), row["path"] or []
        return None if task is None else (task, path[1] if len(path) > 1 else None)

    def written(self, trial: Row, option: State) -> tuple[State, State]:
        return trial["start"], option


def until_arrival(row: Row) -> tuple[State, ...]:
    """Its path, less any moves after the goal, which are no plan."""
    path = tuple(row["path"] or ())
    return path[: path.index(row["goal"]) + 1] if row["goal"] in path else path


def task_of(world: World, row: Row) -> Row | None:
    """Its start and goal, if it has two, once the world is known to allow the trip."""
    start, goal, moves = row["start"], row["goal"], moves_of(world)
    if start is None or goal is None or start == goal:
        return None
    if not leads_to(world, start, goal):
        raise InputError(f"No route leads from {start!r} to {goal!r}. Check the world.")
    for source, target in pairwise(row["path"] or ()):
        if not moves.has_edge(source, target):
            raise InputError(
                f"The world has no move from {source!r} to {target!r}. If people could go that "
                "way, give the world that edge, in that direction."
            )
    return {"start": start, "goal": goal}
