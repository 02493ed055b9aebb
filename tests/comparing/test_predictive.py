from itertools import combinations, compress, product

import networkx as nx
import numpy as np
import pytest
from matplotlib.figure import Figure
from monte_carlo import MOST_ERRORS, errors
from scipy.special import beta
from synthetic import full_posterior

import hierarchy_ppl as hp

GRAPH = nx.relabel_nodes(nx.barbell_graph(3, 0), dict(enumerate("abcdef")))
WORLD = hp.World(GRAPH, hidden=[("b", "e")])
LOOSE = {"alpha": 1e-9, "penalty": 0.0}


@pytest.fixture(scope="module")
def check():
    posterior = full_posterior(WORLD, [0, 0, 0, 1, 1, 1], (1, 5), 0, parameters=LOOSE)
    for site, value in {"p": 0.8, "q": 0.1, "p_high": 0.9}.items():
        posterior.samples[site][:] = value
    return hp.predictive_check(posterior, draws=600)


@pytest.mark.slow
def test_edges_come_at_the_models_rates(check):
    first, second = np.triu_indices(6, 1)
    is_seen = (first != 1) | (second != 4)
    across = 0.9 / 9 + (1 - 0.9 / 9) * 0.8 * 0.1  # a bridge, or else chance
    rates = np.where(first // 3 == second // 3, 0.8, across) * is_seen
    assert errors(check.posterior[:, first, second], rates).max() < MOST_ERRORS
    # At this alpha the prior has one cluster, whose density is uniform.
    assert errors(check.prior[:, first, second], 0.5 * is_seen).max() < MOST_ERRORS
    assert errors(check.prior[:, 0, 1] & check.prior[:, 2, 3], 1 / 3) < MOST_ERRORS


@pytest.mark.slow
@pytest.mark.parametrize("penalty", [np.inf, 0.7])
def test_graphs_follow_the_penalty_as_a_sum_over_all_of_them_does(penalty):
    world, p = hp.World(nx.path_graph(4), hidden=[(0, 3)]), 0.15
    seen = [pair for pair in combinations(range(4), 2) if pair != (0, 3)]
    masks, factors = np.array(list(product((0, 1), repeat=5))), []
    for mask in masks:
        graph = nx.compose(nx.empty_graph(4), nx.Graph(list(compress(seen, mask))))
        broken = sum(not nx.has_path(graph, *pair) for pair in combinations(graph, 2))
        factors.append(np.exp(-penalty * broken) if broken else 1.0)
    edges = masks.sum(axis=1)
    posterior = full_posterior(world, [0] * 4, (1, 5), 0, parameters=LOOSE | {"penalty": penalty})
    posterior.samples["p"][:] = p
    check = hp.predictive_check(posterior, draws=600)
    chances = p**edges * (1 - p) ** (5 - edges), beta(1 + edges, 6 - edges)
    for graphs, chance in zip((check.posterior, check.prior), chances, strict=True):
        drawn = np.column_stack([graphs[:, a, b] for a, b in seen])
        assert errors(drawn, np.average(masks, 0, chance * factors)).max() < MOST_ERRORS
        assert errors(drawn, np.average(masks, 0, chance)).max() > MOST_ERRORS


def test_the_statistics_are_those_of_networkx(check):
    expected = [7, np.std([2, 2, 3, 3, 2, 2]), 3, nx.transitivity(GRAPH), 1]
    assert check.table["seen"].tolist() == pytest.approx(
        [*expected, nx.average_shortest_path_length(GRAPH)]
    )
    sizes = np.array([check.graph("posterior", draw).size() for draw in range(600)])
    above = np.mean(sizes > 7) + np.mean(sizes == 7) / 2
    assert check.table.loc["edges", "posterior_above"] == pytest.approx(above)
    assert "is within" in str(check) and len(check.plot(Figure()).axes) == 6


@pytest.mark.slow
def test_a_graph_that_the_model_would_not_make_is_reported():
    star = hp.World(nx.star_graph(11))
    posterior = full_posterior(star, [0] * 12, (1, 5), 0)
    posterior.samples["p"][:] = 11 / 66
    verdict = str(hp.predictive_check(posterior)).splitlines()[0]
    assert "outside" in verdict and "largest degree" in verdict and "components" not in verdict
    with pytest.raises(hp.ModelError, match="no probability to a graph"):
        hp.predictive_check(posterior, model="tomov_adjacent")
