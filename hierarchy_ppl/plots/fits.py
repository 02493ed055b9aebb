"""Figures of fitted choice models: the comparison, the parameters and the predictive checks."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from hierarchy_ppl.errors import InputError
from hierarchy_ppl.plots import style

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from hierarchy_ppl.fitting.results.fits import Fit
    from hierarchy_ppl.fitting.results.model_fit import ModelFit

_MOST_POINTS = 1_500
_MOST_TESTS = 24  # rows
_MOST_IN_KEY = 7
_TEST_PHASES = ("test", "probe")
_OF_QUESTION = ("world", "phase", "response", "options", "start", "goal")
_SHADES = (4, 1, 2, 3, 0, 5, 6)  # of conditions, in the palette


def plot_held_out(fit: Fit, *, ax: Axes | None = None) -> Axes:
    """Draw each model's held-out score less the highest, with two standard errors."""
    table = fit.comparison()
    if table["elpd"].isna().any():
        raise InputError("This fit has no held-out scores. Fit again with held_out=True.")
    ax = style.axes_or_new(ax, (4.5, 1.0 + 0.35 * len(table)))
    rows, reach = np.arange(len(table)), 2 * table["difference_se"].fillna(0.0)
    ax.axvline(0, color=style.PALE, linewidth=1)
    ax.errorbar(table["difference"], rows, xerr=reach, fmt="o", color=style.BLUE, markersize=5)
    labels, properties = style.as_text(table.index)
    ax.set_yticks(rows, labels, **properties)
    ax.set(ylim=(len(table) - 0.5, -0.5), xlabel="Held-out log probability, less the highest")
    style.open_frame(ax)
    return ax


def plot_parameter(model: ModelFit, name: str = "epsilon", *, ax: Axes | None = None) -> Axes:
    """Draw each participant's 90% interval for a parameter, over a band for the group's.

    Participants are ordered by their means. Under full pooling there are no individual values,
    and it draws the group's posterior. After a fit `by` condition, each has its own colour.
    """
    if name not in model.samples or model.samples[name].ndim != 2:
        known = ", ".join(key for key, values in model.samples.items() if values.ndim == 2)
        raise InputError(f"{model.name} has no parameter {name!r}. It has: {known or 'none'}.")
    ax = style.axes_or_new(ax)
    own = model.individuals[model.individuals["parameter"] == name].sort_values("mean")
    (label,), properties = style.as_text([name])
    groups: dict[str | None, NDArray[Any]] = {None: model.samples[name].ravel()}
    if (each := model.samples.get(f"{name}_by_condition")) is not None:
        groups = dict(zip(model.conditions, each.reshape(-1, each.shape[2]).T, strict=True))
    ends = own[["low", "high"]].to_numpy() if len(own) else np.array([*groups.values()])
    low, high, shades = ends.min(), ends.max(), _shades(groups)
    is_log = low > 0 and high > max(1.0, 10 * low)  # but never a probability
    if own.empty:
        bins = (np.geomspace if is_log else np.linspace)(low, high, 30 + 10 * (len(groups) > 1))
        for condition, draws in groups.items():
            ax.hist(draws, bins.tolist(), color=shades[condition], alpha=len(groups) ** -0.5)
        ax.set(xscale="log" if is_log else "linear", ylabel="Draws")
        ax.set_xlabel(label, **properties)
    else:
        done = 0
        for condition, draws in groups.items():
            rows = own if condition is None else own[own["condition"] == condition]
            places, shade = done + np.arange(1, len(rows) + 1), shades[condition]
            ax.vlines(places, rows["low"], rows["high"], style.PALE, lw=min(1.5, 150 / len(own)))
            band = style.colour(1) if condition is None else shade
            look: dict[str, Any] = {"color": band, "alpha": 0.35, "linewidth": 0, "zorder": 2}
            interval = np.quantile(draws, [0.05, 0.95])
            ax.fill_between([done + 0.5, done + len(rows) + 0.5], *interval, **look)
            ax.plot(places, rows["mean"], ".", color=shade, markersize=3)
            done += len(rows)
        ax.set(yscale="log" if is_log else "linear", xlabel="Participants, in order")
        ax.locator_params(axis="x", integer=True)
        ax.set_ylabel(label, **properties)
    _draw_key(ax, shades)
    style.open_frame(ax)
    return ax


