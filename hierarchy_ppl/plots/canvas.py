"""States and edges on a pair of axes, at a scale that suits their number."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.spatial import KDTree

from hierarchy_ppl.errors import InputError
from hierarchy_ppl.planning import Hierarchy
from hierarchy_ppl.plots import style
from hierarchy_ppl.plots.layouts import Positions, cell_points, points_of
from hierarchy_ppl.posterior.hierarchies import edges_of
from hierarchy_ppl.posterior.partitions import Array
from hierarchy_ppl.worlds.topology import State

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_NAMED_UP_TO = 40
_FITS_A_DISC, _LONGEST_NAME = 3, 20  # characters
_VECTORS_UP_TO = 2_000  # marks in one layer; more become an image inside a PDF or an SVG
_MOST_INK = 4_000  # the length of one layer's lines, in widths of the figure
_SEGMENTS_IN_A_PATH = 500
_WALL = "#4D4D4D"


class Canvas:
    """One world's layout on some axes. Only `states` are drawn, if they are given."""

    def __init__(
        self,
        hierarchy: Hierarchy,
        ax: Axes | None,
        positions: Positions | None,
        states: Iterable[State] | None = None,
        names: bool | None = None,
    ) -> None:
        self.world = world = hierarchy.world
        self.is_shown = np.full(world.num_states, states is None)
        self.is_shown[[world.index(state) for state in (() if states is None else states)]] = True
        if not self.is_shown.any():
            raise InputError("states is empty; name at least one state to draw.")
        self.points, self.edges = points_of(hierarchy, positions, self.is_shown), edges_of(world)
        shown = self.points[self.is_shown]
        self.is_grid = self._is_maze()
        self.has_names = len(shown) <= _NAMED_UP_TO and not self.is_grid if names is None else names
        named = np.flatnonzero(self.is_shown & self.has_names)
        longest = min(max((len(world.names[state]) for state in named), default=0), _LONGEST_NAME)
        is_beside = longest > _FITS_A_DISC

        self._span = float(np.ptp(shown, axis=0).max()) or 1.0
        places = np.unique(shown, axis=0)
        gaps = KDTree(places).query(places[:: len(places) // 500 + 1], k=2)[0][:, 1]
        gap = min(float(np.median(gaps)), self._span)
        margin = 0.5 if self.is_grid else min(0.6 * gap, 0.1 * self._span) + 0.01 * self._span
        margins = margin + np.array([0.022 * longest, 0.04]) * self._span * is_beside
        margins += self.is_grid  # the outer wall
        self._low, self._high = shown.min(axis=0) - margins, shown.max(axis=0) + margins
        width, height = self._high - self._low
        self.ax = ax = style.axes_or_new(ax, (5.5, np.clip(5.0 * height / width, 2.0, 6.0)))
        ax.set(xlim=(self._low[0], self._high[0]), ylim=(self._low[1], self._high[1]), aspect=1)
        ax.set_axis_off()
        scale = min(np.divide(style.size_in_points(ax), (width, height)))
        self.diameter = float(np.clip(0.68 * gap * scale, 0.7, 11 if is_beside else 20))
        self.line = float(np.clip(self.diameter / 9, 0.2, 1.5))

    def draw_states(self, colours: Array | str) -> None:
        """Discs, or the cells of a maze."""
        from matplotlib.colors import to_rgba_array

        kinds, which = np.unique(np.broadcast_to(colours, len(self.points)), return_inverse=True)
        faces = to_rgba_array(kinds)[which][self.is_shown]
        points = self.points[self.is_shown]
        if self.is_grid:
            columns, rows = np.rint(self._high - self._low).astype(int)
            image = np.tile(to_rgba_array(_WALL), (rows, columns, 1))
            image[tuple((points - self._low).astype(int).T[::-1])] = faces
            extent = (self._low[0], self._high[0], self._low[1], self._high[1])
            self.ax.imshow(image, extent=extent, origin="lower", interpolation="nearest")
        else:
            self.ax.scatter(
                points[:, 0],
                points[:, 1],
                s=self.diameter**2,
                c=faces,
                edgecolors="white",
                linewidths=self.diameter / 25 if self.diameter > 4 else 0,
                zorder=3,
                rasterized=len(points) > _VECTORS_UP_TO,
            )
        if self.has_names:
            self.draw_names(np.flatnonzero(self.is_shown), faces)

    def draw_names(self, states: Sequence[int] | Array, faces: Array | None = None) -> None:
        """Short names go on their discs, whose `faces` set the ink. Others go beside."""
        from hierarchy_ppl.plots.labels import MapName, NameSpacer

        labels, properties = style.as_text(
            (self.world.names[state] for state in states), _LONGEST_NAME
        )
        longest = max(map(len, labels))
        size = min(9.0, self.diameter * 1.25 / max(longest, 2))
        look: dict[str, Any]
        names = []
        for place, (state, label) in enumerate(zip(states, labels, strict=True)):
            if faces is not None and longest <= _FITS_A_DISC and size >= 4:
                is_dark = faces[place, :3] @ [0.3, 0.6, 0.1] < 0.4
                look = {"color": "white" if is_dark else "black", "va": "center_baseline"}
                how: tuple[float, float | None] = size, None
            else:
                look = {"bbox": {"facecolor": "white", "alpha": 0.7, "linewidth": 0, "pad": 0.5}}
                how = 7.5, self._widest_gap(state)
            look = {"ha": "center", "va": "center", "size": how[0], **look, **properties}
            text = self.ax.annotate(
                label, self.points[state], (0, 0), textcoords="offset points", zorder=6, **look
            )
            names.append(MapName(text, *how))
        self.ax.add_artist(NameSpacer(names, self.points[self.is_shown], self.diameter))

    def draw_pairs(
        self, pairs: Array, colours: Any, widths: Any, kinds: Array | None = None, **look: Any
    ) -> None:
        """Lines, in order of `kinds`, which index `colours` and `widths` if they are given."""
        from matplotlib.collections import LineCollection

        if kinds is None:
            colours, widths, kinds = [colours], [widths], np.zeros(len(pairs), dtype=int)
        kept = self.is_shown[pairs].all(axis=1)
        segments, kinds = self.points[pairs[kept]], kinds[kept]
        ink = np.hypot(*(segments[:, 0] - segments[:, 1]).T).sum() / self._span
        step = int(ink // _MOST_INK) + 1  # past that, the figure is solid ink anyway
        segments, kinds = segments[::step], kinds[::step]
        # An object for each line would take most of the time, so NaNs part the lines of a path.
        broken = np.pad(segments, [(0, 0), (0, 1), (0, 0)], constant_values=np.nan)
        paths, path_kinds = [], []
        for kind in np.unique(kinds):
            alike = broken[kinds == kind]
            for part in np.array_split(alike, len(alike) // _SEGMENTS_IN_A_PATH + 1):
                paths.append(part.reshape(-1, 2))
                path_kinds.append(kind)
        if paths:
            lines = LineCollection(
                paths,
                colors=[colours[kind] for kind in path_kinds],
                linewidths=[widths[kind] for kind in path_kinds],
                rasterized=len(segments) > _VECTORS_UP_TO,
                **{"zorder": 2, "capstyle": "round", **look},
            )
            self.ax.add_collection(lines, autolim=False)

    def draw_hidden(self) -> None:
        hidden = np.asarray(self.world.pairs)[len(self.edges) :]
        self.draw_pairs(hidden, style.GREY, self.line, linestyles=[(0, (0.1, 2.5))])

    def _widest_gap(self, state: int) -> float:
        """The direction for a name: that of the widest gap between the state's edges."""
        ends = self.edges[(self.edges == state).any(axis=1)].sum(axis=1) - state
        ends = ends[self.is_shown[ends]]
        angles = np.sort(np.arctan2(*(self.points[ends] - self.points[state]).T[::-1]))
        gaps = np.diff(angles, append=angles[:1] + 2 * np.pi)
        return float((angles + gaps / 2)[gaps.round(6).argmax()]) if len(ends) else np.pi / 2

    def _is_maze(self) -> bool:
        """Whether cells alone show the graph: all that touch are joined, and walls are few."""
        cells = cell_points(self.world)
        if cells is None or np.ptp(cells - self.points, axis=0).any() or not len(self.edges):
            return False
        touching = len(KDTree(cells).query_pairs(1.1, output_type="ndarray"))
        return touching == len(self.edges) and np.ptp(cells, axis=0).prod() < 20 * len(cells)
