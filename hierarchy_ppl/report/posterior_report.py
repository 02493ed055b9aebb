"""report.html for one posterior."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from itertools import chain, islice
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import networkx as nx
import numpy as np

from hierarchy_ppl import plots
from hierarchy_ppl.planning import Hierarchy
from hierarchy_ppl.planning.appraisal import appraise
from hierarchy_ppl.plots.style import PALETTE
from hierarchy_ppl.posterior import Posterior
from hierarchy_ppl.posterior.display import doubts, facts, untouched_sites
from hierarchy_ppl.posterior.hierarchies import labels_of
from hierarchy_ppl.report.page import embed, write_page
from hierarchy_ppl.report.posterior_tables import diagnostics_shown, tables
from hierarchy_ppl.words import shortened
from hierarchy_ppl.worlds.topology import State

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_SIDE_BY_SIDE_UP_TO = 150  # states, as are the next two
_WHOLE_UP_TO = 1_000
_CLOSE_VIEW = 150
_MOST_TRACES = 6
_HALF, _FULL = 4.6, 9.5  # inches


def write_report(
    posterior: Posterior, path: str | PathLike[str], loss: str = "binder", *, explorer: str = ""
) -> None:
    """Write one HTML file with the verdict, figures and tables; in a folder, it is report.html.

    `loss` is that of `point_estimate`. `explorer` is a file to link to, such as "explore.html".
    Past 1,000 states, boundaries and co-clustering are shown around the least certain boundary.
    """
    world, estimate = posterior.world, posterior.point_estimate(loss)
    states, close_view = None, None
    if world.num_states > _WHOLE_UP_TO:
        centre = _least_certain_state(posterior)
        states = _around(estimate, centre)
        name = shortened(world.names[world.index(centre)])
        close_view = f"the {len(states)} states around {name}, where a boundary is least certain"
    is_compact = states is not None or world.num_states <= _SIDE_BY_SIDE_UP_TO
    name = shortened(str(world.graph.graph.get("name", "")), 80)
    write_page(
        Path(path, "report.html") if Path(path).is_dir() else path,
        Path(__file__).with_name("posterior.html.jinja"),
        title=f"Hierarchy of {name}" if name else "Hierarchy report",
        diagnostics=posterior.diagnostics,
        facts=facts(posterior),
        versions=posterior.versions,
        figures=_figures(posterior, estimate, states, is_compact),
        tables=tables(posterior, estimate),
        doubts=" ".join(doubts(posterior, loss)),
        planning=appraise(estimate),
        loss=loss,
        explorer=explorer,
        close_view=close_view,
        is_compact=is_compact,
        repeats_colours=labels_of(estimate).max() >= len(PALETTE),
    )


def _figures(
    posterior: Posterior, estimate: Hierarchy, states: list[State] | None, is_compact: bool
) -> dict[str, str]:
    positions = plots.layout(estimate)
    width, height = np.ptp(list(positions.values()), axis=0)
    shape = float(np.clip(height / width, 0.4, 0.85)) if width else 0.85
    full = (_FULL, _FULL * shape)
    view = (_HALF, _HALF * (shape if states is None else 0.85)) if is_compact else full

    def single(plot: Callable[..., Any], size: tuple[float, float], **options: Any) -> str:
        source = estimate if plot is plots.plot_hierarchy else posterior
        return embed(lambda figure: plot(source, ax=figure.subplots(), **options), size)

    part: dict[str, Any] = {"positions": positions} if states is None else {"states": states}
    traced = _traced(posterior)
    figures = {
        "hierarchy": single(plots.plot_hierarchy, view, **part),
        "boundaries": single(plots.plot_boundaries, view, **part),
        "coclustering": single(plots.plot_coclustering, (_HALF, 3.9), states=states),
        "num_clusters": single(plots.plot_num_clusters, (_HALF, 3.9)),
        "chains": embed(
            partial(_draw_chains, posterior, traced), (_FULL, 1.25 * len(traced) + 0.4)
        ),
    }
    if states is not None:
        figures["whole"] = single(plots.plot_hierarchy, full, positions=positions)
    elif 0.01 <= posterior.partitions()[1][0] < 0.9995:
        figures["partitions"] = embed(
            lambda figure: plots.plot_partitions(
                posterior, ax=figure.subplots(1, 4), positions=positions
            ),
            (_FULL, 2.3 * shape + 0.4),
        )
    if (count := len(posterior.modes())) > 1 and states is None:
        rows, columns = -(-count // 3), 2 if count in (2, 4) else 3
        figures["modes"] = embed(
            lambda figure: plots.plot_modes(
                posterior, ax=figure.subplots(rows, columns), positions=positions
            ),
            (_FULL, rows * (3.1 * shape + 0.5)),
        )
    if posterior.upper is not None:
        figures["groups"] = single(plots.plot_coclustering, (_HALF, 3.9), states=states, upper=True)
    if count := min(len(estimate.upper), 3):
        size = (_FULL, _FULL / max(count, 2) * shape + 0.3)
        figures["upper"] = embed(partial(_draw_upper, estimate, positions, count), size)
    return figures


def _traced(posterior: Posterior) -> list[str]:
    """The number of clusters, the log density, and the quantities that mix worst."""
    table, traces = diagnostics_shown(posterior), posterior.traces()
    worst = table["r_hat"].dropna().nlargest(1).index
    names = ["number of clusters", "log density", *worst, *table["ess_bulk"].sort_values().index]
    if table.empty:
        names += [site for site in posterior.means() if site not in untouched_sites(posterior)][:2]
    return [name for name in dict.fromkeys(names) if name in traces][:_MOST_TRACES]


def _draw_chains(posterior: Posterior, quantities: list[str], figure: Figure) -> None:
    # Fixed margins: fitting them to a dozen axes would take as long as all the other figures.
    figure.set_layout_engine("none")
    height = figure.get_figheight()
    margins = {"left": 0.08, "right": 0.97, "bottom": 0.45 / height, "top": 1 - 0.3 / height}
    spacing = {"hspace": 0.45, "wspace": 0.12, "width_ratios": [2, 1], **margins}
    rows = figure.subplots(len(quantities), 2, squeeze=False, gridspec_kw=spacing)
    for (trace, rank), quantity in zip(rows, quantities, strict=True):
        plots.plot_trace(posterior, quantity, ax=trace)
        plots.plot_rank(posterior, quantity, ax=rank).set_title("", loc="left")
    for ax in rows[:-1].ravel():
        ax.set(xlabel="", xticks=[])


def _draw_upper(estimate: Hierarchy, positions: Any, count: int, figure: Figure) -> None:
    for level, ax in enumerate(figure.subplots(1, count, squeeze=False)[0], start=1):
        plots.plot_hierarchy(estimate, ax=ax, positions=positions, level=level, names=False)
        clusters = labels_of(estimate, level).max() + 1
        ax.set_title(f"{clusters:,} clusters of clusters", size="medium")


def _least_certain_state(posterior: Posterior) -> State:
    doubts = np.abs(posterior.boundary_probabilities().to_numpy() - 0.5)
    return posterior.world.edges[doubts.argmin()][0] if len(doubts) else posterior.world.nodes[0]


def _around(estimate: Hierarchy, centre: State) -> list[State]:
    """Whole clusters, nearest to `centre` first, until the view is full."""
    world, labels = estimate.world, labels_of(estimate)
    nearest = list(islice(chain.from_iterable(nx.bfs_layers(world.graph, centre)), _CLOSE_VIEW))
    clusters = list(dict.fromkeys(labels[world.index(state)] for state in nearest))
    fitting = np.searchsorted(np.cumsum(np.bincount(labels)[clusters]), _CLOSE_VIEW, side="right")
    if fitting < min(len(clusters), 4):
        return nearest
    return [world.nodes[state] for state in np.flatnonzero(np.isin(labels, clusters[:fitting]))]
