"""The graphs of Tomov, Yagati, Kumar, Yang and Gershman (2020), with the authors' numbering.

"Discovery of hierarchical representations for efficient planning", PLoS Computational Biology.
They took `schapiro` from Schapiro et al. (2013), the `solway` graphs from Solway et al. (2014)
and `lynn` from Lynn et al. (2018). `active_2_modelled` is from Wanqian Yang's model of Exp 8.
"""

from collections.abc import Mapping, Sequence
from itertools import combinations, pairwise, product
from typing import NamedTuple

import networkx as nx

from hierarchy_ppl.worlds.layouts import Point, in_triangle, ring, ring_of_rings, sketch
from hierarchy_ppl.worlds.world import World

Edges = tuple[tuple[int, int], ...]


class StudyGraph(NamedTuple):
    """States run from 1. Hidden pairs are in the order A, B, C of the paper's figures."""

    edges: Edges
    positions: Mapping[int, Point]
    community_sizes: Sequence[int] = ()
    rewards: Sequence[tuple[int, float]] = ()
    hidden: Edges = ()

    def world(self) -> World:
        graph = nx.Graph()
        graph.add_nodes_from((state, {"pos": at}) for state, at in sorted(self.positions.items()))
        graph.add_edges_from(self.edges)
        labels = [label for label, size in enumerate(self.community_sizes) for _ in range(size)]
        nx.set_node_attributes(graph, dict(enumerate(labels, start=1)), "community")
        return World(graph, rewards=self.rewards, hidden=self.hidden)


def _walks(text: str) -> Edges:
    """The edges along each walk: "1-2-3 5-6" is (1, 2), (2, 3), (5, 6)."""
    return tuple(edge for walk in text.split() for edge in pairwise(map(int, walk.split("-"))))


def _ring_edges(size: int, step: int = 1) -> Edges:
    return tuple((state, (state + step - 1) % size + 1) for state in range(1, size + 1))


# The neural simulation reveals the edges one at a time, in this order: the authors'.
SOLWAY4_EDGES = _walks(
    "1-2 1-3 2-3 2-4-5 4-6 5-6-8 3-7-8 7-9 8-9 5-10-11 10-12 11-12 11-13-14 13-15 14-15-17 "
    "12-16-17 16-18 17-18-23 9-19-20 19-21 20-21 20-22-23 22-24 23-24-26 21-25-26 25-27 26-27"
)

_TWO_PENTAGONS = ring(range(1, 6), (-1.6, 0.0), 0.45) | ring(range(6, 11), (1.6, 0.0), 0.75)

STUDY_GRAPHS = {
    "schapiro": StudyGraph(
        _walks("1-2-3 4-5-1-3-5-2-4-1 3-6-7-8-9-10 6-8-10-7-9-6 10-12-13-14-15-11-13-15-12-14-11")
        + _walks("4-11"),
        ring_of_rings((4, 5, 1, 2, 3), (6, 7, 8, 9, 10), (12, 13, 14, 15, 11)),
        (5, 5, 5),
    ),
    "solway1": StudyGraph(
        _walks("1-2 1-3 1-4 2-3-4 2-5 4-5-6-7 6-9 7-8-9 7-10 8-10 9-10"),
        sketch(". 2 . . . 7 .", "1 . 3 5 6 . .", ". 4 . . . 9 .") | {8: (4.8, -1), 10: (6, -1)},
        (5, 5),
    ),
    "solway2": StudyGraph(
        _walks("1-2-3 1-4 2-5 3-6 4-5-6 4-7 5-8 6-9 7-8-9 3-10 9-10-11 10-17")
        + _walks("11-12-13 11-14 12-15 13-16 14-15-16 14-17 15-18 16-19 17-18-19"),
        sketch("1 2 3 . 11 12 13", "4 5 6 10 14 15 16", "7 8 9 . 17 18 19"),
        (10, 9),  # The centre, 10, could as well join the other side.
    ),
    "solway4": StudyGraph(
        SOLWAY4_EDGES,
        dict(enumerate(map(in_triangle, product(range(3), repeat=3)), start=1)),
        (9, 9, 9),
    ),
    "lynn": StudyGraph(_ring_edges(15) + _ring_edges(15, step=2), ring(range(1, 16))),
    "subway10": StudyGraph(_ring_edges(10), ring(range(1, 11)), (3, 3, 4)),
    "subway9": StudyGraph(_ring_edges(9), ring(range(1, 10))),
    "mines": StudyGraph(
        _walks("1-2 1-3 1-4 2-3 2-5 3-4 3-5 4-5 4-7 6-7 6-8 7-8 7-9 8-9"),
        sketch(". 1 . . 6 .", "2 3 4 7 . 8", ". 5 . . 9 ."),
        (5, 4),
        rewards=[(4, 30.0)],
    ),
    "mines10": StudyGraph(
        _ring_edges(10),
        ring(range(1, 11)),
        (3, 3, 4),
        rewards=list(enumerate([30.0] * 3 + [20.0] * 3 + [10.0] * 4, start=1)),
    ),
    "active_1": StudyGraph(_walks("1-2 3-1 2-4"), sketch("1 2", "3 4"), hidden=_walks("1-4 3-4")),
    "active_2": StudyGraph(
        _walks("1-3 1-4 2-5 2-4 3-5 6-8 7-9 7-10 8-10"),
        ring((2, 5, 3, 1, 4), (-1.6, 0.0), 0.25) | ring((10, 8, 6, 9, 7), (1.6, 0.0), 0.75),
        hidden=_walks("2-10 6-9"),
    ),
    "active_2_modelled": StudyGraph(
        (*combinations(range(1, 6), 2), *_walks("6-7 6-8 6-9 6-10 7-8 7-10 8-9 8-10 9-10")),
        _TWO_PENTAGONS,
        hidden=_walks("5-6 7-9"),
    ),
    "active_3": StudyGraph(
        _walks("1-2-3-4-8 5-6-7-8"), sketch("9 1 2 3 4", ". 5 6 7 8"), hidden=_walks("1-9 1-5")
    ),
    "active_4": StudyGraph(
        _walks("1-2-3-4-5 3-6-7 1-9-7-10-5-8-1"),
        ring((1, 2, 3, 4, 5, 8)) | {6: (0.45, -0.25), 7: (0, 0), 9: (0, 0.5), 10: (-0.45, -0.25)},
        hidden=_walks("2-4 3-10"),
    ),
    "active_5": StudyGraph(
        _walks("1-2 1-3 1-4 2-5 3-4 3-5 4-5 6-7 6-8 6-9 7-8 7-10 8-10 9-10"),
        sketch(". 1 . . 6 .", "4 3 2 9 8 7", ". 5 . . 10 ."),
        hidden=_walks("2-3 2-9 8-9"),
    ),
    "active_6": StudyGraph(
        _walks("1-2-3-4-5 6-7-8-9-10"),
        sketch("1 2 3 4 5", "6 7 8 9 10"),
        hidden=_walks("1-6 3-8 5-10"),
    ),
    "active_7": StudyGraph(
        _walks("1-2 1-3 2-3-4-5-6 5-7 6-7 8-9-10 11-12-13 12-14 13-14"),
        sketch("1 . . . 6", "2 3 4 5 7", "9 10 11 12 13", "8 . . . 14"),
        hidden=_walks("4-11 10-11 8-10"),
    ),
    "hourglass": StudyGraph(
        _walks("1-3-5 1-5 3-4-2-6 4-6"), sketch("1 . . 2", ". 3 4 .", "5 . . 6")
    ),
}
