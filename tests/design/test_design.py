import json
from collections import Counter
from itertools import pairwise, permutations

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.spatial.distance import jensenshannon

import hierarchy_ppl as hp
from hierarchy_ppl.cli.main import main
from hierarchy_ppl.design import (
    Workers,
    design,
    rank_tests,
    search_schedules,
    trial_lists,
    write_trial_lists,
)
from hierarchy_ppl.errors import InputError, InputWarning
from hierarchy_ppl.fitting import simulate
from hierarchy_ppl.studies import Schedule, Stage

RING = hp.World(nx.cycle_graph(6))
TASKS = [(0, 1, 4), (3, 2, 4)]
HERE = Workers(processes=1)
TESTED = Schedule(Stage(TASKS), Stage([(0, 3)], phase="test"))


def lapsed_moves(tasks, start, goal):
    moves = hp.infer(RING.replace(tasks=tasks)).first_step_probabilities(start, goal)
    return {move: 0.2 + 0.6 * moves.get(move, 0.0) for move in RING.graph[start]}


def test_effects_are_those_of_the_posterior_before_each_test():
    schedule = Schedule(*TESTED.stages, probes={1: (0, 3)})
    table = design(RING, schedule, 30, schedules=2, against="flat", workers=HERE)
    before, _, after, flat = table.to_dict("records")
    assert before["expected"] == pytest.approx(0.5) and before["needed"] is None
    moves = lapsed_moves([(0, 3), *TASKS], 0, 3)
    assert after["move"] == max(moves, key=moves.get)
    assert after["expected"] == pytest.approx(max(moves.values()), abs=1e-6)
    assert flat["effect"] == 0 and flat["power"] < 0.05 < after["power"]


@pytest.mark.slow
def test_simulated_participants_move_at_the_predicted_rate():
    schedule = Schedule(Stage([(1, 3, 2)], random=4), Stage([(1, 4)], phase="test"))
    given = {"model": "association", "epsilon": 0.9}
    row = design(RING, schedule, models="association", epsilon=0.9, workers=HERE).iloc[0]
    trials = simulate(RING, schedule, 400, seed=1, **given)
    rate = np.mean([path[1] == row["move"] for path in trials["path"][trials["phase"] == "test"]])
    assert rate == pytest.approx(row["expected"], abs=4 * np.hypot(0.025, row["error"]))


def test_tests_are_ranked_by_divergence():
    ranking = rank_tests(RING, TESTED, schedules=1)
    assert set(zip(ranking["start"], ranking["goal"], strict=True)) == set(
        permutations(range(6), 2)
    ) - {(0, 1), (3, 2)}
    assert (ranking["bits"].diff().dropna() < 1e-9).all()
    best = ranking.iloc[0]
    rate = lapsed_moves(TASKS, best["start"], best["goal"])[best["move"]]
    distance = jensenshannon([rate, 1 - rate], [best["second"], 1 - best["second"]], base=2)
    assert best["bits"] == pytest.approx(distance**2, abs=1e-6)


@pytest.mark.slow
def test_a_search_climbs_to_the_best_schedule():
    # On a ring, every task is one of these, turned or reflected.
    trainings = [Schedule(Stage([(0, goal, 8)])) for goal in (1, 2, 3)]
    scores = [rank_tests(RING, each, schedules=1)["bits"][0] for each in trainings]
    shape = {"tasks": 1, "repeats": 8, "random": 0, "schedules": 1, "workers": HERE}
    unclimbed = search_schedules(RING, starts=3, steps=0, **shape)
    found = search_schedules(RING, starts=3, steps=12, **shape)
    assert unclimbed["bits"].min() < max(scores) - 1e-4
    assert found["bits"].tolist() == pytest.approx([max(scores)] * 3)
    again = design(RING, found["schedule"][0], against="flat", schedules=2, workers=HERE)
    assert again["expected"][0] == pytest.approx(found["first"][0])


