"""Each response's parameters, from people whom the tests' own code simulates."""

from itertools import pairwise

import numpy as np
import pandas as pd
import plain_people as plain
import pytest
from plain_people import GRAPH, LINE, draw, table, task
from scipy import special

from hierarchy_ppl import World
from hierarchy_ppl.design import Workers
from hierarchy_ppl.fitting import fit
from hierarchy_ppl.models.choice import habit_tomov

PEOPLE, EPSILON, ALPHA = 60, 0.7, 2.0
TASKS = [{"start": start, "goal": goal} for start, goal in [(0, 3), (2, 5), (4, 1), (5, 2)] * 2]
LISTED, FLAT = plain.partitions(GRAPH), (0,) * 6
BELIEFS = [plain.ideal(GRAPH, TASKS[:number], ALPHA) for number in range(len(TASKS))]


def assert_recovered(people, response, truths, graph=GRAPH, **held):
    """`truths` has each value, and the widest standard deviation that would tell it apart."""
    given = {"pooling": "pooled", "chains": 2, "held_out": False, "checks": False, "alpha": ALPHA}
    given |= {"models": "tomov", "response": response, "workers": Workers(processes=1)}
    samples = fit(table(*people), World(graph), **given, **held)["tomov"].samples
    for name, (value, widest) in truths.items():
        assert abs(samples[name].mean() - value) < 4 * samples[name].std() < 4 * widest


def held(belief, rng):
    return LISTED[rng.choice(len(LISTED), p=belief)]


def move(labels, here, goal, slips, rng):
    if rng.random() < slips:
        return rng.choice(list(GRAPH[here])).item()
    return draw(plain.first_moves(GRAPH, labels, here, goal), rng)


def move_by_move(belief, start, goal, rng):
    path = [start]
    while path[-1] != goal:
        path.append(move(held(belief, rng), path[-1], goal, 1 - EPSILON, rng))
    return path


def planned_whole(belief, start, goal, rng):
    if rng.random() < EPSILON:
        return draw(plain.plans(GRAPH, held(belief, rng), start, goal), rng)
    path, slips = [start, move(FLAT, start, goal, 1.0, rng)], rng.random()
    while path[-1] != goal:
        path.append(move(FLAT, path[-1], goal, slips, rng))
    return path


@pytest.mark.parametrize(
    ("response", "travel"), [("moves", move_by_move), ("route", planned_whole)]
)
def test_routes(response, travel):
    rng, asked = np.random.default_rng(0), list(zip(BELIEFS, TASKS, strict=True))
    people = [[task(*travel(own, rng=rng, **t)) for own, t in asked] for _ in range(PEOPLE)]
    assert_recovered(people, response, {"epsilon": (EPSILON, 0.05)})


