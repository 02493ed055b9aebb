"""Hierarchical breadth-first search (HBFS), its first-step form, and flat search."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import networkx as nx
import numpy as np

from hierarchy_ppl.errors import InputError, require_count
from hierarchy_ppl.planning.hierarchy import Hierarchy, stack_of
from hierarchy_ppl.planning.levels import Level, Rules, Stack, state_level
from hierarchy_ppl.planning.process import Process
from hierarchy_ppl.worlds.topology import Pair, State
from hierarchy_ppl.worlds.world import World, as_world

Seed = int | np.random.Generator


class NoRouteError(InputError):
    """The graph itself has no route from the start to the goal."""


@dataclass(frozen=True)
class Plan:
    """A route, and the work that it took to find.

    Attributes
    ----------
    path
        The states from the start to the goal, both included.
    subgoals
        The ends of the bridges on the route, in order. Flat search has none.
    expanded
        The states and clusters taken from a queue, over all of the searches.
    cost
        The number of moves, or the sum of the edges' `cost` attribute.
    fallback
        Why the plan fell back to flat search, or None if it did not.
    """

    path: list[State]
    subgoals: list[State]
    expanded: int
    cost: float
    fallback: str | None = None

    @property
    def fell_back(self) -> bool:
        """Whether the hierarchy lacked a route, so that flat search found this one."""
        return self.fallback is not None


def plan(
    hierarchy: Hierarchy,
    start: State,
    goal: State,
    *,
    seed: Seed = 0,
    cost: str | None = None,
    one_way: bool = True,
    sampled_links: bool = False,
    best_bridge: bool = False,
) -> Plan:
    """Plan a route by hierarchical breadth-first search (Tomov et al. 2020).

    The route through the clusters comes first, by the same rule if there are upper levels. Then
    each cluster is searched for the way to its bridge. Every search is uniform among its shortest
    routes. If one fails, the whole plan is made by flat search, and says so.

    Parameters
    ----------
    hierarchy, start, goal
        What to plan on, and two of its states.
    seed
        A whole number or a NumPy generator, for ties and the choice of bridges.
    cost
        An edge attribute to minimise in place of the number of moves.
    one_way
        Whether to keep to the directions in `world.one_way`, and never to leave a terminal state.
        If not, every edge goes both ways.
    sampled_links
        Cross only between clusters that `hierarchy.bridges` links, as the paper's Algorithm 1
        does. By default any edge links two, as in the authors' code.
    best_bridge
        Treat every edge between linked clusters as a bridge, and take the one on the cheapest way
        through this cluster and the next. By default a link is crossed by the hierarchy's bridge
        (the best, if it has several), or else by a uniform one of its edges.

    Raises
    ------
    NoRouteError
        If the graph has no route to the goal.

    Examples
    --------
    >>> rooms = Hierarchy(nx.path_graph(6), [{0, 1, 2}, {3, 4, 5}])
    >>> route = plan(rooms, 0, 5)
    >>> route.path, route.subgoals
    ([0, 1, 2, 3, 4, 5], [2, 3])
    """
    stack = stack_of(hierarchy, Rules(cost, one_way, sampled_links, best_bridge))
    start, goal = own_states(hierarchy.world, start, goal)
    return draw_plan(stack, start, goal, generator(seed))


def first_step(
    hierarchy: Hierarchy,
    start: State,
    goal: State,
    *,
    seed: Seed = 0,
    cost: str | None = None,
    one_way: bool = True,
    sampled_links: bool = False,
    best_bridge: bool = False,
) -> Plan:
    """Plan only as far as the first bridge, with one search at each level.

    The result is the beginning of what `plan` gives with the same arguments: `path[1]` is the
    move to make, and the path ends just over the bridge. Where a cluster is in pieces, only a whole
    plan shows whether that beginning leads anywhere, so one is made and counted.

    Examples
    --------
    >>> rooms = Hierarchy(nx.path_graph(6), [{0, 1}, {2, 3}, {4, 5}])
    >>> first_step(rooms, 0, 5).path
    [0, 1, 2]
    """
    stack = stack_of(hierarchy, Rules(cost, one_way, sampled_links, best_bridge))
    start, goal = own_states(hierarchy.world, start, goal)
    found = draw_plan(stack, start, goal, generator(seed), first_leg=stack.is_whole)
    if not found.subgoals:
        return found
    path = found.path[: found.path.index(found.subgoals[1]) + 1]
    return replace(found, path=path, subgoals=found.subgoals[:2], cost=path_cost(stack.flat, path))


def flat_plan(
    world: World | nx.Graph,
    start: State,
    goal: State,
    *,
    seed: Seed = 0,
    cost: str | None = None,
    one_way: bool = True,
) -> Plan:
    """Pick a uniform shortest route with no hierarchy, counting expanded states as `plan` does.

    Examples
    --------
    >>> flat_plan(nx.path_graph(4), 0, 3)
    Plan(path=[0, 1, 2, 3], subgoals=[], expanded=4, cost=3.0, fallback=None)
    """
    world = as_world(world)
    start, goal = own_states(world, start, goal)
    return _search_flat(state_level(world, cost, one_way), start, goal, generator(seed))


def draw_plan(
    stack: Stack,
    start: State,
    goal: State,
    rng: np.random.Generator,
    *,
    first_leg: bool = False,
    remembered: Mapping[Pair, Sequence[State]] | None = None,
) -> Plan:
    """Draw one plan. `remembered` holds routes inside clusters that need no search."""
    process = Process(stack.levels, start, goal, rng)
    path, ahead = [start], process.outset
    subgoals: dict[State, None] = {}
    while path[-1] != goal and not (first_leg and subgoals):
        legs = process.legs(0, path[-1], ahead)
        if not legs:
            break
        (near, far), ahead, _ = legs[0]
        known = remembered.get((path[-1], near)) if remembered else None
        path += (known or _walk(process, path[-1], near))[1:]
        if process.obstacle:
            break
        if near != far:
            path.append(far)
            subgoals |= {near: None, far: None}
    if process.obstacle:
        flat = _search_flat(stack.flat, start, goal, rng)
        return replace(flat, expanded=flat.expanded + process.expanded, fallback=process.obstacle)
    return Plan(path, list(subgoals), process.expanded, path_cost(stack.flat, path))


def own_states(world: World, *states: State) -> list[State]:
    """The world's own labels for `states`, which may be equal values of another type."""
    nodes = world.nodes
    return [nodes[world.index(state)] for state in states]


def generator(seed: Seed) -> np.random.Generator:
    if isinstance(seed, np.random.Generator):
        return seed
    return np.random.default_rng(require_count("seed", seed, least=0))


def path_cost(level: Level, path: Sequence[State]) -> float:
    return sum((level.out[source][target] for source, target in pairwise(path)), 0.0)


def no_route(level: Level, start: State, goal: State) -> NoRouteError:
    how = "" if level.out is level.into else " that keeps to its one-way edges"
    return NoRouteError(f"The graph has no route from {start!r} to {goal!r}{how}.")


def _walk(process: Process, start: State, target: State) -> list[State]:
    path = [start]
    while path[-1] != target and (steps := process.steps(0, path[-1], target)):
        path.append(steps[0][0])
    return path


def _search_flat(level: Level, start: State, goal: State, rng: np.random.Generator) -> Plan:
    process = Process([level], start, goal, rng)
    path = _walk(process, start, goal)
    if process.obstacle:
        raise no_route(level, start, goal)
    return Plan(path, [], process.expanded, path_cost(level, path))
