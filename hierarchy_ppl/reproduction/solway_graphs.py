"""The optimal hierarchies of Solway et al. (2014), beside the results of their experiments.

People's figures are from that paper's supplement, but for Experiment 2's, which Tomov et al. plot.
"""

from __future__ import annotations

from collections import Counter
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.stats import chi2

from hierarchy_ppl import plots
from hierarchy_ppl.learning.partitioned import Partitions, SearchingTheory, equally_likely
from hierarchy_ppl.planning import Hierarchy
from hierarchy_ppl.reproduction.published import simulations
from hierarchy_ppl.reproduction.published.common import world_named
from hierarchy_ppl.reproduction.results import Drawing, Row, StudyResult, judged
from hierarchy_ppl.reproduction.solway_routes import on_the_way
from hierarchy_ppl.reproduction.symmetry import SymmetricLearner
from hierarchy_ppl.reproduction.verdicts import of_runs
from hierarchy_ppl.solway import OptimalHierarchy, optimal_hierarchy
from hierarchy_ppl.studies import BusStop, Condition, Rate, RouteChoice, Study

if TYPE_CHECKING:
    from matplotlib.figure import Figure

GRAPHS = ("solway1", "solway2", "solway4", "schapiro", "four_rooms")
_NOTES = [
    "A match is the correlation, over pairs of states, between sharing a region here and in the "
    "published partition. States with as many edges into each of two regions are left out.",
    "The choices come from the response rules and the lapse of Sim 2–4, on the optimal partition "
    "and its mirror images.",
]


class _Optimal(SearchingTheory):
    plans_subgoals = True  # so that it answers as the model does in Sim 2 and 3

    def setup(self, *, ties: Any = ()) -> None:
        self._ties = ties

    def partitions(self) -> Partitions:
        return equally_likely(self._ties)


def rerun_solway(seed: int) -> StudyResult:
    found = {name: optimal_hierarchy(world_named(name), seed=seed) for name in GRAPHS}
    rows = [
        judged("solway", f"{name}: match", of_runs([_match(best)], 0.0), None, 1.0)
        for name, best in found.items()
    ]
    notes = [_described(name, best) for name, best in found.items()]
    details = {
        name: {
            "partition": dict(zip(best.world.names, best.ties[0].tolist(), strict=True)),
            "description_length": best.evidence.description_length,
            "flat_description_length": best.flat_evidence.description_length,
            "proven": best.proven,
        }
        for name, best in found.items()
    }
    drawing = Drawing(partial(_draw, found), (9.0, 5.0), "The optimal partition of each graph.")
    title = "The optimal hierarchies of Solway et al."
    town = found["solway2"]
    more, remarks = on_the_way(Hierarchy(town.world, town.partition), seed)
    rows += sorted(_choices(found, seed) + more, key=lambda row: row.measure.partition(":")[0])
    return StudyResult("solway", title, rows, notes + _NOTES + remarks, drawing, details)


def _choices(found: dict[str, OptimalHierarchy], seed: int) -> list[Row]:
    first_stop = Condition(world_named("solway1"), BusStop([5, 6], picks=1), 40)
    # Eight people with six tasks each come nearest to the 47 trials that counted.
    routes = Condition(world_named("solway4"), RouteChoice(simulations.HANOI_TASKS), 8)
    bus_stops = Study({"main": first_stop}, {"main": Rate("main", 0.2, test="right")})
    puzzles = Study({"main": routes}, {"main": Rate("main", test="right")})
    statistic = (23 - 40 * 0.2) ** 2 / (40 * 0.2 * 0.8)
    first = {"human_statistic": statistic, "human_p": float(chi2.sf(statistic, 1)), "test": "chi2"}
    designs: list[tuple[str, str, Study, float, dict[str, Any]]] = [
        ("exp 1: first bus stop", "solway1", bus_stops, 23 / 40, _of(23, 40) | first),
        ("exp 2: stop on the way", "solway2", simulations.sim3().study, 0.74, {}),
        ("exp 4: fewer borders", "solway4", puzzles, 34 / 47, _of(34, 47)),
    ]
    rows = []
    for name, graph, study, human, more in designs:
        prediction = study.run(SymmetricLearner(_Optimal, ties=found[graph].ties), seed=seed)[
            "main"
        ]
        rows.append(judged("solway", name, prediction, human, None, is_claim=False, **more))
    return rows


def _of(count: int, size: int) -> dict[str, Any]:
    return {"human_count": count, "human_of": size}


def _match(best: OptimalHierarchy) -> float:
    graph = best.world.graph
    drawn = dict(graph.nodes(data="community"))
    sides = {state: Counter(drawn[other] for other in graph[state]) for state in graph}
    kept = [state for state, n in sides.items() if len(n) == 1 or len(set(n.values())) > 1]
    first, second = np.triu_indices(len(kept), k=1)
    labels = np.array(
        [[partition[state] for state in kept] for partition in (drawn, best.partition)]
    )
    together = labels[:, first] == labels[:, second]
    return round(float(np.corrcoef(together)[0, 1]), 12) if together[1].std() else 0.0


def _described(name: str, best: OptimalHierarchy) -> str:
    sizes = ", ".join(str(len(region)) for region in best.clusters)
    how = "proven best" if best.proven else "from a search, not proven best"
    return (
        f"{name}: regions of {sizes} states, {best.evidence.description_length:,.1f} bits against "
        f"{best.flat_evidence.description_length:,.1f} flat ({how})."
    )


def _draw(found: dict[str, OptimalHierarchy], figure: Figure) -> None:
    axes = figure.subplot_mosaic("AAABBB;CCDDEE", height_ratios=[2, 3])
    for ax, (name, best) in zip(axes.values(), found.items(), strict=True):
        plots.plot_hierarchy(best, ax=ax).set_title(name, size="medium")
