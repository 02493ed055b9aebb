"""Statistics of generated graphs against those of the seen graph."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from hierarchy_ppl.plots import style

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_BINS = 30
_LOOKS: dict[str, dict[str, Any]] = {
    "prior": {"color": style.PALE},
    "posterior": {"color": style.BLUE, "alpha": 0.7},
}


def plot_statistics(
    seen: pd.Series, generated: Mapping[str, pd.DataFrame], figure: Figure | None
) -> Figure:
    """`generated` has the statistics of the "prior" and the "posterior", a row for each graph."""
    from matplotlib.ticker import MaxNLocator

    figure = style.figure_or_new(figure, (8.0, 4.2))
    for ax, (name, value) in zip(figure.subplots(2, 3).ravel(), seen.items(), strict=True):
        every = np.concatenate([[value], *(table[name] for table in generated.values())])
        low, high = every.min(), every.max()
        if np.all(every == np.round(every)):  # bins of unequal numbers of integers look like combs
            step = np.ceil((high - low + 1) / _BINS)
            bins = np.arange(low - 0.5, high + step, step)
            ax.xaxis.set_major_locator(MaxNLocator(5, integer=True, min_n_ticks=1))
        else:
            bins = np.histogram_bin_edges(every, _BINS)
        for kind, table in generated.items():
            if len(table):
                ax.hist(table[name], bins, label=kind, **_LOOKS[kind])
        ax.axvline(value, color=style.PALETTE[5], linewidth=1.8, label="seen graph")
        ax.set(xlabel=name, yticks=[])
        ax.spines[["top", "right", "left"]].set_visible(False)
    figure.legend(
        *ax.get_legend_handles_labels(), loc="outside upper center", ncols=3, frameon=False
    )
    return figure
