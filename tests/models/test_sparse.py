"""`tomov_sparse` against its formula written out, and against Louvain on a map."""

from collections import Counter
from itertools import combinations, product

import networkx as nx
import numpy as np
import pytest
from monte_carlo import MOST_ERRORS, errors, label_free
from scipy.special import softmax

import hierarchy_ppl as hp
from hierarchy_ppl.planning import evaluate
from hierarchy_ppl.worlds import street_map

pytestmark = pytest.mark.filterwarnings("ignore::hierarchy_ppl.errors.ConvergenceWarning")
GRAPH = nx.Graph([(0, 1), (1, 2), (2, 3), (0, 3), (3, 4), (4, 5)])
SHORT = {"model": "tomov_sparse", "chains": 2, "warmup": 100, "draws": 30}


def routes(start, goal):
    """Each shortest route with its chance, if every choice among nearer states is fair."""
    if start == goal:
        return [([goal], 1.0)]
    distance = nx.shortest_path_length(GRAPH, goal)
    nearer = [state for state in GRAPH[start] if distance[state] < distance[start]]
    return [([start, *on], x / len(nearer)) for state in nearer for on, x in routes(state, goal)]


def log_weight(labels, tasks, size, thrift):
    sizes, count = Counter(labels), sum(task[2] for task in tasks)
    imagined = count + 6**0.5
    effort = len(sizes)
    for start, goal, times in [*tasks, *((a, b, imagined / 36) for a in GRAPH for b in GRAPH)]:
        for route, chance in routes(start, goal):
            passed = [labels[state] for state in route]
            entered = [
                now for last, now in zip([None, *passed], passed, strict=False) if last != now
            ]
            effort += chance * times / (count + imagined) * sum(map(sizes.get, entered))
    score = -thrift * effort - sum(3 + 0.1 * n * np.log(n / size) ** 2 for n in sizes.values())
    for a, b in combinations(GRAPH, 2):
        odds = 7 / 10 * (3 if labels[a] == labels[b] else 1)
        score += np.log((odds if GRAPH.has_edge(a, b) else 1) / (1 + odds))
    return score


def test_both_methods_follow_the_formula_for_each_worlds_own_tasks():
    partitions = np.array(
        [
            labels
            for labels in product(*map(range, range(1, 7)))
            if list(dict.fromkeys(labels)) == list(range(max(labels) + 1))
            and all(
                nx.is_connected(GRAPH.subgraph(states))
                for states in nx.utils.groups(dict(enumerate(labels))).values()
            )
        ]
    )
    world, settings = hp.World(GRAPH), {"size": 1.2, "thrift": 2.0}
    for tasks in ([], [(1, 5, 3), (2, 0, 1), (4, 5, 2)]):
        truth = softmax([log_weight(labels.tolist(), tasks, **settings) for labels in partitions])
        expected, given = truth @ label_free(partitions), world.replace(tasks=tasks)
        labels, shares = hp.infer(given, model="tomov_sparse", **settings).partitions()
        assert shares @ label_free(labels) == pytest.approx(expected, abs=1e-5)
        assert np.any(abs(expected[:-1] - 0.5) < 0.4)
    drawn = hp.infer(given, model="tomov_sparse", method="mcmc", **settings).samples["cluster"]
    assert errors(label_free(np.concatenate(drawn)), expected).max() < MOST_ERRORS


def test_plans_are_cheaper_and_shorter_than_on_louvains_clusters():
    streets = street_map(400, seed=7)
    estimate = hp.infer(streets, **SHORT).point_estimate()
    assert 10 <= len(estimate.clusters) <= 40
    louvain = hp.Hierarchy(streets, nx.community.louvain_communities(streets.graph, seed=0))
    ours, theirs = evaluate(estimate, plans=500), evaluate(louvain, plans=500)
    assert ours.effort < theirs.effort and ours.detour < theirs.detour


def test_a_deeper_hierarchy_has_smaller_clusters():
    streets, brief = street_map(2_000), SHORT | {"chains": 1, "warmup": 30, "draws": 2}
    shallow, deep = (hp.infer(streets, **brief, levels=levels) for levels in (2, 3))
    assert deep.point_estimate().levels == 3 and deep.parameters == {"levels": 3}
    assert deep.num_clusters().index.min() > shallow.num_clusters().index.max()


@pytest.mark.parametrize("wrong", [{"size": 0}, {"thrift": -1.0}])
def test_refusals(wrong):
    with pytest.raises(hp.InputError, match=f"{next(iter(wrong))} must be"):
        hp.infer(GRAPH, model="tomov_sparse", **wrong)
