"""Regressors, against separate runs of `infer` and against hand computation."""

import runpy
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy.stats import entropy

import hierarchy_ppl as hp
from hierarchy_ppl.cli.main import main
from hierarchy_ppl.fitting import regression, regressors
from hierarchy_ppl.learning.measures import OF_TASKS
from hierarchy_ppl.learning.reliability import until_reliable
from hierarchy_ppl.planning import first_step
from hierarchy_ppl.rivals import PartitionTheory

BELL = hp.World(nx.barbell_graph(3, 0), reward_span=(0, 30))
TRIALS = pd.DataFrame(
    [(0, 1, "0 1", None), (0, 5, "0 2 3 5", 30.0), (4, None, "4 5", 2.0), (1, 4, "1 2 3 4", None)],
    columns=["start", "goal", "path", "reward"],
).assign(participant="a")


def exact(tasks, rewards):
    posterior = hp.infer(BELL.replace(tasks=tasks, rewards=rewards), method="exact", alpha=2.0)
    labels, weights = posterior.partitions()
    return posterior, dict(zip(map(bytes, labels), weights, strict=True))


def test_people_who_saw_the_same_trials_share_the_work(monkeypatch):
    jobs, measure = [], regression._of_tasks

    def counted(*job):
        jobs.append(job)
        return measure(*job)

    monkeypatch.setattr(regression, "_of_tasks", counted)
    people = pd.concat([TRIALS, TRIALS[:2].assign(participant="b"), TRIALS.assign(participant="c")])
    surprises = regressors(people, BELL, alpha=2.0)["surprise"].tolist()
    assert len(jobs) == 2 and surprises[6:] == surprises[:4]


def test_the_exact_learner_agrees_with_infer():
    table = regressors(TRIALS, BELL, alpha=2.0)
    tasks, rewards = [(0, 1), (0, 5), (1, 4)], [(5, 30.0), (5, 2.0)]
    stages = [exact(tasks[:t], rewards[:r]) for t, r in [(0, 0), (1, 0), (2, 1), (2, 2), (3, 2)]]
    evidences = [posterior.log_evidence for posterior, _ in stages]
    assert table["surprise"].to_numpy() == pytest.approx(-np.diff(evidences) / np.log(2), abs=1e-3)
    entropies = [entropy(list(shares.values()), base=2) for _, shares in stages[1:]]
    assert table["entropy"].to_numpy() == pytest.approx(entropies, abs=1e-3)
    (earlier, before), (_, after) = stages[-2:]
    shared = [(after[key], before[key]) for key in after if key in before]
    assert table["update"][3] == pytest.approx(entropy(*np.transpose(shared), base=2), abs=1e-3)
    assert table["boundary"][3] == pytest.approx(1 - earlier.coclustering().iloc[1, 4], abs=1e-4)
    assert table["distance"].fillna(0).tolist() == [1, 3, 0, 3]


def test_particles_agree_with_the_exact_learner():
    tasks = TRIALS.drop(columns="reward").dropna()
    given = {"alpha": 2.0, "retention": 0.5}
    summed = regressors(tasks, BELL, **given)
    sampled = regressors(tasks, BELL, method="particles", particles=2000, **given)
    # A probability from 2,000 particles has a standard error of about 0.012.
    assert sampled["boundary"].to_numpy() == pytest.approx(summed["boundary"], abs=0.05)
    assert sampled["surprise"].to_numpy() == pytest.approx(summed["surprise"], abs=0.1)


def test_the_columns_do_not_depend_on_the_unit_of_reward():
    world = hp.World(BELL.graph)
    usual, cents = (regressors(TRIALS.assign(reward=TRIALS["reward"] * n), world) for n in (1, 100))
    assert cents.attrs["reward_span"] == (0, 3000)
    pd.testing.assert_frame_equal(usual[list(OF_TASKS)], cents[list(OF_TASKS)], atol=1e-6)


