"""Each rule's exact expectation against a plain simulation of the protocol, one trial at a time."""

from itertools import pairwise

import networkx as nx
import numpy as np
import pytest

import hierarchy_ppl as hp
from hierarchy_ppl import InputError
from hierarchy_ppl import studies as st
from hierarchy_ppl.inference import probe
from hierarchy_ppl.learning.belief import Belief
from hierarchy_ppl.planning import flat_plan
from hierarchy_ppl.responses.richer import Richer
from hierarchy_ppl.rivals import NoPredictionError, PartitionTheory, Theory
from hierarchy_ppl.worlds import builtin

EPSILON = 0.6


class Fixed(PartitionTheory):
    plans_subgoals = True

    def setup(self, *, rows):
        self._rows = np.array(rows)

    def partitions(self):
        return self._rows, np.full(len(self._rows), 1 / len(self._rows))


def predict(world, rule, learner, key="main", **options):
    """Runs of one participant each, so `runs` holds single participants' scores."""
    study = st.Study({"main": st.Condition(world, rule, 1)}, {"it": st.Rate(key, test=None)})
    return study.run(learner, **{"runs": 4_000} | options)["it"]


def assert_agrees(prediction, plain):
    """In the mean and in the spread between participants."""
    plain, runs = np.array(plain, float), prediction.runs
    assert abs(prediction.expected - plain.mean()) < 4 * plain.std() / len(plain) ** 0.5
    assert abs(prediction.expected - runs.mean()) < 4 * runs.std() / len(runs) ** 0.5
    first, second = ((each - each.mean()) ** 2 for each in (plain, runs))
    error = np.sqrt(first.var() / len(first) + second.var() / len(second))
    assert abs(first.mean() - second.mean()) < 4 * error + 1e-3


def hierarchies(world, rows, count, rng):
    options = [hp.Hierarchy(world, row) for row in rows]
    return [options[pick] for pick in rng.integers(len(rows), size=count)]


def test_bus_stops():
    world, rng, plain = builtin("solway1"), np.random.default_rng(0), []
    rows = [[0] * 5 + [1] * 5, [0] * 10, [0] * 4 + [1] * 2 + [2] * 4]
    for hierarchy in hierarchies(world, rows, 3_000, rng):
        ends = set()
        for number, one in enumerate(hierarchy.clusters):
            for other in hierarchy.clusters[:number]:
                if edges := list(nx.edge_boundary(world.graph, one, other)):
                    ends |= set(edges[rng.integers(len(edges))])
        offers = [ends if ends and rng.random() < EPSILON else world.nodes for _ in range(3)]
        plain.append(np.mean([rng.choice(list(offer)) in (5, 6) for offer in offers]))
    learner = st.TheoryLearner(Fixed, rows=rows)
    assert_agrees(predict(world, st.BusStop([5, 6]), learner), plain)


def test_first_subgoals():
    world, rng, plain = builtin("solway2"), np.random.default_rng(0), []
    rows = [[0] * 10 + [1] * 9, [0] * 9 + [1] * 10, [0] * 19, [0, 0, 1] * 3 + [1] + [2] * 9]
    for hierarchy in hierarchies(world, rows, 1_200, rng):
        kept = []
        for start, goal in rng.integers([1, 11], [10, 20], (3, 2)).tolist():
            route = hp.plan(hierarchy, start, goal, seed=rng)
            named = [state for state in route.subgoals if state not in (start, goal)]
            lapse = rng.choice([state for state in world.nodes if state != start])
            answer = [*named, goal][0] if rng.random() < EPSILON else lapse
            if answer in flat_plan(world, start, goal, seed=rng).path[1:-1]:
                kept.append(answer == 10)
        plain += [np.mean(kept)] if kept else []
    rule = st.FirstSubgoal(range(1, 10), range(11, 20), 10, trials=3)
    assert_agrees(predict(world, rule, st.TheoryLearner(Fixed, rows=rows)), plain)


class Linked(st.ModelLearner):
    """Holds each of these hierarchies equally often."""

    def __init__(self, options):
        super().__init__()
        self._options = options

    def beliefs(self, cohort):
        world = self._options[0].world
        labels = np.array([list(each.partition.values()) for each in self._options])
        bridges = [[edge in each.bridges for edge in world.edges] for each in self._options]
        return [Belief.of(world, labels, bridges=np.array(bridges))]


def test_rules_keep_to_sampled_links_and_count_those_who_have_no_route():
    line = hp.World(nx.path_graph(5))
    learner = Linked([hp.Hierarchy(line, [0, 0, 0, 1, 1], bridges=b) for b in ([(2, 3)], [])])
    for rule, linked, unlinked in [
        (st.BusStop([2]), 1 / 2, 1 / 5),
        (st.Ask("subgoal", 2, start=0, goal=4), 1, 0),
    ]:
        found = predict(line, rule, learner, epsilon=1.0)
        assert found.expected == pytest.approx((linked + unlinked) / 2)
    for rule in (st.BusStop([2]), st.FirstSubgoal([0], [4], 2, trials=1)):
        assert predict(line, rule, learner).no_route == pytest.approx(0.5)


