"""The time before each move of a route, which grows with the search that the move needs."""

from collections.abc import Iterator, Mapping
from math import log1p
from typing import Any

import numpy as np

from hierarchy_ppl.errors import InputError
from hierarchy_ppl.planning import Hierarchy
from hierarchy_ppl.planning.batch import kept_hierarchy
from hierarchy_ppl.planning.probabilities import first_search_size
from hierarchy_ppl.planning.reach import leads_to
from hierarchy_ppl.posterior.partitions import Array
from hierarchy_ppl.responses.move import task_of, until_arrival
from hierarchy_ppl.responses.response import Row, Timed, it_or_other
from hierarchy_ppl.worlds.world import World


class MoveTimes(Timed):
    """A person plans as far as the next bridge: at the start, and on entering a cluster.

    The prediction is ln(1 + states and clusters expanded), over that of searching every state.
    """

    question, answer = ("start", "goal", "path"), "times_ms"
    noun, choice_model, has_parts = "move time", "planning_time", True
    needs_tasks, models = True, ("tomov", "flat", "pace")
    needs = "a start, another state as its goal, a path, and a time for each move in times_ms"

    def probabilities(self, hierarchy: Hierarchy, trial: Row) -> Mapping[Any, float]:
        here, before, size = trial["start"], trial["previous"], hierarchy.world.num_states
        share = 0.0
        if before is None or hierarchy.partition[before] != hierarchy.partition[here]:
            share = log1p(min(first_search_size(hierarchy, here, trial["goal"]), size))
        return {self.name: share / log1p(size), None: 1 - share / log1p(size)}

    def batch(self, world: World, levels: Array, bridges: Array | None, trial: Row) -> Array | None:
        if trial["previous"] is None or bridges is not None:
            return None
        before, here = (levels[:, 0, world.index(trial[end])] for end in ("previous", "start"))
        shares = np.zeros(len(levels))
        for row in np.flatnonzero(before != here):
            hierarchy = kept_hierarchy(world, levels[row].astype(np.int32).tobytes())
            shares[row] = self.probabilities(hierarchy, trial)[self.name]
        return it_or_other(shares)

    def read_parts(self, world: World, row: Row) -> Iterator[tuple[int, Row, Any]]:
        if (task := task_of(world, row)) is None:
            return
        route, times = until_arrival(row), row[self.answer]
        if times is not None and len(times) != (moves := len(row["path"] or [None]) - 1):
            raise InputError(f"There are {len(times)} times for {moves} moves. Give one for each.")
        for part, here in enumerate(route[:-1]):
            if (times is None or times[part] > 0) and leads_to(world, here, task["goal"]):
                trial = {**task, "start": here, "previous": route[part - 1] if part else None}
                yield part, trial, None if times is None else self.name
