"""The first move of HBFS on arrays, compiled. `process.py` is the definition that it must equal.

Going up, each level's graph is contracted into that of its clusters. Coming down, the chance of
each next cluster is shared among the arcs that cross to it, and flows back from them to the start
along the shortest routes inside the start's cluster.
"""

from heapq import heappop, heappush
from typing import Any, NamedTuple

import numpy as np
from numba.extending import register_jitable
from numpy.typing import NDArray

from hierarchy_ppl.compiled import compiled
from hierarchy_ppl.planning.search import TIE

Array = NDArray[Any]


class ArcList(NamedTuple):
    """A directed graph. The arcs out of node n are those from `offsets[n]` to `offsets[n + 1]`."""

    offsets: Array
    sources: Array
    targets: Array
    costs: Array


@compiled
def arriving_steps(
    graph: ArcList, is_directed: bool, levels: Array, may_cross: Array, start: int, goal: int
) -> Array:
    """(hierarchies, arcs out of `start`): the chance of taking each and arriving with no fallback.

    `levels` is (hierarchies, levels, states). `may_cross` is (hierarchies or 1, arcs), and says
    which arcs may join two of the lowest clusters. A row is NaN if it is not settled here: a
    cluster is in pieces in a directed graph or a deep hierarchy, or a count of routes overflows.
    """
    table = np.empty((len(levels), graph.offsets[start + 1] - graph.offsets[start]))
    for row in range(len(levels)):
        crossings = may_cross[row % len(may_cross)]
        steps = _steps_of_one(graph, is_directed, levels[row], crossings, start, goal)
        for column in range(table.shape[1]):
            table[row, column] = steps[column] if len(steps) else np.nan
    return table


@register_jitable
def _steps_of_one(
    graph: ArcList, is_directed: bool, levels: Array, may_cross: Array, start: int, goal: int
) -> Array:
    below, is_whole, node_of = [], True, np.arange(levels.shape[1])
    for depth in range(len(levels)):
        parent, count = _regroup(node_of, levels[depth], len(graph.offsets) - 1)
        if depth and count == 1:
            break
        piece, num_pieces = _pieces(graph, parent)
        if is_directed:
            num_pieces = max(num_pieces, _pieces(_reversed(graph), parent)[1])
        is_whole = is_whole and num_pieces == count
        upper, link_of, link_sizes = _contract(graph, parent, count, may_cross)
        below.append((graph, parent, piece, link_of, link_sizes, start, goal))
        graph, start, goal = upper, parent[start], parent[goal]
        may_cross = np.full(len(graph.costs), True)
    if not is_whole and (is_directed or len(below) > 1):
        return np.zeros(0)

    order, shares = _search(graph, np.full(len(graph.offsets) - 1, 0), start)
    # What each arc of the level below carries. Counting by piece drops the plans that get stuck.
    graph, parent, piece, link_of, link_sizes, start, goal = below[-1]
    carried, arrivals = np.zeros(len(link_of)), np.zeros(len(piece))
    arrivals[piece[goal]] = 1.0
    first_arc, next_arc = _crossings_by_cluster(graph, parent, len(parent), link_of >= 0)
    for place in range(len(order) - 1, -1, -1):
        arc = first_arc[order[place]]
        while arc >= 0:
            link = link_of[arc]
            carried[arc] = shares[link] / link_sizes[link] * arrivals[piece[graph.targets[arc]]]
            arrivals[piece[graph.sources[arc]]] += carried[arc]
            arc = next_arc[arc]
    steps = _descend(graph, parent, carried, start, goal)

    for depth in range(len(below) - 2, -1, -1):
        first_link = graph.offsets[start]
        graph, parent, piece, link_of, link_sizes, start, goal = below[depth]
        carried = np.zeros(len(link_of))
        for arc, link in enumerate(link_of):
            if first_link <= link < first_link + len(steps):
                carried[arc] = steps[link - first_link] / link_sizes[link]
        steps = _descend(graph, parent, carried, start, goal)
    return steps


@register_jitable
def _regroup(node_of: Array, labels: Array, num_nodes: int) -> tuple[Array, int]:
    """Each node's cluster, numbered without gaps. `node_of` the states moves up to the clusters."""
    numbers, parent, count = np.full(len(labels), -1), np.full(num_nodes, -1), 0
    for state, label in enumerate(labels):
        if numbers[label] < 0:
            numbers[label] = count
            count += 1
        parent[node_of[state]] = numbers[label]
        node_of[state] = numbers[label]
    return parent, count


