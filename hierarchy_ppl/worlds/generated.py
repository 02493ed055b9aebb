"""Worlds made by rule: the Tower of Hanoi, mazes, planted rooms and street maps."""

import math
from collections.abc import Iterator, Sequence
from itertools import product

import networkx as nx
import numpy as np
from numpy.typing import NDArray

from hierarchy_ppl.errors import require_count
from hierarchy_ppl.worlds.layouts import in_triangle, on_circle
from hierarchy_ppl.worlds.topology import MAX_STATES
from hierarchy_ppl.worlds.world import World

MAX_DISCS = 12
WALL = "#"

_PEGS = "ABC"
_SMALLEST_ROOM, _LARGEST_ROOM = 8, 16
_ROOM_DENSITY = 0.6
_FEWEST_JUNCTIONS, _STREETS_AT_A_JUNCTION = 4, 2.8
_FOUR_ROOMS = """\
#############
#AAAAA#BBBBB#
#AAAAA#BBBBB#
#AAAAAABBBBB#
#AAAAA#BBBBB#
#AAAAA#BBBBB#
##C####BBBBB#
#CCCCC###D###
#CCCCC#DDDDD#
#CCCCC#DDDDD#
#CCCCCDDDDDD#
#CCCCC#DDDDD#
#############""".splitlines()


def hanoi(discs: int) -> World:
    """The Tower of Hanoi with up to 12 discs.

    A state such as "AAC" gives the peg of each disc, largest first. Its `community` is the peg of
    the largest disc, and its `nesting` labels the blocks that hold it, from finest to coarsest.

    Examples
    --------
    >>> world = hanoi(3)
    >>> sorted(world.graph["AAA"]), world.graph.nodes["ABC"]["nesting"]
    (['AAB', 'AAC'], ('AB', 'A'))
    """
    discs = require_count("The number of discs", discs, most=MAX_DISCS)
    graph = nx.Graph()
    for state in map("".join, product(_PEGS, repeat=discs)):
        graph.add_node(
            state,
            pos=in_triangle(_hanoi_corners(state)),
            community=_PEGS.index(state[0]),
            nesting=tuple(state[:length] for length in range(discs - 1, 0, -1)),
        )
    # A disc can move between two pegs when every smaller disc is on the third.
    for smaller in range(discs):
        for larger in map("".join, product(_PEGS, repeat=discs - smaller - 1)):
            for one, other, third in ("ABC", "ACB", "BCA"):
                graph.add_edge(larger + one + third * smaller, larger + other + third * smaller)
    return World(graph)


def _hanoi_corners(state: str) -> Iterator[int]:
    corners = [0, 1, 2]
    for peg in map(_PEGS.index, state):
        yield corners[peg]
        # Each block is the mirror image of the one that holds it.
        corners[peg - 1], corners[peg - 2] = corners[peg - 2], corners[peg - 1]


def maze_graph(rows: Sequence[str]) -> nx.Graph:
    """The open cells of a text maze, as (row, column), joined by four-way moves."""
    graph = nx.Graph(maze=True)
    for row, line in enumerate(rows):
        for column, mark in enumerate(line):
            if mark != WALL:
                graph.add_node((row, column), pos=(float(column), float(-row)))
                for neighbour in ((row - 1, column), (row, column - 1)):
                    if neighbour in graph:
                        graph.add_edge(neighbour, (row, column))
    return graph


def four_rooms() -> World:
    """The four rooms of Sutton, Precup and Singh (1999). States are (row, column) from top left.

    A state's `community` is its room; each doorway belongs to one of the two rooms that it joins.

    Examples
    --------
    >>> four_rooms()
    World(104 states, 168 edges)
    """
    graph = maze_graph(_FOUR_ROOMS)
    for (row, column), attributes in graph.nodes(data=True):
        attributes["community"] = "ABCD".index(_FOUR_ROOMS[row][column])
    return World(graph)


