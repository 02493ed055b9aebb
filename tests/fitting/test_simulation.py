"""The simulator against the likelihood, users' model files, and the tabulated likelihood."""

import json
from functools import partial
from pathlib import Path

import jax
import networkx as nx
import numpy as np
import pytest
from scipy import stats
from scipy.special import logit

from hierarchy_ppl import InputError, ModelError, World
from hierarchy_ppl.cli.main import main
from hierarchy_ppl.fitting import fit, predict, simulate
from hierarchy_ppl.fitting.candidates import Setting, find_candidates
from hierarchy_ppl.fitting.data.dataset import Dataset
from hierarchy_ppl.fitting.likelihood import rules, surfaces
from hierarchy_ppl.fitting.participants import tables
from hierarchy_ppl.fitting.sampling.estimation import MOST_TABLE_ERROR
from hierarchy_ppl.jobs.running import HERE
from hierarchy_ppl.readers import load_world, read_trials
from hierarchy_ppl.responses.lookup import find_responses
from hierarchy_ppl.studies import Schedule, Stage

WORLD = World(nx.Graph([(0, 1), (1, 2), (2, 3), (3, 4), (4, 0), (4, 5)]))
SCHEDULE = Schedule(Stage([(0, 2), (1, 2), (2, 0), (3, 4), (5, 3), (0, 3), (1, 4)], shuffle=False))
HEADER = "import jax.numpy as jnp, numpyro.distributions as dist\nfrom numpyro import sample\n"
SHARPENED = """
def model(choices):
    powers = (0.8 * choices.predicted() + 0.2 * choices.chance) ** sample("power", dist.Gamma(2, 1))
    return powers / powers.sum(axis=-1, keepdims=True)
"""


def assert_calibrated(table):
    """Each option of each trial is chosen as often as its probabilities say."""
    table = table.assign(variance=table["probability"] * (1 - table["probability"]))
    sums = table.groupby(["trial", "option"])[["chosen", "probability", "variance"]].sum()
    assert (np.abs(sums["chosen"] - sums["probability"]) <= 4 * sums["variance"] ** 0.5 + 1).all()


@pytest.mark.parametrize(
    "options",
    [
        {"model": "mixture", "alpha": 0.3, "weight": 0.7, "epsilon": 0.8},
        {"model": "association", "learning_rate": 5},
        {"model": "tomov", "response": "subgoal", "alpha": 4},
        {"model": "betweenness", "response": "bus_stop"},
    ],
)
def test_responses_have_the_likelihoods_probabilities(options):
    trials = simulate(WORLD, SCHEDULE, 300, **options)
    assert len(read_trials(trials, WORLD)[0]) == len(trials)
    assert_calibrated(predict(WORLD, trials, **options))


def test_whole_routes_have_the_likelihoods_probabilities():
    trials = simulate(WORLD, SCHEDULE, 300, alpha=0.5)
    assert all(path[-1] == goal for path, goal in zip(trials["path"], trials["goal"], strict=True))
    routes = predict(WORLD, trials, response="route", alpha=0.5).groupby(["trial", "option"])
    counts, chances = routes.size(), routes["probability"].first()
    tails = [
        side(counts - shift, 300, chances)
        for side, shift in ((stats.binom.cdf, 0), (stats.binom.sf, 1))
    ]
    assert np.minimum(*tails)[chances > 0.01].min() > 1e-4 and (chances > 0.01).sum() > 20


def test_participants_vary_as_in_partial_pooling():
    trials = simulate(WORLD, SCHEDULE, 300, model="flat", epsilon=0.7, epsilon_sd=1.2)
    own = trials.groupby("participant")["true_epsilon"].first()
    assert stats.kstest(logit(own), stats.norm(logit(0.7), 1.2).cdf).pvalue > 0.001
    table = predict(WORLD, trials, model="flat", epsilon=own.to_numpy())
    assert_calibrated(table[table["participant"].isin(own.index[own > 0.8])])


def test_each_condition_has_its_own_schedule_and_values():
    schedules = {"long": SCHEDULE, "short": Schedule(Stage([(0, 2, 7)]))}
    values = {"epsilon": {"short": 0.2, "long": 0.9}, "epsilon_sd": {"long": 0.5, "short": 0}}
    trials = simulate(WORLD, schedules, 600, model="flat", **values)
    assert trials["participant"].tolist() == np.repeat(np.arange(1, 601), 7).tolist()
    long, short = (rows for _, rows in trials.groupby("condition"))
    assert set(short["participant"]) == set(range(2, 601, 2)) and set(short["start"]) == {0}
    own = long.groupby("participant")["true_epsilon"].first()
    assert stats.kstest(logit(own), stats.norm(logit(0.9), 0.5).cdf).pvalue > 0.001
    assert_calibrated(predict(WORLD, long, model="flat", epsilon=own.to_numpy()))
    assert_calibrated(predict(WORLD, short, model="flat", epsilon=0.2))
    with pytest.raises(InputError, match=r"each condition \(long, short\)"):
        simulate(WORLD, schedules, 4, epsilon={"long": 0.5, "Short": 0.5})
    with pytest.raises(InputError, match="must stay in one"):
        simulate(WORLD, trials.assign(participant=1), epsilon=values["epsilon"])


def test_a_table_takes_settings_by_condition_beside_values_by_person():
    table = SCHEDULE.table(WORLD, 3).assign(condition=np.repeat(["a", "b", "a"], 7))
    given = {"learning_rate": {"a": 1, "b": 2}, "epsilon": [0.1, 0.2, 0.3]}
    trials = simulate(WORLD, table, model="association", **given)
    found = trials[["true_learning_rate", "true_epsilon"]].drop_duplicates().to_numpy()
    assert found.tolist() == [[1, 0.1], [2, 0.2], [1, 0.3]]