@pytest.mark.slow
def test_waypoints_and_their_times():
    rng, belief = np.random.default_rng(0), BELIEFS[0]
    asked = [each | {"target": target} for each in TASKS[:4] for target in range(6)]
    subgoals = [belief @ plain.as_subgoal(GRAPH, trial) for trial in asked]

    def answered(trial, subgoal):
        chances = plain.judgement(GRAPH, held(belief, rng), trial)
        answer = draw(chances if rng.random() < EPSILON else {"yes": 0.5, "no": 0.5}, rng)
        time = np.exp(7.2 - 0.4 * subgoal + 0.25 * rng.standard_t(5))
        return trial | {"answer": answer, "rt_first_ms": time}

    people = [list(map(answered, asked, subgoals)) for _ in range(PEOPLE // 2)]
    truths = {"epsilon": (EPSILON, 0.05), "speeding": (0.4, 0.1), "answer_log_ms": (7.2, 0.05)}
    assert_recovered(people, "waypoint", truths | {"answer_noise": (0.25, 0.02)})


@pytest.mark.slow
def test_move_times():
    rng, paths = np.random.default_rng(0), [range(start, 6) for start in (0, 2, 1, 3, 0, 4)]
    tasks, medians = [task(*path) for path in paths], []
    for number, path in enumerate(paths):
        belief, moves = plain.ideal(LINE, tasks[:number], ALPHA), pairwise([None, *path[:-1]])
        searches = np.array([belief @ plain.searches(before, here) for before, here in moves])
        medians.append(6.2 + 0.8 * searches + 0.3 * np.eye(len(searches))[0])
    people = [
        [
            trial | {"times_ms": tuple(np.exp(own + 0.2 * rng.standard_t(5, len(own))).tolist())}
            for trial, own in zip(tasks, medians, strict=True)
        ]
        for _ in range(PEOPLE)
    ]
    truths = {"move_log_ms": (6.2, 0.05), "search": (0.8, 0.15), "is_first": (0.3, 0.07)}
    others = dict.fromkeys(["log_distance", "log_degree", "move_practice"], 0.0)
    assert_recovered(people, "move_times", truths | {"move_noise": (0.2, 0.02)}, LINE, **others)


def test_presses_that_follow_the_last_press():
    rng, rows = np.random.default_rng(0), []
    for person in range(4):
        state, waited = 0, 0
        for step in range(400):
            press = rng.random() < 1 / (1 + np.exp(1.0 - 0.8 * np.log(max(waited, 1) / 4)))
            rows.append({"participant": person, "state": state, "press": int(press)})
            state, waited = rng.choice(list(GRAPH[state])), 1 if press or not step else waited + 1
    given = {"pooling": "pooled", "chains": 2, "held_out": False, "checks": False}
    model = fit(pd.DataFrame(rows), World(GRAPH), models="recency", response="press", **given)
    samples = model["recency"].samples
    for name, value in {"pressing": -1.0, "waiting": 0.8, "novelty": 0.0}.items():
        assert abs(samples[name].mean() - value) < 4 * samples[name].std() < 0.8


def watched_with_successors(rng, discount, unlikeness, slowing):
    """One person's presses and times, which follow a successor representation and nothing else."""
    successors, state, rows, terms = np.full((6, 6), 1 / 6), 0, [{"state": 0}], []
    for _ in range(400):
        last, state = state, rng.choice(list(GRAPH[state])).item()
        pair = successors[[last, state]]
        likeness = np.corrcoef(pair)[0, 1] if np.ptp(pair, axis=1).min() > 1e-12 else 0.0
        terms.append([-likeness, -np.log2(pair[0, state] / (1 - pair[0, last]))])
        unlike, surprise = terms[-1] - np.mean(terms, axis=0)
        press = rng.random() < special.expit(-1.0 + unlikeness * unlike)
        time = np.exp(6.4 + slowing * surprise + 0.1 * rng.standard_t(5))
        rows.append({"state": state, "press": int(press), "rt_first_ms": time})
        aim = (1 - discount) * np.eye(6)[state] + discount * pair[1]
        successors[last] += 0.1 * (aim - pair[0])
    return pd.DataFrame(rows)


@pytest.mark.slow
def test_presses_and_times_that_follow_a_successor_representation():
    rng, truths = np.random.default_rng(0), {"discount": 0.6, "unlikeness": 1.5, "slowing": 0.2}
    people = [watched_with_successors(rng, **truths).assign(participant=who) for who in range(8)]
    unused = ["waiting", "waiting_squared", "novelty", "since_state", "since_step", "practice"]
    given = {"pooling": "pooled", "chains": 2, "held_out": False, "checks": False}
    given |= {"models": "history", "response": ["press", "rt"]} | dict.fromkeys(unused, 0.0)
    samples = fit(pd.concat(people), World(GRAPH), **given)["history"].samples
    for name, value in truths.items():
        assert abs(samples[name].mean() - value) < 4 * samples[name].std() < value / 2


def test_an_addition_counts_moves_and_not_routes():
    people = [[task(0, 1, 2, 3)] * 2, [task(0, 1, 2, 3)]]
    held = dict.fromkeys(habit_tomov.DEFAULTS, 0.1) | {"gain": 0.0, "alpha": 1.0}
    models = ["habit", "habit_tomov"]
    result = fit(table(*people), World(GRAPH), models=models, response="moves", **held)
    assert result.additions()["trials"].tolist() == [9]
