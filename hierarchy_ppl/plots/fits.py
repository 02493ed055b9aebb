"""Figures of fitted choice models: the comparison, the parameters and the predictive checks.

`fit` is a `Fit`, and `model` a `ModelFit`. Their package draws these, so it is not imported here.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from hierarchy_ppl.errors import InputError
from hierarchy_ppl.plots import style

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_POINTS = 1_500


def plot_held_out(fit: Any, *, ax: Axes | None = None) -> Axes:
    """Draw each model's held-out score less the best one's, with two standard errors."""
    table = fit.comparison()
    if table["elpd"].isna().any():
        raise InputError("This fit has no held-out scores. Fit again with held_out=True.")
    ax = style.axes_or_new(ax, (4.5, 1.0 + 0.35 * len(table)))
    rows, reach = np.arange(len(table)), 2 * table["difference_se"].fillna(0.0)
    ax.axvline(0, color=style.PALE, linewidth=1)
    ax.errorbar(table["difference"], rows, xerr=reach, fmt="o", color=style.BLUE, markersize=5)
    labels, properties = style.as_text(table.index)
    ax.set_yticks(rows, labels, **properties)
    ax.set(ylim=(len(table) - 0.5, -0.5), xlabel="Held-out log probability, less the best model's")
    style.open_frame(ax)
    return ax


def plot_parameter(model: Any, name: str = "epsilon", *, ax: Axes | None = None) -> Axes:
    """Draw each participant's 90% interval for a parameter, over a band for the group's.

    Participants are ordered by their means. Under full pooling there are no individual values,
    and it draws the group's posterior.
    """
    if name not in model.samples or model.samples[name].ndim != 2:
        known = ", ".join(key for key, values in model.samples.items() if values.ndim == 2)
        raise InputError(f"{model.name} has no parameter {name!r}. It has: {known or 'none'}.")
    ax = style.axes_or_new(ax)
    own = model.individuals[model.individuals["parameter"] == name].sort_values("mean")
    (label,), properties = style.as_text([name])
    draws = model.samples[name].ravel()
    low, high = (own["low"].min(), own["high"].max()) if len(own) else (draws.min(), draws.max())
    is_log = low > 0 and high > max(1.0, 10 * low)  # but never a probability
    if own.empty:
        bins = np.geomspace(low, high, 30).tolist() if is_log else 30
        ax.hist(draws, bins, color=style.BLUE)
        ax.set(xscale="log" if is_log else "linear", ylabel="Draws")
        ax.set_xlabel(label, **properties)
    else:
        group, places = model.parameters.loc[name], np.arange(1, len(own) + 1)
        ax.vlines(places, own["low"], own["high"], style.PALE, linewidth=min(1.5, 150 / len(own)))
        ax.axhspan(
            group["low"], group["high"], color=style.colour(1), alpha=0.5, linewidth=0, zorder=2
        )
        ax.plot(places, own["mean"], ".", color=style.BLUE, markersize=3)
        ax.set(yscale="log" if is_log else "linear", xlabel="Participants, in order")
        ax.locator_params(axis="x", integer=True)
        ax.set_ylabel(label, **properties)
    style.open_frame(ax)
    return ax


def plot_check(model: Any, kind: str = "choices", *, ax: Axes | None = None) -> Axes:
    """Draw one of `model.checks`: the data as dots, against the model's 90% intervals.

    "choices" has a dot for each option of each task, larger for more trials. "practice" and
    "participants" show the rate of first moves along a shortest path. Orange dots lie outside.
    """
    if kind not in model.checks:
        known = ", ".join(model.checks) or "none, since it was fitted with checks=False"
        raise InputError(f"{model.name} has no check {kind!r}. It has: {known}.")
    ax, table = style.axes_or_new(ax), model.checks[kind]
    if kind == "choices":
        table = table.nlargest(_MOST_POINTS, "trials")
        ax.plot([0, 1], [0, 1], color=style.PALE, linewidth=1)
        sizes = 3 + 40 * np.sqrt(table["trials"] / table["trials"].max())
        _draw_observed(ax, table["predicted"], table, sizes)
        ax.set(xlabel="Predicted rate of the choice", ylabel="Observed rate")
    else:
        if kind == "practice":
            places = (table["first_trial"] + table["last_trial"]) / 2
        else:
            table = table.sort_values(["predicted", "observed"])
            places = np.arange(1, len(table) + 1)
        ax.vlines(
            places, table["low"], table["high"], style.PALE, linewidth=min(6, 200 / len(table))
        )
        _draw_observed(ax, places, table, min(24, 4 + 600 / len(table)))
        across = "Trial" if kind == "practice" else "Participants, by predicted rate"
        ax.set(xlabel=across, ylabel="Moves along a shortest path")
        ax.locator_params(axis="x", integer=True, min_n_ticks=1)
    style.open_frame(ax)
    return ax


def _draw_observed(ax: Axes, places: object, table: pd.DataFrame, sizes: object) -> None:
    is_inside = table["observed"].between(table["low"], table["high"])
    colours = np.where(is_inside, style.BLUE, style.colour(5))
    look: dict[str, Any] = {"alpha": 0.75, "linewidths": 0, "zorder": 3}
    ax.scatter(np.asarray(places), table["observed"], np.asarray(sizes), colours, **look)
