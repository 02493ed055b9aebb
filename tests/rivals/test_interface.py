import json
import pickle

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy.linalg import expm

from hierarchy_ppl import InputError, World, infer
from hierarchy_ppl.cli.main import main
from hierarchy_ppl.learning.theory import PREDICTIONS
from hierarchy_ppl.planning import Hierarchy
from hierarchy_ppl.readers import read_trials
from hierarchy_ppl.rivals import NoPredictionError, Theory, Trial, load_theory, theory_names

LABELS = ["a", (1, 2), 3, "<b>", "東京", 6.5]
MIXED = World(nx.relabel_nodes(nx.barbell_graph(3, 0), dict(enumerate(LABELS))))
RING = World(nx.cycle_graph(6))
TRIALS = [
    Trial(0, 2, (0, 1, 2), 30.0),
    Trial(3, None, (3, 4), 5.0),
    Trial(0, 3, (0, 5)),
    Trial(1, 1),
    Trial(5, 3),
    Trial(0, 3, (0, 1, 2, 3)),
]
ARGUMENTS = {"boundary_score": ("a", 6.5), "next_move_probabilities": (3, 6.5)}


@pytest.mark.parametrize("name", theory_names())
def test_each_theory_answers_in_the_users_labels_or_says_that_it_cannot(name):
    theory = load_theory(name, MIXED, seed=3)
    twin = pickle.loads(pickle.dumps(load_theory(name, MIXED, seed=3)))
    assert theory.predictions
    for prediction in PREDICTIONS:
        arguments = ARGUMENTS.get(prediction, ())
        assert (name in theory_names(prediction)) == (prediction in theory.predictions)
        if prediction not in theory.predictions:
            with pytest.raises(NoPredictionError, match=f"{name} has no {prediction}"):
                getattr(theory, prediction)(*arguments)
            continue
        answer = getattr(theory, prediction)(*arguments)
        assert repr(answer) == repr(getattr(twin, prediction)(*arguments))
        if prediction in ("subgoal_scores", "reward_estimates"):
            assert list(answer) == LABELS
            assert np.isfinite(list(answer.values())).all()
        elif prediction == "next_move_probabilities":
            assert set(answer) == {"a", (1, 2), "<b>"}
            assert sum(answer.values()) == pytest.approx(1)
            assert theory.next_move_probabilities(3, 3) == {}
        elif prediction == "boundary_score":
            assert answer == theory.boundary_score(6.5, "a") >= theory.boundary_score(3, 3) == 0
        elif prediction == "hierarchy":
            assert isinstance(answer, Hierarchy)
        if arguments:
            with pytest.raises(InputError, match="not in the graph"):
                getattr(theory, prediction)(3, "nowhere")


@pytest.mark.parametrize("name", theory_names("next_move_probabilities"))
def test_a_prediction_depends_on_earlier_trials_alone(name):
    theory = load_theory(name, RING)
    everything = theory.replay(TRIALS)
    assert [len(moves) for moves in everything] == [2, 0, 2, 0, 2, 2]
    assert theory.replay([*TRIALS[:2], Trial(0, 3, (0, 1), 99.0)], at=[2]) == [
        {},
        {},
        everything[2],
    ]
    fresh = load_theory(name, RING)
    fresh.learn(TRIALS[:5])
    assert fresh.next_move_probabilities(0, 3) == everything[5]


@pytest.mark.parametrize("name", [name for name in theory_names() if name != "tomov"])
def test_a_graph_in_pieces_is_refused_or_answered(name):
    world = World(nx.disjoint_union(nx.path_graph(2), nx.empty_graph(1)), rewards=[(0, 30.0)])
    if type(load_theory(name, RING)).needs_connected:
        with pytest.raises(InputError, match="2 pieces"):
            load_theory(name, world)
        return
    theory = load_theory(name, world)
    for prediction in {"subgoal_scores", "reward_estimates"} & set(theory.predictions):
        assert not np.isnan(list(getattr(theory, prediction)().values())).any()
    if "next_move_probabilities" in theory.predictions:
        assert theory.next_move_probabilities(0, 1) == {1: 1.0}


def test_q_learning_passes_value_back_from_the_goal():
    theory = load_theory("q_learning", RING, learning_rate=0.5, discount=0.8, temperature=1.0)
    theory.learn([Trial(0, 2, (0, 1, 2))] * 2 + [Trial(0, 3, (0, 5))])
    odds = theory.next_move_probabilities(0, 4)
    assert np.log(odds[1] / odds[5]) == pytest.approx(0.5 * 0.8 * 0.5)
    odds = theory.next_move_probabilities(1, 4)
    assert np.log(odds[2] / odds[0]) == pytest.approx(0.75)


