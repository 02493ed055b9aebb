"""The trial-by-trial probabilities, against a slow sum over every partition."""

from functools import cache
from itertools import combinations, pairwise
from math import factorial, log, prod

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.integrate import quad
from scipy.special import logsumexp, softmax

from hierarchy_ppl import Hierarchy, InputError, World, planning
from hierarchy_ppl.fitting import predict
from hierarchy_ppl.planning.probabilities import opening_probability
from hierarchy_ppl.rivals import PartitionTheory, Trial, load_theory

# A ring of five with a tail, so that there are ties, a forced move and broken clusters.
GRAPH = nx.Graph([(0, 1), (1, 2), (2, 3), (3, 4), (4, 0), (4, 5)])
WORLD = World(GRAPH)
TASKS = [(0, 2), (3, 5), (0, 2), (1, 4), (2, 2), (5, 1), (0, 3), (2, 5)]


def all_partitions(size):
    rows = [(0,)]
    for _ in range(size - 1):
        rows = [(*row, label) for row in rows for label in range(max(row) + 2)]
    return rows


PARTITIONS = all_partitions(6)
HIERARCHIES = [Hierarchy(WORLD, row) for row in PARTITIONS]


def unit_rule(count):
    nodes, weights = np.polynomial.legendre.leggauss(count)
    return (nodes + 1) / 2, weights / 2


@cache
def log_graph_term(row):
    """The prior at alpha = 1 and the edges, integrated over p, q and p_high; the broken pairs."""
    nodes, weights = unit_rule(10)
    p, q, high = np.meshgrid(nodes, nodes, nodes, indexing="ij")
    value = np.einsum("i,j,k->ijk", weights, weights, weights)
    for a, b in combinations(GRAPH, 2):
        density = p if row[a] == row[b] else p * q
        value = value * (density if GRAPH.has_edge(a, b) else 1 - density)
    groups = [[state for state in GRAPH if row[state] == label] for label in set(row)]
    for first, second in combinations(groups, 2):
        crossing = nx.cut_size(GRAPH, first, second)
        value = value * (1 - high + high * crossing / (p * q * len(first) * len(second)))
    broken = sum(
        not nx.has_path(GRAPH.subgraph(group), a, b)
        for group in groups
        for a, b in combinations(group, 2)
    )
    return log(value.sum() * prod(factorial(len(group) - 1) for group in groups)), broken


def brute_posterior(tasks, alpha=1.0, penalty=1e30, rewards=()):
    logits = np.linspace(-25, 15, 500)
    values = 1 / (1 + np.exp(-logits))
    counted, weights = pd.Series(tasks, dtype=object).value_counts().to_dict(), []
    for row in PARTITIONS:
        graph_term, broken = log_graph_term(row)
        terms = np.log(values * (1 - values))
        for (start, goal), count in counted.items():
            size = row.count(row[start])
            weight = 1.0 if row[start] == row[goal] else values
            terms = terms + count * np.log(weight / (size + values * (6 - size)))
        total = graph_term - penalty * broken + len(set(row)) * log(alpha) + logsumexp(terms)
        if rewards:
            states, amounts = map(np.array, zip(*rewards, strict=True))
            clusters = np.array(row)[states]
            low, high = min(amounts), max(amounts)
            covariance = 4.0 * (clusters[:, None] == clusters) + np.eye(len(states))
            covariance += 4.0 * (states[:, None] == states)
            covariance *= ((high - low) / 6) ** 2
            total += stats.multivariate_normal.logpdf(amounts - (low + high) / 2, cov=covariance)
        weights.append(total)
    return softmax(weights)


def brute_average(posterior, answer):
    return sum(weight * answer(h) for weight, h in zip(posterior, HIERARCHIES, strict=True))


def brute_move(posterior, start, goal, move):
    def answer(hierarchy):
        return planning.first_step_probabilities(hierarchy, start, goal).get(move, 0.0)

    return brute_average(posterior, answer)


def table_of(tasks, **columns):
    return pd.DataFrame(tasks, columns=["start", "goal"]).assign(**columns)


@pytest.mark.parametrize(("alpha", "penalty"), [(1.0, 1e30), (0.15, 100.0), (6.0, 1.5)])
def test_moves_match_brute_force(alpha, penalty):
    settings = {"alpha": alpha, "penalty": penalty, "epsilon": 0.7, "weight": 0.8}
    moves = predict(WORLD, table_of(TASKS), model="mixture", **settings)
    assert set(moves["trial"]) == {1, 2, 3, 4, 6, 7, 8}
    for trial, options in moves.groupby("trial"):
        posterior = brute_posterior(TASKS[: trial - 1], alpha, penalty)
        for row in options.itertuples():
            routes = list(nx.all_shortest_paths(GRAPH, row.start, row.goal))
            flat = np.mean([route[1] == row.option for route in routes])
            planned = 0.8 * brute_move(posterior, row.start, row.goal, row.option) + 0.2 * flat
            expected = 0.7 * planned + 0.3 / GRAPH.degree[row.start]
            assert row.probability == pytest.approx(expected, abs=1e-7)


