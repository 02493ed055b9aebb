"""Graphs for the tests of the rival theories."""

import networkx as nx
from hypothesis import strategies as st

from hierarchy_ppl import World


@st.composite
def connected_graphs(draw, most=7):
    size = draw(st.integers(2, most))
    graph = nx.empty_graph(size)
    graph.add_edges_from((state, draw(st.integers(0, state - 1))) for state in range(1, size))
    pairs = st.tuples(st.integers(0, size - 1), st.integers(0, size - 1))
    graph.add_edges_from(pair for pair in draw(st.lists(pairs, max_size=8)) if pair[0] != pair[1])
    return World(graph).graph


def world_of(case, **data):
    """The world of one entry of the reference values."""
    graph = nx.empty_graph(case["n"])
    graph.add_edges_from(case["edges"])
    return World(graph, **data)
