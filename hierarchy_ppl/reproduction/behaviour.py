"""Rerun one of the simulations or experiments."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from hierarchy_ppl import plots
from hierarchy_ppl.planning import Hierarchy
from hierarchy_ppl.posterior.partitions import distinct_rows
from hierarchy_ppl.reproduction.procedures import Variant
from hierarchy_ppl.reproduction.results import Drawing, Row, StudyResult, rows_of
from hierarchy_ppl.studies import ModelLearner, Rate
from hierarchy_ppl.studies.conditions import answers_of
from hierarchy_ppl.studies.findings import Published

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_WORTH_NAMING = 0.05  # the probability of a partition
_KINDS = {"Rate": "rate", "Difference": "difference in rates", "Slope": "slope of the log odds"}


def rerun(
    design: Published, procedure: str, variant: Variant, schedules: int, seed: int
) -> StudyResult:
    study, learner = variant.change(design), variant.learner
    predictions = study.study.run(learner, epsilon=variant.epsilon, schedules=schedules, seed=seed)
    rows = rows_of(study, predictions, procedure)
    hierarchy, note = _likeliest(study, learner, schedules, seed)
    notes = list(filter(None, [variant.name, *study.notes, note]))
    for row in rows:
        if row.is_claim and row.is_marginal:
            notes.append(
                f'"{row.measure}" is at the edge of the range: {row.tail:.1%} of runs are as '
                "extreme as the published one."
            )
        if row.is_claim and row.power is not None and row.power < 0.5:
            notes.append(f'Most runs miss significance on "{row.measure}" (power {row.power:.2f}).')
    draw = partial(_draw, study, rows, hierarchy)
    size = (9.0, max(2.4, 0.4 + 0.3 * len(rows) + 0.55 * len(_panels(study, rows))))
    graph = (
        "the graph"
        if hierarchy is None or len(hierarchy.clusters) == 1
        else "the most probable partition"
    )
    shown = "The measures" + ("." if hierarchy is None else f", beside {graph}.")
    return StudyResult(study.name, study.title, rows, notes, Drawing(draw, size, shown))


def comparison_table(rows: list[Row]) -> pd.DataFrame:
    """As `plot_comparison` takes it. People's figures on another scale are left out."""
    table = pd.DataFrame(rows).set_index("measure").rename(columns={"ours": "expected"})
    return table.assign(human=table["human"].where(table["human_unit"].isna()))


def _likeliest(
    study: Published, learner: ModelLearner, schedules: int, seed: int
) -> tuple[Hierarchy | None, str]:
    """The most probable partition of the first condition, at its last probe, and a note."""
    name, condition = next(iter(study.conditions.items()))
    world = condition.world
    occasion, answers = list(answers_of(condition, learner, schedules, seed).items())[-1]
    if answers.levels is None:
        return (Hierarchy.flat(world) if len(study.conditions) == 1 else None), ""
    first, which = distinct_rows(answers.levels[:, 0])
    shares = np.bincount(which, answers.weights.mean(axis=0))
    if shares.max() < _WORTH_NAMING:
        return Hierarchy.flat(world), f"No partition has a probability of {_WORTH_NAMING:g}."
    hierarchy = Hierarchy(world, answers.levels[first[shares.argmax()], 0])
    where = f" in {name!r}" * (len(study.conditions) > 1) + f" at {occasion}" * bool(occasion)
    count = len(hierarchy.clusters)
    clusters = "one cluster" if count == 1 else f"{count} clusters"
    return hierarchy, f"The most probable partition{where} ({shares.max():.2f}) has {clusters}."


def _panels(study: Published, rows: list[Row]) -> dict[str, list[Row]]:
    """Measures of one kind share a scale."""
    panels: dict[str, list[Row]] = {}
    for row in rows:
        measure = study.findings[row.measure].measure
        kind = (
            "Difference"
            if isinstance(measure, Rate) and not measure.null
            else type(measure).__name__
        )
        panels.setdefault(_KINDS.get(kind, "correlation with people"), []).append(row)
    return panels


def _draw(study: Published, rows: list[Row], hierarchy: Hierarchy | None, figure: Figure) -> None:
    panels = _panels(study, rows)
    chart: Any = figure
    if hierarchy is not None:
        graph, chart = chart.subfigures(1, 2, width_ratios=[1, 2])
        plots.plot_hierarchy(hierarchy, ax=graph.subplots())
    heights = [len(each) for each in panels.values()]
    axes = chart.subplots(len(panels), squeeze=False, height_ratios=heights)[:, 0]
    for ax, (label, shown) in zip(axes, panels.items(), strict=True):
        plots.plot_comparison(comparison_table(shown), ax=ax, legend=ax is axes[0])
        ax.set_xlabel(label)
        if label == "rate":
            ax.set_xlim(0, 1)
