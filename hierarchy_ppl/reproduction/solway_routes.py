"""Solway et al.'s questions about a route's states: Experiment 3, and 2's trials in any order.

Tasks cross the town in both directions, so it does not matter which side has the bottleneck.
"""

from dataclasses import replace
from itertools import product
from typing import NamedTuple

import networkx as nx
import numpy as np

from hierarchy_ppl.fitting.usual_rules import EPSILON
from hierarchy_ppl.planning import Hierarchy
from hierarchy_ppl.reproduction.results import Row, judged
from hierarchy_ppl.reproduction.verdicts import of_runs
from hierarchy_ppl.responses.waypoint import Waypoint, WaypointTime
from hierarchy_ppl.studies import Prediction

_WEST, _BOTTLENECK, _EAST = range(1, 10), 10, range(11, 20)
_TASKS = [*product(_WEST, _EAST), *product(_EAST, _WEST)]
_ROUTES = 10 * 50  # people × trials, as in Sim 3
_PROBES = 21 * 35  # of each kind, which comes nearest to the published degrees of freedom
_RUNS = 10_000


class Rates(NamedTuple):
    """Each pair is for the bottleneck, and for the other probes that every shortest path passes."""

    named_first: float
    affirmed: tuple[float, float]
    subgoal: tuple[float, float]  # among the probes that are affirmed


def rates_of(hierarchy: Hierarchy) -> Rates:
    """The state that is named first is one of the plan's subgoals; with none, any on the plan."""
    passing, timed = Waypoint(), WaypointTime()
    first, probed = [], np.zeros((2, 3))
    for start, goal in _TASKS:
        targets = [state for state in hierarchy.world.nodes if state not in (start, goal)]
        trials = [{"start": start, "goal": goal, "target": target} for target in targets]
        passes = np.array([passing.probabilities(hierarchy, row)["yes"] for row in trials])
        subgoals = np.array([timed.probabilities(hierarchy, row)[timed.name] for row in trials])
        own = subgoals if subgoals.any() else passes
        named = EPSILON * own / own.sum() + (1 - EPSILON) * passes / passes.sum()
        first.append(named[targets.index(_BOTTLENECK)])
        routes = list(nx.all_shortest_paths(hierarchy.world.graph, start, goal))
        for target, *chances in zip(targets, passes, subgoals, strict=True):
            if all(target in route for route in routes):
                probed[int(target != _BOTTLENECK)] += 1, *chances
    asked, affirmed, subgoal = probed.T
    return Rates(float(np.mean(first)), tuple(affirmed / asked), tuple(subgoal / affirmed))


def on_the_way(hierarchy: Hierarchy, seed: int) -> tuple[list[Row], list[str]]:
    """The rows for a hierarchy of `solway2`, and notes that set them beside a flat planner."""
    ours, flat = rates_of(hierarchy), rates_of(Hierarchy.flat(hierarchy.world))
    rng = np.random.default_rng(seed)
    named = rng.binomial(_ROUTES, ours.named_first, _RUNS) / _ROUTES
    probes = rng.binomial(_PROBES, ours.subgoal, (_RUNS, 2)) / _PROBES
    lead, flat_lead = (each.subgoal[0] - each.subgoal[1] for each in (ours, flat))
    predictions: dict[str, tuple[Prediction, float]] = {
        "exp 2: named first": (of_runs(named, flat.named_first), ours.named_first),
        "exp 3: affirmed sooner": (of_runs(probes[:, 0] - probes[:, 1], flat_lead), lead),
    }
    rows = [
        judged("solway", name, replace(runs, expected=exact, error=0.0), None, None, is_claim=False)
        for name, (runs, exact) in predictions.items()
    ]
    return rows, [
        "Naming a route's states in any order, people tended to begin with the bottleneck (p < "
        f".02). Here subgoals are named first. A flat planner gives {flat.named_first:.2f}.",
        "In Experiment 3, people affirmed the bottleneck sooner than other probes, F(1, 1474) = "
        "6.84. A subgoal is taken to be affirmed sooner, and the figure is how much more often the "
        f"bottleneck is one: {ours.subgoal[0]:.2f} against {ours.subgoal[1]:.2f}. A flat planner "
        f"gives {flat_lead:.2f}.",
        "People were as accurate on the bottleneck as on other probes, 0.967 and 0.970. With no "
        f"lapse, these plans give {ours.affirmed[0]:.2f} and {ours.affirmed[1]:.2f}, and a flat "
        f"planner {flat.affirmed[0]:.2f} and {flat.affirmed[1]:.2f}.",
    ]
