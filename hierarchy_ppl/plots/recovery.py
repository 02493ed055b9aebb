"""Estimates against the truth, and which model fits whose data best."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from hierarchy_ppl.design.recovery_results import Recovery, are_covered
from hierarchy_ppl.plots.style import BLUE, GREY, PALETTE, as_text, figure_or_new, open_frame

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_MOST_IN_ROW = 4
_LOG_SCALE_RATIO = 5.0  # of the largest truth to the median


def plot_recovery(recovery: Recovery, figure: Figure | None) -> Figure:
    groups = list(recovery.estimates.groupby(["model", "parameter"], sort=False))
    confusion = recovery.confusion()
    count = len(groups) + (len(confusion) > 1)
    rows, columns = math.ceil(count / _MOST_IN_ROW), min(count, _MOST_IN_ROW)
    figure = figure_or_new(figure, (3.0 * columns, 3.0 * rows))
    axes = [figure.add_subplot(rows, columns, place + 1) for place in range(count)]
    for ax, ((model, parameter), own) in zip(axes, groups, strict=False):
        _draw_estimates(ax, f"{model}: {parameter}", own)
    if len(confusion) > 1:
        _draw_confusion(axes[-1], confusion)
    return figure


def _draw_estimates(ax: Axes, title: str, own: pd.DataFrame) -> None:
    is_covered, truths = are_covered(own), own["truth"]
    for rows, shade in ((own[is_covered], BLUE), (own[~is_covered], PALETTE[5])):
        ax.vlines(rows["truth"], rows["low"], rows["high"], color=shade, alpha=0.4, linewidth=1)
        ax.plot(rows["truth"], rows["mean"], ".", color=shade, markersize=4)
    ends = own[["truth", "low", "high"]].to_numpy()
    ax.plot(*[[ends.min(), ends.max()]] * 2, color=GREY, linewidth=1, zorder=0)
    if ends.min() > 0 and truths.max() > _LOG_SCALE_RATIO * truths.median():
        ax.set(xscale="log", yscale="log")
    (label,), properties = as_text([title], longest=36)
    ax.set_title(f"{label}\n{is_covered.sum()} of {len(own)} covered", size="medium", **properties)
    ax.set(xlabel="truth", ylabel="posterior mean and 90% interval")
    open_frame(ax)


def _draw_confusion(ax: Axes, confusion: pd.DataFrame) -> None:
    labels, properties = as_text(confusion.index, longest=14)
    ax.imshow(confusion, cmap="Blues", vmin=0, vmax=1, aspect="auto")
    for (row, column), share in np.ndenumerate(confusion):
        shade = "white" if share > 0.6 else "black"
        ax.text(column, row, f"{share:.2f}", ha="center", va="center", color=shade)
    ax.set_xticks(range(len(labels)), labels, **properties)
    ax.set_yticks(range(len(labels)), labels, **properties)
    ax.set(xlabel="predicts best", ylabel="generated the data")
