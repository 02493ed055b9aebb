"""Co-clustering and the number of clusters."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy.cluster.hierarchy import leaves_list, linkage
from scipy.spatial.distance import squareform

from hierarchy_ppl.errors import InputError
from hierarchy_ppl.plots import style
from hierarchy_ppl.posterior import Posterior
from hierarchy_ppl.worlds.topology import State

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_NAMED_UP_TO = 50
_LONGEST_NAME = 60  # characters; past this the type would be too small to read
_BEST_ORDER_UP_TO = 500  # it takes cubic time


def ordered_coclustering(
    posterior: Posterior, states: Iterable[State] | None = None, *, upper: bool = False
) -> pd.DataFrame:
    """`posterior.coclustering(states)`, ordered by average linkage so that clusters are blocks.

    With `upper`, it is `upper_coclustering`.
    """
    together = (posterior.upper_coclustering if upper else posterior.coclustering)(states)
    if len(together) < 3:
        return together
    apart = squareform(1 - together.to_numpy(), checks=False)
    tree = linkage(apart, "average", optimal_ordering=len(together) <= _BEST_ORDER_UP_TO)
    order = leaves_list(tree)
    order = order if order[0] < order[-1] else order[::-1]
    return together.iloc[order, order]


def plot_coclustering(
    posterior: Posterior,
    *,
    ax: Axes | None = None,
    states: Iterable[State] | None = None,
    names: bool | None = None,
    colorbar: bool = True,
    upper: bool = False,
) -> Axes:
    """Draw `ordered_coclustering`. By default, up to 50 names are written."""
    together, world = ordered_coclustering(posterior, states, upper=upper), posterior.world
    if together.empty:
        raise InputError("states is empty; name at least one state to draw.")
    size = len(together)
    ax = style.axes_or_new(ax, (5.5, 4.6))
    how = "nearest" if size <= 400 else "antialiased"
    # With square cells, Matplotlib's constrained layout can push the labels off the figure.
    image = ax.imshow(together, cmap="Blues", vmin=0, vmax=1, interpolation=how, aspect="auto")
    if size <= _NAMED_UP_TO if names is None else names:
        written = [world.names[world.index(state)] for state in together.index]
        labels, look = style.as_text(written, _LONGEST_NAME)
        side = min(style.size_in_points(ax))
        look["size"] = min(9.0, 0.62 * side / size, 0.45 * side / style.width_in_ems(labels, look))
        ax.set_xticks(range(size), labels, rotation=90 * (max(map(len, labels)) > 2), **look)
        ax.set_yticks(range(size), labels, **look)
        ax.tick_params(length=0)
    else:
        ax.set(xticks=[], yticks=[], xlabel=f"{size:,} states")
    ax.spines[:].set_color(style.PALE)
    if colorbar:
        label = "P(same group of clusters)" if upper else "P(same cluster)"
        ax.figure.colorbar(image, ax=ax, shrink=0.6, fraction=0.05, label=label)
    return ax


def plot_num_clusters(posterior: Posterior, *, ax: Axes | None = None) -> Axes:
    """Draw `posterior.num_clusters()` as bars, leaving out tails below one in 10,000."""
    from matplotlib.ticker import MaxNLocator

    shares = posterior.num_clusters()
    visible = shares.index[shares >= min(1e-4, shares.max())]
    shares = shares.loc[visible.min() : visible.max()]
    ax = style.axes_or_new(ax)
    # An outline keeps a bar in sight when it is narrower than a pixel.
    ax.bar(shares.index, shares, color=style.BLUE, edgecolor=style.BLUE, linewidth=0.4)
    room = max(1.4, 0.03 * np.ptp(visible))
    ax.set_xlim(max(visible.min() - room, 0.4), visible.max() + room)
    ax.xaxis.set_major_locator(MaxNLocator(8, integer=True))
    ax.ticklabel_format(axis="x", useOffset=False)
    ax.set(xlabel="Number of clusters", ylabel="Probability")
    style.open_frame(ax)
    return ax
