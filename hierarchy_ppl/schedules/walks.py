"""Sequences of states to show a participant: random walks, with jumps, and Hamiltonian paths."""

from collections.abc import Mapping
from typing import Any

import networkx as nx
import numpy as np
from numpy.typing import NDArray

from hierarchy_ppl.errors import InputError, require_count
from hierarchy_ppl.planning import moves_of
from hierarchy_ppl.planning.planner import Seed, generator
from hierarchy_ppl.worlds.topology import State
from hierarchy_ppl.worlds.world import World

Array = NDArray[Any]

MAX_STEPS = 50_000_000
MAX_HAMILTONIAN_STATES = 64
MAX_PARTIAL_PATHS = 3_000_000


def random_walks(
    world: World,
    count: int,
    steps: int,
    *,
    start: State | None = None,
    jumps: Mapping[int, int] | None = None,
    seed: Seed = 0,
) -> list[list[State]]:
    """Walks that move to a uniform neighbour at each step.

    Parameters
    ----------
    world, count, steps
        A walk has `steps + 1` states.
    start
        By default, a uniform state.
    jumps
        A mapping from a graph distance to a count. With ``{2: 5}``, five steps at random places in
        each walk jump to a uniform state that is two edges away.

    Examples
    --------
    >>> random_walks(World(nx.cycle_graph(4)), 1, 3, start=0, jumps={2: 3})
    [[0, 2, 0, 2]]
    """
    return _as_states(world, walk_positions(world, count, steps, start, jumps or {}, seed)[0])


def hamiltonian_paths(world: World, count: int | None = None, seed: Seed = 0) -> list[list[State]]:
    """Directed paths through every state: all of them, or `count` drawn without replacement.

    Examples
    --------
    >>> hamiltonian_paths(World(nx.path_graph("abc")))
    [['a', 'b', 'c'], ['c', 'b', 'a']]
    """
    paths = hamiltonian_positions(world)
    if count is not None:
        require_paths(require_count("count", count, least=0), len(paths))
        paths = paths[generator(seed).choice(len(paths), count, replace=False)]
    return _as_states(world, paths)


def require_paths(wanted: int, found: int) -> None:
    if wanted > found:
        raise InputError(f"The graph has {found:,} Hamiltonian paths, and {wanted:,} is too many.")


def walk_positions(
    world: World, count: int, steps: int, start: State | None, jumps: Mapping[int, int], seed: Seed
) -> tuple[Array, Array]:
    """Positions in `world.nodes` (count, steps + 1), and each step's distance (count, steps)."""
    count, steps = require_count("count", count, least=0), require_count("steps", steps, least=0)
    require_count("Walks × steps", count * (steps + 1), least=0, most=MAX_STEPS)
    distances = [1, *(require_count("A jump's distance", far, least=2) for far in jumps)]
    repeats = [require_count("A number of jumps", number, least=0) for number in jumps.values()]
    if sum(repeats) > steps:
        raise InputError(f"A walk of {steps:,} steps has no room for {sum(repeats):,} jumps.")
    rng, size = generator(seed), world.num_states
    kinds = np.tile(np.repeat(range(len(distances)), [steps - sum(repeats), *repeats]), (count, 1))
    if sum(repeats):
        rng.permuted(kinds, axis=1, out=kinds)
    reach = [row for distance in distances for row in states_at(world, distance)]
    widths = np.array([len(row) for row in reach])
    offsets, targets = np.cumsum(widths) - widths, np.concatenate(reach)
    walks = np.empty((steps + 1, count), np.int32)
    walks[0] = rng.integers(size, size=count) if start is None else world.index(start)
    for step, kind in enumerate(kinds.T):
        rows = kind * size + walks[step]
        walks[step + 1] = targets[offsets[rows] + (rng.random(count) * widths[rows]).astype(int)]
    return walks.T, np.array(distances, np.int32)[kinds]


def states_at(world: World, distance: int) -> list[list[int]]:
    """For each state, the positions of those at exactly this graph distance."""
    found = []
    for state in world.nodes:
        ring = nx.descendants_at_distance(moves_of(world), state, distance)
        if not ring:
            raise InputError(f"No state lies at distance {distance} from {state!r} to step to.")
        found.append(sorted(map(world.index, ring)))
    return found


def hamiltonian_positions(world: World) -> Array:
    """Every directed Hamiltonian path, as (paths, states) positions, grown one step at a time."""
    size = world.num_states
    require_count("For Hamiltonian paths, the number of states", size, most=MAX_HAMILTONIAN_STATES)
    bits = np.uint64(1) << np.arange(size, dtype=np.uint64)
    neighbours = nx.to_numpy_array(moves_of(world), weight=None, dtype=np.uint64) @ bits
    paths, visited = np.arange(size, dtype=np.int8)[:, None], bits
    for _ in range(size - 1):
        open_to = neighbours[paths[:, -1]] & ~visited
        longer = int(np.bitwise_count(open_to).sum())
        require_count("The number of paths to try", longer, least=0, most=MAX_PARTIAL_PATHS)
        rows, states = np.nonzero(np.stack([open_to & bit != 0 for bit in bits], axis=1))
        paths = np.column_stack([paths[rows], states.astype(np.int8)])
        visited = visited[rows] | bits[states]
    return paths


def _as_states(world: World, positions: Array) -> list[list[State]]:
    nodes = world.nodes
    return [[nodes[position] for position in row] for row in positions.tolist()]
