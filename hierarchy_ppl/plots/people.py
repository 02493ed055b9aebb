"""A gallery of the hierarchies of a fit's participants."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

from hierarchy_ppl.errors import InputError, require_count
from hierarchy_ppl.planning import Hierarchy
from hierarchy_ppl.plots import style
from hierarchy_ppl.plots.layouts import Positions, layout
from hierarchy_ppl.plots.maps import plot_hierarchy
from hierarchy_ppl.readers.table import cell_text
from hierarchy_ppl.words import counted

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from hierarchy_ppl.fitting.results.model_fit import ModelFit

_ACROSS, _PANEL_WIDTH, _PANEL_HEIGHT, _HEADING = 6, 1.6, 1.7, 0.6  # panels; the rest in inches
_MOST_PANELS, _LONGEST_NAME = 600, 14


def plot_people(
    model: ModelFit,
    participants: int | Iterable[Any] = 24,
    *,
    figure: Figure | None = None,
    positions: Positions | None = None,
    names: bool | None = False,
) -> Figure:
    """Draw each person's hierarchy on their last trial: the point estimate of `posterior_of`.

    Those whose answers say most come first. One that is mostly the prior, with under 1 bit of
    `information` in `model.hierarchies()`, is faded and labelled so. Bridges are not drawn, since
    a fit does not infer them.

    Parameters
    ----------
    model
        One model of a fit with `inertia`, such as ``result["tomov"]``.
    participants
        Their names, or the most to draw. If there are more, those drawn are evenly spaced in the
        order of information, so that they stand for the whole sample.
    figure
        An empty figure to draw on. It is resized.
    positions, names
        As in `plot_hierarchy`. All the people in one world share a layout and colours.
    """
    if not hasattr(model, "hierarchies"):
        raise InputError('plot_people draws one model of a fit, such as result["tomov"].')
    table = model.hierarchies().sort_values("information", ascending=False, kind="stable")
    shown = _chosen(table, participants)
    require_count("The number of participants to draw", len(shown), most=_MOST_PANELS)
    rows, across = -(-len(shown) // _ACROSS), min(len(shown), _ACROSS)
    size = _PANEL_WIDTH * max(across, 3), _PANEL_HEIGHT * rows + _HEADING
    figure = style.figure_or_new(figure, size)
    figure.set_layout_engine("constrained", wspace=0.15, hspace=0.06)
    firsts: dict[str, tuple[Hierarchy, Positions]] = {}
    doubts = 0
    for place, (person, row) in enumerate(shown.iterrows(), start=1):
        posterior, world = model.posterior_of(person), model.last_hierarchies[str(person)].world
        hierarchy = Hierarchy(posterior.world, posterior.point_estimate().partition)
        ax = figure.add_subplot(rows, across, place)
        if world not in firsts:
            firsts[world] = hierarchy, positions or layout(hierarchy)
        like, points = firsts[world]
        plot_hierarchy(hierarchy, ax=ax, positions=points, names=names, like=like)
        for marks in ax.collections:  # the panel shrinks once the figure is laid out
            marks.set_clip_on(False)
        (name,), look = style.as_text([person], _LONGEST_NAME)
        # One that is under 1 bit must not be rounded up to it.
        ax.set_title(f"{name}: {row['information']:.2f} bits", size="small", **look)
        if row["mostly_prior"]:
            _fade(ax)
        doubts += not posterior.diagnostics.converged
    heading = _heading(table, len(shown), isinstance(participants, Iterable))
    figure.suptitle(
        "Not converged: do not rely on these.\n" * bool(doubts) + heading, size="medium"
    )
    return figure


def _chosen(table: pd.DataFrame, participants: int | Iterable[Any]) -> pd.DataFrame:
    if not isinstance(participants, Iterable):
        count = min(require_count("participants", participants), len(table))
        return table.iloc[np.linspace(0, len(table) - 1, count).round().astype(int)]
    wanted = [participants] if isinstance(participants, str) else [*map(cell_text, participants)]
    for person in (person for person in wanted if person not in table.index):
        raise InputError(f"No participant {person!r} was fitted.")
    return table[table.index.isin(wanted)]


def _heading(table: pd.DataFrame, shown: int, is_picked: bool) -> str:
    people = counted(len(table), "participant")
    if shown < len(table):
        people = f"{shown:,} of {people}{' (evenly spaced)' * (not is_picked)}"
    weak = f"Mostly the prior (under 1 bit): {table['mostly_prior'].sum():,} of {len(table):,}"
    return f"{people}, the most informative first\n{weak}"


def _fade(ax: Axes) -> None:
    from matplotlib.patches import Rectangle

    place: dict[str, Any] = {"transform": ax.transAxes, "zorder": 10, "clip_on": False}
    ax.add_patch(Rectangle((-0.03, -0.03), 1.06, 1.06, color="white", alpha=0.75, **place))
    ax.text(0.5, 0.5, "mostly the prior", ha="center", va="center", size="small", **place)
