"""Each response against a sum over every partition and plan, or against its formula."""

from itertools import pairwise
from math import log

import networkx as nx
import numpy as np
import pandas as pd
import plain_people as plain
import pytest
from plain_people import GRAPH, MIXED, chosen, table, task
from scipy import integrate, special, stats

from hierarchy_ppl import World
from hierarchy_ppl.fitting import fit, predict, simulate
from hierarchy_ppl.models.choice import history, planning_time

WORLD = World(GRAPH)
KINDS = ["moves", "match", "same", "waypoint"]
VALUES = {"epsilon": 0.7, "alpha": 2.5}


def to_the_millisecond(time, log_median, noise):
    return stats.t.pdf(np.log(time), 5, log_median, noise) / time


@pytest.mark.parametrize("responses", [*([kind] for kind in KINDS), KINDS], ids="+".join)
def test_moves_and_judgements_in_one_table(responses):
    expected = [
        plain.ideal(GRAPH, MIXED[:number], 2.5) @ plain.lapsing(chances, 0.7)[:, place]
        for number, trial in enumerate(MIXED)
        if plain.kind(trial) in responses
        for chances, place in plain.answers(GRAPH, trial)
    ]
    found = predict(WORLD, table(MIXED), response=responses, **VALUES)
    assert chosen(found) == pytest.approx(expected, abs=1e-6)
    fitted = fit(table(MIXED), WORLD, models="tomov", response=responses, checks=False, **VALUES)
    assert fitted["tomov"].elpd == pytest.approx(np.log(expected).sum(), abs=1e-5)


def test_a_rival_judges_by_a_softmax_of_its_standardised_similarity():
    edges = nx.to_numpy_array(GRAPH, range(6))
    visits = np.linalg.inv(np.eye(6) - 0.6 * edges / edges.sum(axis=1, keepdims=True))
    scores = stats.zscore(np.where(np.eye(6), np.nan, visits + visits.T), 1, nan_policy="omit")
    given = {"model": "successor", "response": KINDS[1:], "discount": 0.6, "beta": 1.5}
    found = chosen(predict(WORLD, table(MIXED[:6]), **given))
    differences = [scores[1, 2] - scores[1, 5], -scores[0, 5], scores[[5, 2], 3].mean()]
    assert found == pytest.approx(special.expit(1.5 * np.array(differences)))


def test_a_subgoal_speeds_the_answer_about_a_waypoint():
    trials = [t | {"rt_first_ms": 1500.0} if plain.kind(t) == "waypoint" else t for t in MIXED]
    values = {"answer_log_ms": 7.4, "speeding": 0.6, "answer_noise": 0.25} | VALUES
    found = predict(WORLD, table(trials), response="waypoint", **values)
    shares = [
        plain.ideal(GRAPH, MIXED[:number], 2.5) @ plain.as_subgoal(GRAPH, MIXED[number])
        for number in (5, 10)
    ]
    expected = to_the_millisecond(1500, 7.4 - 0.6 * np.array(shares), 0.25)
    assert chosen(found.query("response == 'waypoint_time'")) == pytest.approx(expected, rel=1e-5)


def test_a_waypoint_is_no_task_even_if_only_its_time_is_asked_for():
    asked = {"start": 5, "goal": 2, "target": 3, "rt_first_ms": 900.0}
    first, second = chosen(predict(WORLD, table([asked, asked]), response="waypoint_time"))
    assert first == pytest.approx(second, rel=1e-9)


def test_move_times_grow_with_the_search_at_the_start_and_after_a_bridge():
    line, path, times = plain.LINE, (0, 1, 2, 1, 2, 3, 4, 5), (900, 400, 650) * 2 + (300,)

    trials = [task(3, 4), task(*path) | {"times_ms": times}]
    belief, values = plain.ideal(line, trials[:1], 2.5), planning_time.DEFAULTS
    log_medians = [
        values["move_log_ms"]
        + values["search"] * belief @ plain.searches(before, here)
        + values["is_first"] * (before is None)
        + values["log_distance"] * log(5 - here)
        + values["log_degree"] * log(line.degree[here] / 2)
        + values["move_practice"] * log(2 / 40)
        for before, here in pairwise([None, *path[:-1]])
    ]
    found = predict(World(line), table(trials), response="move_times", alpha=2.5)
    expected = to_the_millisecond(np.array(times), log_medians, values["move_noise"])
    assert chosen(found) == pytest.approx(expected, rel=1e-5)


def with_slips(path, goal):
    """A random first move, and then a shortest way but for a uniform share of random moves."""
    moves = [(plain.first_moves(GRAPH, (0,) * 6, a, goal), b) for a, b in pairwise(path[1:])]

    def chance(slips):
        return np.prod([(1 - slips) * own[move] + slips / len(own) for own, move in moves])

    return integrate.quad(chance, 0, 1)[0] / GRAPH.degree[path[0]]


def test_routes_are_plans_or_have_slips_and_their_probabilities_sum_to_1():
    routes = [(0,)]
    for _ in range(5):  # those that are still on their way are cut short
        routes = [(*r, move) for r in routes for move in GRAPH[r[-1]] if r[-1] != 3] + [
            route for route in routes if route[-1] == 3
        ]
    trials = table(*([task(2, 1), task(*route, goal=3)] for route in routes))
    found = chosen(predict(WORLD, trials, response="route", **VALUES).query("trial == 2"))
    ways = [plain.plans(GRAPH, labels, 0, 3) for labels in plain.partitions(GRAPH)]
    planned = [plain.ideal(GRAPH, [task(2, 1)], 2.5) @ [w[route] for w in ways] for route in routes]
    expected = 0.7 * np.array(planned) + 0.3 * np.array([with_slips(r, 3) for r in routes])
    assert found == pytest.approx(expected, abs=1e-6) and found.sum() == pytest.approx(1)


