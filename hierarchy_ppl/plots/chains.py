"""Trace and rank plots of the quantities that convergence is judged on."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from hierarchy_ppl.errors import InputError
from hierarchy_ppl.plots import style
from hierarchy_ppl.posterior import Posterior
from hierarchy_ppl.posterior.partitions import Array

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_POINTS = 600
_MOST_BINS = 20


def plot_trace(
    posterior: Posterior, quantity: str = "number of clusters", *, ax: Axes | None = None
) -> Axes:
    """Plot one quantity of `posterior.traces()` by draw. Converged chains overlap."""
    from matplotlib.ticker import MaxNLocator

    values = _draws_of(posterior, quantity)
    ax = _titled(ax, quantity)
    width = 0.6 if values.shape[1] > 100 else 1.2
    for chain, series in enumerate(values.astype(float)):
        kept = _extremes(series)
        look: dict[str, Any] = {"color": style.colour(chain), "linewidth": width, "alpha": 0.8}
        ax.plot(kept, series[kept], "-" if len(kept) > 1 else ".", label=f"chain {chain}", **look)
    ax.yaxis.set_major_locator(MaxNLocator(4, integer=values.dtype.kind != "f", min_n_ticks=1))
    ax.xaxis.set_major_locator(MaxNLocator(5, integer=True, min_n_ticks=1))
    if values.dtype.kind != "f":
        ax.set_ylim(int(values.min()) - 0.3, int(values.max()) + 0.3)
    ax.ticklabel_format(useOffset=False, style="plain")
    ax.margins(x=0)
    ax.set_xlabel("Draw")
    return ax


def plot_rank(
    posterior: Posterior, quantity: str = "number of clusters", *, ax: Axes | None = None
) -> Axes:
    """Rank the draws of all chains together, and draw a histogram of each chain's ranks.

    Converged chains give flat histograms. Ties are broken at random, so that this holds for whole
    numbers too.
    """
    values = _draws_of(posterior, quantity)
    chains, draws = values.shape
    order = np.lexsort((np.random.default_rng(0).random(values.size), values.ravel()))
    bins = int(np.clip(draws // 10, 1, _MOST_BINS))
    places = (np.argsort(order) * bins // values.size).reshape(chains, draws)
    counts = np.array([np.bincount(row, minlength=bins) for row in places])
    unit = 0.9 / max(counts.max(), 1.5 * draws / bins)
    ax = _titled(ax, quantity)
    for chain, row in enumerate(counts):
        look: dict[str, Any] = {"fill": True, "color": style.colour(chain), "linewidth": 0}
        ax.stairs(chain + unit * row, np.linspace(0, 1, bins + 1), baseline=chain, **look)
    even = np.arange(chains) + unit * draws / bins
    ax.hlines(even, 0, 1, colors=style.INK, linewidths=0.6, linestyles="dashed")
    named = np.arange(0, chains, chains // 6 + 1)
    ax.set_yticks(named + 0.35, map(str, named))
    ax.set_xticks([0, 1], ["lowest", "highest"])
    ax.set(xlim=(0, 1), ylim=(0, chains), xlabel="Rank", ylabel="Chain")
    ax.tick_params(axis="y", length=0)
    return ax


def _draws_of(posterior: Posterior, quantity: str) -> Array:
    traces = posterior.traces()
    if quantity not in traces:
        raise InputError(f"There is no quantity {quantity!r}. Choose from {list(traces)}.")
    return traces[quantity]


def _titled(ax: Axes | None, quantity: str) -> Axes:
    ax = style.axes_or_new(ax, (4.5, 2.2))
    (title,), properties = style.as_text([quantity], 60)
    ax.set_title(title, loc="left", size="medium", **properties)
    style.open_frame(ax)
    return ax


def _extremes(series: Array) -> Array:
    """The draws to join up. Of a long chain, each stretch's extremes, so that no spike is lost."""
    if len(series) <= _MOST_POINTS:
        return np.arange(len(series))
    length = -(-2 * len(series) // _MOST_POINTS)
    stretches = np.pad(series, (0, -len(series) % length), mode="edge").reshape(-1, length)
    starts = np.arange(len(stretches)) * length
    return np.union1d(starts + stretches.argmin(axis=1), starts + stretches.argmax(axis=1))
