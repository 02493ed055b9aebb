"""A state that the participant names as a stop on the way to a goal."""

from collections.abc import Mapping
from typing import Any

from hierarchy_ppl.errors import InputError
from hierarchy_ppl.learning.mind import Mind
from hierarchy_ppl.learning.theory import NoPredictionError, Theory
from hierarchy_ppl.planning import Hierarchy, subgoal_probabilities
from hierarchy_ppl.posterior.partitions import Array
from hierarchy_ppl.responses.move import task_of
from hierarchy_ppl.responses.response import Response, Row, Source
from hierarchy_ppl.worlds.world import World


class NamedState(Response):
    """A theory that does not plan its subgoals answers by its subgoal scores."""

    needs_tasks = True

    def source(self, theory: Theory) -> Source:
        if "subgoal_scores" not in theory.predictions:
            message = f"{theory.name} scores no subgoals, so it cannot name a {self.name}."
            raise NoPredictionError(message)
        return Source.HIERARCHIES if theory.plans_subgoals else Source.SCORES

    def of_theory(self, mind: Mind, trial: Row) -> Array:
        world = mind.theory.world
        return mind.standard_scores[list(map(world.index, self.options(world, trial)))]


class Subgoal(NamedState):
    """The first end of a bridge on the plan. Naming the goal says that there is none."""

    question, answer = ("start", "goal"), "subgoal"
    noun, needs = "subgoal", "a start, another state as its goal, and a subgoal"

    def options(self, world: World, trial: Row) -> list[Any]:
        return [state for state in world.nodes if state != trial["start"]]

    def probabilities(self, hierarchy: Hierarchy, trial: Row) -> Mapping[Any, float]:
        task = trial["start"], trial["goal"]
        chances = subgoal_probabilities(hierarchy, *task, sampled_links=hierarchy.sampled_links)
        chances[trial["goal"]] = chances.pop(None, 0.0)
        return chances

    def read(self, world: World, row: Row) -> tuple[Row, Any] | None:
        if (task := task_of(world, row)) and row["subgoal"] == task["start"]:
            raise InputError(
                f"The subgoal {row['subgoal']!r} is not among the options. To say that there is "
                "none, give the goal."
            )
        return None if task is None else (task, row["subgoal"])