@register_jitable
def _pieces(graph: ArcList, parent: Array) -> tuple[Array, int]:
    """Label what each node that has no label yet can reach inside its cluster."""
    piece, pending, count = np.full(len(parent), -1), np.full(len(parent), -1), 0
    for root in range(len(parent)):
        if piece[root] >= 0:
            continue
        piece[root], pending[0], size = count, root, 1
        while size:
            size -= 1
            node = pending[size]
            for arc in range(graph.offsets[node], graph.offsets[node + 1]):
                far = graph.targets[arc]
                if piece[far] < 0 and parent[far] == parent[node]:
                    piece[far], pending[size] = count, far
                    size += 1
        count += 1
    return piece, count


@register_jitable
def _crossings_by_cluster(
    graph: ArcList, parent: Array, count: int, may_cross: Array
) -> tuple[Array, Array]:
    """Linked lists of the arcs that leave each cluster. They end at -1."""
    first_arc, next_arc = np.full(count, -1), np.full(len(may_cross), -1)
    for arc, near in enumerate(graph.sources):
        if may_cross[arc] and parent[near] != parent[graph.targets[arc]]:
            next_arc[arc] = first_arc[parent[near]]
            first_arc[parent[near]] = arc
    return first_arc, next_arc


@register_jitable
def _contract(
    graph: ArcList, parent: Array, count: int, may_cross: Array
) -> tuple[ArcList, Array, Array]:
    """The clusters' graph, each arc's link in it (or -1), and each link's number of arcs."""
    first_arc, next_arc = _crossings_by_cluster(graph, parent, count, may_cross)
    most, size = len(may_cross), 0
    offsets, latest_link_to = np.full(count + 1, 0), np.full(count, -1)
    link_of, sources, targets = np.full(most, -1), np.full(most, -1), np.full(most, -1)
    costs, link_sizes = np.zeros(most), np.zeros(most)
    for cluster in range(count):
        arc = first_arc[cluster]
        while arc >= 0:
            other = parent[graph.targets[arc]]
            if latest_link_to[other] < offsets[cluster]:
                latest_link_to[other], sources[size], targets[size] = size, cluster, other
                size += 1
            link = link_of[arc] = latest_link_to[other]
            costs[link] += graph.costs[arc]
            link_sizes[link] += 1
            arc = next_arc[arc]
        offsets[cluster + 1] = size
    for link in range(size):
        costs[link] /= link_sizes[link]
    return ArcList(offsets, sources[:size], targets[:size], costs[:size]), link_of, link_sizes


@register_jitable
def _reversed(graph: ArcList) -> ArcList:
    # Contracting each node to itself puts the turned arcs in order of their sources.
    turned = ArcList(graph.offsets, graph.targets, graph.sources, graph.costs)
    count = len(graph.offsets) - 1
    return _contract(turned, np.arange(count), count, np.full(len(graph.costs), True))[0]


@register_jitable
def _search(graph: ArcList, parent: Array, start: int) -> tuple[Array, Array]:
    """Dijkstra's search inside the start's cluster.

    It gives the nodes reached, nearest first, and for each arc the share of the shortest routes
    to its target that end with it.
    """
    distance, routes = np.full(len(parent), np.inf), np.zeros(len(parent))
    order, shares = np.full(len(parent), -1), np.zeros(len(graph.costs))
    is_done, size, queue = np.full(len(parent), False), 0, [(0.0, start)]
    distance[start], routes[start] = 0.0, 1.0
    while queue:
        so_far, node = heappop(queue)
        if is_done[node]:
            continue
        is_done[node], order[size] = True, node
        size += 1
        for arc in range(graph.offsets[node], graph.offsets[node + 1]):
            far, total = graph.targets[arc], so_far + graph.costs[arc]
            if is_done[far] or parent[far] != parent[node]:
                continue
            if total < distance[far] * (1 - TIE):
                distance[far], routes[far] = total, 0.0
                heappush(queue, (total, far))
            if total <= distance[far] * (1 + TIE):
                routes[far] += routes[node]
                shares[arc] = routes[node]
    for arc, far in enumerate(graph.targets):
        if shares[arc]:
            total = distance[graph.sources[arc]] + graph.costs[arc]
            is_shortest = total <= distance[far] * (1 + TIE)
            shares[arc] *= is_shortest / routes[far] if routes[far] < np.inf else np.nan
    return order[:size], shares


@register_jitable
def _descend(graph: ArcList, parent: Array, carried: Array, start: int, goal: int) -> Array:
    """The chance of each arc out of `start`, from that of each arc out of its cluster."""
    order, shares = _search(graph, parent, start)
    flow = np.zeros(len(parent))
    flow[goal] = parent[goal] == parent[start]
    for place in range(len(order) - 1, -1, -1):
        node = order[place]
        for arc in range(graph.offsets[node], graph.offsets[node + 1]):
            carried[arc] += shares[arc] * flow[graph.targets[arc]]
            flow[node] += carried[arc]
    return carried[graph.offsets[start] : graph.offsets[start + 1]]
