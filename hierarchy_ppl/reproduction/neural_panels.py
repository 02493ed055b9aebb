"""The neural simulations (Figure 17 of Tomov et al.), against what the figure shows."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Any

import networkx as nx
import numpy as np
import pandas as pd
from scipy.stats import spearmanr

from hierarchy_ppl import neural
from hierarchy_ppl.inference.mcmc.chains import derive_seed
from hierarchy_ppl.planning import Hierarchy
from hierarchy_ppl.reproduction.authors_particles import authors_updates
from hierarchy_ppl.reproduction.procedures import AS_PUBLISHED
from hierarchy_ppl.reproduction.published.common import world_named
from hierarchy_ppl.reproduction.results import Drawing, StudyResult, judged
from hierarchy_ppl.reproduction.verdicts import of_runs
from hierarchy_ppl.worlds.study_graphs import SOLWAY4_EDGES

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# Read from the paper's figure: the time steps at which each unit or region is at 1.
DRAWN_PREPLAY = {12: (6, 21), 11: (7, 22), 13: (7, 22), 6: (8,), 5: (9,), 4: (10, 23)}
DRAWN_PREPLAY |= {3: (24,), 2: (25,), 1: (26,)}
DRAWN_OUTPUT = {"striatum": (14, 30), "motor": (15, 20, 31, 36, 41)}
PLOTTED_SPIKES = (13, 22, 28, 31, 33, 35, 38)
_SCHEDULES_PER_RUN = 20

_NOTES = [
    "The paper has no numbers for these panels, and drew B, C and D by hand.",
    "The five steps of a move were read from the drawing, and the Hebbian rule is ours.",
]


def rerun_neural(procedure: str, schedules: int, seed: int) -> StudyResult:
    subway = Hierarchy(world_named("subway10"), [11] * 3 + [12] * 3 + [13] * 4)
    circuit, recording = neural.Circuit(subway), neural.navigate(subway, 6, 1)
    wave = circuit.wave(6, 1)
    apart = Hierarchy(nx.Graph({1: [2], 3: []}), {1: 4, 2: 4, 3: 5})
    weights = neural.hebbian_learning(apart, [(1, 3), (2, 3)] * 5)
    updates = authors_updates if procedure == AS_PUBLISHED else neural.bayesian_updates
    runs = [
        updates(world_named("solway4"), SOLWAY4_EDGES, seed=derive_seed(seed, run))
        for run in range(max(schedules // _SCHEDULES_PER_RUN, 2))
    ]
    is_first = runs[0].trials["is_first_edge"]
    activity = recording.hippocampus.droplevel("level")
    has_moved = weights.xs(3, level="state").iloc[-1].idxmax() == 4
    found: dict[str, tuple[list[float], float, float | None]] = {  # ours, no effect, the paper's
        "A: steps of the wave": ([len(wave.route) - 1], 5, _joint_distance(subway, 6, 1)),
        "B: preplay as drawn": ([_overlap(activity, DRAWN_PREPLAY)], 0, 1),
        "C: signals as drawn": ([_overlap(recording.output, DRAWN_OUTPUT)], 0, 1),
        "D: state 3 changes cluster": ([has_moved], 0, 1),
        "E: spikes on a first edge": (
            [
                is_first[run.trials["signal"].nlargest(len(PLOTTED_SPIKES)).index].mean()
                for run in runs
            ],
            float(is_first.mean()),
            float(is_first[list(PLOTTED_SPIKES)].mean()),
        ),
        "F: distance grows with the gap": ([_drift(run.dissimilarity) for run in runs], 0, None),
    }
    rows = [
        judged("neural", name, of_runs(values, null), None, published, procedure=procedure)
        for name, (values, null, published) in found.items()
    ]
    caption = (
        "A: the circuit, and the wave's route from 6 to 1. B: place activity and preplay. C: start "
        "signals and key presses. D: the synapses of state 3. E, F: one run on the Towers of Hanoi."
    )
    panels = {
        "A": partial(neural.plot_circuit, circuit, wave),
        "B": partial(neural.plot_activity, recording),
        "C": partial(neural.plot_output, recording),
        "D": partial(neural.plot_membership, weights, 3),
        "E": partial(neural.plot_updates, runs[0]),
        "F": partial(neural.plot_dissimilarity, runs[0]),
    }
    drawing = Drawing(partial(_draw, panels), (9.0, 6.6), caption)
    notes = [*_NOTES, f"E and F are means of {len(runs)} runs."]
    return StudyResult("neural", "The neural simulations", rows, notes, drawing)


def _joint_distance(hierarchy: Hierarchy, start: int, goal: int) -> int:
    """By plain breadth-first search, which the paper says that the wave amounts to."""
    cluster, edges = hierarchy.partition, hierarchy.world.edges
    links = [(cluster[first], cluster[second]) for first, second in edges]
    return nx.shortest_path_length(nx.Graph([*edges, *links, *cluster.items()]), start, goal)


def _overlap(table: pd.DataFrame, drawn: dict[Any, Any]) -> float:
    """Of the spikes that are simulated or drawn, the share that are both."""
    ours = {(name, step) for name, row in table.iterrows() for step in row.index[row == 1]}
    theirs = {(name, step) for name, steps in drawn.items() for step in steps}
    return len(ours & theirs) / len(ours | theirs)


def _drift(distances: pd.DataFrame) -> float:
    """The rank correlation between two trials' distance and the gap between them."""
    earlier, later = np.triu_indices(len(distances), k=1)
    return float(spearmanr(distances.to_numpy()[earlier, later], later - earlier).statistic)


def _draw(panels: dict[str, Any], figure: Figure) -> None:
    axes = figure.subplot_mosaic("ABB;ACC;DEF", height_ratios=[3, 0.9, 3])
    for letter, plot in panels.items():
        plot(ax=axes[letter]).set_title(letter, loc="left", weight="bold")