def test_association_is_two_way_and_walks_the_worlds_tasks():
    theory = load_theory("association", RING.replace(tasks=[(2, 0, 2)]))
    theory.learn([Trial(1, 0, (1, 0))])
    assert theory.next_move_probabilities(0, 3) == {1: 0.8, 5: 0.2}
    theory.reset()
    assert theory.next_move_probabilities(0, 3) == {1: 0.75, 5: 0.25}


def test_successor_values_are_discounted_sums_along_the_walk():
    graph = nx.lollipop_graph(3, 2)
    theory = load_theory("successor", World(graph, rewards=[(4, 20.0)]), discount=0.5, prior_mean=1)
    theory.learn([Trial(3, None, (3, 4), 40.0)])
    walk = nx.to_numpy_array(graph) / [[degree] for _, degree in graph.degree]
    series = sum(np.linalg.matrix_power(0.5 * walk, power) for power in range(60))
    expected = 0.5 * series @ [1, 1, 1, 1, 30]
    assert list(theory.reward_estimates().values()) == pytest.approx(expected)
    assert theory.next_move_probabilities(2, 4) == {0: 0, 1: 0, 3: 1}


def test_diffusion_kernel_is_regression_on_each_reward():
    states, values = [0, 0, 2], np.array([30.0, 24.0, 3.0])
    theory = load_theory("diffusion_kernel", RING.replace(rewards=zip(states, values, strict=True)))
    kernel = 100 * expm(-nx.laplacian_matrix(RING.graph).toarray())
    weights = np.linalg.solve(kernel[states][:, states] + 25 * np.eye(3), values - 15)
    assert list(theory.reward_estimates().values()) == pytest.approx(
        15 + kernel[:, states] @ weights
    )


def test_decomposition_goes_by_its_subgoal_only_where_that_is_cheaper():
    theory = load_theory("rrtd_iddfs", World(nx.cycle_graph(13), tasks=[(0, 6)]))
    scores = theory.subgoal_scores()
    assert max(scores, key=scores.get) == 3
    assert theory.next_move_probabilities(0, 6) == {1: 1.0, 12: 0.0}
    # From 0 to 7 the shortest way is by 12, but two short searches cost less than one long one.
    assert theory.next_move_probabilities(0, 7) == {1: 1.0, 12: 0.0}
    assert theory.next_move_probabilities(10, 9) == {9: 1.0, 11: 0.0}


def test_learned_tasks_are_the_worlds_tasks_for_modules():
    tasks = [(0, 2), (0, 2), (3, 5), (1, 4)]
    learner = load_theory("mcnamee_approx", RING)
    learner.learn(Trial(*task) for task in tasks)
    told = load_theory("mcnamee_approx", RING.replace(tasks=tasks))
    assert learner.subgoal_scores() == told.subgoal_scores()
    learner.reset()
    assert learner.subgoal_scores() != told.subgoal_scores()


@pytest.mark.parametrize(
    ("trial", "message"),
    [
        (Trial(0, 9), "Trial 2: State 9 is not in the graph"),
        (Trial(0, 2, (0, 2)), "Trial 2: The path moves from 0 to 2"),
        (Trial(0, 2, (1, 2)), "must begin at the start"),
        (Trial(0, 2, reward=float("nan")), "finite"),
        ((0, 2), "not a Trial"),
    ],
)
def test_an_impossible_trial_is_refused_and_nothing_is_learned(trial, message):
    theory = load_theory("association", RING)
    with pytest.raises(InputError, match=message):
        theory.learn([TRIALS[0], trial])
    assert theory.next_move_probabilities(0, 3) == {1: 0.5, 5: 0.5}


def test_rows_of_a_trial_table_are_trials():
    rows = [("a", *trial) for trial in TRIALS[:3]]
    table, _ = read_trials(pd.DataFrame(rows, columns=["participant", *Trial._fields]), RING)
    theory, twin = (load_theory("successor", RING) for _ in range(2))
    assert theory.replay(table) == twin.replay(TRIALS[:3])
    assert theory.reward_estimates() == twin.reward_estimates()
    with pytest.raises(InputError, match="one person at a time"):
        theory.learn(table.assign(participant=[*"aab"]))


def test_discovery_is_the_posterior_given_the_trials():
    theory = load_theory("tomov", RING, alpha=2)
    theory.learn(TRIALS[:3])
    posterior = infer(RING.replace(tasks=[(0, 2), (0, 3)], rewards=[(2, 30), (4, 5)]), alpha=2)
    steps = theory.next_move_probabilities(0, 3)
    assert steps == pytest.approx(posterior.first_step_probabilities(0, 3))
    assert steps[1] != pytest.approx(0.5)
    assert theory.reward_estimates() == pytest.approx(posterior.state_rewards().to_dict())


