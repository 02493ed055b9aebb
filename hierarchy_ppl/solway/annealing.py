"""Simulated annealing over partitions into connected regions."""

import numpy as np
from numpy.typing import NDArray

from hierarchy_ppl.compiled import compiled
from hierarchy_ppl.solway.behaviour import Behaviour, Penalties, Scratch, make_scratch, region_cost
from hierarchy_ppl.solway.graphs import Arcs, connected_regions


@compiled
def propose(arcs: Arcs, regions: NDArray[np.int64], rng: np.random.Generator) -> NDArray[np.int64]:
    """A nearby partition: a state or a patch crosses a border, or regions merge or split."""
    labels = regions.copy()
    border = np.flatnonzero(regions[arcs.sources] != regions[arcs.targets])
    move = rng.random()
    if move < 0.1 or len(border) == 0:
        _split(arcs, labels, int(rng.random() * len(labels)), rng)
        return connected_regions(arcs, labels)
    arc = border[int(rng.random() * len(border))]
    state, into = arcs.sources[arc], regions[arcs.targets[arc]]
    if move < 0.55:
        labels[state] = into
    elif move < 0.75:
        patch, _ = _spread(arcs, regions, np.array([state]))
        labels[patch[: int((len(patch) + 1) ** rng.random())]] = into
    else:
        labels[regions == regions[state]] = into
        if move < 0.9:
            _split(arcs, labels, state, rng)
    return connected_regions(arcs, labels)


@compiled
def _split(arcs: Arcs, labels: NDArray[np.int64], member: int, rng: np.random.Generator) -> None:
    """Divide the region of `member` between two of its states, each taking what is nearer."""
    members = np.flatnonzero(labels == labels[member])
    if len(members) > 1:
        first = int(rng.random() * len(members))
        second = (first + 1 + int(rng.random() * (len(members) - 1))) % len(members)
        _, nearest = _spread(arcs, labels, np.array([members[first], members[second]]))
        labels[nearest == 1] = len(labels)


@compiled
def _spread(
    arcs: Arcs, labels: NDArray[np.int64], seeds: NDArray[np.int64]
) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """The seeds' region in breadth-first order, and which seed reached each state."""
    order = np.empty(len(labels), dtype=np.int64)
    nearest = np.full(len(labels), -1, dtype=np.int64)
    head, tail = 0, len(seeds)
    for number in range(tail):
        order[number], nearest[seeds[number]] = seeds[number], number
    while head < tail:
        state = order[head]
        head += 1
        for arc in range(arcs.offsets[state], arcs.offsets[state + 1]):
            other = arcs.targets[arc]
            if nearest[other] < 0 and labels[other] == labels[state]:
                nearest[other], order[tail] = nearest[state], other
                tail += 1
    return order[:tail], nearest


def anneal(
    behaviour: Behaviour,
    penalties: Penalties,
    schedule: NDArray[np.float64],
    rng: np.random.Generator,
) -> tuple[NDArray[np.int64], float]:
    """The cheapest partition met on one run from the flat agent, and its cost."""
    # A region is known by the XOR of its states' random keys, and is scored only once.
    keys = rng.integers(0, 1 << 62, len(behaviour.hops))
    return _anneal(behaviour, penalties, schedule, rng, keys, make_scratch(behaviour))


@compiled
def _anneal(
    behaviour: Behaviour,
    penalties: Penalties,
    schedule: NDArray[np.float64],
    rng: np.random.Generator,
    keys: NDArray[np.int64],
    scratch: Scratch,
) -> tuple[NDArray[np.int64], float]:
    size = len(keys)
    known = {np.int64(0): 0.0}
    best = current = np.zeros(size, dtype=np.int64)
    lowest = cost = region_cost(behaviour, np.arange(size), penalties, scratch)
    for temperature in schedule:
        proposal = propose(behaviour.arcs, current, rng)
        names = np.zeros(proposal.max() + 1, dtype=np.int64)
        for state in range(size):
            names[proposal[state]] ^= keys[state]
        total = 0.0
        for region, name in enumerate(names):
            if name not in known:
                members = np.flatnonzero(proposal == region)
                known[name] = region_cost(behaviour, members, penalties, scratch)
            total += known[name]
        if total <= cost + temperature * rng.standard_exponential():
            current, cost = proposal, total
            if cost < lowest:
                best, lowest = current, cost
    return best, lowest
