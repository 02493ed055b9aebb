"""Presses and response times in a sequence: the likelihood, the learners and recovery."""

import json

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy import stats

import hierarchy_ppl as hp
from hierarchy_ppl.cli.main import main
from hierarchy_ppl.fitting import fit, predict, regressors, simulate
from hierarchy_ppl.inference import ParticleFilter
from hierarchy_ppl.readers import read_trials
from hierarchy_ppl.rivals import PartitionTheory
from hierarchy_ppl.studies import random_walks

BELL, SCHAPIRO = hp.World(nx.barbell_graph(3, 0)), hp.load_world("schapiro")
STEPS = pd.DataFrame(
    {"participant": "a", "state": [0, 2, 3, 2, 1], "press": [0, 0, 1, 0, 1]}
).assign(rt_first_ms=[900, 500, 700, None, 350])


class Halves(PartitionTheory):
    def partitions(self):
        return [[0, 0, 0, 1, 1, 1]], [1.0]


def save_as_jspsych(trials, folder):
    """One file for each person, with instructions first, and the space bar as the press."""
    for person, own in trials.groupby("participant"):
        records = [{"trial_type": "instructions", "rt": 4000}]
        for row in own.itertuples():
            pressed = {"response": " ", "rt": 700} if row.press else {"response": None, "rt": None}
            records.append(
                {"trial_type": "image-keyboard-response", "node": row.path[-1], **pressed}
            )
        for index, record in enumerate(records):
            record |= {"trial_index": index, "subject_id": f"p{person}"}
        (folder / f"p{person}.json").write_text(json.dumps(records))


def test_the_likelihood_of_presses_and_times():
    presses = np.log([0.7 + 0.3 * 0.8, 0.7 + 0.3 * 0.2, 0.3 * 0.8, 0.3 * 0.2]).sum()
    times, surprises, steps = np.array([500, 700, 350]), np.log2([2, 3, 3]), np.array([2, 3, 5])
    medians = 6.2 + 0.1 * (surprises - 2) - 0.05 * np.log(steps / 100)
    timed = np.sum(stats.t.logpdf(np.log(times), 5, medians, 0.3) - np.log(times))
    of_presses = {"epsilon": 0.7, "rate": 0.2}
    of_times = {"log_ms": 6.2, "slowing": 0.1, "practice": -0.05, "noise": 0.3}
    for response, held, expected in [
        ("press", of_presses, presses),
        ("rt", of_times, timed),
        (["press", "rt"], of_presses | of_times, presses + timed),
    ]:
        result = fit(STEPS, BELL, models=Halves, response=response, **held)
        assert result["Halves"].elpd == pytest.approx(expected)


def test_the_successor_representation_learns_by_temporal_differences():
    steps = pd.DataFrame({"participant": "a", "state": [0, 1, 0, 1]})
    table = regressors(steps, BELL, model="successor", discount=0.5, learning_rate=0.6)
    # After 0 → 1, M[0] is 0.7 / 6 everywhere, plus 0.3 on state 1.
    assert 2 ** -table["surprise"][3] == pytest.approx((0.7 / 6 + 0.3) / (5 * 0.7 / 6 + 0.3))


@pytest.mark.parametrize("model", ["successor", "schapiro"])
def test_rivals_come_to_feel_the_communities(model):
    (walk,) = random_walks(SCHAPIRO, 1, 1400)
    table = regressors(pd.DataFrame({"subject": "a", "state": walk}), SCHAPIRO, model=model)[700:]
    community = SCHAPIRO.graph.nodes(data="community")
    crosses = table["path"].map(lambda step: community[step[0]] != community[step[1]])
    assert stats.ttest_ind(table["boundary"][crosses], table["boundary"][~crosses]).statistic > 5
    assert table["surprise"].mean() < np.log2(14)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*is left out")  # four steps are too few to correlate
def test_tomov_walks_starts_from_the_states_alone_and_agrees_with_the_filter():
    def filtered(particles, seed):
        learner = ParticleFilter.from_states(BELL.nodes, **given, particles=particles, seed=seed)
        learner.observe_walk(STEPS["state"])
        return learner.table().rename(columns={"kl_update": "update", "boundary_after": "boundary"})

    given = {"model": "tomov_walks", "alpha": 2.0}
    table = regressors(STEPS, BELL, alpha=2.0, particles=50, seed=3)[1:]
    kept = [name for name in table.attrs["agreement"] if name not in table.attrs["left_out"]]
    runs = [filtered(table.attrs["particles"], seed)[kept].to_numpy() for seed in (6, 7)]
    assert table[kept].to_numpy() == pytest.approx(np.mean(runs, axis=0))
    assert table["surprise"][1] == pytest.approx(np.log2(5), abs=0.5)
    presses = predict(BELL, table, response="press", epsilon=1.0, particles=50, seed=3, **given)
    expected = filtered(50, 3)["boundary"].to_numpy()
    assert presses.query("option == True")["probability"].to_numpy() == pytest.approx(expected)


def test_simulated_times_have_the_models_distribution():
    given = {"log_ms": 6.0, "slowing": 0.0, "practice": 0.0, "noise": 0.3}
    times = simulate(BELL, 500, 4, model="flat", response="rt", **given)["rt_first_ms"].dropna()
    assert (
        len(times) == 2000 and stats.kstest(np.log(times), stats.t(5, 6.0, 0.3).cdf).pvalue > 1e-3
    )


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::hierarchy_ppl.InputWarning")
def test_a_study_saved_by_jspsych_gives_back_its_parameters(tmp_path):
    truth = {"epsilon": 0.7, "rate": 0.2}
    trials = simulate(SCHAPIRO, 200, 6, model="successor", response="press", **truth)
    save_as_jspsych(trials, tmp_path)
    read, _ = read_trials(tmp_path, SCHAPIRO, columns={"state": "node", "press": "response"})
    assert read["path"].tolist() == trials["path"].tolist()
    models = ["successor", "association"]
    result = fit(read, SCHAPIRO, models=models, response="press", pooling="pooled")
    assert result.comparison().index[0] == "successor"
    for name, value in truth.items():
        draws = result["successor"].samples[name]
        assert abs(draws.mean() - value) < 3.5 * draws.std() < 0.4


def test_the_command_simulates_a_sequence(tmp_path):
    run = ["simulate", "subway10", "--steps=5", "--participants=2", "--model=association"]
    assert main([*run, "--response=press,rt", f"--out={tmp_path / 'steps.csv'}"]) == 0
    world = hp.load_world("subway10")
    trials, _ = read_trials(tmp_path / "steps.csv", world)
    assert trials[["press", "rt_first_ms"]].count().tolist() == [10, 10]
    assert len(predict(world, trials, model="association", response="press")) == 20
    assert main([*run, f"--out={tmp_path / 'other.csv'}"]) == 2


@pytest.mark.parametrize(
    ("model", "response", "message"),
    [
        ("betweenness", "press", "sees no boundaries"),
        ("chance", "rt", "gives no response times"),
        ("habit", "press", "cannot score the response press"),
    ],
)
def test_refusals(model, response, message):
    with pytest.raises(hp.InputError, match=message):
        fit(STEPS, BELL, models=model, response=response)
