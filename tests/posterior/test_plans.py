import json
from collections import Counter

import networkx as nx
import numpy as np
import pytest
from synthetic import communities, full_posterior, noisy_draws, posterior_of

from hierarchy_ppl import World, planning
from hierarchy_ppl.cli.main import main
from hierarchy_ppl.planning.batch import as_hierarchy
from hierarchy_ppl.posterior import steps
from hierarchy_ppl.posterior.partitions import in_order, pieces
from hierarchy_ppl.worlds import builtin

pytestmark = pytest.mark.filterwarnings("ignore::hierarchy_ppl.InputWarning")
OPTIONS = [{}, {"cost": "minutes"}, {"one_way": False}, {"sampled_links": True}]
OPTIONS.append({"cost": "minutes", "one_way": True, "sampled_links": True})


def town(rng):
    graph = nx.convert_node_labels_to_integers(nx.grid_2d_graph(6, 6))
    nx.set_edge_attributes(
        graph, {edge: int(rng.integers(1, 3)) for edge in graph.edges}, "minutes"
    )
    graph = graph.to_directed()
    graph.remove_edges_from([(2, 3), (20, 14), (9, 10)])
    return World(graph, hidden=[(0, 35), (8, 15)])


def random_levels(world, rng, depth):
    levels, edges = [np.arange(36)], world.pairs[: len(world.edges)]
    for colours in (3, 2, 2)[:depth]:
        levels.append(in_order(pieces(rng.integers(colours, size=36)[levels[-1]], edges)))
    crossing = rng.permutation(np.flatnonzero(np.ptp(levels[1][world.pairs], axis=1)))
    _, first = np.unique(np.sort(levels[1][world.pairs[crossing]]), axis=0, return_index=True)
    bridges = np.zeros(len(world.pairs), dtype=bool)
    bridges[crossing[first]] = rng.random(len(first)) < 0.9
    return levels[1:], bridges


@pytest.mark.parametrize("options", [*OPTIONS, {"best_bridge": True}])
@pytest.mark.parametrize("depth", [1, 2])
def test_first_steps_are_the_mean_over_draws(options, depth):
    rng = np.random.default_rng(1)
    world = town(rng)
    drawn = [random_levels(world, rng, depth) for _ in range(12)]
    drawn += drawn[:3]
    levels, bridges = (np.array([column]) for column in zip(*drawn, strict=True))
    posterior = posterior_of(world, levels[:, :, 0], {"bridges": bridges}, upper=levels[:, :, 1:])
    expected = Counter()
    for (labels, *upper), mask in drawn:
        matters = "cost" in options or "sampled_links" in options
        hierarchy = as_hierarchy(world, labels, upper, mask if matters else None)
        for step, chance in planning.first_step_probabilities(hierarchy, 14, 29, **options).items():
            expected[step] += chance / 15
    assert posterior.first_step_probabilities(14, 29, **options) == pytest.approx(expected)


def test_a_posteriors_first_step_keeps_to_the_arcs():
    posterior = posterior_of(World(nx.cycle_graph(6, nx.DiGraph)), [[[0] * 6, [0, 0, 1, 1, 2, 2]]])
    assert posterior.first_step_probabilities(1, 0) == {2: 1}
    assert posterior.first_step_probabilities(1, 0, one_way=False) == {0: 1}


def test_a_model_that_draws_no_links_plans_over_every_edge():
    posterior = posterior_of(World(nx.cycle_graph(6)), [[[0, 0, 1, 1, 2, 2]]])
    assert posterior.first_step_probabilities(1, 4, sampled_links=True) == {0: 1}


def test_thinning_keeps_the_probabilities(monkeypatch):
    world = builtin("lynn")
    posterior = posterior_of(world, noisy_draws(world, np.arange(15) // 5, (2, 500), noise=1.0))
    whole = posterior.first_step_probabilities(1, 8)
    monkeypatch.setattr(steps, "_MOST_DRAWS", 200)
    thinned = posterior.first_step_probabilities(1, 8)
    assert thinned != whole and thinned == pytest.approx(whole, abs=4 * 0.5 / 200**0.5)


def test_the_command_plans_between_typed_cells(tmp_path, capsys):
    world = builtin("four_rooms")
    full_posterior(world, communities(world), (2, 10)).save(tmp_path)
    assert main(["plan", str(tmp_path), "1,1", "(11, 11)", "--json"]) == 0
    result = json.loads(capsys.readouterr().out)
    states = dict(zip(world.names, world.nodes, strict=True))
    path = [states[name] for name in result["path"]]
    assert nx.is_path(world.graph, path) and (path[0], path[-1]) == ((1, 1), (11, 11))
    assert len(result["subgoals"]) == 4 and set(result["subgoals"]) < set(result["path"])
    assert set(result["next"]) == {"(1, 2)", "(2, 1)"}
    assert sum(result["next"].values()) == pytest.approx(1)
    assert main(["plan", str(tmp_path), "1,1", "1,1"]) == 0
    text = capsys.readouterr().out
    assert "0 moves" in text and "Convergence is unknown" in text


def test_the_command_takes_costs_and_directions_and_refuses_clearly(tmp_path, capsys):
    graph = nx.DiGraph()
    graph.add_weighted_edges_from([("a", "b", 1), ("b", "c", 1), ("a", "c", 5)], "minutes")
    posterior_of(World(graph), [[[0, 0, 0]]]).save(tmp_path)
    assert main(["plan", str(tmp_path), "a", "c", "--cost", "minutes", "--json"]) == 0
    result = json.loads(capsys.readouterr().out)
    assert (result["path"], result["next"], result["cost"]) == (["a", "b", "c"], {"b": 1}, 2)
    assert main(["plan", str(tmp_path), "c", "a", "--no-one-way"]) == 0
    assert "c -> a" in capsys.readouterr().out
    for words, message in [
        ([tmp_path, "c", "a"], "no route"),
        ([tmp_path, "A", "c"], "Did you mean"),
        ([tmp_path, "a", "c", "--cost", "miles"], "no 'miles'"),
        ([tmp_path / "nowhere", "a", "c"], "There is no"),
    ]:
        assert main(["plan", *map(str, words)]) == 2
        error = capsys.readouterr().err
        assert message in error and error.count("\n") == 1