def test_particles_are_added_until_runs_agree_and_hopeless_columns_are_given_up():
    rng, asked = np.random.default_rng(0), []
    signal = rng.normal(size=(2_000, 3)) * [1, 1, 0]

    def measure(run, particles):
        asked.append(particles)
        return signal + rng.normal(size=signal.shape) * np.sqrt([1, 100, 100]) / particles**0.5

    found = until_reliable(measure, 100, 2_000)
    assert len(asked) == 4 and 1_000 < found.particles < 2_000
    assert found.agreement[:2].min() > 0.9 and abs(found.agreement[2]) < 0.1


def test_a_column_of_noise_is_left_out_with_the_reason(monkeypatch):
    monkeypatch.setattr("hierarchy_ppl.fitting.regression._MOST_GROWTH", 1)
    tasks = pd.concat([TRIALS.drop(columns="reward").dropna()] * 6)
    with pytest.warns(hp.ConvergenceWarning, match="is left out, since two runs correlate"):
        table = regressors(tasks, BELL, method="particles", particles=3)
    poor = {name for name, value in table.attrs["agreement"].items() if value < 0.9}
    assert poor == set(table.attrs["left_out"]) == set(OF_TASKS) - set(table)


@pytest.mark.slow
def test_two_seeds_agree_on_a_grid():
    grid = nx.convert_node_labels_to_integers(nx.grid_2d_graph(5, 5))
    ends = np.random.default_rng(0).permuted(np.tile(np.arange(25), (40, 1)), axis=1)[:, :2]
    trials = pd.DataFrame({"path": [tuple(nx.shortest_path(grid, *pair)) for pair in ends]})
    trials = trials.assign(participant=1, goal=ends[:, 1])
    first, second = (regressors(trials, hp.World(grid), seed=seed) for seed in (0, 1))
    assert first[list(OF_TASKS)].corrwith(second[list(OF_TASKS)]).min() > 0.9


def test_planning_on_a_known_partition():
    class Halves(PartitionTheory):
        def partitions(self):
            return [[0, 0, 0, 1, 1, 1]], [1.0]

    line = hp.World(nx.path_graph(6))
    trials = pd.DataFrame({"subject": "a", "goal": [5, 2], "path": ["0 1", "0 1"], "boundary": "x"})
    table = regressors(trials, line, model=Halves)
    assert table["boundaries_ahead"].tolist() == table["boundary"].tolist() == [1, 0]
    halves = hp.Hierarchy(line, [0, 0, 0, 1, 1, 1])
    assert table["planning_cost"][0] == first_step(halves, 0, 5).expanded
    assert table["surprise"].isna().all() and table["original_boundary"].tolist() == ["x", "x"]


def test_the_command_gives_each_step_of_a_walk_a_row(tmp_path):
    (tmp_path / "walks.csv").write_text("participant,path\na,1 2 1 2\nb,2 1\n")
    run = ["regressors", str(tmp_path / "walks.csv"), "--world=subway10", "--model=association"]
    assert main([*run, f"--out={tmp_path / 'out.csv'}"]) == 0
    table = pd.read_csv(tmp_path / "out.csv")
    assert table["step"].tolist() == [0, 1, 2, 3, 0, 1]
    # Nine other states have a weight of 1, and each use adds 1.
    expected = -np.log2([np.nan, 1 / 9, 2 / 10, 3 / 11, np.nan, 1 / 9])
    assert table["surprise"].to_numpy() == pytest.approx(expected, nan_ok=True)


@pytest.mark.parametrize(
    ("given", "message"),
    [({"epsilon": 0.5}, "shapes only the responses"), ({"model": "q_learning"}, "no partitions")],
)
def test_refusals(given, message):
    with pytest.raises(hp.InputError, match=message):
        regressors(TRIALS, BELL, **given)


def test_the_response_time_example_keeps_the_trials_with_a_goal():
    example = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "response_times.py"))
    table = example["add_predictors"](TRIALS, BELL)
    assert np.exp(table["log_trial"]).tolist() == pytest.approx([1, 2, 4])
    assert table[example["PREDICTORS"]].notna().all(axis=None)
