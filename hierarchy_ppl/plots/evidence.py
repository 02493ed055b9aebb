"""Bayes factors, and the evidence along a parameter. The tables are `Comparison.table`."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from hierarchy_ppl.comparing.comparison import Comparison
from hierarchy_ppl.plots import style
from hierarchy_ppl.plots.summaries import ordered_coclustering
from hierarchy_ppl.posterior import Posterior

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_MOST_VALUES, _MOST_MODELS, _MOST_STATES = 6, 4, 500  # whose co-clustering is drawn
_BARS = "bars: 2 standard errors"


def plot_evidence(comparison: Comparison, figure: Figure | None) -> Figure:
    if comparison.parameter is None:
        figure = _bayes_factors(comparison.table, figure)
    else:
        figure = _sweep(comparison.table, comparison.parameter, comparison.posteriors, figure)
    if comparison.warnings:  # a figure travels without its text
        figure.supxlabel("No model wins: see the warnings of this comparison.", size="small")
    return figure


def _bayes_factors(table: pd.DataFrame, figure: Figure | None) -> Figure:
    ranked = table.sort_values("log_bayes_factor", ascending=False, kind="stable")
    figure = style.figure_or_new(figure, (6.5, 1.0 + 0.36 * len(table)))
    ax, rows = figure.subplots(), np.arange(len(table))
    factors, errors = ranked["log_bayes_factor"], ranked["log_bayes_factor_error"]
    ax.hlines(rows, factors, 0, color=style.PALE, linewidth=1, linestyle=":")
    ax.errorbar(factors, rows, xerr=2 * errors, fmt="o", color=style.BLUE, markersize=5)
    ax.axvline(0, color=style.GREY, linewidth=0.9, zorder=0)
    labels, look = style.as_text(ranked.index, 40)
    flags = np.where(ranked["converged"], "", " (not converged)")
    ax.set_yticks(rows, [label + flag for label, flag in zip(labels, flags, strict=True)], **look)
    ax.set_ylim(len(rows) - 0.5, -0.5)
    ax.set_xlabel("log evidence, less the highest" + f" ({_BARS})" * bool(errors.any()))
    ax.tick_params("y", length=0)
    ax.spines[["top", "right", "left"]].set_visible(False)
    return figure


def _sweep(
    table: pd.DataFrame, parameter: str, runs: Mapping[str, Posterior], figure: Figure | None
) -> Figure:
    swept = table.dropna(subset="value").sort_values("value")
    best = runs[str(table["log_bayes_factor"].idxmax())]
    models = table.dropna(subset="value")["model"].unique()[:_MOST_MODELS]
    models = models if best.world.num_states <= _MOST_STATES else models[:0]
    below = 1.45 * len(models) + 0.45
    figure = style.figure_or_new(figure, (8.5, 3.3 + below * bool(len(models))))
    top: Any = figure
    if len(models):
        top, bottom = top.subfigures(2, 1, height_ratios=[3.3, below])
        by_model = [swept[swept["model"] == model] for model in models]
        _draw_coclustering(bottom, by_model, parameter, runs, ordered_coclustering(best).index)
    evidence, clusters = top.subplots(1, 2)
    lines = []
    for number, (_, rows) in enumerate(table.groupby("model", sort=False)):
        bars = 2 * rows["log_bayes_factor_error"]
        lines.append(_draw_along(evidence, rows, "log_bayes_factor", bars, number))
        _draw_along(clusters, rows, "clusters", 0 * rows["error"], number)
    has_bars = bool(table["log_bayes_factor_error"].any())
    evidence.set_ylabel("log evidence, less the highest" + f"\n({_BARS})" * has_bars)
    clusters.set_ylabel("mean number of clusters")
    [name], look = style.as_text([parameter])
    low, high = swept["value"].iloc[[0, -1]]
    for ax in (evidence, clusters):
        ax.set_xscale("log" if low > 0 and high >= 20 * low else "linear")
        ax.set_xlabel(name, **look)
        style.open_frame(ax)
    labels, look = style.as_text(table["model"].unique())
    key = top.legend(lines, labels, loc="outside upper center", ncols=4, frameon=False)
    for text in key.get_texts():
        text.set(**look)
    return figure


def _draw_along(ax: Axes, rows: pd.DataFrame, column: str, bars: pd.Series, number: int) -> Any:
    """A model that does not take the parameter is a level line. Unconverged runs are hollow."""
    colour = style.colour(number + 4)
    if rows["value"].isna().all():
        level, bar = rows[column].iloc[0], bars.iloc[0]
        ax.axhspan(level - bar, level + bar, color=colour, alpha=0.15, linewidth=0)
        return ax.axhline(level, color=colour, linestyle="--", linewidth=1.2)
    rows = rows.sort_values("value")
    line = ax.errorbar(rows["value"], rows[column], bars[rows.index], fmt="o-", color=colour, ms=4)
    unsure = rows[~rows["converged"]]
    ax.plot(unsure["value"], unsure[column], "o", color=colour, markerfacecolor="white", zorder=3)
    return line[0]


def _draw_coclustering(
    figure: Any,
    models: list[pd.DataFrame],
    parameter: str,
    runs: Mapping[str, Posterior],
    order: Any,
) -> None:
    count = len(models[0])
    places = np.linspace(0, count - 1, min(count, _MOST_VALUES)).round().astype(int)
    grid = figure.subplots(len(models), len(places), squeeze=False)
    for axes, rows in zip(grid, models, strict=True):
        for ax, name in zip(axes, rows.index[places], strict=True):
            image = ax.imshow(runs[name].coclustering(order), cmap="Blues", vmin=0, vmax=1)
            ax.set(xticks=[], yticks=[])
            ax.spines[:].set_color(style.PALE)
        [label], look = style.as_text(rows["model"][:1], 18)
        axes[0].set_ylabel(label, size="small", **look)
    titles, look = style.as_text(f"{parameter} = {x:g}" for x in models[0]["value"].iloc[places])
    for ax, title in zip(grid[0], titles, strict=True):
        ax.set_title(title, size="small", **look)
    figure.colorbar(image, ax=grid, shrink=0.7, aspect=15, label="P(same cluster)")
