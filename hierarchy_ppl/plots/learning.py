"""Learning over trials, from a particle filter."""

from __future__ import annotations

from typing import TYPE_CHECKING

from hierarchy_ppl.errors import InputError
from hierarchy_ppl.plots import style

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

    from hierarchy_ppl.inference import ParticleFilter

_TITLES = {
    "entropy": "Entropy (bits)",
    "kl_update": "KL update (bits)",
    "surprise": "Surprise (bits)",
    "boundary_before": "P(boundary), before",
    "boundary_after": "P(boundary), after",
    "num_clusters": "Clusters",
    "log_evidence": "Log evidence",
    "log_evidence_gain": "Log evidence gained",
    "effective_particles": "Effective particles",
}
_KINDS = {"task": "o", "reward": "^", "pair": "s"}
_MARKED_UP_TO = 300  # trials
_NAMED_UP_TO = 40  # edges


def plot_learning(
    learner: ParticleFilter, quantity: str = "entropy", *, ax: Axes | None = None
) -> Axes:
    """Draw a numeric column of `learner.table()` against the trial.

    With "boundaries", draw each edge's probability of lying between two clusters.
    """
    from matplotlib.ticker import MaxNLocator

    known = [*_TITLES, "boundaries"]
    if quantity not in known:
        raise InputError(f"There is no quantity {quantity!r}. Choose from {', '.join(known)}.")
    table = learner.table()
    if table.empty:
        raise InputError("The filter has had no trial yet, so there is nothing to draw.")
    if quantity == "boundaries":
        ax = _draw_boundaries(learner.boundary_probabilities(), ax)
    else:
        ax = _draw_column(table, quantity, ax)
    ax.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))
    ax.set_xlabel("Trial")
    return ax


def _draw_column(table: pd.DataFrame, quantity: str, ax: Axes | None) -> Axes:
    if table[quantity].isna().all():
        raise InputError(f"This filter has no {quantity} on any trial.")
    ax = style.axes_or_new(ax, (5.5, 2.6))
    is_marked = len(table) <= _MARKED_UP_TO
    colour = style.GREY if is_marked else style.BLUE
    ax.plot(table.index, table[quantity], color=colour, linewidth=0.9)
    for number, (kind, marker) in enumerate(_KINDS.items()):
        values = table[quantity][table["kind"] == kind].dropna()
        if is_marked and len(values):
            ax.scatter(
                values.index, values, 14, style.colour(number), marker=marker, label=kind, zorder=3
            )
    if is_marked and table["kind"].nunique() > 1:
        ax.legend(frameon=False, ncols=len(_KINDS), loc="lower right", bbox_to_anchor=(1, 1))
    is_bound = quantity == "entropy" and table.attrs["entropy_is_lower_bound"]
    ax.set_ylabel("Entropy, less a constant (bits)" if is_bound else _TITLES[quantity])
    style.open_frame(ax)
    return ax


def _draw_boundaries(boundaries: pd.DataFrame, ax: Axes | None) -> Axes:
    trials, edges = boundaries.shape
    if not edges:
        raise InputError("The filter has seen no edge yet, so there is no boundary to draw.")
    ax = style.axes_or_new(ax, (5.5, min(max(1.2 + 0.14 * edges, 2.2), 6.0)))
    extent = (0.5, trials + 0.5, edges - 0.5, -0.5)
    image = ax.imshow(
        boundaries.to_numpy().T, "Blues", aspect="auto", vmin=0, vmax=1, extent=extent
    )
    ax.figure.colorbar(image, ax=ax, label="P(boundary)")
    if edges <= _NAMED_UP_TO:
        names, properties = style.as_text(f"{first} – {second}" for first, second in boundaries)
        ax.set_yticks(range(edges), names, size="small", **properties)
    ax.set_ylabel("Edge")
    return ax
