"""The planner's first-step probabilities, without indexing a whole hierarchy in Python.

If every cluster is connected, the first move depends only on the top level's graph and on the
start's own cluster at each level below. Arrays find those parts, far sooner on a large world.
"""

from collections import defaultdict
from collections.abc import Sequence
from heapq import heappop, heappush
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from hierarchy_ppl.planning.levels import Rules, state_level
from hierarchy_ppl.planning.search import Arcs, Search
from hierarchy_ppl.posterior.hierarchies import edges_of
from hierarchy_ppl.posterior.partitions import Array
from hierarchy_ppl.worlds.topology import State
from hierarchy_ppl.worlds.world import World


class _Graph(NamedTuple):
    sources: Array
    targets: Array
    costs: Array

    def only(self, kept: Array) -> "_Graph":
        return _Graph(*(column[kept] for column in self))

    def as_arcs(self) -> Arcs:
        out: Arcs = defaultdict(dict)
        for source, target, cost in zip(*(column.tolist() for column in self), strict=True):
            out[source][target] = cost
        return out


class Shortcut:
    """The arcs of one world under one set of the planner's options, except `best_bridge`."""

    def __init__(self, world: World, rules: Rules) -> None:
        self._nodes, self._rules, self._pairs = world.nodes, rules, np.asarray(world.pairs)
        edges = edges_of(world)
        costs = np.ones(2 * len(edges))
        if rules.cost is not None or rules.one_way:
            out = state_level(world, rules.cost, rules.one_way).out
            costs[0::2] = [out[source].get(target, np.nan) for source, target in world.edges]
            costs[1::2] = [out[target].get(source, np.nan) for source, target in world.edges]
        # In order of source, which makes each draw's sparse matrix quick to build.
        arcs = np.flatnonzero(~np.isnan(costs))
        arcs = arcs[np.argsort(edges.ravel()[arcs], kind="stable")]
        self._graph = _Graph(edges.ravel(), edges[:, ::-1].ravel(), costs).only(arcs)
        self._pair_of = arcs // 2

    def first_steps(
        self, levels: Sequence[Array], bridges: Array | None, start: int, goal: int
    ) -> dict[State, float] | None:
        """None if the plan might fall back to flat search, which the planner must then settle."""
        graph, below, nodes = self._graph, [], np.arange(len(self._nodes))
        for depth, labels in enumerate(levels):
            parent = np.zeros(nodes.max() + 1, dtype=np.int64)
            parent[nodes] = labels
            origins = parent[graph.sources]
            is_inside = origins == parent[graph.targets]
            if not _are_whole(graph.only(is_inside), parent):
                return None
            crossing = np.flatnonzero(~is_inside)
            if depth == 0 and (bridges is not None or self._rules.sampled_links):
                given = np.zeros(len(self._pairs), bool) if bridges is None else bridges
                if (usable := self._usable(crossing, parent, given)) is None:
                    return None
                crossing = usable
            home = origins == parent[start]
            exits = graph.only(crossing[home[crossing]])
            below.append((graph.only(home & is_inside).as_arcs(), exits, parent, start, goal))
            graph, nodes = _contract(graph.only(crossing), parent), labels
            start, goal = int(parent[start]), int(parent[goal])
        steps = _first_moves(graph.as_arcs(), start, {goal: 1.0})
        if start != goal and not steps:
            return None
        for level in reversed(below):
            steps = _descend(steps, *level)
        return {self._nodes[step]: chance for step, chance in steps.items()}

    def _usable(self, crossing: Array, labels: Array, bridges: Array) -> Array | None:
        """The arcs that may cross their link: its bridge, or all of them if it has none to walk."""
        count = labels.max() + 1
        links = labels[self._graph.sources[crossing]] * count
        links += labels[self._graph.targets[crossing]]
        is_bridge = bridges[self._pair_of[crossing]]
        if len(np.unique(links[is_bridge])) < is_bridge.sum():
            return None
        kept = is_bridge | ~np.isin(links, links[is_bridge])
        if self._rules.sampled_links:
            kept &= np.isin(links, labels[self._pairs[bridges]] @ [[count, 1], [1, count]])
        return crossing[kept]


def _are_whole(inside: _Graph, parent: Array) -> bool:
    size = len(parent)
    starts = np.searchsorted(inside.sources, np.arange(size + 1))
    matrix = sparse.csr_array((inside.costs, inside.targets, starts), shape=(size, size))
    return connected_components(matrix, connection="strong")[0] == parent.max() + 1


def _contract(crossing: _Graph, parent: Array) -> _Graph:
    count = parent.max() + 1
    keys = parent[crossing.sources] * count + parent[crossing.targets]
    links, which = np.unique(keys, return_inverse=True)
    costs = np.bincount(which, crossing.costs) / np.bincount(which)
    return _Graph(links // count, links % count, costs)


def _descend(
    above: dict[int, float], home: Arcs, exits: _Graph, parent: Array, start: int, goal: int
) -> dict[int, float]:
    """The next node on one level, from the next cluster on the level above."""
    if not above:
        return _first_moves(home, start, {goal: 1.0})
    crossings: defaultdict[int, float] = defaultdict(float)
    targets: defaultdict[int, float] = defaultdict(float)
    for cluster, chance in above.items():
        doors = exits.only(parent[exits.targets] == cluster)
        for near, far in zip(doors.sources.tolist(), doors.targets.tolist(), strict=True):
            if near == start:
                crossings[far] += chance / len(doors.sources)
            else:
                targets[near] += chance / len(doors.sources)
    return crossings | _first_moves(home, start, targets)


def _first_moves(out: Arcs, start: int, targets: dict[int, float]) -> dict[int, float]:
    """The first move of a uniform shortest route to a random target; none if it is out of reach."""
    # One search serves every target: their chances flow back along the routes, furthest first.
    search = Search(out, {start: 0.0}, None)
    flow: dict[Any, float] = dict(targets)
    pending = sorted((-search.distance(node), node) for node in flow)
    moves = {}
    while pending:
        _, node = heappop(pending)
        for earlier, share in search.steps(node):
            if earlier == start:
                moves[node] = flow[node] * share
                continue
            if earlier not in flow:
                heappush(pending, (-search.distance(earlier), earlier))
            flow[earlier] = flow.get(earlier, 0.0) + flow[node] * share
    return moves
