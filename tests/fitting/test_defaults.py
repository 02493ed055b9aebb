"""What `fit`, `predict` and `simulate` do when they are given no options."""

import warnings

import networkx as nx
import numpy as np
import numpyro
import numpyro.distributions as dist
import pandas as pd
import pytest
from quadrature import assert_mean
from scipy import stats
from scipy.special import logit

from hierarchy_ppl import InputError, World, infer, load_world
from hierarchy_ppl.fitting import FitWarning, fit, one_model, predict, simulate
from hierarchy_ppl.fitting.likelihood import surfaces
from hierarchy_ppl.fitting.sampling.approximation import Approximation
from hierarchy_ppl.fitting.sampling.estimation import Estimation
from hierarchy_ppl.jobs.running import HERE, Workers
from hierarchy_ppl.models.choice import habit
from hierarchy_ppl.studies import Schedule, Stage

RING = World(nx.cycle_graph(6))
TRAINING = Schedule(Stage([(0, 2, 6), (3, 5, 6)]), Stage([(1, 4, 3), (2, 5, 3), (0, 4, 2)]))
QUICK = {"checks": False, "held_out": False, "pooling": "pooled"}


def test_habit_is_not_credited_to_the_hierarchy():
    values = habit.DEFAULTS | {"gain": 0.0, "task": 1.5}
    trials = simulate(RING, TRAINING, 30, model="habit", **values)
    # Everything is held, so that nothing need be sampled.
    values |= {"epsilon": 0.6, "alpha": 1, "weight": 0.5, "hierarchy": 2}
    result = fit(trials, RING, checks=False, **values)
    assert list(result.models) == ["tomov", "flat", "mixture", "habit", "habit_tomov"]
    gain = result["habit_tomov"].elpd - result["habit"].elpd
    assert result.verdict.startswith(f"Beyond habit, the hierarchy adds {gain:.1f} ± ")
    assert "no clear gain" in result.verdict and result.best == "habit"
    routes = fit(trials, RING, response="route", checks=False, epsilon=0.6, alpha=1, weight=0.5)
    assert list(routes.models) == ["tomov", "flat", "mixture"]


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::hierarchy_ppl.fitting.FitWarning")
def test_a_rivals_temperature_is_fitted_unless_it_is_set():
    given = {"model": "successor", "epsilon": 0.95}
    trials = simulate(RING, Schedule(Stage(random=40)), 4, temperature=0.03, **given)
    found = fit(trials, RING, models="successor", epsilon=0.95, **QUICK)["successor"]
    walk = nx.to_numpy_array(RING.graph) / 2
    values, temperatures = 0.1 * np.linalg.inv(np.eye(6) - 0.9 * walk), np.arange(1e-4, 1, 1e-4)
    moves = [(path[1], 2 * path[0] - path[1], path[-1]) for path in trials["path"]]
    leads = np.array([values[made, goal] - values[other % 6, goal] for made, other, goal in moves])
    chances = 0.025 + 0.95 * stats.logistic.cdf(leads[:, None] / temperatures)
    prior = stats.norm.logpdf(logit(temperatures), -4, 2) - np.log(
        temperatures * (1 - temperatures)
    )
    assert_mean(found.samples["temperature"], temperatures, prior + np.log(chances).sum(axis=0))
    assert found.table_error < 0.02
    held = fit(trials, RING, models="successor", epsilon=0.95, temperature=0, **QUICK)
    assert not held["successor"].samples


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::hierarchy_ppl.fitting.FitWarning")
@pytest.mark.parametrize(("share", "is_kept"), [(0.5, True), (2.0, False)])
def test_a_table_is_kept_only_if_the_particles_err_more(share, is_kept, monkeypatch):
    of_particles = 0.2
    measured = Approximation(of_sampling=of_particles)
    monkeypatch.setattr(one_model, "approximation_errors", lambda *_: measured)
    monkeypatch.setattr(Estimation, "_largest_error", lambda _: share * of_particles)
    given = {"models": "tomov", "method": "particles", "particles": 10, "warmup": 0, "draws": 20}
    trials = simulate(RING, Schedule(Stage(random=5)), 1, model="flat")
    found = fit(trials, RING, alpha=1, **given, **QUICK)["tomov"]
    assert found.table_error == share * of_particles * is_kept