def test_routes_that_are_cut_short_have_the_likelihoods_probabilities():
    trials = simulate(WORLD, SCHEDULE, 300, alpha=0.5, max_moves=2)
    assert trials["path"].map(len).max() == 3
    routes = predict(WORLD, trials, response="route", alpha=0.5).groupby(["trial", "option"])
    counts, chances = routes.size(), routes["probability"].first()
    assert chances.groupby("trial").sum().tolist() == pytest.approx([1] * 7)
    assert stats.chisquare(counts, 300 * chances, ddof=6).pvalue > 0.001


def test_the_command_writes_what_fit_reads(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("tasks.csv").write_text("Start,Goal,Count\n1,3,4\n4,6,2\n")
    Path("test.csv").write_text("start,goal\n6,1\n")
    command = "simulate subway10 --tasks tasks.csv --test test.csv --random 2 --participants 3"
    command += " --model flat --set epsilon=1 --json"
    for ending in ("--out a.csv", "--out b.csv", "--out c.csv --seed 1"):
        assert main(f"{command} {ending}".split()) == 0
        assert json.loads(capsys.readouterr().out) == {"participants": 3, "trials": 27}
    assert Path("a.csv").read_text() == Path("b.csv").read_text() != Path("c.csv").read_text()
    world = load_world("subway10")
    result = fit("a.csv", world, models="flat", phases="test", epsilon=1, checks=False)
    assert result["flat"].elpd == pytest.approx(3 * np.log(0.5))
    assert main(f"{command} --set gamma=1 --out d.csv".split()) == 2
    assert not Path("d.csv").exists()


def test_a_users_file_decides_the_probabilities(tmp_path):
    path = tmp_path / "mine.py"
    path.write_text(HEADER + SHARPENED)
    trials = simulate(WORLD, SCHEDULE, 300, model=path, power=3.0)
    table = predict(WORLD, trials, model=path, power=3.0)
    assert_calibrated(table)
    cubes = predict(WORLD, trials, epsilon=0.8)["probability"] ** 3
    totals = cubes.groupby([table["participant"], table["trial"]]).transform("sum")
    np.testing.assert_allclose(table["probability"], cubes / totals, atol=1e-9)
    with pytest.raises(InputError, match="needs a value for power"):
        predict(WORLD, trials, model=path)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("return 2 * choices.flat", "sum to 1"),
        ("return choices.flat[0]", "of the shape of"),
        ("return choices.flat * undefined", "line 4: NameError"),
        ("return choices.softmax(1.0)", "needs subgoal or bus-stop answers"),
        ("return sample('kind', dist.Bernoulli(0.5))", "'kind' must be one continuous"),
    ],
)
def test_faults_in_a_users_file_are_named(tmp_path, body, message):
    path = tmp_path / "mine.py"
    path.write_text(f"{HEADER}def model(choices):\n    {body}\n")
    with pytest.raises(ModelError, match=message):
        predict(WORLD, SCHEDULE.table(WORLD, 1), model=path)


def test_the_spline_is_close_to_the_sum_over_trials():
    trials = simulate(WORLD, Schedule(Stage(random=120)), 3, model="mixture", epsilon=0.9)
    data = Dataset(WORLD, trials, find_responses("move"), np.ones(len(trials), bool), None)
    with jax.enable_x64():
        (candidate,) = find_candidates(["mixture"], Setting(WORLD, "auto", 200), "move", {})
        rule, direct = (
            candidate.rule,
            surfaces.Direct(*data.choices(partial(tables, candidate, HERE)), {}),
        )
        centre, scales = rules.extent(rules.prior_draws(rule, {}))
        points = np.random.default_rng(0).normal(centre, 1.5 * scales, (200, 3, 3))
        spline = surfaces.tabulate(rule, direct, centre, scales)
        tabulated, summed = (
            surfaces.log_likelihoods_at(rule, surface, points, np.arange(3))
            for surface in (spline, direct)
        )
    assert np.abs(tabulated - summed).max() < MOST_TABLE_ERROR and np.ptp(summed) > 20
    values = 1 / (1 + np.exp(-points[0]))
    given = {"epsilon": values[:, 0], "alpha": np.exp(points[0, :, 1]), "weight": values[:, 2]}
    chosen = predict(WORLD, trials, model="mixture", **given).query("chosen")
    expected = np.log(chosen["probability"]).groupby(chosen["participant"]).sum()
    np.testing.assert_allclose(summed[0], expected)


def test_the_command_takes_conditions(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("tasks.csv").write_text("start,goal,count\n1,5,3\n")
    command = (
        "simulate subway10 --condition a=tasks.csv --condition b=2 --condition a=1 --out t.csv"
    )
    command += " --participants 2 --model flat --max-moves 2 --set epsilon=0 --set a:epsilon=1"
    assert main(command.split()) == 0
    trials = read_trials("t.csv", load_world("subway10"))[0]
    assert trials.value_counts(["condition", "true_epsilon"]).to_dict() == {
        ("a", 1): 4,
        ("b", 0): 2,
    }
    assert trials["path"][:3].tolist() == [(1, 2, 3)] * 3
    assert main([*command.split(), "--set", "c:epsilon=1"]) == 2
    assert "each condition (a, b)" in capsys.readouterr().err