def with_slips(path, slips):
    """A random first move, and then a uniform shortest way but for slips."""
    chance = 1 / GRAPH.degree[path[0]]
    for here, move in pairwise(path[1:]):
        firsts = [way[1] for way in nx.all_shortest_paths(GRAPH, here, path[-1])]
        chance *= (1 - slips) * firsts.count(move) / len(firsts) + slips / GRAPH.degree[here]
    return chance


def test_routes_and_subgoals_match_brute_force():
    paths = [(0, 4, 3, 2), (3, 4, 5, 4), (0, 1, 0, 1, 2), (1, 0, 4)]
    trials = table_of(TASKS[:4], path=paths)
    routes = predict(WORLD, trials, response="route", alpha=2.0)
    subgoals = predict(WORLD, trials, response="subgoal", alpha=2.0)
    for trial, (start, goal) in enumerate(TASKS[:4], start=1):
        posterior, path = brute_posterior(TASKS[: trial - 1], 2.0), paths[trial - 1]
        path = path[: path.index(goal) + 1]
        planned = brute_average(posterior, lambda h, path=path: planning.route_probability(h, path))
        wandered = quad(lambda slips, path=path: with_slips(path, slips), 0, 1)[0]
        assert routes["probability"][trial - 1] == pytest.approx(0.6 * planned + 0.4 * wandered)
        answers = {h: planning.subgoal_probabilities(h, start, goal) for h in HIERARCHIES}
        options = subgoals[subgoals["trial"] == trial]
        assert set(options["option"]) == set(GRAPH) - {start}
        for row in options.itertuples():
            key = None if row.option == goal else row.option
            named = posterior @ [answers[h].get(key, 0.0) for h in HIERARCHIES]
            assert row.probability == pytest.approx(0.6 * named + 0.4 / 5)


def test_bus_stops_favour_the_ends_of_bridges():
    bells = World(nx.barbell_graph(4, 0))
    stops = predict(bells, table_of([(None, None)]), response="bus_stop", epsilon=1.0)
    assert stops["probability"].sum() == pytest.approx(1)
    assert stops.set_index("option")["probability"][[3, 4]].sum() > 0.8


def test_a_route_that_stops_short_sums_over_its_endings():
    for hierarchy in HIERARCHIES[::3]:
        for opening in [(1, 2), (1, 0, 4), (1, 2, 3)]:
            endings = [
                p for p in nx.all_simple_paths(GRAPH, 1, 5) if (*p[: len(opening)],) == opening
            ]
            expected = sum(planning.route_probability(hierarchy, path) for path in endings)
            assert opening_probability(hierarchy, opening, 5) == pytest.approx(expected, abs=1e-12)


def test_hundreds_of_tasks_outweigh_the_penalty():
    # Only a cluster in pieces can hold 1 and 3 without 2, or 0 and 2 without 1.
    block = table_of(
        [(1, 3), (3, 1), (0, 2), (2, 0)] * 10 + [(0, 3)], phase=["train"] * 40 + ["probe"]
    )
    trials = pd.concat([block] * 9)
    moves = predict(WORLD, trials, phases="probe", epsilon=1.0, penalty=100)
    history = list(zip(trials["start"], trials["goal"], strict=True))
    is_broken = np.array([log_graph_term(row)[1] > 0 for row in PARTITIONS])
    masses = []
    for row in moves[moves["option"] == 1].itertuples():
        posterior = brute_posterior(history[: row.trial - 1], penalty=100)
        masses.append(posterior @ is_broken)
        assert row.probability == pytest.approx(brute_move(posterior, 0, 3, 1), abs=1e-6)
    assert masses[0] < 1e-9 and masses[-1] > 0.99


@pytest.mark.parametrize("unit", [1, 1e-3])
def test_rewards_in_any_unit_and_the_worlds_own_data_inform_the_posterior(unit):
    world = WORLD.replace(tasks=[(2, 4, 2)], rewards=[(0, 40.0 * unit)])
    trials = table_of([(2, 1), (3, 1), (2, 3), (1, 3)], reward=[42.0, 35.0, -10.0, None])
    moves = predict(world, trials.assign(reward=unit * trials["reward"]), epsilon=1.0)
    tasks = [(2, 4), (2, 4), (2, 1), (3, 1), (2, 3)]
    posterior = brute_posterior(tasks, rewards=[(0, 40), (1, 42), (1, 35), (3, -10)])
    ours = moves.query("trial == 4 and option == 0")["probability"].item()
    assert ours == pytest.approx(brute_move(posterior, 1, 3, 0), abs=1e-7)
    assert abs(ours - brute_move(brute_posterior(tasks), 1, 3, 0)) > 0.005


