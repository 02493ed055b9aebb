"""Figures of how people differ: the model that each follows, and the effects of covariates."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from hierarchy_ppl.errors import InputError
from hierarchy_ppl.plots import style

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from hierarchy_ppl.fitting.results.fits import Fit
    from hierarchy_ppl.fitting.results.model_fit import ModelFit

_MOST_NAMED = 50  # participants


def plot_membership(fit: Fit, *, ax: Axes | None = None) -> Axes:
    """Draw a bar for each participant, divided by the probability that they follow each model."""
    table, ax = fit.membership(), style.axes_or_new(ax, (7.0, 2.7))
    chances = table.to_numpy()
    order = np.lexsort((-chances.max(axis=1), chances.argmax(axis=1)))
    tops, edges = chances[order].cumsum(axis=1), np.arange(len(table) + 1) - 0.5
    bands = [
        ax.stairs(top, edges, baseline=top - own, fill=True, color=style.colour(number), lw=0)
        for number, (top, own) in enumerate(zip(tops.T, chances[order].T, strict=True))
    ]
    names, properties = style.as_text(table.index[order] if len(table) <= _MOST_NAMED else [], 12)
    ax.set_xticks(range(len(names)), names, rotation=90, fontsize="x-small", **properties)
    ax.set(xlim=edges[[0, -1]], ylim=(0, 1), xlabel="Participants", ylabel="Probability")
    style.key_above(ax, bands, table.columns, ncols=5)
    style.open_frame(ax)
    return ax


def plot_effects(model: ModelFit, *, ax: Axes | None = None) -> Axes:
    """Draw each slope of a fit's formulas, with its 90% interval.

    Their units differ, so each is drawn in its own posterior standard deviations, and written out.
    """
    if (table := model.effects).empty:
        raise InputError(f'{model.name} has no effects. Fit with formulas=["epsilon ~ age"].')
    ax, rows = style.axes_or_new(ax, (6.0, 1.0 + 0.35 * len(table))), np.arange(len(table))
    scaled = table.div([model.samples[name].std() for name in table.index], axis=0)
    ax.axvline(0, color=style.PALE, linewidth=1)
    ax.hlines(rows, scaled["low"], scaled["high"], style.BLUE)
    ax.plot(scaled["mean"], rows, "o", color=style.BLUE, markersize=5)
    labels, properties = style.as_text(table.index, 40)
    ax.set_yticks(rows, labels, **properties)
    for row, (mean, low, high) in enumerate(table.to_numpy()):
        text, place = f"{mean:.3g} ({low:.3g} to {high:.3g})", ax.get_yaxis_transform()
        ax.text(1.02, row, text, transform=place, verticalalignment="center", fontsize="small")
    ax.set(ylim=(len(table) - 0.5, -0.5), xlabel="Slope, in posterior standard deviations")
    style.open_frame(ax)
    return ax
