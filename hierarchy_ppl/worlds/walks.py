"""Walks through a world: what they reveal of its graph, and what a model needs of them."""

from collections.abc import Hashable, Iterable
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hierarchy_ppl.errors import InputError, require_count
from hierarchy_ppl.worlds.topology import Pair, State, Topology

MAX_STEPS = 10_000_000
Paths = tuple[tuple[State, ...], ...]
_EXAMPLE = "give a list of walks, each a list of states, as in [[a, b, c]]."


class WalkError(InputError):
    """Says which walk is at fault, so that a reader can name its line."""

    def __init__(self, number: int, fault: str) -> None:
        super().__init__(f"Walk {number} {fault}")
        self.number, self.fault = number, fault

    def __reduce__(self) -> tuple[Any, ...]:
        return WalkError, (self.number, self.fault)


def may_be_state(value: Any) -> bool:
    """None and NaN are what pads a table."""
    return isinstance(value, Hashable) and value is not None and value == value


def as_paths(walks: Any) -> Paths:
    if isinstance(walks, str) or not isinstance(walks, Iterable):
        raise InputError(f"The walks are {walks!r}; {_EXAMPLE}")
    paths = []
    for number, walk in enumerate(walks, start=1):
        if isinstance(walk, str) or not isinstance(walk, Iterable):
            raise InputError(f"Walk {number} is {walk!r}; {_EXAMPLE}")
        paths.append(tuple(walk.tolist() if isinstance(walk, np.ndarray) else walk))
        if not paths[-1] or not all(map(may_be_state, paths[-1])):
            raise InputError(
                f"Walk {number} is empty or holds a missing value or a list; {_EXAMPLE}"
            )
    require_count("The number of steps", sum(map(len, paths)) - len(paths), 0, MAX_STEPS)
    return tuple(paths)


def step_fault(source: State, target: State, is_listed: bool) -> str:
    """Why a step is impossible, or nothing. A listed pair is an edge or is hidden."""
    if source == target:
        return f"stays at {source!r}. A step goes to another state: drop the repeat."
    if not is_listed:
        return (
            f"steps from {source!r} to {target!r}, which are known to have no edge. Split the "
            "walk there, or list the pair as an edge or as hidden."
        )
    return ""


def follow_walks(topology: Topology, paths: Paths) -> tuple[tuple[Pair, ...], Paths, NDArray[Any]]:
    """The hidden pairs that were walked, the walks, and each state's starts and exits."""
    counts, walks = np.zeros((len(topology.nodes), 2)), []
    hidden, walked = set(map(frozenset, topology.hidden)), set()
    for number, path in enumerate(paths, start=1):
        role = f"Walk {number}: state"
        places = [topology.index(state, role) for state in path]
        walks.append(tuple(topology.nodes[place] for place in places))
        counts[places[0], 0] += 1
        np.add.at(counts[:, 1], places[:-1], 1)
        for step in dict.fromkeys(pairwise(walks[-1])):
            is_listed = topology.graph.has_edge(*step) or frozenset(step) in hidden
            if fault := step_fault(*step, is_listed):
                raise WalkError(number, fault)
            walked.add(frozenset(step))
    # In the order of the pairs, so that walks over the same edges share compiled code.
    return (
        tuple(pair for pair in topology.hidden if frozenset(pair) in walked),
        tuple(walks),
        counts,
    )