def test_the_papers_sampler_and_the_posterior_agree_on_sampled_links():
    world = hp.World(nx.cycle_graph(6), tasks=[(0, 1), (2, 3)])
    rule = st.CustomChoice(lambda hierarchy: bool(hierarchy.bridges))
    chain = predict(world, rule, st.PaperLearner(sweeps=200, sampled_links=True), schedules=400)
    exact = predict(world, rule, st.ModelLearner(sampled_links=True))
    assert abs(chain.expected - exact.expected) < 4 * np.hypot(chain.error, exact.error)
    assert exact.expected > 0.3 > predict(world, rule, st.ModelLearner()).expected


def test_route_choices_drop_the_third_neighbour():
    world, rule = builtin("solway4"), st.RouteChoice([(10, 20, 12, 5), (9, 16, 8, 19)])
    blocks = st.TheoryLearner(Fixed, rows=[np.repeat(range(3), 9)])
    hits, counted = 0.0, 0.0
    for start, goal, *moves in [(10, 20, 12, 5), (9, 16, 8, 19)]:
        own = hp.planning.first_step_probabilities(blocks.on(world, 0).hierarchy(), start, goal)
        chances = st.with_lapse(own, world.graph[start])
        hits, counted = hits + chances[moves[0]], counted + sum(map(chances.get, moves))
    assert counted < 2
    assert predict(world, rule, blocks).expected == pytest.approx(hits / counted)


def reactions(hierarchy, path, rng):
    changes = [hierarchy.partition[a] != hierarchy.partition[b] for a, b in pairwise(path)]
    return np.where(rng.random(len(changes)) < EPSILON, changes, rng.random(len(changes)) < 0.5)


def test_boundary_presses():
    world, rng = hp.World(nx.circular_ladder_graph(3)), np.random.default_rng(0)
    rows, borders = [[0, 0, 0, 1, 1, 1], [0, 1, 1, 0, 2, 2]], [(0, 3), (4, 1), (2, 5)]
    every_path, plain = (
        st.hamiltonian_paths(world),
        {"main other": [], "main hamiltonian border": []},
    )
    for hierarchy in hierarchies(world, rows, 500, rng):
        paths = st.random_walks(world, 3, 9, seed=rng)
        paths += [every_path[pick] for pick in rng.choice(len(every_path), 8, replace=False)]
        pressed = np.concatenate([reactions(hierarchy, path, rng) for path in paths])
        is_border = np.array([abs(a - b) == 3 for path in paths for a, b in pairwise(path)])
        plain["main other"].append(pressed[~is_border].mean())
        plain["main hamiltonian border"].append(pressed[27:][is_border[27:]].mean())
    rule = st.BoundaryPress(borders, walks=3, length=10, hamiltonian=8)
    for key, rates in plain.items():
        assert_agrees(predict(world, rule, st.TheoryLearner(Fixed, rows=rows), key), rates)


def test_jump_costs():
    world, rng, plain = builtin("lynn"), np.random.default_rng(0), []
    rows = [np.repeat(range(3), 5), [0] * 7 + [1] * 8]
    distance = dict(nx.all_pairs_shortest_path_length(world.graph))
    walks = st.random_walks(world, 600, 100, jumps={2: 5, 3: 6, 4: 3}, seed=rng)
    for hierarchy, walk in zip(hierarchies(world, rows, 600, rng), walks, strict=True):
        is_slow, far = (
            reactions(hierarchy, walk, rng),
            np.array([distance[a][b] for a, b in pairwise(walk)]),
        )
        plain.append(is_slow[far > 2].mean() - is_slow[far == 1].mean())
    rule = st.JumpCost({"short": {2: 5}, "long": {3: 6, 4: 3}}, steps=100)
    assert_agrees(predict(world, rule, st.TheoryLearner(Fixed, rows=rows), "main long"), plain)


def test_the_richer_state_agrees_with_drawn_thetas():
    world = builtin("mines")
    draws = hp.infer(world, chains=1, draws=40_000).samples
    thetas = np.take_along_axis(draws["theta"][0], draws["cluster"][0][:, [2, 6]], axis=1)
    found = predict(world, st.RicherState(3, 7), st.ModelLearner(), epsilon=1.0)
    assert_agrees(found, (np.sign(thetas[:, 0] - thetas[:, 1]) + 1) / 2)
    reverse = predict(world, st.RicherState(7, 3), st.ModelLearner(), epsilon=1.0)
    assert found.expected + reverse.expected == pytest.approx(1)
    as_in_paper = st.Ask(Richer(if_shared=0.0), 3, options=(3, 7))
    found = predict(world, as_in_paper, st.ModelLearner(), epsilon=1.0)
    assert_agrees(found, thetas[:, 0] > thetas[:, 1])


