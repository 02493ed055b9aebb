"""Where to draw each state."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import dijkstra
from scipy.spatial.distance import cdist

from hierarchy_ppl.errors import InputError
from hierarchy_ppl.planning import Hierarchy
from hierarchy_ppl.posterior import Posterior
from hierarchy_ppl.posterior.hierarchies import edges_of, labels_of
from hierarchy_ppl.posterior.partitions import Array, in_order
from hierarchy_ppl.worlds.topology import State
from hierarchy_ppl.worlds.world import World

Positions = Mapping[Any, Any]

_STRESS_UP_TO = 600  # states; it takes quadratic time
_STRESS_ROUNDS = 80
_PIVOTS = 12
_FILL = 0.72  # of its tile's width and height, for a cluster


def layout(source: Hierarchy | Posterior) -> dict[State, tuple[float, float]]:
    """Where the figures put each state. Pass it as `positions=` to draw several alike.

    It is the attribute `pos` if every state has one, and otherwise (column, −row) for states named
    (row, column). Failing those, the states of a cluster are drawn together.

    Examples
    --------
    >>> import networkx as nx
    >>> layout(Hierarchy.flat(nx.grid_2d_graph(2, 3)))[1, 2]
    (2.0, -1.0)
    """
    points = points_of(hierarchy_of(source))
    return {
        state: (x, y) for state, (x, y) in zip(source.world.nodes, points.tolist(), strict=True)
    }


def hierarchy_of(source: Hierarchy | Posterior) -> Hierarchy:
    if not isinstance(source, Hierarchy) and not hasattr(source, "point_estimate"):
        raise InputError(f"Draw a Hierarchy or a Posterior, not a {type(source).__name__}.")
    return source if isinstance(source, Hierarchy) else source.point_estimate()


def points_of(
    hierarchy: Hierarchy, positions: Positions | None = None, is_shown: Array | None = None
) -> Array:
    """Each state's (x, y). The automatic layout places only those that are shown."""
    world = hierarchy.world
    if positions is not None:
        points = _as_points([positions.get(state) for state in world.nodes])
        if points is None:
            raise InputError("positions must map every state to two finite numbers, x and y.")
        return points
    if (points := _as_points([pos for _, pos in world.graph.nodes(data="pos")])) is not None:
        return points
    if (cells := cell_points(world)) is not None:
        return cells
    is_shown = np.ones(world.num_states, dtype=bool) if is_shown is None else is_shown
    edges = edges_of(world)
    edges = (np.cumsum(is_shown) - 1)[edges[is_shown[edges].all(axis=1)]]
    points = np.zeros((world.num_states, 2))
    points[is_shown] = _by_clusters(edges, in_order(labels_of(hierarchy)[is_shown]))
    return points


def cell_points(world: World) -> Array | None:
    """(column, −row), if the states are cells and every edge joins two that are side by side."""
    if not all(isinstance(state, tuple) and len(state) == 2 for state in world.nodes):
        return None
    cells: Sequence[Any] = world.nodes
    if not all(isinstance(row, Integral) and isinstance(col, Integral) for row, col in cells):
        return None
    points = np.array([(column, -row) for row, column in cells], dtype=float)
    first, second = edges_of(world).T
    return points if (np.abs(points[first] - points[second]).sum(axis=1) == 1).all() else None


def _as_points(values: list[Any]) -> Array | None:
    try:
        points = np.array(values, dtype=float)
    except (TypeError, ValueError):
        return None
    return points if points.shape == (len(values), 2) and np.isfinite(points).all() else None


def _by_clusters(edges: Array, labels: Array) -> Array:
    size = len(labels)
    first, second = edges.T
    # Longer edges between clusters hold them apart, and a denser graph needs more of that.
    lengths = np.where(labels[first] == labels[second], 1.0, np.clip(len(first) / size, 2, 5))
    graph = sparse.csr_array((lengths, (first, second)), shape=(size, size))
    graph = graph + graph.T
    jitter = np.random.default_rng(0).normal(scale=0.01, size=(size, 2))  # parts twins
    if size <= _STRESS_UP_TO:
        distances = _finite(dijkstra(graph))
        return _relax(_principal_plane(distances) + jitter, distances)
    rows = [_finite(dijkstra(graph, indices=0))]
    while len(rows) < _PIVOTS:
        rows.append(_finite(dijkstra(graph, indices=np.min(rows, axis=0).argmax())))
    return _in_tiles(_principal_plane(np.transpose(rows)) + jitter, labels)


def _finite(distances: Array) -> Array:
    """Pieces of the graph lie a little further apart than anything within one."""
    is_finite = np.isfinite(distances)
    return np.where(is_finite, distances, distances[is_finite].max() + 2)


def _principal_plane(distances: Array) -> Array:
    """Classical scaling, from each state's distances to some or all of the others."""
    squares = distances**2 - (distances**2).mean(axis=0)
    vectors, strengths, _ = np.linalg.svd(squares - squares.mean(axis=1)[:, None], False)
    points = vectors[:, :2] * np.sqrt(strengths[:2] / 2)
    return np.pad(points, [(0, 0), (0, 2 - points.shape[1])])


def _relax(points: Array, distances: Array) -> Array:
    """Stress majorisation, then a turn that lays the long axis flat."""
    weights = np.divide(1, distances**2, out=np.zeros_like(distances), where=distances > 0)
    solver = np.linalg.inv(np.diag(weights.sum(axis=1)) - weights + 1 / len(points))
    wanted = weights * distances
    for _ in range(_STRESS_ROUNDS):
        pulls = wanted / np.maximum(cdist(points, points), 1e-9)
        points = solver @ (pulls.sum(axis=1)[:, None] * points - pulls @ points)
    return points @ np.linalg.eigh(points.T @ points)[1][:, ::-1]


def _in_tiles(points: Array, labels: Array) -> Array:
    """A tile for each cluster, as large as its share of the states, near its neighbours' tiles."""
    sizes = np.bincount(labels)
    centres = np.transpose([np.bincount(labels, axis) / sizes for axis in points.T])
    middles, extents = _tile(centres, sizes, np.zeros(len(sizes), dtype=int))
    inside, _ = _tile(points, np.ones(len(points)), labels)
    return middles[labels] + _FILL * extents[labels] * (inside - 0.5)


def _tile(points: Array, areas: Array, groups: Array) -> tuple[Array, Array]:
    """Share a unit square within each group: into columns by x, and each column by y."""
    strips = np.ceil(np.sqrt(np.bincount(groups)))[groups]
    across, _ = _stack(points[:, 0], areas, groups)
    keys = np.floor(across * strips) * len(groups) + groups
    columns, first, column = np.unique(keys, return_index=True, return_inverse=True)
    x, width = _stack(columns, np.bincount(column, areas), groups[first])
    y, height = _stack(points[:, 1], areas, column)
    return np.transpose([x[column], y]), np.transpose([width[column], height])


def _stack(keys: Array, lengths: Array, groups: Array) -> tuple[Array, Array]:
    """Each item's middle and length, when those of a group fill [0, 1] in order of their keys."""
    shares = lengths / np.bincount(groups, lengths)[groups]
    order = np.lexsort((keys, groups))
    ends = np.empty(len(keys))
    ends[order] = np.cumsum(shares[order]) - groups[order]
    return ends - shares / 2, shares