@pytest.mark.slow
def test_alpha_is_not_estimated_where_every_hierarchy_plans_alike():
    line = World(nx.path_graph(6))
    trials = simulate(line, Schedule(Stage([(1, 4, 10), (3, 0, 10)])), 3, model="flat")
    with pytest.warns(FitWarning, match="alpha, on which no scored response depends"):
        result = fit(trials, line, models="tomov", **QUICK)
    assert list(result["tomov"].samples) == ["epsilon"] and not result["tomov"].held
    assert "alpha ~" not in result.methods() and "alpha, which we did not est" in result.methods()


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::hierarchy_ppl.fitting.FitWarning")
def test_a_parameter_of_another_ones_prior_is_still_estimated():
    def nested(choices):
        pull = numpyro.sample("pull", dist.Normal(numpyro.sample("centre", dist.Normal()), 1.0))
        return choices.logit(pull * choices.flat)

    trials = simulate(RING, TRAINING, 2, model="flat")
    found = fit(trials, RING, models=nested, chains=2, draws=20, **QUICK)["nested"]
    assert set(found.samples) == {"centre", "pull"}


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::hierarchy_ppl.fitting.FitWarning")
def test_the_posterior_of_alpha_has_both_its_modes_beyond_a_twentieth_and_20():
    # Both extremes plan flat, as this person does, and a hundred nats lie between them.
    trials = simulate(RING, TRAINING, 1, model="flat", epsilon=1).assign(count=40)
    draws = np.log(
        fit(trials, RING, models="tomov", epsilon=0.99, **QUICK)["tomov"].samples["alpha"]
    )
    logs = np.linspace(-14, 14, 101)
    everyone = pd.concat(trials.assign(participant=number) for number in range(len(logs)))
    moves = predict(RING, everyone, epsilon=0.99, alpha=np.exp(logs)).query("chosen")
    terms = 40 * np.log(moves["probability"]).groupby(moves["participant"]).sum().to_numpy()
    assert_mean(draws, logs, terms + stats.norm.logpdf(logs, 0, 2))
    assert 0.6 < np.mean(draws > np.log(20)) < 0.95 and np.abs(draws).min() > np.log(20)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::hierarchy_ppl.fitting.FitWarning")
def test_the_memory_of_a_spline_does_not_grow_with_the_trials(monkeypatch):
    world, sizes, tabulate = load_world("subway9"), [], surfaces._coefficients

    def measured(*arguments):
        sizes.append(tabulate.lower(*arguments).compile().memory_analysis().temp_size_in_bytes)
        raise StopIteration

    monkeypatch.setattr(surfaces, "_coefficients", measured)
    trials = simulate(world, Schedule(Stage(random=505)), 1, model="flat")
    with pytest.raises(StopIteration):
        fit(trials, world, models="successor", free="discount", workers=HERE, **QUICK)
    assert sizes[0] < 500e6


def rewarded(scale):
    rows = [(0, 1, 9.0), (2, 1, 10.0), (1, 2, 8.0), (5, 4, 1.0), (4, 5, 0.5), (1, 4, None)]
    table = pd.DataFrame(rows, columns=["start", "goal", "reward"])
    return table.assign(participant=1, reward=scale * table["reward"])


def test_one_span_of_rewards_serves_all_participants_and_worlds():
    worlds = {"a": RING, "b": RING.replace(rewards=[(0, -4.0)])}
    parts = [rewarded(1).assign(world="a"), rewarded(3).assign(world="b", participant=2)]
    trials = simulate(worlds, pd.concat(parts))
    moves = predict(worlds, trials)
    assert trials.attrs["reward_span"] == moves.attrs["reward_span"] == (-4, 30)
    alone = predict(RING.replace(reward_span=(-4, 30)), rewarded(1))
    np.testing.assert_allclose(moves.query("world == 'a'")["probability"], alone["probability"])
    result = fit(trials, worlds, models="chance", checks=False)
    assert "Rewards span -4 to 30" in str(result) and "from -4 to 30" in result.methods()
    with pytest.raises(InputError, match="differ in reward_span"):
        predict(worlds | {"a": RING.replace(reward_span=(0, 1))}, trials)


SHARE = 0.5


def shared(choices):
    pull = numpyro.sample("pull", dist.Normal())
    return SHARE * choices.logit(pull * choices.flat) + (1 - SHARE) * choices.chance


def test_a_choice_model_is_compiled_again_when_what_it_reads_changes(monkeypatch):
    trials = pd.DataFrame({"participant": [1], "start": [0], "goal": [1], "path": [(0, 1)]})
    for share in (0.5, 0.9):
        monkeypatch.setitem(globals(), "SHARE", share)
        found = predict(RING, trials, model=shared, pull=50)["probability"][0]
        assert found == pytest.approx((1 + share) / 2)


def test_a_theory_is_set_up_again_when_the_data_that_it_reads_change(tmp_path):
    (tmp_path / "mine.py").write_text(
        "from pathlib import Path\nfrom hierarchy_ppl.rivals import Theory\n"
        "UP = float(Path(__file__).with_suffix('.txt').read_text())\n"
        "class Mine(Theory):\n    def next_move_probabilities(self, start, goal):\n"
        "        return {1: UP, 5: 1 - UP}\n"
    )
    keeping = Workers(processes=1, folder=tmp_path / "jobs")
    for share in (0.2, 0.7):
        (tmp_path / "mine.txt").write_text(str(share))
        trip = pd.DataFrame({"start": [0], "goal": [3]})
        found = predict(RING, trip, model=tmp_path / "mine.py", epsilon=1, workers=keeping)
        assert found["probability"][0] == pytest.approx(share)