def test_an_edited_model_or_theory_file_is_not_served_old_jobs(tmp_path):
    theory = (
        "from hierarchy_ppl.rivals import Theory\n"
        "class Fixed(Theory):\n"
        "    def digest(self):\n"
        "        return ''\n"
        "    def next_move_probabilities(self, start, goal):\n"
        "        return {{1: {0}, 5: 1 - {0}}}\n"
    )
    model = (
        "THEORY = 'theory.py'\n"
        "def model(choices):\n"
        "    return {0} * choices.predicted() + (1 - {0}) * choices.chance\n"
    )
    kept, rates = Workers(processes=1, folder=tmp_path / "jobs"), []
    for share, weight in ((1.0, 1.0), (1.0, 0.5), (0.75, 0.5), (1.0, 1.0)):
        (tmp_path / "theory.py").write_text(theory.format(share))
        (tmp_path / "mine.py").write_text(model.format(weight))
        table = design(RING, TESTED, models=tmp_path / "mine.py", schedules=2, workers=kept)
        rates.append(table["expected"][0])
    assert rates == pytest.approx([1.0, 0.75, 0.625, 1.0])
    assert len(list(kept.folder.iterdir())) == 3
    with pytest.raises(InputError, match="could not be noticed"):
        design(RING, TESTED, models=lambda choices: choices.flat, workers=kept)


@pytest.mark.parametrize("size", [4, 5])
def test_lists_balance_conditions_places_and_neighbours(size):
    schedule = Schedule(Stage([(start, 5) for start in range(size)]), probes={size + 1: (5, 0)})
    conditions = {"a": schedule, "b": schedule}
    lists = trial_lists(RING, conditions, 4 * size, seed=3)
    for _, own in lists[lists["phase"] == "train"].groupby("condition"):
        assert Counter(zip(own["trial"], own["start"], strict=True)) == dict.fromkeys(
            [(trial + 1, start) for trial in range(size) for start in range(size)], 2
        )
        orders = own.groupby("participant")["start"].agg(list)
        followers = Counter(pair for order in orders for pair in pairwise(order))
        assert followers == dict.fromkeys(permutations(range(size), 2), 2)
    assert set(lists["trial"][lists["phase"] == "probe"]) == {size + 1}
    fewer = trial_lists(RING, conditions, 3, seed=3)
    assert fewer.equals(lists.head(len(fewer)))


def test_lists_keep_names_as_text(tmp_path):
    world = hp.World(nx.cycle_graph(["=1+1", "駅", (0, 1)]))
    lists = trial_lists(world, Schedule(Stage([("=1+1", "駅"), ("駅", (0, 1))], shuffle=False)), 2)
    for name in ("lists.csv", "lists.JSON"):
        write_trial_lists(lists, tmp_path / name, world)
    assert pd.read_csv(tmp_path / "lists.csv")["start"].tolist() == ["'=1+1", "駅"] * 2
    second = json.loads((tmp_path / "lists.JSON").read_text())["participants"][1]
    assert second["trials"][0] == {"trial": 1, "phase": "train", "start": "=1+1", "goal": "駅"}