def test_scores_from_an_unconverged_posterior_say_so(capsys):
    flags = ["--set", "draws=10", "--set", "warmup=1", "--json"]
    assert main(["subgoals", "solway2", *flags]) == 0
    assert "converge" in json.loads(capsys.readouterr().out)["caveat"].lower()


def test_replay_refuses_moves_that_are_not_probabilities():
    class Jumper(Theory):
        def next_move_probabilities(self, start, goal):
            return {goal: 1.0}

    with pytest.raises(InputError, match="Jumper gave"):
        load_theory(Jumper, RING).replay(TRIALS)


def test_a_theory_in_a_file_needs_no_other_edit(tmp_path, capsys):
    path = tmp_path / "mine.py"
    path.write_text(
        "from hierarchy_ppl.rivals import Theory\n"
        "class Base(Theory):\n"
        "    def setup(self, *, power=1):\n"
        "        self.power = power\n"
        "class Mine(Base):\n"
        "    def subgoal_scores(self):\n"
        "        print('noise')\n"
        "        return {state: state**self.power for state in self.world.nodes}\n"
    )
    assert load_theory(path, RING, power=3).subgoal_scores()[2] == 8
    capsys.readouterr()
    assert main(["subgoals", "solway1", "--model", str(path), "--set", "power=2", "--json"]) == 0
    scores = json.loads(capsys.readouterr().out)["scores"]
    assert scores == {str(state): state**2 for state in range(1, 11)}


HEADER = "from hierarchy_ppl.rivals import Theory\nclass Mine(Theory):\n"


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("x = 1\n", "defines 0 subclasses"),
        ("x = 1\ndef broken(:\n", "mine.py, line 2: SyntaxError"),
        (HEADER + "    pass\nclass Other(Theory):\n    pass\n", "defines 2 subclasses"),
        (HEADER + "    def subgoal_scores(self):\n        1 / 0\n", "line 4: ZeroDivisionError"),
        (
            HEADER + "    def subgoal_scores(self):\n        return {1: 0}\n",
            "no number for state 2",
        ),
        (HEADER + "    pass\n", "Mine has no subgoal_scores"),
    ],
)
def test_a_faulty_file_gets_one_line(tmp_path, capsys, source, message):
    (tmp_path / "mine.py").write_text(source)
    assert main(["subgoals", "solway1", "--model", str(tmp_path / "mine.py")]) == 2
    error = capsys.readouterr().err
    assert message in error
    assert error.count("\n") == 1


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--model", "betweeness"], "betweenness"),
        (["--model", "absent.py"], "no such file"),
        (["--model", "q_learning"], "It gives: next_move_probabilities"),
        (["--model", "solway", "--set", "alpha=2"], "Its parameters: tie_breaks"),
        (["--model", "successor", "--set", "discount=2"], "discount must be from 0"),
        (["--model", "degree", "--set", "world=2"], "world"),
        (["--model", "degree", "--set", "model=2"], "model"),
    ],
)
def test_command_refusals(capsys, flags, message):
    assert main(["subgoals", "solway1", *flags]) == 2
    assert message in capsys.readouterr().err


@pytest.mark.parametrize(
    "name", ["tomov", "solway", "schapiro", "rrtd_iddfs", "Betweenness", "qcut"]
)
def test_command_finds_the_bottleneck(capsys, name):
    assert main(["subgoals", "solway1", "--model", name, "--json"]) == 0
    scores = json.loads(capsys.readouterr().out)["scores"]
    assert set(sorted(scores, key=scores.get)[-2:]) == {"5", "6"}


@pytest.mark.parametrize("name", ["successor", "diffusion_kernel"])
@pytest.mark.parametrize("unit", [1e-9, 100])
def test_reward_estimates_do_not_depend_on_the_unit(name, unit):
    def estimates(unit):
        world = World(nx.path_graph(5), rewards=[(0, 3 * unit), (1, 30 * unit)])
        return np.array(list(load_theory(name, world).reward_estimates().values())) / unit

    assert estimates(unit) == pytest.approx(estimates(1))


def test_our_approximation_is_never_given_as_mcnamees_model(capsys):
    assert main(["subgoals", "hourglass", "--model", "mcnamee_approx"]) == 0
    assert "not their model" in capsys.readouterr().out
    with pytest.raises(InputError, match="mcnamee_approx"):
        load_theory("mcnamee", RING)