COLOURED = """
from pathlib import Path
import numpy as np, numpyro
from hierarchy_ppl.distributions import ClusterFactor
from hierarchy_ppl.models import tomov

def model(world):
    cluster, red = tomov.model(world), np.loadtxt(Path(__file__).with_suffix(".txt"))
    score = lambda n, s, e: -s[0] * (n - s[0])
    numpyro.sample("red", ClusterFactor(world, cluster, score, states=red), obs=True)
    return cluster
"""


@pytest.mark.slow
def test_kept_jobs_of_a_generative_model_go_with_the_data_that_it_reads(tmp_path):
    path, keeping = tmp_path / "mine.py", Workers(processes=1, folder=tmp_path / "jobs")
    path.write_text(COLOURED)
    trip, found = pd.DataFrame({"start": [0], "goal": [3]}), []
    for red in ("1 1 1 1 0 0", "1 0 0 1 1 1"):  # mirror images
        path.with_suffix(".txt").write_text(red)
        found.append(predict(RING, trip, model=path, epsilon=1, workers=keeping)["probability"][0])
    assert found[0] > 0.6 and found[1] == pytest.approx(1 - found[0])


with warnings.catch_warnings(action="ignore"):
    # A two-way ring of five whose edge from 0 to 1 is one-way, and a dead end at 5.
    ARCS = nx.DiGraph([(0, 1), (1, 5), *nx.path_graph([1, 2, 3, 4, 0]).to_directed().edges])
    ONE_WAY = World(ARCS)


@pytest.mark.parametrize("model", ["tomov", "flat", "habit", "successor", "q_learning"])
def test_simulated_and_predicted_moves_keep_to_one_way_edges(model):
    trials = simulate(ONE_WAY, Schedule(Stage([(1, 0, 4), (0, 2, 4), (2, 5)])), 8, model=model)
    assert all(nx.is_path(ARCS, path) for path in trials["path"])
    moves = predict(ONE_WAY, trials, model=model)
    assert set(moves.query("start == 1")["option"]) == {2, 5}
    assert moves.groupby(["participant", "trial"])["probability"].sum().tolist() == pytest.approx(
        [1] * 72
    )


def test_a_fit_scores_lapses_and_shortest_paths_along_the_arcs():
    trip = pd.DataFrame({"participant": [1], "goal": [0], "path": [(1, 2, 3, 4, 0)]})
    # A lapsed route: a random first move, and three that each slip at a uniform rate.
    for response, lapse in (("move", 1 / 2), ("route", 1 / 2 * 15 / 32)):
        result = fit(trip, ONE_WAY, models="flat", response=response, epsilon=0.6)
        assert result["flat"].elpd == pytest.approx(np.log(0.6 + 0.4 * lapse))
    with pytest.raises(InputError, match="from 1 to 0"):
        predict(ONE_WAY, trip.assign(start=1, path=[(1, 0)]))
    with pytest.raises(InputError, match="No route leads from 5"):
        predict(ONE_WAY, trip.assign(start=5, path=None))


@pytest.mark.slow
def test_the_planner_is_a_setting():
    world = RING.replace(tasks=[(0, 1, 20), (2, 3, 20), (4, 5, 20)])
    trip = pd.DataFrame({"participant": [1], "start": [1], "goal": [2], "path": [(1, 0)]})
    given = {"alpha": 1, "epsilon": 1, "particles": 400}
    # Only a hierarchy that lacks the link between two adjacent clusters goes the long way round.
    assert predict(world, trip, **given)["probability"][0] == pytest.approx(0, abs=1e-9)
    away = predict(world, trip, sampled_links=True, **given)["probability"][0]
    posterior = infer(world, method="exact", draws=2_000)
    expected = posterior.first_step_probabilities(1, 2, sampled_links=True)[0]
    assert expected > 0.05 and abs(away - expected) < 4 * (expected / 400 + expected / 2_000) ** 0.5
    result = fit(trip, world, models="tomov", sampled_links=True, checks=False, **given)
    assert result["tomov"].elpd == pytest.approx(np.log(away))
    assert "over the sampled links" in result.methods()
    everyone = pd.concat([trip] * 400).assign(participant=range(400))
    paths = simulate(world, everyone, sampled_links=True, **given)["path"]
    assert abs(np.mean([path[1] == 0 for path in paths]) - away) < 4 * (away / 400) ** 0.5


def test_the_default_model_explains_the_worlds_features():
    world, trip = (
        RING.replace(features=dict(enumerate("aaaabb"))),
        pd.DataFrame({"start": [0], "goal": [3]}),
    )
    usual, named = (predict(world, trip, model=model) for model in (None, "tomov_features"))
    assert usual["probability"][0] == named["probability"][0] != pytest.approx(0.5, abs=0.01)
