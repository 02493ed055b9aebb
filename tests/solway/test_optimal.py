import json
import pickle

import networkx as nx
import numpy as np
import pandas as pd
import plain_solway
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from small_graphs import connected_graphs

from hierarchy_ppl import InputError, InputWarning, World
from hierarchy_ppl.cli.main import main
from hierarchy_ppl.planning import plan
from hierarchy_ppl.solway import SolwayModel, optimal_hierarchy
from hierarchy_ppl.solway.optimal import subgoal_partitions
from hierarchy_ppl.worlds import builtin, four_rooms


def as_sets(world, rows):
    return {plain_solway.as_sets(dict(zip(world.nodes, row, strict=True))) for row in rows}


@settings(max_examples=25)
@given(connected_graphs(6), st.booleans())
def test_exact_search_returns_every_tie_of_brute_force(graph, one_task):
    world = World(graph)
    costs = np.random.default_rng(0).uniform(0.99, 1.01, (2, len(world.edges)))
    tasks = [(0, 1)] if one_task else None
    model = SolwayModel(world, tasks=tasks, edge_costs=costs)
    best = optimal_hierarchy(model)
    score, ties = plain_solway.best_partitions(world.graph, costs, tasks)
    assert best.proven
    assert best.evidence.log_evidence == pytest.approx(score)
    assert as_sets(world, best.ties) == ties

    def is_split(region):
        return len(set(region.values())) > 1

    def has_interiors(region):
        inner = [state for state in graph if {region[n] for n in graph[state]} == {region[state]}]
        return is_split(region) and {region[state] for state in inner} == set(region.values())

    _, ties = plain_solway.best_partitions(world.graph, costs, tasks, has_interiors)
    ties = ties or plain_solway.best_partitions(world.graph, costs, tasks, is_split)[1]
    assert as_sets(world, subgoal_partitions(model, "exact", 0)) == ties


@pytest.mark.slow
def test_annealing_equals_enumeration_on_the_thirty_graphs(reference_data):
    graphs = pd.read_csv(reference_data / "correa2023" / "edges.csv").groupby("graph")
    assert len(graphs) == 30
    for _, edges in graphs:
        world = World(nx.from_pandas_edgelist(edges, "u", "v"))
        model = SolwayModel(world)
        found, exact = (optimal_hierarchy(model, method=way) for way in ("search", "exact"))
        assert as_sets(world, found.ties) <= as_sets(world, exact.ties)
        # The flat agent, where the search starts, wins on most of them. So forbid it as well.
        found, exact = (subgoal_partitions(model, way, 0) for way in ("search", "exact"))
        assert as_sets(world, found) <= as_sets(world, exact)


@pytest.mark.parametrize("name", ["solway1", "schapiro", "solway2"])
def test_annealing_equals_enumeration_where_hierarchy_wins(name):
    model = SolwayModel(builtin(name))
    found, exact = (optimal_hierarchy(model, method=way) for way in ("search", "exact"))
    assert found.partition == exact.partition
    assert exact.evidence.log_evidence > exact.flat_evidence.log_evidence


def test_annealing_does_as_well_as_the_drawn_rooms():
    world = four_rooms()
    model = SolwayModel(world)
    found = optimal_hierarchy(model, restarts=1)
    drawn = model.evidence(dict(world.graph.nodes(data="community")))
    assert not found.proven
    assert found.evidence.log_evidence >= drawn.log_evidence
    assert nx.is_path(world.graph, plan(found, (1, 1), (11, 11)).path)
    assert pickle.loads(pickle.dumps(found)).evidence == found.evidence


def test_one_state_is_its_own_hierarchy():
    for method in ("exact", "search"):
        best = optimal_hierarchy(World(nx.empty_graph(1)), method=method)
        assert (best.ties.tolist(), best.evidence.description_length) == ([[0]], 0)


def test_endless_ties_are_cut_off_with_a_warning(monkeypatch):
    monkeypatch.setattr("hierarchy_ppl.solway.optimal.MAX_TIES", 5)
    model = SolwayModel(World(nx.path_graph(14), tasks=[(0, 1)]))
    with pytest.warns(InputWarning, match="More than 5 partitions tie"):
        assert len(subgoal_partitions(model, "exact", 0)) == 5


def test_exact_search_states_its_limit():
    with pytest.raises(InputError, match="20 states"):
        optimal_hierarchy(builtin("hanoi3"), method="exact")


def test_command_searches_and_scores(capsys, tmp_path):
    assert main(["optimal", "solway1", "--json"]) == 0
    found = json.loads(capsys.readouterr().out)
    assert found["partition"] == {str(state): int(state > 5) for state in range(1, 11)}
    assert found["description_length"] < found["flat_description_length"]

    table = tmp_path / "parts.csv"
    table.write_text("State,Cluster\n" + "".join(f"{n},{'ab'[n > 3]}\n" for n in range(1, 11)))
    assert main(["optimal", "solway1", "--json", "--split", "--partition", str(table)]) == 0
    assert json.loads(capsys.readouterr().out)["description_length"] > found["description_length"]

    assert main(["optimal", "hanoi3"]) == 0
    assert "not proven best" in capsys.readouterr().out


def test_command_refuses_a_graph_in_pieces(capsys, tmp_path):
    (tmp_path / "pieces.csv").write_text("source,target\na,b\nc,d\ne,f\n")
    assert main(["optimal", str(tmp_path / "pieces.csv")]) == 2
    assert "The graph has 3 pieces" in capsys.readouterr().err
