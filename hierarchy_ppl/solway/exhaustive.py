"""Every best partition into connected regions, by dynamic programming over sets of states.

A set is a bit mask. The best partition of a set is the best choice of a region for its first
state, followed by the best partition of the rest; so no partition needs scoring on its own.
"""

from collections.abc import Iterator
from functools import cache
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from hierarchy_ppl.compiled import compiled
from hierarchy_ppl.solway.behaviour import Behaviour, Penalties, Scratch, make_scratch, region_cost
from hierarchy_ppl.solway.graphs import Arcs

MAX_EXACT_STATES = 20
TIE_TOLERANCE = 1e-10  # relative


def best_partitions(behaviour: Behaviour, penalties: Penalties, most: int) -> NDArray[np.int64]:
    """Up to `most` tied rows; none if the penalties are infinite and rule everything out."""
    pieces = _first_pieces(behaviour.arcs)
    costs = _region_costs(behaviour, pieces, penalties, make_scratch(behaviour))
    return _cheapest(pieces, costs, most)


def connected_partitions(arcs: Arcs, most: int) -> NDArray[np.int64]:
    """Up to `most` of the partitions whose regions are connected, each once."""
    pieces = _first_pieces(arcs)
    return _cheapest(pieces, np.where(pieces == np.arange(len(pieces)), 0.0, np.inf), most)


def _cheapest(
    pieces: NDArray[np.int32], costs: NDArray[np.float64], most: int
) -> NDArray[np.int64]:
    everything = len(costs) - 1
    size = everything.bit_length()
    best = _best_costs(pieces, costs)
    if np.isinf(best[everything]):
        return np.empty((0, size), dtype=np.int64)
    slack = TIE_TOLERANCE * (1 + best[everything])

    @cache
    def first_regions(states: int) -> list[int]:
        return _tied_regions(costs, best, states, slack)

    def complete(states: int) -> Iterator[tuple[int, ...]]:
        if not states:
            yield ()
            return
        for region in first_regions(states):
            for rest in complete(states ^ region):
                yield region, *rest

    found = sorted(islice(complete(everything), most), key=len)
    masks = np.array([regions + (0,) * (size - len(regions)) for regions in found])
    return (masks[:, :, None] >> np.arange(size) & 1).argmax(axis=1)


@compiled
def _first_pieces(arcs: Arcs) -> NDArray[np.int32]:
    """For each set, the connected piece of it that holds its first state."""
    size = len(arcs.offsets) - 1
    adjacent = np.zeros(1 << size, dtype=np.int32)
    for arc in range(len(arcs.targets)):
        adjacent[1 << arcs.sources[arc]] |= 1 << arcs.targets[arc]
    pieces = np.zeros(1 << size, dtype=np.int32)
    for states in range(1, 1 << size):
        piece = states & -states
        adjacent[states] = adjacent[piece] | adjacent[states ^ piece]
        while adjacent[piece] & states & ~piece:
            piece |= adjacent[piece] & states
        pieces[states] = piece
    return pieces


@compiled
def _region_costs(
    behaviour: Behaviour, pieces: NDArray[np.int32], penalties: Penalties, scratch: Scratch
) -> NDArray[np.float64]:
    members = np.empty(len(behaviour.hops), dtype=np.int64)
    costs = np.full(len(pieces), np.inf)
    for states in range(1, len(pieces)):
        if pieces[states] == states:
            count = 0
            for state in range(len(members)):
                members[count] = state
                count += states >> state & 1
            costs[states] = region_cost(behaviour, members[:count], penalties, scratch)
    return costs


@compiled
def _best_costs(pieces: NDArray[np.int32], costs: NDArray[np.float64]) -> NDArray[np.float64]:
    best = np.zeros(len(costs))
    # Once the first state's region is chosen, no set that is left holds that state.
    for even in range(2, len(costs) + 1, 2):
        states = min(even, len(costs) - 1)
        if pieces[states] != states:
            best[states] = best[pieces[states]] + best[states ^ pieces[states]]
            continue
        lowest = costs[states]
        others = rest = states & (states - 1)
        while rest:
            lowest = min(lowest, costs[states ^ rest] + best[rest])
            rest = (rest - 1) & others
        best[states] = lowest
    return best


@compiled
def _tied_regions(
    costs: NDArray[np.float64], best: NDArray[np.float64], states: int, slack: float
) -> list[int]:
    """The regions for the first of `states` that a best partition can have, the whole set first."""
    tied = []
    others, rest = states & (states - 1), 0
    while True:
        if costs[states ^ rest] + best[rest] <= best[states] + slack:
            tied.append(states ^ rest)
        if rest == others:
            return tied
        rest = (rest - others) & others