def test_one_slip_scores_far_above_chance():
    world, trials = World(nx.path_graph(21)), table([task(0, 1, 2, 1, *range(2, 21))])
    [walk] = chosen(predict(world, trials, model="chance", response="route"))
    [slip] = chosen(predict(world, trials, model="flat", response="route", epsilon=0.9))
    assert walk == pytest.approx(0.5**21)
    assert slip == pytest.approx(0.1 * integrate.quad(lambda s: s / 2 * (1 - s / 2) ** 20, 0, 1)[0])
    assert slip > 500 * walk


@pytest.mark.slow
def test_simulated_routes_are_as_frequent_as_predicted():
    given = {"response": "route", "epsilon": 0.4}
    asked = pd.DataFrame({"participant": range(1_500), "start": 0, "goal": 3})
    counts = simulate(WORLD, asked, max_moves=4, **given)["path"].value_counts()
    routes = table(*([task(*route, goal=3)] for route in counts.index))
    chances = chosen(predict(WORLD, routes, **given))
    assert chances.sum() == pytest.approx(1)
    assert stats.chisquare(counts, 1_500 * chances).pvalue > 1e-4


def test_the_model_free_partner_lies_between_tomov_and_q_learning():
    def moves(model, **values):
        found = predict(WORLD, table(MIXED * 2), model=model, response="moves", **values)
        return found["probability"].to_numpy()

    planned, learned = moves("tomov", **VALUES), moves("q_learning", epsilon=0.7, temperature=0.05)
    assert np.ptp(learned) > 0.3
    for weight in (0.0, 0.3, 1.0):
        found = moves("model_free_tomov", weight=weight, beta=20, **VALUES)
        assert found == pytest.approx(weight * planned + (1 - weight) * learned)


WALK = (0, 1, 2, 1, 3, 4, 3, 1, 0, 5, 4, 3, 2, 1, 0, 1, 3, 2)
PRESSES = (0, 0, 1, 0, 0, 0, 0, 1, 1, 0, 0, 0, 1, 0, 0, 0, 1)


def steps(presses=PRESSES):
    rows = [{"start": WALK[0], "goal": None, "path": WALK[:1]}]
    for number, (step, press) in enumerate(zip(pairwise(WALK), presses, strict=True)):
        cells = {"press": press, "rt_first_ms": 500.0 + 15 * number}
        rows.append({"start": step[0], "goal": None, "path": step} | cells)
    return table(rows).astype({"press": float, "rt_first_ms": float})


@pytest.mark.parametrize(("model", "error"), [("recency", 1e-9), ("history", 1e-3)])
def test_presses_and_times_follow_the_terms_of_the_baselines(model, error):
    """A polynomial in the discount stands for the successor representation, so it has an error."""
    values, successors, terms, expected = history.DEFAULTS, np.full((6, 6), 1 / 6), [], []
    for now, (first, second) in enumerate(pairwise(WALK), start=1):
        seen = [at for at in range(now) if WALK[at] == second]
        taken = [at for at in range(1, now) if {*WALK[at - 1 : at + 1]} == {first, second}]
        pressed = [at for at in range(1, now) if PRESSES[at - 1]]
        since_state, since_step = (now - max(each, default=-1) for each in (seen, taken))
        waited = log((now - max(pressed, default=0)) / 4)
        odds = values["pressing"] + values["novelty"] * log(since_state / 10)
        odds += values["waiting"] * waited + values["waiting_squared"] * waited**2
        log_ms = values["log_ms"] + values["practice"] * log((now + 1) / 100)
        log_ms += values["since_state"] * log(since_state / 10)
        log_ms += values["since_step"] * log(since_step / 30)
        if model == "history":
            rows = successors[[first, second]]
            likeness = np.corrcoef(rows)[0, 1] if np.ptp(rows, axis=1).min() > 1e-12 else 0.0
            terms.append([-likeness, -np.log2(rows[0, second] / (1 - rows[0, first]))])
            unlikeness, surprise = terms[-1] - np.mean(terms, axis=0)
            odds += values["unlikeness"] * unlikeness
            log_ms += values["slowing"] * surprise
            successors[first] += 0.1 * (0.2 * np.eye(6)[second] + 0.8 * rows[1] - rows[0])
        expected.append(special.expit(odds if PRESSES[now - 1] else -odds))
        expected.append(to_the_millisecond(485 + 15 * now, log_ms, values["noise"]))
    found = chosen(predict(WORLD, steps(), model=model, response=["press", "rt"]))
    assert found == pytest.approx(expected, rel=error)


def test_predict_and_fit_count_alike_from_a_press_that_is_missing():
    trials = steps((None,) * 5 + PRESSES[5:10] + (None,) + PRESSES[11:])
    values = {name: history.DEFAULTS[name] for name in ("waiting", "waiting_squared", "novelty")}
    values |= {"pressing": -1.0, "response": "press"}
    fitted = fit(trials, WORLD, models="recency", checks=False, **values)["recency"]
    predicted = chosen(predict(WORLD, trials, model="recency", **values))
    assert np.log(predicted).sum() == pytest.approx(fitted.elpd)


def test_a_row_is_scored_as_one_kind_of_question():
    """`richer` has the columns of `match`, but for the cue."""
    trials = table([{"cue": 1, "options": (2, 5), "choice": 2}, {"options": (0, 3), "choice": 3}])
    world = World(GRAPH, rewards=[(1, 30.0)])
    found = predict(world, trials, model="successor", response=["match", "richer"])
    assert found["response"][found["chosen"]].tolist() == ["match", "richer"]
    assert {*predict(world, trials, model="successor", response="richer")["trial"]} == {2}