def plot_check(model: ModelFit, kind: str = "choices", *, ax: Axes | None = None) -> Axes:
    """Draw one of `model.checks`: the data as dots, against the model's 90% intervals.

    "choices" has a dot for each option of each task, larger for more trials. "practice" and
    "participants" show the rate of first moves along a shortest path. Orange dots lie outside,
    and test trials are ringed. "conditions" is "practice" with a curve for each condition, and
    with the tests apart from the training.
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
        if (is_test := _is_test(table)).any():
            look: dict[str, Any] = {"facecolors": "none", "edgecolors": style.INK, "zorder": 4}
            points = table[is_test]
            ax.scatter(points["predicted"], points["observed"], sizes[is_test] + 30, lw=0.7, **look)
            _draw_key(ax, {}, test="o")
        ax.set(xlabel="Predicted rate of the choice", ylabel="Observed rate")
    elif kind == "conditions":
        _draw_curves(ax, table)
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


def plot_tests(model: ModelFit, *, ax: Axes | None = None) -> Axes:
    """Draw the choices on test and probe trials in each condition, against the model's intervals.

    A row such as "6 → 1: chose 5" is the rate of choosing 5 on the task from 6 to 1. Dots are the
    data, and bars the model's 90% intervals. Of two options only the first is drawn, and of many
    rows only the 24 with the most choices.
    """
    table = choices_on_tests(model)
    if table.empty:
        raise InputError(f"{model.name} has no checks of trials whose phase is test or probe.")
    rows, names = pd.factorize(table["row"])
    ax, shades = style.axes_or_new(ax, (5.0, tests_height(table))), _shades(table["condition"])
    for place, (condition, shade) in enumerate(shades.items()):
        is_own = (table["condition"] == condition).to_numpy()
        own, heights = table[is_own], rows[is_own] + 0.7 * ((place + 0.5) / len(shades) - 0.5)
        ax.hlines(heights, own["low"], own["high"], shade, alpha=0.35, linewidth=5)
        ax.plot(own["observed"], heights, "o", color=shade, markersize=5, clip_on=False)
    labels, properties = style.as_text([name[-1] for name in names], 60)
    ax.set_yticks(range(len(labels)), labels, **properties)
    ax.set(xlim=(0, 1), ylim=(len(labels) - 0.5, -0.5), xlabel="Rate of the choice")
    _draw_key(ax, shades)
    style.open_frame(ax)
    return ax


def choices_on_tests(model: ModelFit) -> pd.DataFrame:
    """The part of the check "choices" that `plot_tests` draws. `row` ends in its label."""
    table = model.checks.get("choices", pd.DataFrame())
    table = table[_is_test(table)]
    if table.empty:
        return table
    named = [name for name in _OF_QUESTION if name in table]
    keys, has_phases = list(map(tuple, table[named].to_numpy())), table["phase"].nunique() > 1
    options: dict[Any, dict[Any, None]] = {}
    for key, option in zip(keys, table["option"], strict=True):
        options.setdefault(key, {})[option] = None
    is_second, labelled = [], []
    for key, row in zip(keys, table.to_dict("records"), strict=True):
        is_second.append(list(options[key])[1:] == [row["option"]])
        labelled.append((*key, row["option"], _label(row, has_phases)))
    conditions = table["condition"].map(str) if "condition" in table else ""
    table = table.assign(row=labelled, condition=conditions)[~np.array(is_second)]
    codes = pd.factorize(table["row"])[0]
    chosen = (table["observed"] * table["trials"]).groupby(codes)
    return table[np.isin(codes, chosen.sum().nlargest(_MOST_TESTS).index)]


def tests_height(table: pd.DataFrame) -> float:
    """In inches, for what `choices_on_tests` gave."""
    return 1.1 + table["row"].nunique() * (0.15 + 0.12 * min(table["condition"].nunique(), 5))


def _label(row: dict[Any, Any], has_phases: bool) -> str:
    where = [row.get("world"), has_phases and row["phase"], row.get("response")]
    task = "" if row["start"] is None else f"{row['start']} → {row['goal']}: "
    offered = ", ".join(map(str, row.get("options") or ()))
    choice = f"{task}chose {row['option']}" + f" of {offered}" * bool(offered)
    return ", ".join([*map(str, filter(None, where)), choice])


def _is_test(table: pd.DataFrame) -> NDArray[np.bool_]:
    phases = table["phase"] if "phase" in table else [""] * len(table)
    return np.array([str(phase).casefold() in _TEST_PHASES for phase in phases], bool)


def _draw_curves(ax: Axes, table: pd.DataFrame) -> None:
    conditions = table["condition"].map(str) if "condition" in table else ""
    table = table.assign(condition=conditions, is_test=_is_test(table))
    table = table.assign(place=(table["first_trial"] + table["last_trial"]) / 2).sort_values(
        "place"
    )
    shades = _shades(table.sort_index()["condition"])
    step = 0.012 * np.ptp(table["place"]) or 0.05
    for number, (condition, shade) in enumerate(shades.items()):
        own = table[table["condition"] == condition]
        places, is_test = own["place"] + step * (number - (len(shades) - 1) / 2), own["is_test"]
        ax.vlines(places, own["low"], own["high"], shade, alpha=0.3, linewidth=3)
        ax.plot(places[~is_test], own["observed"][~is_test], ".-", color=shade, linewidth=0.8)
        ax.plot(places[is_test], own["observed"][is_test], "D", color=shade, mec=style.INK, ms=5)
    ax.set(xlabel="Trial", ylabel="Moves along a shortest path")
    ax.locator_params(axis="x", integer=True, min_n_ticks=1)
    _draw_key(ax, shades, test="D" if table["is_test"].any() else "")


def _shades(conditions: Iterable[Any]) -> dict[Any, str]:
    """By the order of their names, so that a condition has one colour in every figure."""
    names = sorted(set(conditions), key=str)
    return {name: style.colour(_SHADES[place % len(_SHADES)]) for place, name in enumerate(names)}


def _draw_key(ax: Axes, shades: dict[Any, str], test: str = "") -> None:
    """`test` is the marker of test trials, if any are drawn."""
    from matplotlib.lines import Line2D

    named = shades if 1 < len(shades) <= _MOST_IN_KEY else {}
    marks = [Line2D([], [], marker="s", ls="", color=shade) for shade in named.values()]
    if test:
        marks.append(Line2D([], [], marker=test, ls="", mfc="none", mec=style.INK, ms=5))
    if marks:
        style.key_above(ax, marks, [*named, "test"][: len(marks)], handletextpad=0.0)


def _draw_observed(ax: Axes, places: object, table: pd.DataFrame, sizes: object) -> None:
    is_inside = table["observed"].between(table["low"], table["high"])
    colours = np.where(is_inside, style.BLUE, style.colour(5))
    look: dict[str, Any] = {"alpha": 0.75, "linewidths": 0, "zorder": 3}
    ax.scatter(np.asarray(places), table["observed"], np.asarray(sizes), colours, **look)
