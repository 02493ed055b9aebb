"""Hierarchical search as a Markov process, which can be sampled or summed over.

At each level a route is a chain of legs: a search inside one cluster, then a bridge. A uniform
shortest route is itself Markov once steps are weighted by counts of routes. So one definition
serves `plan`, which keeps one outcome of each choice, and the exact probabilities, which keep all.
Outcomes that meet an obstacle are left out, and the missing probability is that of a fallback.
"""

import math
from collections.abc import Sequence
from typing import TypeVar

import numpy as np

from hierarchy_ppl.planning.levels import Level
from hierarchy_ppl.planning.search import TIE, Node, Search
from hierarchy_ppl.worlds.topology import Pair, State

# A place on one level's route: the node, the bridge that it heads for (None on entering a
# cluster), and the places already chosen on the level above.
Place = tuple[Node, Pair | None, "Ahead"]
Ahead = tuple[Place, ...]
# The bridge that ends a leg (the goal twice, on the last leg), what lies beyond, and its chance.
Leg = tuple[Pair, Ahead, float]
Outcome = TypeVar("Outcome")


class Process:
    """The choices on the way from `start` to `goal`: one of each with `rng`, and all without."""

    def __init__(
        self,
        levels: Sequence[Level],
        start: State,
        goal: State,
        rng: np.random.Generator | None = None,
        searches: dict[tuple[int, Node], Search] | None = None,
    ) -> None:
        self._levels, self._rng = levels, rng
        self._searches = {} if searches is None else searches
        self._spent_on_bridges = 0
        self.obstacle: str | None = None
        starts, self._goals = [start], [goal]
        for level in levels:
            if level.cluster_of is not None:
                starts.append(level.cluster_of[starts[-1]])
                self._goals.append(level.cluster_of[self._goals[-1]])
        self.outset: Ahead = ()
        for node in starts[:0:-1]:
            self.outset = ((node, None, self.outset),)

    @property
    def expanded(self) -> int:
        """The nodes expanded so far, at all levels."""
        return self._spent_on_bridges + sum(search.expanded for search in self._searches.values())

    def towards(self, depth: int, target: Node) -> Search:
        """The search back from `target`, inside its cluster."""
        search = self._searches.get((depth, target))
        if search is None:
            level = self._levels[depth]
            search = Search(level.into, {target: 0.0}, level.cluster_of)
            self._searches[depth, target] = search
        return search

    def steps(self, depth: int, node: Node, target: Node) -> list[tuple[Node, float]]:
        """The next node on a uniform shortest route to `target`, inside the cluster."""
        steps = self.towards(depth, target).steps(node)
        if not steps:
            self._note_obstacle(depth, node, target)
        return self._choose(steps)

    def legs(self, depth: int, node: Node, ahead: Ahead) -> list[Leg]:
        """Where to head from `node`, on entering the cluster at `ahead[0]`."""
        if not ahead or ahead[0][0] == self._goals[depth + 1]:
            return [((self._goals[depth], self._goals[depth]), (), 1.0)]
        legs = []
        for route, chance in self._look_ahead(depth + 1, ahead, 2):
            bridges, take_best = self._levels[depth].links[route[0][0], route[1][0]]
            if take_best and len(bridges) > 1:
                choices = [
                    (self._best_bridges(depth, node, longer), longer, chance * share)
                    for longer, share in self._look_ahead(depth + 1, route, 3)
                ]
            else:
                choices = [(bridges, route, chance)]
            for options, places, weight in choices:
                for bridge, share in self._choose([(arc, 1 / len(options)) for arc in options]):
                    legs.append((bridge, places[1:], weight * share))
        return legs

    def moves(self, depth: int, place: Place) -> list[tuple[Place, float]]:
        """The places one move on from `place`, which is not the goal."""
        node, heading, beyond = place
        legs = self.legs(depth, node, beyond) if heading is None else [(heading, beyond, 1.0)]
        moves: list[tuple[Place, float]] = []
        for bridge, ahead, chance in legs:
            if node == bridge[0]:
                moves.append(((bridge[1], None, ahead), chance))
            else:
                for step, share in self.steps(depth, node, bridge[0]):
                    moves.append(((step, bridge, ahead), chance * share))
        return moves

    def _look_ahead(self, depth: int, route: Ahead, length: int) -> list[tuple[Ahead, float]]:
        """Add a place to `route`, unless it has `length` of them or has arrived."""
        if len(route) >= length or route[-1][0] == self._goals[depth]:
            return [(route, 1.0)]
        return [((*route, place), chance) for place, chance in self.moves(depth, route[-1])]

    def _best_bridges(self, depth: int, node: Node, route: Ahead) -> list[Pair]:
        """The bridges on the cheapest way through this cluster and the next."""
        level = self._levels[depth]
        bridges = level.links[route[0][0], route[1][0]].bridges
        exits = {self._goals[depth]: 0.0}
        if len(route) > 2:
            exits = {}
            for near, far in level.links[route[1][0], route[2][0]].bridges:
                exits[near] = min(exits.get(near, math.inf), level.out[near][far])
        here = Search(level.out, {node: 0.0}, level.cluster_of)
        there = Search(level.into, exits, level.cluster_of)
        costs = [
            here.distance(near) + level.out[near][far] + there.distance(far)
            for near, far in bridges
        ]
        self._spent_on_bridges += here.expanded + there.expanded
        limit = min(costs) * (1 + TIE)
        if limit == math.inf:
            self.obstacle = f"no bridge leads through clusters {route[0][0]!r} and {route[1][0]!r}"
            return []
        return [bridge for bridge, cost in zip(bridges, costs, strict=True) if cost <= limit]

    def _choose(self, options: list[tuple[Outcome, float]]) -> list[tuple[Outcome, float]]:
        if self._rng is None or len(options) < 2:
            return options
        remaining = self._rng.random()
        for option in options:
            remaining -= option[1]
            if remaining < 0:
                break
        return [option]

    def _note_obstacle(self, depth: int, node: Node, target: Node) -> None:
        cluster_of = self._levels[depth].cluster_of
        if cluster_of is None:
            self.obstacle = f"no links lead from cluster {node!r} to cluster {target!r}"
        else:
            kind = "upper cluster" if depth else "cluster"
            self.obstacle = f"no route inside {kind} {cluster_of[node]!r} leads from "
            self.obstacle += f"{node!r} to {target!r}"
