"""A shortest-path search that counts routes, and goes only as far as it is asked."""

import math
from collections.abc import Hashable, Mapping
from heapq import heappop, heappush
from itertools import count

Node = Hashable
Arcs = dict[Node, dict[Node, float]]

# Costs such as 0.1 + 0.2 and 0.3 tie.
TIE = 1e-12


class Search:
    """Dijkstra's search, which is breadth-first when all costs are equal.

    It spreads along `arcs` from `origins` (node -> initial cost), inside their cluster if
    `cluster_of` is given. Run backwards from a target, it gives each node's steps to that target.
    """

    def __init__(
        self, arcs: Arcs, origins: Mapping[Node, float], cluster_of: Mapping[Node, Node] | None
    ) -> None:
        self._arcs, self._cluster_of = arcs, cluster_of
        self._order = count()
        self._distance = dict(origins)
        self._queue = sorted((cost, next(self._order), node) for node, cost in origins.items())
        self._nearer: dict[Node, list[Node]] = {node: [] for node in origins}
        self._routes: dict[Node, int] = {}

    @property
    def expanded(self) -> int:
        """How many nodes have been taken from the queue."""
        return len(self._routes)

    def reaches(self, node: Node) -> bool:
        """Search on until `node` is expanded, or nothing is left."""
        routes, queue, distance, nearer = self._routes, self._queue, self._distance, self._nearer
        cluster_of = self._cluster_of
        while node not in routes:
            if not queue:
                return False
            so_far, _, current = heappop(queue)
            if current in routes:
                continue
            routes[current] = sum(map(routes.__getitem__, nearer[current])) or 1
            for neighbour, cost in self._arcs[current].items():
                if neighbour in routes or (
                    cluster_of and cluster_of[neighbour] != cluster_of[current]
                ):
                    continue
                total, known = so_far + cost, distance.get(neighbour, math.inf)
                if total < known * (1 - TIE):
                    distance[neighbour], nearer[neighbour] = total, [current]
                    heappush(queue, (total, next(self._order), neighbour))
                elif total <= known * (1 + TIE):
                    nearer[neighbour].append(current)
        return True

    def distance(self, node: Node) -> float:
        """The least cost between `node` and an origin; infinite if there is no route."""
        return self._distance[node] if self.reaches(node) else math.inf

    def steps(self, node: Node) -> list[tuple[Node, float]]:
        """Each next node, with the share of the shortest routes from `node` that take it."""
        if not self.reaches(node):
            return []
        routes = self._routes
        return [(step, routes[step] / routes[node]) for step in self._nearer[node]]
