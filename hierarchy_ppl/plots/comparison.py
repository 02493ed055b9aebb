"""People against models."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from hierarchy_ppl.errors import InputError, require_count
from hierarchy_ppl.plots import style

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAX_ROWS = 200
_MARKS: dict[str, dict[str, Any]] = {
    "human": {"label": "people", "marker": "D", "color": style.INK, "markersize": 4.5},
    "published": {"label": "published model", "marker": "s", "color": style.PALETTE[1], "ms": 5},
    "expected": {"label": "expected", "marker": "o", "color": style.BLUE, "markersize": 5.5},
}
_SHIFTS = {"human": -0.22, "published": 0.0, "expected": 0.22}


def plot_comparison(table: pd.DataFrame, *, ax: Axes | None = None, legend: bool = True) -> Axes:
    """Draw one row for each measure: people, a published model, and a prediction with its range.

    Parameters
    ----------
    table
        Indexed by the measures' names, with any of the columns `human`, `published`, `expected`,
        `low` and `high` (the range of runs), and `null` (no effect). Blank cells are left out.
        `prediction_table(...).assign(human=...)` is one.
    legend
        Whether to put a key above the axes.

    Examples
    --------
    >>> table = pd.DataFrame({"human": [0.67], "expected": [0.8]}, index=["main"])
    >>> [name.get_text() for name in plot_comparison(table).get_yticklabels()]
    ['main']
    """
    if not isinstance(table, pd.DataFrame) or not set(table.columns) & set(_MARKS):
        raise InputError("Give a DataFrame with a column human, published or expected.")
    rows = np.arange(require_count("The number of measures", len(table), most=MAX_ROWS))
    try:
        values = table.reindex(columns=[*_MARKS, "low", "high", "null"]).astype(float)
    except (TypeError, ValueError):
        raise InputError("The columns to draw must each occur once, and hold numbers.") from None
    ax = style.axes_or_new(ax, (6.0, 1.0 + 0.34 * len(table)))
    for row in rows[1::2]:
        ax.axhspan(row - 0.5, row + 0.5, color="#F3F3F3", linewidth=0, zorder=0)
    if values["null"].notna().any():
        look: dict[str, Any] = {"color": style.GREY, "linewidth": 0.9, "label": "no effect"}
        ax.vlines(values["null"], rows - 0.5, rows + 0.5, **look)
    if values["low"].notna().any():
        look = {"color": style.PALETTE[0], "linewidth": 3, "label": "95% of runs"}
        ax.hlines(rows + _SHIFTS["expected"], values["low"], values["high"], **look)
    for column, look in _MARKS.items():
        if values[column].notna().any():
            ax.plot(values[column], rows + _SHIFTS[column], linestyle="none", zorder=3, **look)
    labels, properties = style.as_text(table.index, 44)
    ax.set_yticks(rows, labels, **properties)
    ax.set_ylim(len(rows) - 0.5, -0.5)
    ax.tick_params("y", length=0)
    ax.spines[["top", "right", "left"]].set_visible(False)
    if legend:
        ax.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=3, frameon=False)
    return ax
