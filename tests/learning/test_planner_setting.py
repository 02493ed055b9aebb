"""Learners plan on sampled links on request, and always keep to one-way edges."""

from itertools import combinations, product
from math import prod

import networkx as nx
import numpy as np
import pytest

from hierarchy_ppl import Hierarchy, InputError, World, plan
from hierarchy_ppl.fitting.routes import _theorys_route
from hierarchy_ppl.learning.mind import minds_before
from hierarchy_ppl.responses.answering import Answerer
from hierarchy_ppl.responses.lookup import find_response
from hierarchy_ppl.responses.question import Question
from hierarchy_ppl.rivals import Trial, load_theory

MOVE, ROUTE, SUBGOAL, BUS_STOP = map(find_response, ["move", "route", "subgoal", "bus_stop"])
RING = World(nx.cycle_graph(6))
TASKS = [(0, 1)] * 3 + [(2, 3)] * 3


def ring_posterior(tasks):
    """Every hierarchy of arcs of the ring, and its probability by quadrature, at alpha = 1."""
    nodes, weights = np.polynomial.legendre.leggauss(12)
    x, w, found = (nodes + 1) / 2, weights / 2, {}
    p, across = x[:, None], x[:, None] * x
    for cut in (cut for count in (0, *range(2, 7)) for cut in combinations(RING.edges, count)):
        clusters = list(nx.connected_components(nx.restricted_view(RING.graph, [], cut)))
        own = {state: cluster for cluster in clusters for state in cluster}
        sizes, pairs = list(map(len, clusters)), len(clusters) * (len(clusters) - 1) // 2
        gaps = sum(n * (n - 1) // 2 for n in sizes) - (6 - len(cut))
        trips = (
            (1 if b in own[a] else x) / (len(own[a]) + x * (6 - len(own[a]))) for a, b in tasks
        )
        prior = prod(prod(range(1, n)) for n in sizes) * (w @ prod(trips, start=x**0))
        for mask in product([False, True], repeat=len(cut)):
            bridges = [edge for edge, is_bridge in zip(cut, mask, strict=True) if is_bridge]
            if len({frozenset(map(min, (own[a], own[b]))) for a, b in bridges}) == len(bridges):
                edges = p ** (6 - len(cut)) * across ** (len(cut) - len(bridges))
                edges = w @ (edges * (1 - p) ** gaps * (1 - across) ** (9 - gaps)) @ w
                links = w @ (x ** len(bridges) * (1 - x) ** (pairs - len(bridges)))
                ways = prod(len(own[a]) * len(own[b]) for a, b in bridges)
                found[Hierarchy(RING, clusters, bridges=bridges)] = prior * edges * links / ways
    return {hierarchy: weight / sum(found.values()) for hierarchy, weight in found.items()}


@pytest.fixture(scope="module")
def truth():
    """On the task 0→3, from plans that are drawn one at a time."""
    posterior, rng = ring_posterior(TASKS), np.random.default_rng(0)
    hierarchies = list(posterior)
    drawn = [hierarchies[i] for i in rng.choice(len(posterior), 8_000, p=[*posterior.values()])]
    plans = [plan(each, 0, 3, seed=rng, sampled_links=True) for each in drawn]
    ends = [{end for bridge in each.bridges for end in bridge} or set(range(6)) for each in drawn]
    return {
        MOVE: np.mean([each.path[1] == 1 for each in plans]),
        SUBGOAL: np.mean([not set(each.subgoals) - {0, 3} for each in plans]),
        BUS_STOP: np.mean([(1 in each) / len(each) for each in ends]),
    }


@pytest.mark.parametrize("settings", [{"particles": 2_000}, {"method": "mcmc"}], ids=str)
def test_a_learner_on_sampled_links_follows_the_posterior_over_links(truth, settings):
    theory = load_theory("tomov", RING, alpha=1.0, sampled_links=True, **settings)
    trials = [Trial(*task) for task in TASKS]
    [mind] = minds_before(theory, trials, [len(trials)])

    def chance(question, option):
        return (
            Answerer(RING).answer(mind, question).chances[0, question.options(RING).index(option)]
        )

    task = {"start": 0, "goal": 3}
    close = {"abs": 4 * 0.5 * (1 / 1_000 + 1 / 8_000) ** 0.5}  # 1,000 effective draws or more
    assert chance(Question.of(MOVE, task), 1) == pytest.approx(truth[MOVE], **close)
    assert chance(Question.of(SUBGOAL, task), 3) == pytest.approx(truth[SUBGOAL], **close)
    assert chance(Question(BUS_STOP), 1) == pytest.approx(truth[BUS_STOP], **close)
    for route in [(0, 1), (0, 1, 2, 3)]:
        assert chance(Question.of(ROUTE, task | {"path": route}), route) == pytest.approx(
            truth[MOVE], **close
        )
    rng = np.random.default_rng(0)
    moves = [_theorys_route(mind, 0, 0, 3, rng)[1] for _ in range(4_000)]
    assert moves.count(1) / 4_000 == pytest.approx(truth[MOVE], **close)
    theory.learn(trials)
    assert theory.next_move_probabilities(0, 3)[1] == pytest.approx(truth[MOVE], **close)
    usual = load_theory("tomov", RING)
    usual.learn(trials)
    assert usual.next_move_probabilities(0, 3)[1] != pytest.approx(truth[MOVE], **close)


@pytest.mark.filterwarnings("ignore::hierarchy_ppl.InputWarning")
@pytest.mark.parametrize("name", ["tomov", "flat", "chance", "q_learning", "rrtd_bfs"])
def test_learners_and_their_lapses_keep_to_one_way_edges(name):
    world = World(nx.cycle_graph(6, nx.DiGraph))
    theory = load_theory(name, world)
    [mind], task, path = minds_before(theory, [], [0]), {"start": 1, "goal": 0}, (1, 2, 3, 4, 5, 0)
    move, route = Question.of(MOVE, task), Question.of(ROUTE, task | {"path": path})
    assert move.options(world) == [2] and route.chance(world)[0] == 1
    assert Answerer(world).answer(mind, move).chances == pytest.approx(1)
    assert tuple(_theorys_route(mind, 0, 1, 0, np.random.default_rng(0))) == path
    with pytest.raises(InputError, match="one-way"):
        theory.learn([Trial(1, 0, (1, 0))])
