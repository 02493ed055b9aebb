"""Worlds with the same states are one place at different times."""

import networkx as nx
import numpy as np
import pandas as pd
import plain_people as plain
import pytest
from plain_people import GRAPH, MIXED, chosen, table, task

from hierarchy_ppl import World
from hierarchy_ppl.fitting import fit, predict, regressors, simulate

WORLD = World(GRAPH)
TWICE = {"early": WORLD, "late": World(nx.Graph(list(GRAPH.edges)[::-1]))}
TASKS = [trial for trial in MIXED if "path" in trial] * 2
ONE = table(TASKS, TASKS[::-1])
TWO = ONE.assign(world=np.resize(["early"] * 4 + ["late"] * 3 + ["early"] * 3, 20))
CHANGED = nx.Graph([*nx.cycle_graph(6).edges, (2, 5)])


@pytest.mark.parametrize("model", ["tomov", "habit", "q_learning"])
def test_one_graph_under_two_names_predicts_as_one_world(model):
    given = {"model": model, "response": "moves"}
    whole = chosen(predict(WORLD, ONE, **given))
    assert chosen(predict(TWICE, TWO, carry_over=True, **given)) == pytest.approx(whole)
    assert abs(chosen(predict(TWICE, TWO, **given)) - whole).max() > 1e-3


def test_it_has_the_same_regressors_and_score():
    columns = ["surprise", "entropy", "update", "boundary", "distance"]
    whole, carried = regressors(ONE, WORLD), regressors(TWO, TWICE, carry_over=True)
    pd.testing.assert_frame_equal(carried[columns], whole[columns])
    given = {"models": "tomov", "response": "moves", "epsilon": 0.7, "alpha": 2, "checks": False}
    score = fit(TWO, TWICE, carry_over=True, **given)["tomov"].elpd
    assert score == pytest.approx(fit(ONE, WORLD, **given)["tomov"].elpd)


@pytest.mark.parametrize(
    ("model", "values"),
    [("habit", {"task": 40.0}), ("q_learning", {"epsilon": 1.0, "learning_rate": 1.0})],
)
def test_simulated_people_bring_their_own_routes_along(model, values):
    """Either way round the ring is as short, and they repeat the way that they first took."""
    ring = World(nx.cycle_graph(4))
    visits = [{"start": 0, "goal": 2, "world": name} for name in "aabab"]
    asked, worlds = table(*[visits] * 20), {"a": ring, "b": ring}
    given = {"model": model, "response": "moves", **values}
    for carry_over in (True, False):
        trials = simulate(worlds, asked, carry_over=carry_over, **given).query("trial > 2")
        is_habit = (
            trials["path"].map(lambda path: path[-2]).groupby(trials["participant"]).nunique() == 1
        )
        assert is_habit.all() == carry_over


def test_tasks_and_habits_carry_over_a_changed_edge():
    before = [task(0, 1, 3), task(0, 1, 3), task(4, 3, 1, 2)]  # along the edge that goes
    trials = table([*before, task(0, 5, 4, 3)]).assign(world=["old"] * 3 + ["new"])
    worlds = {"old": WORLD, "new": World(CHANGED)}

    def last(**given):
        found = predict(worlds, trials, carry_over=True, **given).query("world == 'new'")
        return found.set_index("option")["probability"]

    [(chances, place), *_] = plain.answers(CHANGED, task(0, 5, 4, 3))
    assert last(epsilon=1)[5] == pytest.approx(plain.ideal(CHANGED, before) @ chances[:, place])
    others = dict.fromkeys(["shortest", "learning", "distance", "chunk", "cost", "state"], 0)
    habit = last(model="habit", task=0.5, **others)
    assert np.log(habit[1] / habit[5]) == pytest.approx(0.5 * (0.8 + 1))


def test_graphs_with_other_states_stay_apart():
    worlds = {"six": WORLD, "seven": World(nx.Graph([*GRAPH.edges, (5, 6)]))}
    trials = ONE.assign(world=np.resize(["six", "seven"], 20))
    apart = predict(worlds, trials, model="habit_tomov")
    pd.testing.assert_frame_equal(
        predict(worlds, trials, model="habit_tomov", carry_over=True), apart
    )
