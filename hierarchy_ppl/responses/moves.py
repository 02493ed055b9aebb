"""Every move of a route, each as the first move of a plan from where the person then is."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

from hierarchy_ppl.planning.reach import leads_to
from hierarchy_ppl.responses.move import Move, task_of, until_arrival
from hierarchy_ppl.responses.response import Row
from hierarchy_ppl.worlds.world import World


class Moves(Move):
    models = (*Move.models, "distance")
    has_parts = True

    def read_parts(self, world: World, row: Row) -> Iterator[tuple[int, Row, Any]]:
        if (task := task_of(world, row)) is None:
            return
        steps = list(pairwise(until_arrival(row))) or [(task["start"], None)]
        for part, (here, move) in enumerate(steps):
            if leads_to(world, here, task["goal"]):
                yield part, {**task, "start": here}, move