@pytest.mark.parametrize("unit", [1e-12, 1e12])
def test_a_theory_picks_the_richer_state_in_any_unit(unit):
    world = builtin("mines").replace(rewards=[(3, 30 * unit), (7, 5 * unit)])
    found = predict(world, st.RicherState(3, 7), st.TheoryLearner("diffusion_kernel"), epsilon=1.0)
    assert found.expected == 1


def test_the_pair_to_reveal_is_the_best_probe_and_ties_are_shared():
    world = hp.World(nx.path_graph(6), hidden=[(0, 2), (3, 5), (0, 5)])
    entropies = probe(world).set_index(["source", "target"])["expected_entropy"]
    best = entropies.index[np.isclose(entropies, entropies.min())].tolist()
    assert sorted(best) == [
        (0, 2),
        (3, 5),
    ]  # mirror images
    for pair in world.hidden:
        found = predict(world, st.PairToReveal(pair[::-1]), st.ModelLearner())
        assert found.expected == pytest.approx(0.6 * (pair in best) / len(best) + 0.4 / 3)


@pytest.mark.filterwarnings("ignore::hierarchy_ppl.InputWarning")
def test_moves_and_lapses_keep_to_one_way_edges():
    # From 0, the edge to the goal 5 is against its arc, and the way by 2 is the shorter other one.
    graph = nx.DiGraph([*nx.cycle_graph(6, nx.DiGraph).edges, (0, 2)])
    world, flat = hp.World(graph), st.TheoryLearner("flat")
    assert predict(world, st.FirstMove(0, 5, 2), flat).expected == pytest.approx(0.6 + 0.4 / 2)
    with pytest.raises(InputError, match=r"5 is not one of the options, \[1, 2\]"):
        predict(world, st.FirstMove(0, 5, 5), flat)
    # Only lapses count, on the three states inside the route 3, 4, 5, 0, 2.
    assert predict(world, st.FirstSubgoal([3], [2], 0), flat).expected == pytest.approx(1 / 3)
    presses = st.BoundaryPress([(5, 0)], hamiltonian=1, walks=2)
    halves = st.TheoryLearner(Fixed, rows=[[0, 0, 0, 1, 1, 1]])
    assert predict(world, presses, halves, "main border").expected == pytest.approx(0.8)


def test_a_custom_choice_gives_the_coclustering():
    world = builtin("mines")
    rule = st.CustomChoice(lambda hierarchy: hierarchy.partition[4] == hierarchy.partition[7])
    found = predict(world, rule, st.ModelLearner(), epsilon=1.0)
    assert found.expected == pytest.approx(hp.infer(world).coclustering().loc[4, 7])


def test_theories_answer_from_their_own_predictions_or_are_silent():
    class Middle(Theory):
        def subgoal_scores(self):
            return {state: float(state in (4, 5)) for state in self.world.nodes}

        def boundary_score(self, first, second):
            return 7.0 + 3 * ({first, second} == {5, 6})

    world, learner = builtin("solway1"), st.TheoryLearner(Middle)
    high, low = np.exp(2), np.exp(-0.5)  # the scores, once standardised
    softmax = (high + low) / (2 * high + 8 * low)
    assert predict(world, st.BusStop([5, 6]), learner).expected == pytest.approx(softmax)
    presses = st.BoundaryPress([(5, 6)], hamiltonian=0, walks=2)
    assert predict(world, presses, learner, "main border").expected == pytest.approx(0.8)
    with pytest.raises(NoPredictionError):
        predict(world, st.FirstMove(5, 10, 6), learner)


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        (st.FirstMove(6, 1, 3), "3 is not one of the options"),
        (st.FirstMove(6, 6, 5), "another state as its goal"),
        (st.BusStop([11]), "11"),
        (st.FirstSubgoal([1], [6], 3), "every shortest path"),
        (st.BoundaryPress([(1, 5)]), "not an edge"),
        (st.BoundaryPress([(1, 2)], hamiltonian=21), "has 20"),
        (st.JumpCost({"far": {6: 1}}, steps=10), "distance 6"),
        (st.PairToReveal((1, 5)), "hidden pairs"),
        (st.RicherState(3, 3), "different"),
    ],
)
def test_a_rule_that_does_not_fit_the_world_is_refused(rule, message):
    with pytest.raises(InputError, match=message):
        st.Condition(builtin("subway10"), rule, 10)
