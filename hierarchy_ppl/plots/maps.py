"""Hierarchies, boundaries and plans, drawn on the world's layout."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

from hierarchy_ppl.errors import InputError, require_count
from hierarchy_ppl.planning import Hierarchy, Plan
from hierarchy_ppl.plots import style
from hierarchy_ppl.plots.canvas import Canvas
from hierarchy_ppl.plots.colours import cluster_colours
from hierarchy_ppl.plots.layouts import Positions, hierarchy_of, layout
from hierarchy_ppl.posterior import Posterior
from hierarchy_ppl.posterior.hierarchies import labels_of
from hierarchy_ppl.words import counted, percent
from hierarchy_ppl.worlds.topology import State

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_SHADES = 100
_MOST_PANELS, _MOST_CHAINS_NAMED = 36, 6


def plot_hierarchy(
    source: Hierarchy | Posterior,
    *,
    ax: Axes | None = None,
    positions: Positions | None = None,
    states: Iterable[State] | None = None,
    names: bool | None = None,
    level: int = 0,
    like: Hierarchy | None = None,
) -> Axes:
    """Colour the states by cluster. Bridges are black, and hidden pairs dotted.

    Parameters
    ----------
    source
        A hierarchy, or a posterior for its point estimate.
    positions
        Each state's (x, y). The default is `layout(source)`. Mazes are drawn as grids.
    states
        Draw only these.
    names
        Whether to write the states' names. By default, up to 40 are written, except in a maze.
    level
        0 for the clusters, 1 for the clusters of clusters, and so on, as in `Posterior.given`.
        `rl` and `neural` count the states as level 0, so their numbers are higher by one.
    like
        Another hierarchy of the world. Clusters take the colours that their matches have there.

    Examples
    --------
    >>> import networkx as nx
    >>> ax = plot_hierarchy(Hierarchy(nx.path_graph("abcd"), [0, 0, 1, 1]))
    >>> [name.get_text() for name in ax.texts]
    ['a', 'b', 'c', 'd']
    """
    hierarchy = hierarchy_of(source)
    level = require_count("level", level, least=0, most=hierarchy.levels - 2)
    canvas = Canvas(hierarchy, ax, positions, states, names)
    if like is not None and hierarchy_of(like).world.nodes != hierarchy.world.nodes:
        raise InputError("like must be a hierarchy of the same states.")
    _draw_clusters(canvas, hierarchy, level, like=like and hierarchy_of(like))
    return canvas.ax


def plot_boundaries(
    posterior: Posterior,
    *,
    ax: Axes | None = None,
    positions: Positions | None = None,
    states: Iterable[State] | None = None,
    names: bool | None = None,
    colorbar: bool = True,
) -> Axes:
    """Draw each edge darker and thicker the higher its `boundary_probabilities()`.

    The other arguments are those of `plot_hierarchy`.
    """
    from matplotlib.cm import ScalarMappable
    from matplotlib.colors import LinearSegmentedColormap, Normalize

    canvas = Canvas(posterior.point_estimate(), ax, positions, states, names)
    # Lightness falls all the way along, so the scale also reads in grey.
    stops = [style.PALE, style.PALETTE[1], "#B03A00", "#2B0A00"]
    scale = ScalarMappable(Normalize(0, 1), LinearSegmentedColormap.from_list("boundary", stops))
    shades = np.linspace(0, 1, _SHADES + 1)
    kinds = np.rint(posterior.boundary_probabilities().to_numpy() * _SHADES).astype(int)
    canvas.draw_pairs(canvas.edges, scale.to_rgba(shades), canvas.line * (1 + 2 * shades), kinds)
    canvas.draw_hidden()
    if not canvas.has_names:
        canvas.diameter *= 0.6
    canvas.draw_states("white" if canvas.is_grid else "#C4CBD1")
    if colorbar:
        bar: dict[str, Any] = {"shrink": 0.6, "fraction": 0.05, "pad": 0.02, "label": "P(boundary)"}
        canvas.ax.figure.colorbar(scale, ax=canvas.ax, **bar)
    return canvas.ax


def plot_partitions(
    posterior: Posterior,
    count: int = 4,
    *,
    ax: Iterable[Axes] | Axes | None = None,
    positions: Positions | None = None,
    names: bool | None = False,
) -> Any:
    """Draw the `count` most probable of `partitions()`, or one on each of the axes in `ax`.

    Colours follow the first. Returns an array of the axes. Any that are left over are blanked.
    """
    labels, probabilities = posterior.partitions()
    if ax is None:
        count = min(require_count("count", count, most=_MOST_PANELS), len(labels))
    panels = _panels(ax, count)
    shown = [
        Hierarchy(posterior.world, row) for row in labels[: count if ax is None else len(panels)]
    ]
    titles = [
        f"{percent(share)}, {counted(len(one.clusters), 'cluster')}"
        for one, share in zip(shown, probabilities, strict=False)
    ]
    return _side_by_side(panels, shown, titles, positions or layout(posterior), names)


def plot_modes(
    posterior: Posterior,
    *,
    ax: Iterable[Axes] | Axes | None = None,
    positions: Positions | None = None,
    names: bool | None = False,
) -> Any:
    """Draw the typical member of each of `modes()`, under its mass and the chains that visit it.

    The arguments and the result are those of `plot_partitions`.
    """
    modes, titles = posterior.modes(), []
    for mode in modes:
        chains = ", ".join(map(str, mode.chains))
        if len(mode.chains) > _MOST_CHAINS_NAMED:
            chains = f"\nin {len(mode.chains):,} chains"
        elif chains:
            chains = f"\nin chain{'s' * (len(mode.chains) > 1)} {chains}"
        titles.append(
            f"{percent(mode.mass)}, {counted(len(mode.typical.clusters), 'cluster')}{chains}"
        )
    shown = [mode.typical for mode in modes]
    return _side_by_side(
        _panels(ax, len(modes)), shown, titles, positions or layout(posterior), names
    )


def _panels(ax: Iterable[Axes] | Axes | None, count: int) -> Any:
    if ax is not None:
        return np.ravel(np.array(list(ax) if isinstance(ax, Iterable) else ax, dtype=object))
    from matplotlib import pyplot

    rows, columns = -(-count // 4), min(count, 4)
    size = (2.4 * columns, 2.5 * rows)
    return np.ravel(pyplot.subplots(rows, columns, figsize=size, layout="constrained")[1])


def _side_by_side(
    panels: Any, shown: list[Hierarchy], titles: list[str], positions: Positions, names: bool | None
) -> Any:
    for panel in panels:
        panel.set_axis_off()
    for panel, hierarchy, title in zip(panels, shown, titles, strict=False):
        plot_hierarchy(hierarchy, ax=panel, positions=positions, names=names, like=shown[0])
        panel.set_title(title, size="medium")
    return panels


def plot_plan(
    source: Hierarchy | Posterior,
    plan: Plan,
    *,
    ax: Axes | None = None,
    positions: Positions | None = None,
    states: Iterable[State] | None = None,
    names: bool | None = None,
) -> Axes:
    """Draw a plan's path over the clusters, with its start, subgoals and goal marked.

    The other arguments are those of `plot_hierarchy`.
    """
    if not isinstance(plan, Plan):
        raise InputError("plot_plan needs a Plan, such as plan(hierarchy, start, goal) returns.")
    hierarchy = hierarchy_of(source)
    path = [hierarchy.world.index(state) for state in plan.path]
    subgoals = [
        hierarchy.world.index(s) for s in plan.subgoals if s not in (plan.path[0], plan.path[-1])
    ]
    canvas = Canvas(hierarchy, ax, positions, states, names)
    _draw_clusters(canvas, hierarchy, 0, with_bridges=False)
    ax, size = canvas.ax, max(canvas.diameter * (0.9 if canvas.is_grid else 1.2), 4.0)
    width = max(2.2 * canvas.line, 1.5)
    layer = 2.5 if canvas.has_names else 4
    route = np.where(canvas.is_shown[path, None], canvas.points[path], np.nan)
    ax.plot(*route.T, color=style.INK, linewidth=width, zorder=layer)
    for label, marked, marker, larger in [
        ("start", path[:1], "s", 1.1),
        ("subgoal", subgoals, "o", 1.0),
        ("goal", path[-1:], "D", 1.05),
    ]:
        if marked := [state for state in marked if canvas.is_shown[state]]:
            x, y = canvas.points[marked].T
            diameter = larger * (size if marker == "o" else max(size, 8.0))
            look: dict[str, Any] = {
                "facecolors": "none" if canvas.has_names else "white",
                "edgecolors": style.INK,
            }
            ax.scatter(x, y, diameter**2, marker=marker, zorder=5, label=label, **look)
    ends = [state for state in sorted({path[0], path[-1]}) if canvas.is_shown[state]]
    if ends and names is None and not canvas.has_names and not canvas.is_grid:
        canvas.diameter = max(size, 8.0) * 1.4
        canvas.draw_names(ends)
    legend = ax.legend(loc="upper center", bbox_to_anchor=(0.5, 0), ncols=3, frameon=False)
    for handle in legend.legend_handles:
        handle.set_sizes([45])  # type: ignore[union-attr]
    return ax


def _draw_clusters(
    canvas: Canvas,
    hierarchy: Hierarchy,
    level: int,
    with_bridges: bool = True,
    like: Hierarchy | None = None,
) -> None:
    labels, edges, line = labels_of(hierarchy, level), canvas.edges, canvas.line
    other = None if like is None else labels_of(like, min(level, like.levels - 2))
    colours = cluster_colours(labels, edges, other)[labels]
    is_inside = labels[edges[:, 0]] == labels[edges[:, 1]]
    if not canvas.is_grid:
        canvas.draw_pairs(edges[~is_inside], style.GREY, 0.7 * line)
        widths = [line] * len(style.PALETTE)
        canvas.draw_pairs(edges[is_inside], style.PALETTE, widths, colours[edges[is_inside, 0]])
    canvas.draw_hidden()
    if with_bridges and hierarchy.bridges:
        ends = np.array([list(map(hierarchy.world.index, pair)) for pair in hierarchy.bridges])
        is_seen = [hierarchy.world.graph.has_edge(*pair) for pair in hierarchy.bridges]
        ends = ends[is_seen & (labels[ends[:, 0]] != labels[ends[:, 1]])]
        canvas.draw_pairs(ends, style.INK, line * (1.6 if line > 0.3 else 0.7))
    canvas.draw_states(np.array(style.PALETTE)[colours])