def planted_rooms(num_states: int, *, seed: int = 0) -> World:
    """A connected world of dense rooms with known members, for tests of recovery and speed.

    Each room has 8 to 16 states and is a G(n, 0.6) graph, redrawn until it is connected. Rooms lie
    on a square grid, and each opens two doors: one edge to the room on its right and one to the
    room below, where there are such rooms. States are 0, 1, ... and are dealt to rooms at random;
    a state's `community` is its room.

    Examples
    --------
    >>> nx.is_connected(planted_rooms(100, seed=1).graph)
    True
    """
    num_states = require_count("The number of states", num_states, _SMALLEST_ROOM, MAX_STATES)
    rng = np.random.default_rng(require_count("The seed", seed, least=0))
    sizes = _room_sizes(rng, num_states)
    starts = np.cumsum(sizes) - sizes
    width = math.isqrt(len(sizes) - 1) + 1
    edges = [_room_edges(rng, size, starts[sizes == size]) for size in np.unique(sizes)]
    doors = _neighbouring_rooms(len(sizes), width)
    edges.append(starts[doors] + rng.integers(sizes[doors]))

    state_at = rng.permutation(num_states)
    graph = nx.empty_graph(num_states)
    states = iter(state_at.tolist())
    for room, size in enumerate(sizes.tolist()):
        centre = (3.0 * (room % width), -3.0 * (room // width))
        for place in range(size):
            graph.add_node(next(states), pos=on_circle(place / size, centre=centre), community=room)
    graph.add_edges_from(zip(*state_at[np.concatenate(edges)].T.tolist(), strict=True))
    return World(graph)


def _room_sizes(rng: np.random.Generator, remaining: int) -> NDArray[np.int64]:
    sizes = []
    while remaining > _LARGEST_ROOM:
        largest = min(_LARGEST_ROOM, remaining - _SMALLEST_ROOM)
        sizes.append(int(rng.integers(_SMALLEST_ROOM, largest + 1)))
        remaining -= sizes[-1]
    return np.array([*sizes, remaining])


def _room_edges(
    rng: np.random.Generator, size: int, starts: NDArray[np.int64]
) -> NDArray[np.int64]:
    """Draw at once every room of one size, given the first place of each."""
    joined = np.zeros((len(starts), size, size), dtype=bool)
    pending = np.arange(len(starts))
    while len(pending):
        drawn = np.triu(rng.random((len(pending), size, size)) < _ROOM_DENSITY, k=1)
        joined[pending] = drawn
        steps = drawn | drawn.transpose(0, 2, 1) | np.eye(size, dtype=bool)
        reached = steps[:, :1]
        for _ in range(size - 2):
            reached = reached @ steps
        pending = pending[~reached.all(axis=(1, 2))]
    room, first, second = np.nonzero(joined)
    return starts[room, None] + np.stack([first, second], axis=1)


def _neighbouring_rooms(num_rooms: int, width: int) -> NDArray[np.int64]:
    across = [(room - 1, room) for room in range(num_rooms) if room % width]
    down = [(room - width, room) for room in range(width, num_rooms)]
    return np.array(across + down, dtype=np.int64).reshape(-1, 2)


def street_map(num_states: int, *, seed: int = 0) -> World:
    """A connected, planar world with a mean degree of 2.8, and no planted clusters.

    Random points in a square are triangulated. The shortest spanning tree is kept, and so is a
    random sample of the other edges.

    Examples
    --------
    >>> street_map(100)
    World(100 states, 140 edges)
    """
    from scipy.spatial import Delaunay  # slow to import, and no other world needs it

    num_states = require_count("The number of states", num_states, _FEWEST_JUNCTIONS, MAX_STATES)
    rng = np.random.default_rng(require_count("The seed", seed, least=0))
    points = rng.uniform(0, math.sqrt(num_states), (num_states, 2))
    sides = Delaunay(points).simplices[:, [0, 1, 1, 2, 0, 2]].reshape(-1, 2)
    sides = np.unique(np.sort(sides), axis=0)
    lengths = np.linalg.norm(points[sides[:, 0]] - points[sides[:, 1]], axis=1)
    pieces = nx.utils.UnionFind()
    tree: list[list[int]] = []
    others: list[list[int]] = []
    for ends in sides[np.argsort(lengths)].tolist():
        (others if pieces[ends[0]] == pieces[ends[1]] else tree).append(ends)
        pieces.union(*ends)
    wanted = round(_STREETS_AT_A_JUNCTION * num_states / 2) - len(tree)
    graph = nx.Graph()
    graph.add_nodes_from((state, {"pos": (x, y)}) for state, (x, y) in enumerate(points.tolist()))
    graph.add_edges_from(tree + rng.permutation(others)[:wanted].tolist())
    return World(graph)
