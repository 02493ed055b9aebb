from collections import Counter
from itertools import product

import networkx as nx
import numpy as np
import pytest
from synthetic import communities, full_posterior, noisy_draws, posterior_of

from hierarchy_ppl import InputError, World
from hierarchy_ppl.posterior import partitions
from hierarchy_ppl.posterior.exact import ExactResult
from hierarchy_ppl.posterior.partitions import in_order
from hierarchy_ppl.worlds import builtin, hanoi, planted_rooms


@pytest.fixture(params=[64, 1 << 21], ids=["many blocks", "one block"])
def posterior(request, monkeypatch):
    monkeypatch.setattr(partitions, "_BLOCK", request.param)
    world = builtin("schapiro").replace(hidden=[(1, 8)])
    return full_posterior(world, communities(world), (2, 40), noise=0.5)


def rows_of(posterior):
    return np.concatenate(posterior.samples["cluster"])


def together(rows):
    return (rows[..., :, None] == rows[..., None, :]).astype(float)


def binder(labels, rows):
    return np.abs(together(np.asarray(labels)) - together(rows).mean(axis=0)).sum()


def labels_of(hierarchy):
    return np.array(list(hierarchy.partition.values()))


def test_summaries_equal_plain_averages(posterior):
    rows, world = rows_of(posterior), posterior.world
    expected = together(rows).mean(axis=0)
    assert posterior.coclustering().to_numpy() == pytest.approx(expected)
    assert posterior.coclustering([7, 2]).loc[7, 2] == pytest.approx(expected[6, 1])
    assert posterior.boundary_probabilities().to_dict() == pytest.approx(
        {(a, b): 1 - expected[a - 1, b - 1] for a, b in world.edges}
    )
    counts = Counter(len(set(row)) for row in rows)
    assert posterior.num_clusters().to_dict() == pytest.approx({k: counts[k] / 80 for k in counts})
    labels, shares = posterior.partitions()
    seen = Counter(map(tuple, rows))
    assert dict(zip(map(tuple, labels), shares * 80, strict=True)) == pytest.approx(seen)
    assert (np.diff(shares) <= 0).all()
    assert posterior.bridge_probabilities()[1, 8] == posterior.samples["bridges"][..., -1].mean()
    assert posterior.state_rewards()[3] == pytest.approx(posterior.samples["mu"][..., 2].mean())
    assert list(posterior.means()) == ["p", "q", "p_high", "p_task"]


def test_coclustering_of_many_small_clusters():
    world = planted_rooms(200)
    posterior = posterior_of(world, noisy_draws(world, communities(world), (1, 10)))
    expected = together(rows_of(posterior)).mean(axis=0)
    np.testing.assert_allclose(posterior.coclustering(), expected, atol=1e-12)


def test_subgoals_and_bridges_match_a_list_of_every_choice_of_bridges(posterior):
    world, rows = posterior.world, rows_of(posterior)
    ends, bridges = Counter(), Counter()
    for row in rows:
        links = {}
        for a, b in world.edges:
            if row[a - 1] != row[b - 1]:
                links.setdefault(frozenset((row[a - 1], row[b - 1])), []).append((a, b))
        choices = list(product(*links.values()))
        for choice in choices:
            bridges.update(dict.fromkeys(choice, 1 / len(choices) / len(rows)))
            ends.update(dict.fromkeys(np.ravel(choice), 1 / len(choices) / len(rows)))
    assert list(posterior.subgoal_probabilities()) == pytest.approx([ends[s] for s in world.nodes])
    bare = posterior_of(world, posterior.samples["cluster"])
    expected = [bridges[pair] for pair in world.edges + world.hidden]
    assert list(bare.bridge_probabilities()) == pytest.approx(expected)
    assert bare.state_rewards().isna().all() and bare.means() == {}