@pytest.mark.parametrize(
    "options", [{}, {"model": "association"}, {"method": "particles", "particles": 30}]
)
def test_a_later_trial_cannot_change_an_earlier_probability(options):
    def probabilities(tasks):
        moves = predict(WORLD, table_of(tasks), **options)
        return moves.groupby("trial")["probability"].first()

    usual = probabilities(TASKS)
    changed = probabilities([*TASKS[:4], (1, 0), (2, 0), *TASKS[6:]])
    np.testing.assert_allclose(changed.loc[:4], usual.loc[:4], atol=1e-9)
    assert abs(changed[7] - usual[7]) > 1e-4


def test_particles_agree_with_the_exact_sum_across_alpha():
    trials = pd.concat([table_of(TASKS, participant=person) for person in range(3)])
    given = {"alpha": [0.1, 1.0, 10.0], "epsilon": 1.0}
    exact = predict(WORLD, trials, **given)["probability"]
    filtered = predict(WORLD, trials, method="particles", particles=400, **given)["probability"]
    # Four standard errors of a proportion among 400 particles.
    assert (np.abs(filtered - exact) <= 4 * np.sqrt(exact * (1 - exact) / 400) + 1e-3).all()
    assert np.ptp(exact.to_numpy().reshape(3, -1), axis=0).max() > 0.08


def test_a_large_world_gets_the_planners_own_first_steps():
    grid = World(nx.grid_2d_graph(10, 10))
    labels = [10 * (row // 3) + column // 4 for row, column in grid.nodes]

    class Blocks(PartitionTheory):
        def partitions(self):
            return [labels], [1.0]

    moves = predict(grid, table_of([((1, 1), (8, 6))]), model=Blocks, epsilon=1.0)
    expected = planning.first_step_probabilities(Hierarchy(grid, labels), (1, 1), (8, 6))
    assert dict(zip(moves["option"], moves["probability"], strict=True)) == pytest.approx(expected)


def test_a_rival_gives_its_own_predictions():
    paths = [(0, 4, 3, 2), (3, 4, 5), (0, 1, 2), (1, 0, 4)]
    trials = table_of(TASKS[:4], path=paths)
    theory = load_theory("association", WORLD, learning_rate=2.0)
    replayed = theory.replay([Trial(p[0], p[-1], p) for p in paths])
    given = {"model": "association", "learning_rate": 2.0, "epsilon": 1.0}
    for row in predict(WORLD, trials, **given).itertuples():
        assert row.probability == pytest.approx(replayed[row.trial - 1][row.option])
        assert row.chosen == (row.option == paths[row.trial - 1][1])
    theory.reset()
    theory.learn([Trial(p[0], p[-1], p) for p in paths[:3]])
    steps = [theory.next_move_probabilities(a, 4)[b] for a, b in pairwise(paths[3])]
    routes = predict(WORLD, trials, response="route", **given)
    assert routes["probability"].iloc[-1] == pytest.approx(prod(steps))


def test_scores_go_through_a_softmax():
    stops = predict(WORLD, table_of([(None, None)]), model="degree", response="bus_stop", beta=2)
    scores = np.log([GRAPH.degree[state] for state in stops["option"]])
    np.testing.assert_allclose(stops["probability"], softmax(2 * stats.zscore(scores)))


def test_alpha_is_held_where_it_is_more_than_a_power():
    one, three = (
        predict(WORLD, table_of(TASKS), model="pitman_yor", alpha=alpha, discount=0.0)
        for alpha in (1.0, 3.0)
    )
    expected = predict(WORLD, table_of(TASKS), alpha=3.0)["probability"]
    np.testing.assert_allclose(three["probability"], expected, atol=1e-8)
    assert np.abs(one["probability"] - expected).max() > 0.01


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": "tomow"}, "no model named 'tomow'"),
        ({"model": "degree"}, "predicts no moves"),
        ({"model": "association", "response": "subgoal"}, "scores no subgoals"),
        ({"model": "flat", "alpha": 2}, "'alpha' is not a parameter of flat"),
        ({"epsilon": 1.05}, "epsilon = 1.05 is outside"),
        ({"alpha": 0}, "alpha = 0 is outside"),
        ({"epsilon": [0.1, 0.2]}, "one for each of 1"),
        ({"response": "guess"}, "one of move, moves, route"),
        ({"phases": "test"}, "no column phase"),
    ],
)
def test_refusals_name_the_cause(options, message):
    with pytest.raises(InputError, match=message):
        predict(WORLD, table_of(TASKS), **options)