def test_the_command_writes_effects_and_lists(tmp_path, capsys):
    (tmp_path / "tasks.csv").write_text("Start;Goal;Count\n1;3;2\n")
    line = "design subway9 --random 1 --test 6 1 --model flat --participants 4 --schedules 2"
    files = ["--tasks", str(tmp_path / "tasks.csv"), "--lists", str(tmp_path / "lists.csv")]
    assert main([*line.split(), *files, "--set", "epsilon=0.8", "--json"]) == 0
    (row,) = json.loads(capsys.readouterr().out)["effects"]
    assert (row["move"], row["expected"]) == ("7", pytest.approx(0.9))
    assert pd.read_csv(tmp_path / "lists.csv").shape == (16, 6)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("design exp9", "no study"),
        ("design exp7 --random 0", "does not apply"),
        ("design exp7 --measure slope", "It tests: main"),
        ("design exp7 --participants 2 --lists a.csv", "no schedule"),
        ("design subway10", "--test START GOAL"),
        ("design subway10 --test 6 6", "no choice"),
        ("design subway10 --test 6 99", "99"),
        ("design subway10 --test 6 1 --lists a.txt", ".csv or .json"),
        ("design subway10 --test 6 1 --power 80", "power must be"),
        ("design subway10 --test 6 1 --model flat --set seed=1", "--set"),
        ("design subway10 --test 6 1 --model flat --against tomov", "against"),
        ("design subway10 --search tests --model flat", "two models"),
        ("recover subway10 --participants 3", "no trials"),
        ("recover subway10 --participants 3 --random 2 --model flat --truth alpha=1", "not fitted"),
        ("recover subway10 --participants 3 --random 2 --model chance", "no parameter"),
    ],
)
def test_bad_input_gets_one_line(line, message, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert main(line.split()) == 2
    output, error = capsys.readouterr()
    assert not output and message in error and error.count("\n") == 1
    assert not list(tmp_path.iterdir())


def test_no_random_task_is_a_test_unless_asked():
    world = hp.World(nx.cycle_graph(4))
    stages = Stage(random=40), Stage([(0, 1)], phase="test")
    asked = trial_lists(world, Schedule(*stages, exclude_tests=False), 20)
    assert len(asked.query("phase == 'train' and start + goal == 1"))

    schedule = Schedule(*stages, probes={2: (3, 1)})
    tables = trial_lists(world, schedule, 20), schedule.table(world, 20)
    for table in tables:
        counts = table.query("phase == 'train'").value_counts(["start", "goal"])
        assert set(map(frozenset, counts.index)) == set(
            map(frozenset, [(0, 2), (0, 3), (1, 2), (2, 3)])
        )
        assert counts.sum() == 800 and stats.chisquare(counts).pvalue > 0.001
    with pytest.raises(InputError, match="Every task is a test"):
        Schedule(*stages).draw(hp.World(nx.path_graph(2)))


@pytest.mark.parametrize(("flag", "is_trained"), [("", False), ("--no-exclude-tests", True)])
def test_the_commands_lists_do_not_train_the_test(flag, is_trained, tmp_path):
    line = f"design subway9 --random 200 --test 6 1 {flag} --model flat --schedules 2 --processes 1"
    assert main([*line.split(), "--participants=2", f"--lists={tmp_path / 'l.csv'}"]) == 0
    training = pd.read_csv(tmp_path / "l.csv").query("phase == 'train'")
    assert training[["start", "goal"]].isin([1, 6]).all(axis=1).any() == is_trained


def test_a_design_does_not_depend_on_the_unit_of_reward():
    def expected(rewards):
        world = hp.World(nx.cycle_graph(6), rewards=enumerate(rewards))
        test = Schedule(Stage([(0, 3)], phase="test"))
        table = design(world, test, models="tomov", schedules=2, workers=Workers(processes=1))
        return table["expected"][0]

    rewards = np.array([1, 1, 1, 0, 0, 0.5])
    assert expected(rewards) == pytest.approx(expected(500 * rewards), abs=1e-6)
    assert expected(rewards) > 0.505


def test_a_search_keeps_to_one_way_edges_and_to_a_rivals_own_noise():
    with pytest.warns(InputWarning, match="one-way"):
        world = hp.World(nx.DiGraph([(0, 1), (0, 2), (1, 3), (2, 4), (4, 3), (5, 0)]))
    ranked = rank_tests(world, Schedule(), models=["successor", "chance"], schedules=1)
    assert set(ranked["start"]) == {0} and set(ranked["goal"]) == {1, 2, 3, 4}
    best = ranked.iloc[0]
    test = Schedule(Stage([(0, best["goal"])], phase="test"))
    table = design(world, test, models="successor", schedules=2, workers=Workers(processes=1))
    assert (table["move"][0], table["expected"][0]) == (best["move"], pytest.approx(best["first"]))
