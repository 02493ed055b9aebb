"""Several worlds, offered options, counts and several responses, against direct computation."""

import json
import os
from pathlib import Path

import jax
import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy.special import log_softmax, logsumexp
from scipy.stats import norm

import hierarchy_ppl as hp
from hierarchy_ppl.choices import with_alpha_table
from hierarchy_ppl.cli.main import main
from hierarchy_ppl.fitting import Choices, fit, load_fit, predict, simulate
from hierarchy_ppl.readers import read_trials

pytestmark = pytest.mark.filterwarnings("ignore::hierarchy_ppl.fitting.FitWarning")

GRAPHS = {"kite": nx.lollipop_graph(3, 2), "star": nx.star_graph(3), "line": nx.path_graph(4)}
WORLDS = {name: hp.World(graph) for name, graph in GRAPHS.items()}
COUNTS = {"kite": [3, 4, 12, 5, 0], "star": [14, 2, 3, 1], "line": [4, 6, 3, 5]}
STOPS = pd.DataFrame(
    [(name, state, n) for name, own in COUNTS.items() for state, n in enumerate(own)],
    columns=["world", "bus_stop", "count"],
)
BELL = hp.World(nx.barbell_graph(3, 0))


def log_likelihoods(betas):
    """(worlds, betas), for a softmax of log degree that is standardised over all three worlds."""
    scores = {n: np.log([d / (len(g) - 1) for _, d in g.degree]) for n, g in GRAPHS.items()}
    spread = np.concatenate(list(scores.values())).std()
    return np.array(
        [log_softmax(np.outer(betas, scores[n] / spread), axis=1) @ COUNTS[n] for n in GRAPHS]
    )


@pytest.mark.slow
@pytest.mark.parametrize("people", ["one for all worlds", "one for each"])
def test_held_out_worlds_match_quadrature(people, tmp_path):
    betas = np.linspace(-5, 5, 2001)
    each = log_likelihoods(betas)
    joint = norm.logpdf(betas, 0, 2) + each.sum(axis=0)
    table = STOPS.assign(participant="all" if "all" in people else STOPS["world"])
    given = {"response": "bus_stop", "pooling": "pooled", "held_out": "worlds", "draws": 1000}
    result = fit(table, WORLDS, models="degree", **given)
    model = result["degree"]
    mean = np.exp(joint - logsumexp(joint)) @ betas
    assert model.parameters.loc["beta", "mean"] == pytest.approx(mean, abs=0.02)
    expected = logsumexp(joint) - logsumexp(joint - each, axis=1)
    assert model.worlds.loc[list(GRAPHS), "elpd"].to_numpy() == pytest.approx(expected, abs=0.3)
    assert model.worlds["trials"].to_dict() == {name: sum(own) for name, own in COUNTS.items()}
    star = model.checks["choices"].query("world == 'star'")
    assert star["observed"].tolist() == [0.7, 0.1, 0.15, 0.05]
    result.save(tmp_path)
    again = load_fit(tmp_path)
    assert str(again) == str(result) and "62 bus stops" in str(again)
    assert {name: world.edges for name, world in again.world.items()} == {
        name: world.edges for name, world in WORLDS.items()
    }


def test_a_person_who_changes_world_learns_each_one_separately():
    worlds = {"bell": BELL, "ring": hp.World(nx.cycle_graph(6))}
    tasks = [(0, 2), (1, 4), (3, 5), (0, 1), (2, 5), (0, 3)]
    table = pd.DataFrame(tasks, columns=["start", "goal"]).assign(world=["bell", "ring"] * 3)
    table["trial"] = range(6)
    together = predict(worlds, table, alpha=2.0)
    assert together["trial"].is_monotonic_increasing
    for name, world in worlds.items():
        alone = predict(world, table[table["world"] == name], alpha=2.0)
        own = together.loc[together["world"] == name, "probability"]
        assert own.to_numpy() == pytest.approx(alone["probability"].to_numpy())


def test_the_prediction_is_renormalised_over_the_offered_options():
    world = hp.World(nx.wheel_graph(7))
    table = pd.DataFrame({"start": [2, 1], "goal": [3, 3]})
    whole = predict(world, table, epsilon=1.0, alpha=2.0).query("trial == 2")
    whole = whole.set_index("option")["probability"][[0, 6]]
    assert 0.1 < whole.sum() < 0.9
    limited = predict(world, table.assign(options=[(), (6, 0)]), epsilon=0.8, alpha=2.0)
    assert len(limited) == 5
    limited = limited.query("trial == 2").set_index("option")["probability"]
    assert limited.to_dict() == pytest.approx((0.8 * whole / whole.sum() + 0.1).to_dict())


@pytest.mark.parametrize("alpha", [0.01, 3.0, 100.0])
def test_the_table_in_alpha_is_close_to_the_sum_over_counts(alpha):
    rng = np.random.default_rng(0)
    log_mass, given = -rng.exponential(2, (2, 5, 40)), rng.dirichlet([1, 1, 1], (2, 5, 40))
    log_mass -= (np.arange(40) - 12) ** 2 / 6
    plain = Choices(given[:, :, 0], None, None, log_mass, given, None)
    tabled, predicted = with_alpha_table(plain), jax.vmap(lambda own: own.predicted(alpha))
    with jax.enable_x64():
        slow, fast = np.array(predicted(plain)), np.array(predicted(tabled))
        slope = jax.jacrev(lambda log, own: jax.vmap(lambda one: one.predicted(np.e**log))(own))
        slopes = [np.array(slope(np.log(alpha), own)) for own in (plain, tabled)]
    assert slopes[1] == pytest.approx(slopes[0], abs=0.02)
    assert tabled.by_alpha is not None and fast == pytest.approx(slow, abs=1e-3)


