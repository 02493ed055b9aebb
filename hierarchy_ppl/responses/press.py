"""A key press that marks a step of a sequence as a boundary (Schapiro et al. 2013)."""

from collections.abc import Mapping
from typing import Any

from hierarchy_ppl.errors import InputError
from hierarchy_ppl.learning.mind import Mind
from hierarchy_ppl.learning.theory import NoPredictionError, Theory
from hierarchy_ppl.planning import Hierarchy
from hierarchy_ppl.posterior.partitions import Array
from hierarchy_ppl.responses.response import Response, Row, Source, it_or_other
from hierarchy_ppl.worlds.topology import Pair
from hierarchy_ppl.worlds.world import World


class ToStep(Response):
    """A row with no goal and a path of two states is a step."""

    question, watches, reads_links, is_known_to_reader = ("path",), True, False, True
    models = ("tomov_walks", "successor", "association", "recency", "history", "history_tomov")
    needs = "a table with a row for each step, and the column state"

    def read(self, world: World, row: Row) -> tuple[Row, Any] | None:
        is_step = row["goal"] is None and len(row["path"] or ()) == 2
        return ({"path": row["path"]}, row[self.answer]) if is_step else None


class Press(ToStep):
    """A theory's boundary scores are stretched from 0 to 1, over the edges and any `jumps`."""

    answer = choice_model = "press"
    noun = "step"

    def __init__(self, jumps: tuple[Pair, ...] = ()) -> None:
        self._jumps = jumps

    def options(self, world: World, trial: Row) -> list[Any]:
        return [True, False]

    def probabilities(self, hierarchy: Hierarchy, trial: Row) -> Mapping[Any, float]:
        first, second = map(hierarchy.partition.__getitem__, trial["path"])
        return {first != second: 1.0}

    def batch(self, world: World, levels: Array, bridges: Array | None, trial: Row) -> Array:
        first, second = map(world.index, trial["path"])
        return it_or_other(1.0 * (levels[:, 0, first] != levels[:, 0, second]))

    def source(self, theory: Theory) -> Source:
        if "boundary_score" not in theory.predictions:
            message = f"{theory.name} sees no boundaries, so it cannot predict a press."
            raise NoPredictionError(message)
        is_settled = "partitions" in theory.predictions and not theory.uses_paths
        return Source.HIERARCHIES if is_settled else Source.THEORY

    def of_theory(self, mind: Mind, trial: Row) -> Array:
        if mind.step is not None:
            return it_or_other(mind.step.boundary)
        first, second = trial["path"]
        return it_or_other(mind.theory.crossing(first, second, self._jumps))

    def read(self, world: World, row: Row) -> tuple[Row, Any] | None:
        if (found := super().read(world, row)) and found[1] not in (None, 0, 1):
            raise InputError(f"The press must be 1 or 0, not {found[1]!r}.")
        return found

    def written(self, trial: Row, option: bool) -> float:
        return float(option)
