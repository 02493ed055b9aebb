"""Simulations 1–5 of Tomov, Yagati, Kumar, Yang and Gershman (2020).

The model's figures are from that paper's text and plots. People's are those that it plots from
Schapiro et al. (2013), Solway et al. (2014) and Lynn et al. (2018).
"""

from collections import defaultdict
from collections.abc import Mapping
from functools import lru_cache

from hierarchy_ppl.planning import Hierarchy, first_step_probabilities
from hierarchy_ppl.reproduction.published.common import paper_condition, world_named
from hierarchy_ppl.responses.response import Row
from hierarchy_ppl.responses.subgoal import Subgoal
from hierarchy_ppl.studies import (
    BoundaryPress,
    BusStop,
    Difference,
    FirstSubgoal,
    JumpCost,
    Rate,
    RouteChoice,
)
from hierarchy_ppl.studies.findings import Finding, Published
from hierarchy_ppl.worlds.topology import State
from hierarchy_ppl.worlds.world import World

# Start, goal, and the first moves of the shortest routes over one border and over two.
HANOI_TASKS = (
    (10, 20, 12, 5),
    (5, 22, 6, 10),
    (6, 23, 8, 5),
    (8, 18, 6, 9),
    (9, 16, 8, 19),
    (19, 12, 20, 9),
)
PATHS_OF_A_KIND, PATH_LENGTH = 18, 15  # in Sim 1
WALK_STEPS, JUMPS = 1_500, {"short": {2: 20}, "long": {3: 20, 4: 10}}  # in Sim 5


def sim1() -> Published:
    findings = {}
    for name, prefix, human, model in (
        ("all paths", "main", (0.305, 0.245), (0.586, 0.419)),
        ("hamiltonian", "main hamiltonian", (0.300, 0.246), (0.588, 0.419)),
    ):
        keys = f"{prefix} border", f"{prefix} other"
        for kind, edges in enumerate(("community", "other")):
            rate = Rate(keys[kind], test=None)
            findings[f"{name}: {edges} edges"] = Finding(rate, human[kind], model[kind])
        people, published = (round(first - second, 3) for first, second in (human, model))
        findings[name] = Finding(Difference(*keys, test="t"), people, published, True, True)
    rule = BoundaryPress(
        [(3, 6), (10, 12), (4, 11)],
        walks=PATHS_OF_A_KIND,
        length=PATH_LENGTH,
        hamiltonian=PATHS_OF_A_KIND,
    )
    conditions = {"main": paper_condition(world_named("schapiro"), rule, 30)}
    return Published("sim1", "Key presses at a change of community", conditions, findings)


def sim2() -> Published:
    return Published(
        "sim2",
        "Bus stops placed on a bottleneck",
        {"main": paper_condition(world_named("solway1"), BusStop([5, 6], picks=3), 40)},
        {"main": Finding(Rate("main", 0.2, test="right"), 0.81, 0.65, True, True)},
    )


class _StopOnTheWay(Subgoal):
    """The paper's reading: a plan with no subgoal names its second state, and a lapse any state."""

    def options(self, world: World, trial: Row) -> list[State]:
        return list(world.nodes)

    def probabilities(self, hierarchy: Hierarchy, trial: Row) -> Mapping[State, float]:
        start, goal = trial["start"], trial["goal"]
        named = defaultdict(float, super().probabilities(hierarchy, trial))
        if unnamed := named.pop(goal):
            # Between clusters, only a plan that fell back to flat search has no bridge.
            is_inside = hierarchy.partition[start] == hierarchy.partition[goal]
            planner = hierarchy if is_inside else _flat(hierarchy.world)
            for step, chance in first_step_probabilities(planner, start, goal).items():
                named[step] += unnamed * chance
        return named


class _FirstStop(FirstSubgoal):
    response = _StopOnTheWay()


_flat = lru_cache(maxsize=2)(Hierarchy.flat)


def sim3() -> Published:
    rule = _FirstStop(range(1, 10), range(11, 20), 10, trials=50)
    return Published(
        "sim3",
        "The bottleneck comes to mind first",
        {"main": paper_condition(world_named("solway2"), rule, 10)},
        {"main": Finding(Rate("main", 0.32, test="permutation"), 0.74, 0.60, True, True)},
    )


def sim4() -> Published:
    return Published(
        "sim4",
        "Moves onto the route with fewer borders, in the Towers of Hanoi",
        {"main": paper_condition(world_named("solway4"), RouteChoice(HANOI_TASKS), 35)},
        {"main": Finding(Rate("main", test="right"), 0.72, 0.714, True, True)},
    )


def sim5() -> Published:
    rule = JumpCost(JUMPS, steps=WALK_STEPS, start=1)
    contrast = Difference("main long", "main short", test="t")
    return Published(
        "sim5",
        "The extra cost of a jump",
        {"main": paper_condition(world_named("lynn"), rule, 78)},
        {
            "short": Finding(Rate("main short", 0.0, test=None), 38.0, 0.038),
            "long": Finding(Rate("main long", 0.0, test=None), 63.0, 0.076),
            "long vs short": Finding(contrast, 25.0, 0.038, True, True),
        },
        human_unit="ms",
    )
