"""What `infer` reports about planning on its hierarchy, and whether a better one is to be had."""

from math import isqrt
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import dijkstra

from hierarchy_ppl.planning.evaluation import Evaluation, evaluate, usual_plans
from hierarchy_ppl.planning.hierarchy import Hierarchy
from hierarchy_ppl.planning.planner import NoRouteError
from hierarchy_ppl.worlds.world import World

_SPEED_UP = 8  # over `evaluate`, by making fewer plans
_FEWEST_STATES = 100  # below that, effort is no reason to change the model
_CLEARLY_LESS = 0.8
_KNOWN: WeakKeyDictionary[Hierarchy, "Appraisal"] = WeakKeyDictionary()


class Appraisal(NamedTuple):
    evaluation: Evaluation | None  # None if hardly a task has a route
    better_model: str | None = None

    def __str__(self) -> str:
        if self.better_model is None:
            return str(self.evaluation or "")
        return (
            f"{self.evaluation}\nEven arbitrary clusters of √N states take less effort here. To "
            f"plan, try the model {self.better_model}, which reads only the graph and the tasks."
        )


def appraise(hierarchy: Hierarchy) -> Appraisal:
    """Evaluated once, for the terminal, the JSON and the report."""
    if hierarchy not in _KNOWN:
        try:
            _KNOWN[hierarchy] = _appraise(hierarchy)
        except NoRouteError:
            return Appraisal(None)
    return _KNOWN[hierarchy]


def _appraise(hierarchy: Hierarchy) -> Appraisal:
    world = hierarchy.world
    plans = usual_plans(world) // _SPEED_UP
    found = evaluate(hierarchy, plans=plans)
    if world.num_states < _FEWEST_STATES:
        return Appraisal(found)
    arbitrary = evaluate(_around_random_states(world), plans=plans)
    is_beaten = arbitrary.effort < min(
        _CLEARLY_LESS * found.effort, found.effort - 2 * found.effort_error
    )
    return Appraisal(found, "tomov_sparse" if is_beaten else None)


def _around_random_states(world: World) -> Hierarchy:
    """Each state with the nearest of √N. Where that works, `tomov_sparse` does better still."""
    size, edges = world.num_states, world.pairs[: len(world.edges)]
    graph = coo_array((np.ones(len(edges)), edges.T), shape=(size, size)).tocsr()
    centres = np.random.default_rng(0).choice(size, isqrt(size), replace=False)
    nearest = dijkstra(graph, False, centres, return_predecessors=True, min_only=True)[2]
    return Hierarchy(world, nearest)