@pytest.mark.parametrize("seed", range(8))
def test_the_estimate_is_at_least_as_good_as_every_draw(seed):
    world = World(nx.connected_watts_strogatz_graph(20, 4, 0.2, seed=seed))
    draws = noisy_draws(world, np.arange(20) // 5, (2, 15), noise=1.0, seed=seed)
    estimate = posterior_of(world, draws).point_estimate()
    rows = np.concatenate(draws)
    assert binder(labels_of(estimate), rows) <= min(binder(row, rows) for row in rows) + 1e-9
    assert all(nx.is_connected(world.graph.subgraph(states)) for states in estimate.clusters)


def test_the_estimate_finds_a_partition_that_no_draw_holds():
    world = planted_rooms(400)
    truth = in_order(communities(world))
    draws = noisy_draws(world, truth, (2, 20), noise=0.5)
    assert not (draws == truth).all(axis=2).any()
    assert (labels_of(posterior_of(world, draws).point_estimate()) == truth).all()


@pytest.mark.parametrize("loss", ["binder", "vi"])
def test_the_estimate_has_no_number_of_clusters_that_the_draws_rule_out(loss):
    """Three arms meet at state 0, which is with each a third of the time, and never alone."""
    world = World(nx.Graph([(0, 1), (1, 2), (0, 3), (3, 4), (0, 5), (5, 6)]))
    arms = np.array([0, 0, 1, 1, 2, 2])
    rows = np.array([in_order(np.r_[arm, arms]) for arm in (0, 0, 0, 1, 1, 2, 2)])
    assert binder(np.r_[3, arms], rows) < binder(rows[0], rows)
    estimate = posterior_of(world, rows[None]).point_estimate(loss)
    assert estimate.clusters == ({0, 1, 2}, {3, 4}, {5, 6})


def test_the_estimate_takes_the_likeliest_bridge_and_no_doubtful_hidden_pair():
    world = World(nx.Graph([(0, 1), (0, 2), (1, 2), (2, 3)]), hidden=[(0, 3)])
    bridges = np.zeros((1, 10, 5), dtype=bool)
    bridges[0, :3, 1] = bridges[0, 3:, 2] = bridges[0, :4, 4] = True
    posterior = posterior_of(world, np.tile([0, 0, 1, 2], (1, 10, 1)), {"bridges": bridges})
    assert posterior.point_estimate().bridges == ((1, 2),)


def test_upper_levels_nest_and_padding_is_dropped():
    world = hanoi(4)
    nesting = np.array([blocks for _, blocks in world.graph.nodes(data="nesting")]).T
    fine, middle, top = (in_order(np.unique(names, return_inverse=True)[1]) for names in nesting)
    upper = np.tile([middle, top, 0 * top], (1, 5, 1, 1))
    upper[0, 0, 1] = 0
    posterior = posterior_of(world, np.tile(fine, (1, 5, 1)), upper=upper)
    assert {posterior.sample(seed).levels for seed in range(30)} == {3, 4}
    found = [list(level.values()) for level in posterior.point_estimate().upper]
    assert found == [middle.tolist(), top.tolist()]


def test_an_exact_result_overrides_the_draws():
    world = World(nx.path_graph("abc"))
    labels, rewards, bridges = np.array([[0, 0, 0], [0, 1, 1]]), np.arange(3.0), np.array([0.6, 0])
    exact = ExactResult(labels, np.array([0.3, 0.7]), -2.5, 1e-9, {"p": 0.25}, rewards, bridges)
    sites = {"p": np.ones((2, 3)), "mu": np.ones((2, 3, 3)), "bridges": np.ones((2, 3, 2), bool)}
    posterior = posterior_of(world, np.tile([0, 1, 2], (2, 3, 1)), sites, exact=exact)
    assert posterior.num_clusters().to_dict() == pytest.approx({1: 0.3, 2: 0.7})
    assert posterior.coclustering().loc["a", "c"] == pytest.approx(0.3)
    assert list(posterior.subgoal_probabilities()) == pytest.approx([0.7, 0.7, 0])
    assert list(posterior.bridge_probabilities()) == [0.6, 0]
    assert (posterior.means(), list(posterior.state_rewards())) == ({"p": 0.25}, [0, 1, 2])
    assert posterior.point_estimate().clusters == ({"a"}, {"b", "c"})
    assert posterior.diagnostics.converged and "independent" in posterior.diagnostics.verdict
    assert "-2.5000" in str(posterior)


def test_tuples_and_mixed_numbers_stay_labels():
    for states in ([(0, 0), (0, 1), (1, 1)], [1, 2.5, 7], [1, "1", (1,)]):
        posterior = posterior_of(World(nx.path_graph(states)), [[[0, 0, 1]]])
        assert repr(list(posterior.subgoal_probabilities().to_dict())) == repr(states)
        assert posterior.boundary_probabilities().to_dict()[states[1], states[2]] == 1


@pytest.mark.parametrize("size", [1, 3])
def test_a_world_with_no_edges(size):
    posterior = full_posterior(World(nx.empty_graph(size)), range(size), (2, 5))
    assert len(posterior.point_estimate().clusters) == size
    assert posterior.bridge_probabilities().empty and not posterior.subgoal_probabilities().any()
    assert "Point estimate" in str(posterior)


def test_refusals():
    world = World(nx.path_graph(5_001))
    posterior = posterior_of(world, np.zeros((1, 1, 5_001), dtype=int))
    with pytest.raises(InputError, match="limited to 5,000 states"):
        posterior.coclustering()
    assert posterior.coclustering([0, 9]).loc[0, 9] == 1
    with pytest.raises(InputError, match="'x' is not in the graph"):
        posterior.coclustering(["x"])
    with pytest.raises(InputError, match="no site 'pp'"):
        posterior.to_arviz(["pp"])
    with pytest.raises(InputError, match="cluster needs the shape"):
        posterior_of(world, np.zeros((1, 5_001), dtype=int))


def test_names_stay_text_in_a_notebook():
    posterior = posterior_of(World(nx.path_graph(["<b>", "a", "c"])), [[[0, 0, 1], [0, 1, 1]] * 4])
    for markup in (posterior._repr_html_(), posterior.diagnostics._repr_html_()):
        assert "<b>" not in markup and "&lt;b&gt;" in markup
