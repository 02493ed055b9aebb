"""The behaviour to explain, tabulated so that the evidence is a sum of one term per region.

Part of a cheapest path is itself the cheapest path between its ends. So whether a step belongs to
an option, or to the last run of a task, depends only on the region that it is in. Costs here are
minus the log evidence, in nats, averaged over the tie-break draws.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hierarchy_ppl.compiled import compiled, inner
from hierarchy_ppl.solway.graphs import Arcs


class Behaviour(NamedTuple):
    """One shortest path per task and draw. The large tables have axes (target, state, draw)."""

    arcs: Arcs
    hops: NDArray[np.int16]
    log_degree: NDArray[np.float64]
    starts: NDArray[np.float64]  # tasks that begin at each state
    arrivals: NDArray[np.float64]  # tasks that come in against each arc, and then go on
    next_state: NDArray[np.int16]
    traffic: NDArray[np.int16]  # tasks with this goal that visit the state
    precedes: NDArray[np.bool_]  # whether some task visits the state and later the target


class Scratch(NamedTuple):
    """Working space for `region_cost`, which leaves the flags cleared."""

    targets: NDArray[np.int64]
    queue: NDArray[np.int64]
    is_member: NDArray[np.bool_]
    is_marked: NDArray[np.bool_]
    stays_inside: NDArray[np.bool_]


class Penalties(NamedTuple):
    """Added to the cost of the region of all states, and of a region that is all border."""

    flat: float = 0.0
    no_interior: float = 0.0


def tabulate(
    arcs: Arcs, hops: NDArray[np.int16], edge_costs: NDArray[np.float64], tasks: NDArray[np.bool_]
) -> Behaviour:
    """Of the paths with the fewest moves, take the cheapest under each row of `edge_costs`."""
    size, draws = len(hops), len(edge_costs)
    behaviour = Behaviour(
        arcs,
        hops,
        log_degree=np.log(np.maximum(np.diff(arcs.offsets), 1)),
        starts=tasks.sum(axis=1, dtype=np.float64),
        arrivals=np.zeros(len(arcs.targets)),
        next_state=np.empty((size, size, draws), dtype=np.int16),
        traffic=np.zeros((size, size, draws), dtype=np.int16),
        precedes=np.full((size, size, draws), tasks.sum() == size * (size - 1)),
    )
    # Sorting is left to NumPy, because Numba takes seconds to compile it.
    reverse = np.argsort(arcs.targets * size + arcs.sources)
    _fill_tables(behaviour, edge_costs, tasks, np.argsort(hops, axis=1), reverse)
    return behaviour


@compiled
def _fill_tables(
    behaviour: Behaviour,
    edge_costs: NDArray[np.float64],
    tasks: NDArray[np.bool_],
    by_distance: NDArray[np.int64],
    reverse: NDArray[np.int64],
) -> None:
    arcs, hops, arrivals = behaviour.arcs, behaviour.hops, behaviour.arrivals
    next_state, traffic = behaviour.next_state, behaviour.traffic
    size, draws = len(hops), len(edge_costs)
    cost, chosen = np.empty(size), np.empty(size, dtype=np.int64)
    for goal in range(size):
        outwards = by_distance[goal, 1:]
        for draw in range(draws):
            cost[goal], next_state[goal, goal, draw] = 0.0, goal
            for state in outwards:
                cost[state] = np.inf
                for arc in range(arcs.offsets[state], arcs.offsets[state + 1]):
                    other = arcs.targets[arc]
                    if hops[goal, other] < hops[goal, state]:
                        total = cost[other] + edge_costs[draw, arcs.edges[arc]]
                        # Equal costs go to the earlier state, which keeps paths consistent.
                        if total < cost[state] * (1 - 1e-12):
                            cost[state], chosen[state] = total, arc
                next_state[goal, state, draw] = arcs.targets[chosen[state]]
            for state in outwards[::-1]:
                traffic[goal, state, draw] += tasks[state, goal]
                following = next_state[goal, state, draw]
                if following != goal:
                    traffic[goal, following, draw] += traffic[goal, state, draw]
                    arrivals[reverse[chosen[state]]] += traffic[goal, state, draw] / draws
    _mark_precedence(next_state, traffic, behaviour.precedes)


@inner
def _mark_precedence(
    next_state: NDArray[np.int16], traffic: NDArray[np.int16], precedes: NDArray[np.bool_]
) -> None:
    for goal, state, draw in np.ndindex(traffic.shape):
        later = state
        while traffic[goal, state, draw] and not precedes[goal, state, draw]:
            later = next_state[goal, later, draw]
            precedes[later, state, draw] = True


def make_scratch(behaviour: Behaviour) -> Scratch:
    size, _, draws = behaviour.next_state.shape
    return Scratch(
        np.empty(size, dtype=np.int64),
        np.empty(size, dtype=np.int64),
        np.zeros(size, dtype=np.bool_),
        np.zeros(size, dtype=np.bool_),
        np.zeros((size, draws), dtype=np.bool_),
    )


@inner
def region_cost(
    behaviour: Behaviour, members: NDArray[np.int64], penalties: Penalties, scratch: Scratch
) -> float:
    """The sum of ln φ over every step that is taken from one of `members`."""
    arcs, size = behaviour.arcs, len(members)
    for position in range(size):
        scratch.is_member[members[position]] = True
        scratch.targets[position] = members[position]
    exits, has_interior = 0, False
    for state in members:
        is_interior = True
        for arc in range(arcs.offsets[state], arcs.offsets[state + 1]):
            other = arcs.targets[arc]
            if not scratch.is_member[other]:
                is_interior = False
                if not scratch.is_marked[other]:
                    scratch.is_marked[other] = True
                    scratch.targets[size + exits] = other
                    exits += 1
        has_interior |= is_interior
    for position in range(size, size + exits):
        scratch.is_marked[scratch.targets[position]] = False

    cost = 0.0 if has_interior else penalties.no_interior
    if size == len(behaviour.hops):
        cost += penalties.flat
    for state in members:
        runs = behaviour.starts[state]
        for arc in range(arcs.offsets[state], arcs.offsets[state + 1]):
            if not scratch.is_member[arcs.targets[arc]]:
                runs += behaviour.arrivals[arc]
        if runs > 0:
            cost += runs * np.log(arcs.offsets[state + 1] - arcs.offsets[state] + exits)
    for position in range(size + exits):
        cost += _cost_of_heading_for(behaviour, scratch.targets[position], scratch)
    for state in members:
        scratch.is_member[state] = False
    return cost


@inner
def _cost_of_heading_for(behaviour: Behaviour, target: int, scratch: Scratch) -> float:
    """The option's factors if `target` is an exit, or else those of last runs that end there."""
    arcs, queue, inside = behaviour.arcs, scratch.queue, scratch.stays_inside
    draws = inside.shape[1]
    is_exit = not scratch.is_member[target]
    for draw in range(draws):
        inside[target, draw] = True
    queue[0], head, tail = target, 0, 1
    total = 0.0
    while head < tail:
        state = queue[head]
        head += 1
        goes_on = state == target
        if not goes_on:
            for draw in range(draws):
                following = behaviour.next_state[target, state, draw]
                if inside[following, draw]:
                    inside[state, draw] = goes_on = True
                    if is_exit:
                        total += (
                            behaviour.precedes[target, state, draw] * behaviour.log_degree[state]
                        )
                    elif following != target:
                        total += (
                            behaviour.traffic[target, state, draw] * behaviour.log_degree[following]
                        )
        if goes_on:
            for arc in range(arcs.offsets[state], arcs.offsets[state + 1]):
                other = arcs.targets[arc]
                is_new = scratch.is_member[other] and not scratch.is_marked[other]
                if is_new and behaviour.hops[target, other] > behaviour.hops[target, state]:
                    scratch.is_marked[other], queue[tail] = True, other
                    tail += 1
    for position in range(tail):
        scratch.is_marked[queue[position]] = False
        for draw in range(draws):
            inside[queue[position], draw] = False
    return total / draws


def partition_cost(behaviour: Behaviour, regions: NDArray[np.int64], penalties: Penalties) -> float:
    scratch = make_scratch(behaviour)
    return sum(
        _cost_of(behaviour, np.flatnonzero(regions == region), penalties, scratch)
        for region in range(regions.max() + 1)
    )


@compiled
def _cost_of(
    behaviour: Behaviour, members: NDArray[np.int64], penalties: Penalties, scratch: Scratch
) -> float:
    return region_cost(behaviour, members, penalties, scratch)