def test_options_that_the_model_rules_out_are_equally_likely():
    table = pd.DataFrame({"start": [2], "goal": [5], "options": [(0, 1)]})
    assert predict(BELL, table, model="flat", epsilon=1.0)["probability"].tolist() == [0.5, 0.5]


def test_habit_reads_the_terms_of_the_offered_options():
    table = pd.DataFrame({"start": [2], "goal": [5]})
    whole = predict(BELL, table, model="habit").set_index("option")["probability"][[1, 3]]
    limited = predict(BELL, table.assign(options=[(1, 3)]), model="habit")["probability"]
    assert limited.to_numpy() == pytest.approx((whole / whole.sum()).to_numpy())


@pytest.mark.parametrize("model", ["flat", "habit", "successor"])
def test_simulated_moves_keep_to_the_options(model):
    table = pd.DataFrame({"start": [2] * 30, "goal": 5, "options": [(0, 1)] * 30})
    assert {path[1] for path in simulate(BELL, table, model=model)["path"]} == {0, 1}


@pytest.mark.parametrize("model", ["solway", "tomov"])
def test_several_responses_add_up(model):
    rows = [("a", 0, 5, "0 2 3 5", 3), ("a", 4, 1, "4 5", None), ("b", 1, 4, "1 2", None)]
    trials = pd.DataFrame(rows, columns=["participant", "start", "goal", "path", "subgoal"])
    held = {"move": {"epsilon": 0.7}, "subgoal": {"beta": 0.5}}
    if model == "tomov":
        held = {kind: {"epsilon": 0.7, "alpha": 2.0} for kind in held}
    parts = [fit(trials, BELL, models=model, response=kind, **held[kind]) for kind in held]
    both = fit(trials, BELL, models=model, response=list(held), **held["move"] | held["subgoal"])
    assert both[model].elpd == pytest.approx(sum(part[model].elpd for part in parts))
    assert both.extent == "4 responses of 2 participants"


def test_the_command_takes_named_files(tmp_path, capsys):
    flags = []
    for name, graph in GRAPHS.items():
        nx.write_edgelist(graph, tmp_path / f"{name}.txt", data=False)
        flags += ["--world", f"{name}={tmp_path / name}.txt"]
    STOPS.to_csv(file := tmp_path / "stops.csv", index=False)
    run = ["fit", str(file), "--response=bus_stop", "--model=degree", "--set=beta=1", "--json"]
    assert main([*run, *flags, "--held-out=worlds", f"--out={tmp_path / 'out'}"]) == 0
    data = json.loads(capsys.readouterr().out)
    assert data["models"]["degree"]["elpd"] == pytest.approx(log_likelihoods([1.0]).sum())
    assert (data["worlds"], data["trials"], data["held_out"]) == (3, 62, "worlds")
    assert main([*run, *flags[:4]]) == 2
    assert "line 11: The world 'line' is not among those given" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"response": ["move", "route"]}, "each include the first move"),
        ({"response": ["move", "press"]}, "separate fits"),
        ({"response": "route"}, "Only some moves were offered"),
        ({"held_out": "worlds"}, "at least two"),
        ({"held_out": "graphs"}, "held_out is"),
    ],
)
def test_refusals(given, message):
    table = pd.DataFrame({"start": [2], "goal": [5], "path": ["2 3 5"], "options": ["1 3"]})
    with pytest.raises(hp.InputError, match=message):
        fit(table.assign(participant="a"), BELL, models="flat", **given)


def test_betweenness_on_the_teleport_choices_has_the_published_weight():
    folder = Path(os.environ.get("HIERARCHY_PPL_DATA", "absent"), "correa2023")
    if not folder.is_dir():
        pytest.skip("needs the data of Correa et al.")
    worlds = hp.readers.load_worlds(folder / "edges.csv")
    columns = {"bus_stop": "node", "phase": "probe"}
    trials, _ = read_trials(folder / "choices.csv", worlds, columns=columns)
    given = {"response": "bus_stop", "phases": "teleport", "checks": False, "beta": 0.579}
    elpd = fit(trials, worlds, models="betweenness", **given)["betweenness"].elpd
    assert 2 * (elpd + 806 * np.log(8)) == pytest.approx(307.3, abs=0.1)


def test_simulated_people_keep_their_own_parameters_in_every_world():
    worlds = {"bell": BELL, "ring": hp.World(nx.cycle_graph(5))}
    rows = [(person, name, 0, 2) for person in "ab" for name in list(worlds) * 20]
    table = pd.DataFrame(rows, columns=["participant", "world", "start", "goal"])
    trials = simulate(worlds, table, model="flat", epsilon=[1.0, 0.0])
    paths = trials.groupby(["participant", "world"])["path"].agg(set)
    assert paths["a"].tolist() == [{(0, 2)}, {(0, 1, 2)}] and paths["b"].map(len).min() > 1
