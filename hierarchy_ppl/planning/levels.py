"""The graph of each level of a hierarchy, and the ways to cross between its clusters."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from numbers import Real
from statistics import fmean
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import networkx as nx

from hierarchy_ppl.errors import InputError
from hierarchy_ppl.planning.search import Arcs, Node, Search
from hierarchy_ppl.worlds.terminal import terminal_states
from hierarchy_ppl.worlds.topology import DEARER_ARCS, Pair
from hierarchy_ppl.worlds.world import World

_STATE_LEVELS: WeakKeyDictionary[nx.Graph, dict[tuple[str | None, bool], "Level"]] = (
    WeakKeyDictionary()
)
_DIRECTED: WeakKeyDictionary[nx.Graph, nx.DiGraph | None] = WeakKeyDictionary()


class Rules(NamedTuple):
    """The options of `plan`."""

    cost: str | None = None
    one_way: bool = True
    sampled_links: bool = False
    best_bridge: bool = False


USUAL_RULES = Rules()


class Link(NamedTuple):
    """The arcs from one cluster to another, of which a plan takes the best or a uniform one."""

    bridges: list[Pair]
    take_best: bool


@dataclass(frozen=True)
class Level:
    """A graph with costs. Below the top level, its nodes belong to linked clusters."""

    out: Arcs
    into: Arcs
    cluster_of: Mapping[Node, Node] | None = None
    links: Mapping[Pair, Link] = field(default_factory=dict)
    searched: dict[Pair, tuple[int, float]] = field(default_factory=dict)  # by `evaluate`

    def clusters_are_whole(self) -> bool:
        """Whether every node can reach every other of its cluster without leaving it."""
        if self.cluster_of is None:
            return True
        roots = {cluster: node for node, cluster in self.cluster_of.items()}.values()
        for arcs in [self.out] if self.out is self.into else [self.out, self.into]:
            flood = Search(arcs, dict.fromkeys(roots, 0.0), self.cluster_of)
            if not all(map(flood.reaches, self.cluster_of)):
                return False
        return True


@dataclass
class Stack:
    """A hierarchy's levels, states first, and the states alone for flat search."""

    levels: list[Level]
    flat: Level
    searches: dict[tuple[int, Node], Search] = field(default_factory=dict)

    @cached_property
    def is_whole(self) -> bool:
        """Whether a plan that has a route at the top level is sure to arrive."""
        return all(level.clusters_are_whole() for level in self.levels)


def moves_of(world: World) -> nx.Graph:
    """The moves that can be made: `world.graph`, or a directed graph if any edge is one-way.

    No move leaves a terminal state.

    Examples
    --------
    >>> list(moves_of(World(nx.path_graph("abc")))["b"])
    ['a', 'c']
    """
    if (graph := world.graph) not in _DIRECTED:
        barred = [(target, source) for source, target in world.one_way]
        barred += [(state, other) for state in terminal_states(world) for other in graph[state]]
        _DIRECTED[graph] = None
        if barred:
            arcs = nx.DiGraph(graph)
            arcs.remove_edges_from(barred)
            _DIRECTED[graph] = nx.freeze(arcs)
    return _DIRECTED[graph] or graph


def check_cost(cost: object) -> None:
    if cost is not None and not isinstance(cost, str):
        raise InputError(f"cost must be the name of an edge attribute, not {cost!r}.")


def keeps_to_arcs(world: World, one_way: bool) -> bool:
    """Whether the rule `one_way` bars any move of this world."""
    return bool(one_way) and moves_of(world).is_directed()


def state_level(world: World, cost: str | None, one_way: bool) -> Level:
    """The world's own graph, indexed once for all of its hierarchies."""
    check_cost(cost)
    known = _STATE_LEVELS.setdefault(world.graph, {})
    key = (cost, keeps_to_arcs(world, one_way))
    if key not in known:
        out = {
            state: dict.fromkeys(neighbours, 1.0)
            if cost is None
            else {end: _edge_cost((state, end), data, cost) for end, data in neighbours.items()}
            for state, neighbours in (moves_of(world) if one_way else world.graph).adjacency()
        }
        dearer = world.graph.graph.get(DEARER_ARCS, {}) if cost else {}
        for (source, target), attributes in dearer.items():
            if cost and cost in attributes and target in out[source]:
                out[source][target] = _edge_cost((source, target), attributes, cost)
        known[key] = Level(out, _reverse(out) if key[1] or dearer else out)
    return known[key]


def build_stack(
    world: World, parents: Sequence[Mapping[Node, Node]], bridges: Sequence[Pair], rules: Rules
) -> Stack:
    """Index every level. `parents[l]` maps the nodes of level l to those of level l + 1."""
    flat = graph = state_level(world, rules.cost, rules.one_way)
    levels = []
    for cluster_of in parents:
        links = _find_links(graph.out, cluster_of, bridges, rules)
        levels.append(Level(graph.out, graph.into, cluster_of, links))
        out: Arcs = {cluster: {} for cluster in cluster_of.values()}
        for (origin, destination), link in links.items():
            costs = [graph.out[near][far] for near, far in link.bridges]
            out[origin][destination] = min(costs) if link.take_best else fmean(costs)
        graph = Level(out, out if flat.out is flat.into else _reverse(out))
        # Only the lowest clusters have sampled links and bridges.
        bridges, rules = (), rules._replace(sampled_links=False)
    return Stack([*levels, graph], flat)


def _find_links(
    out: Arcs, cluster_of: Mapping[Node, Node], bridges: Iterable[Pair], rules: Rules
) -> dict[Pair, Link]:
    crossings: dict[Pair, list[Pair]] = {}
    for near, neighbours in out.items():
        origin = cluster_of[near]
        for far in neighbours:
            if cluster_of[far] != origin:
                crossings.setdefault((origin, cluster_of[far]), []).append((near, far))
    given: dict[Pair, list[Pair]] = {}
    for first, second in bridges:
        for near, far in ((first, second), (second, first)):
            walkable = given.setdefault((cluster_of[near], cluster_of[far]), [])
            if far in out[near]:
                walkable.append((near, far))
    links = {}
    for clusters, arcs in crossings.items():
        if clusters in given or not rules.sampled_links:
            named = None if rules.best_bridge else given.get(clusters)
            links[clusters] = Link(named, True) if named else Link(arcs, rules.best_bridge)
    return links


def _reverse(out: Arcs) -> Arcs:
    into: Arcs = {node: {} for node in out}
    for source, neighbours in out.items():
        for target, cost in neighbours.items():
            into[target][source] = cost
    return into


def _edge_cost(edge: Pair, attributes: Mapping[str, Any], name: str) -> float:
    if name not in attributes:
        others = ", ".join(map(repr, attributes)) or "none"
        raise InputError(f"Edge {edge!r} has no {name!r} to use as a cost. It has: {others}.")
    value = attributes[name]
    is_number = isinstance(value, Real)
    if not (is_number and 0 < value < 1e100):
        raise InputError(f"Edge {edge!r} has {name} = {value!r}; a cost must be a positive number.")
    return float(value)
