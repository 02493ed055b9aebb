"""Solway et al.'s questions about a route, for hierarchies that should pass and should fail."""

import networkx as nx
import numpy as np
import pytest

from hierarchy_ppl.planning import Hierarchy
from hierarchy_ppl.reproduction.solway_routes import on_the_way, rates_of
from hierarchy_ppl.worlds import builtin

TOWN = builtin("solway2")


def test_a_flat_planner_names_the_bottleneck_first_by_chance():
    hops = dict(nx.shortest_path_length(TOWN.graph))
    chance = np.mean([1 / (hops[a][b] - 1) for a in range(1, 10) for b in range(11, 20)])
    flat = rates_of(Hierarchy.flat(TOWN))
    assert [flat.named_first, *flat.affirmed, *flat.subgoal] == pytest.approx([chance, 1, 1, 0, 0])


@pytest.mark.parametrize(
    ("cluster", "verdict"),
    [(range(1, 11), "same direction"), (range(1, 20), "not reproduced"), ([5], "not reproduced")],
)
def test_only_a_border_at_the_bottleneck_goes_peoples_way(cluster, verdict):
    rows, _ = on_the_way(Hierarchy(TOWN, {state: state in cluster for state in TOWN.nodes}), 0)
    assert [row.verdict for row in rows] == [verdict] * 2
