"""People who keep their hierarchy, against a Markov chain over every partition."""

import json
import pickle
import runpy
from itertools import product
from pathlib import Path

import jax
import networkx as nx
import numpy as np
import pandas as pd
import plain_people as plain
import pytest
from monte_carlo import MOST_ERRORS, errors
from plain_people import GRAPH, MIXED, chosen, table, task
from scipy.special import expit, softmax

import hierarchy_ppl as hp
from hierarchy_ppl import InputError, ModelError, World
from hierarchy_ppl.choices import Kept
from hierarchy_ppl.design import Workers, design, recover
from hierarchy_ppl.fitting import FitWarning, fit, load_fit, predict, regressors, simulate
from hierarchy_ppl.fitting.candidates import Setting, find_candidates
from hierarchy_ppl.fitting.data.sessions import sessions_of
from hierarchy_ppl.fitting.data.tables import answers_first, select, stack
from hierarchy_ppl.fitting.likelihood import inertia_grid
from hierarchy_ppl.fitting.likelihood.inertia import tilted
from hierarchy_ppl.fitting.participants import tables
from hierarchy_ppl.fitting.prediction import as_trials
from hierarchy_ppl.models.choice import habit
from hierarchy_ppl.plots import plot_hierarchy
from hierarchy_ppl.responses.lookup import find_responses
from hierarchy_ppl.studies import Schedule, Stage

EXAMPLES = Path(__file__).parents[2] / "examples"
WORLD, HERE = World(GRAPH), Workers(processes=1)
KINDS = ["moves", "match", "same", "waypoint"]
VALUES = {"epsilon": 0.7, "alpha": 2.5, "inertia": 0.8}


def truth(trials, responses=KINDS, epsilon=0.7, alpha=2.5, inertia=0.8):
    priors = [plain.ideal(GRAPH, trials[:number], alpha) for number in range(len(trials))]
    likelihoods = [
        [
            plain.lapsing(chances, epsilon)[:, place]
            for chances, place in plain.answers(GRAPH, trial)
        ]
        if plain.kind(trial) in responses
        else []
        for trial in trials
    ]
    return plain.chain(priors, likelihoods, inertia)


def together(posterior):
    return posterior.coclustering(sorted(posterior.world.nodes)).to_numpy()


def fitted(trials, world=WORLD, **given):
    given = {"models": "tomov", "response": KINDS, "checks": False, "workers": HERE} | given
    return fit(trials, world, **given)


@pytest.mark.slow
def test_the_reference_values(reference_data):
    reference = json.loads((reference_data / "kept_reference.json").read_text())
    world, trials = World(nx.Graph(reference["edges"])), table(reference["trials"])
    for case in reference["cases"]:
        given = {"response": ["move", "match"], "inertia": case["inertia"]}
        given |= {name: reference[name] for name in ("alpha", "epsilon")}
        found = chosen(predict(world, trials, **given))
        assert found == pytest.approx(case["probabilities"], abs=1e-6)
        own = fitted(trials, world, **given)["tomov"].posterior_of("p0")
        assert together(own) == pytest.approx(np.array(case["coclustering"]), abs=1e-6)


@pytest.mark.parametrize("responses", [KINDS, ["moves"], ["same"]], ids="+".join)
def test_each_answer_given_the_earlier_ones(responses):
    """Rows of other kinds are chances to redraw, and the moves of a route share one hierarchy."""
    people, inertias = [MIXED, MIXED[::-1], MIXED[2:9]], [0.8, 1.0, 0.3]
    given = VALUES | {"inertia": inertias, "response": responses}
    expected = [truth(t, responses, inertia=i)[0] for t, i in zip(people, inertias, strict=True)]
    assert chosen(predict(WORLD, table(*people), **given)) == pytest.approx(
        np.concatenate(expected), abs=1e-6
    )


def test_with_no_inertia_a_lapse_rule_is_as_without():
    given = {"response": ["move", *KINDS[1:]], "model": "mixture", "alpha": 0.3}
    without = predict(WORLD, table(MIXED), **given)["probability"]
    assert np.allclose(predict(WORLD, table(MIXED), inertia=0, **given)["probability"], without)


def test_a_softmax_sees_one_hierarchy_at_a_time():
    tasks = [trial for trial in MIXED if "path" in trial]
    habits = predict(WORLD, table(tasks), model="habit", response="moves")
    habits = iter(habits.groupby(["trial", "move"]))
    likelihoods = []
    for trial in tasks:
        likelihoods.append([])
        for (chances, place), (_, own) in zip(plain.answers(GRAPH, trial), habits, strict=False):
            logs = np.log(own.set_index("option")["probability"][list(GRAPH[own["state"].iloc[0]])])
            likelihoods[-1].append(softmax(logs.to_numpy() + 1.5 * chances, axis=1)[:, place])
    priors = [plain.ideal(GRAPH, tasks[:number], 0.4) for number in range(len(tasks))]
    given = habit.DEFAULTS | {"hierarchy": 1.5, "alpha": 0.4, "inertia": 0.9}
    found = predict(WORLD, table(tasks), model="habit_tomov", response="moves", **given)
    assert chosen(found) == pytest.approx(plain.chain(priors, likelihoods, 0.9)[0], abs=1e-6)


def test_the_compiled_grid_has_the_same_likelihoods():
    responses, trials = find_responses(KINDS[:2]), as_trials(WORLD, table(MIXED))
    [session] = sessions_of(WORLD, trials, responses, np.ones(len(trials), bool))
    axes = np.array([[-2.0, 0.5, 5.0], [-1.0, 0.3, 3.0], [-3.0, 0.0, 1.0]])
    with jax.enable_x64():
        [model] = find_candidates("tomov", Setting(WORLD, free=("inertia",)), responses, {})
        choices, is_real = stack(tables(model, HERE, [session], trials))
        answers = np.zeros(is_real.shape, int)
        answers[is_real] = session.answers
        own = select(answers_first(choices, answers), 0)
        found = inertia_grid.log_likelihoods(model.rule, {}, own, axes)
    assert model.rule.free == ("inertia", "epsilon", "alpha")
    expected = [
        np.log(truth(MIXED, KINDS[:2], expit(epsilon), np.exp(alpha), expit(inertia))[0]).sum()
        for inertia, epsilon, alpha in product(*axes)
    ]
    assert found.ravel() == pytest.approx(expected, abs=1e-5)


@pytest.fixture(scope="module")
def result():
    return fitted(table(MIXED, MIXED[::-1][:8]), **VALUES)


def assert_smoothed(model, trial):
    expected = plain.coclustering(GRAPH, truth(MIXED)[1][(trial or 0) - 1])
    assert together(model.posterior_of("p0", trial)) == pytest.approx(expected, abs=1e-6)


@pytest.mark.slow
def test_a_persons_hierarchy_on_any_trial(result):
    for trial in (None, 1, 4, 6):
        assert_smoothed(result["tomov"], trial)
    shorter = plain.coclustering(GRAPH, truth(MIXED[::-1][:8])[1][-1])
    assert together(result["tomov"].posterior_of("p1")) == pytest.approx(shorter, abs=1e-6)
    ideal = plain.coclustering(GRAPH, plain.ideal(GRAPH, MIXED[:3], 2.5))
    found = together(result["tomov"].posterior_of("p0", 4, ideal=True))
    assert found == pytest.approx(ideal, abs=1e-6)


@pytest.mark.slow
def test_a_persons_hierarchy_on_a_trial_that_is_not_scored():
    model = fitted(table(MIXED), response="same", **VALUES)["tomov"]
    for trial in (2, 7, 11):
        expected = plain.coclustering(GRAPH, truth(MIXED, ["same"])[1][trial - 1])
        assert together(model.posterior_of("p0", trial)) == pytest.approx(expected, abs=1e-6)


def test_it_survives_saving_and_pickling(result, tmp_path):
    result.save(tmp_path / "fit.nc")
    copies = [load_fit(tmp_path / "fit.nc")["tomov"], pickle.loads(pickle.dumps(result))["tomov"]]
    for model, trial in product([*copies, pickle.loads(pickle.dumps(result["tomov"]))], (None, 4)):
        assert_smoothed(model, trial)
        pd.testing.assert_frame_equal(model.hierarchies(), result["tomov"].hierarchies())


def test_it_is_an_ordinary_posterior(result, tmp_path):
    own, weights = result["tomov"].posterior_of("p0"), truth(MIXED)[1][-1]
    [(chances, place)] = plain.answers(GRAPH, task(0, 5, goal=3))
    assert own.first_step_probabilities(0, 3)[5] == pytest.approx(weights @ chances[:, place])
    assert hp.plan(own.point_estimate(), 0, 3).path[-1] == hp.plan(own.sample(), 0, 3).path[-1] == 3
    assert own.given(together=[(0, 1)]).coclustering().loc[0, 1] == pytest.approx(1)
    assert "bits" in own.diagnostics.verdict and own.modes()
    plot_hierarchy(own)
    own.explore().save(tmp_path)
    own.save(tmp_path / "own.nc")
    assert together(hp.load(tmp_path / "own.nc")) == pytest.approx(together(own))


def test_each_world_has_a_hierarchy_of_its_own():
    worlds = {"first": WORLD, "second": WORLD, "line": World(nx.path_graph(4))}
    both = zip(MIXED, MIXED[::-1], strict=True)
    rows = [[t | {"world": "first"}, u | {"world": "second"}] for t, u in both]
    line = {"cue": 1, "target": 2, "answer": "no", "world": "line"}
    trials = table([row for pair in rows for row in pair], [line])
    (first, _), (second, smoothed) = truth(MIXED), truth(MIXED[::-1])
    found = predict(worlds, trials, response=KINDS, **VALUES)
    assert chosen(found.query("world == 'second'")) == pytest.approx(second, abs=1e-6)
    model = fitted(trials, worlds, **VALUES)["tomov"]
    score = model.participants["elpd"]["p0"]
    assert score == pytest.approx(np.log([*first, *second]).sum(), abs=1e-5)
    expected = plain.coclustering(GRAPH, smoothed[-1])
    assert together(model.posterior_of("p0")) == pytest.approx(expected, abs=1e-6)
    assert model.posterior_of("p1").world.num_states == 4


@pytest.mark.slow
@pytest.mark.parametrize("response", ["move", "moves"])
def test_simulated_people_answer_as_predicted(response):
    """The log likelihood ratio against another inertia has a known mean, given earlier answers."""
    asked = [{"start": 0, "goal": 3}, {"cue": 1, "target": 3}, {"start": 2, "goal": 5}] * 4
    responses, given = [response, "same"], {"epsilon": 0.9, "alpha": 3.0, "workers": HERE}
    people = 60 if response == "moves" else 150
    trials = simulate(WORLD, table(*[asked] * people), response=responses, inertia=0.8, **given)
    own, other = (
        predict(WORLD, trials, response=responses, inertia=inertia, **given) for inertia in (0.8, 0)
    )
    ratios = np.log(own["probability"] / other["probability"])
    surplus, gaps = (
        (ratios * (own["chosen"] - each["probability"])).groupby(own["participant"]).sum()
        for each in (own, other)
    )
    assert errors(surplus, 0.0) < MOST_ERRORS
    assert gaps.mean() > 3 * gaps.sem()  # so a fresh draw on each trial would show


TEST = Schedule(Stage([(0, 2, 3), (3, 5, 3)]), Stage([(0, 3)], phase="test"))


def test_design_sees_a_hierarchy_that_lags():
    found = design(WORLD, TEST, models="tomov", schedules=2, workers=HERE, epsilon=1, inertia=1)
    [(chances, place)] = plain.answers(GRAPH, task(0, found["move"][0], goal=3))
    assert found["expected"][0] == pytest.approx(plain.ideal(GRAPH, []) @ chances[:, place])


@pytest.mark.slow
def test_recover_estimates_each_persons_inertia():
    asked = table([{"cue": cue, "target": (cue + 1) % 6} for cue in (0, 2, 4)] * 12)
    given = {"models": "tomov", "response": "same", "free": "inertia", "epsilon": 0.95, "alpha": 3}
    given |= {"truth": {"inertia": 0.9, "inertia_sd": 0.5}, "chains": 2, "workers": HERE}
    found = recover(WORLD, asked, 20, datasets=1, **given).estimates.set_index("parameter")
    mean, low, high = found.loc["inertia", ["mean", "low", "high"]]
    assert abs(mean - 0.9) < 4 * (high - low) / 3.29 < 0.15


ODD = EXAMPLES / "responses" / "odd_one_out.py"
WALK = [task(*step) | {"goal": None} for step in [(0, 1), (1, 2), (2, 3), (3, 1), (1, 0)]]


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::UserWarning")  # of slow or sampled posteriors
@pytest.mark.parametrize(
    ("before", "given"),
    [
        (WALK, {"model": "tomov_walks"}),
        (WALK, {"model": "tomov"}),
        (MIXED[:1], {"model": "tomov", "sampled_links": True}),
        ([], {"model": "tomov_nested"}),
        ([], {"model": EXAMPLES / "models" / "cluster_densities.py"}),
    ],
    ids=["walks", "informed", "links", "nested", "file"],
)
def test_any_generative_model_and_response(before, given):
    """Who never lapses nor redraws gives the same answer again."""
    asked = {"options": (0, 1, 4), "choice": 4}
    trials = table([*before, asked, asked | {"options": (0, 4, 1)}])
    given = given | {"response": ODD, "epsilon": 1.0, "inertia": 1.0}
    given |= {"alpha": 1.0} if isinstance(given["model"], str) else {}  # the file has none
    first, second = chosen(predict(WORLD, trials, **given))
    model, odd = given.pop("model"), runpy.run_path(ODD)["OddOneOut"]()
    [own] = fitted(trials, models=model, **given).models.values()
    assert own.elpd == pytest.approx(np.log(first * second))
    labels, weights = own.posterior_of("p0", ideal=not before).partitions()
    hierarchies = (hp.Hierarchy(WORLD, dict(zip(WORLD.nodes, row, strict=True))) for row in labels)
    shares = np.array([odd.probabilities(each, asked).get(4, 0.0) for each in hierarchies])
    if before:
        assert shares[weights > 1e-9].min() > 0 and second > first
    else:
        assert (first, first * second) == pytest.approx(
            weights @ np.c_[shares, shares**2], abs=0.01
        )


@pytest.mark.slow
def test_refusals(result):
    trials, worlds = table(MIXED), {"a": WORLD, "b": WORLD}
    for given, message in [
        ({"model": "flat"}, "'inertia' is not a parameter of flat"),
        ({"inertia": 1.5}, "inertia = 1.5 is outside"),
        ({"response": "richer"}, "richer depends on the whole belief"),
    ]:
        asked = table([{"options": (2, 5)}]) if "response" in given else trials
        with pytest.raises(InputError, match=message):
            predict(WORLD, asked, **{"inertia": 0.5} | given)
    with pytest.raises(InputError, match="is outside the range"):
        simulate(WORLD, trials, inertia=1.5)
    with pytest.raises(InputError, match="Leave out inertia or carry_over"):
        predict(worlds, trials.assign(world="a"), inertia=0.5, carry_over=True)
    with pytest.raises(InputError, match="With inertia, retention cannot be free"):
        fitted(trials, free=["inertia", "retention"])
    with pytest.raises(InputError, match="Only a generative model"):
        fitted(trials, models="flat", free="inertia")
    with pytest.raises(InputError, match="give questions with the columns cue and options"):
        simulate(WORLD, TEST, 2, response="match", inertia=0.5)
    with pytest.raises(InputError, match="a row of its own"):
        fitted(trials.assign(count=2), **VALUES)
    with pytest.raises(InputError, match="inertia shapes only the responses"):
        regressors(trials, WORLD, inertia=0.5)
    with pytest.raises(ModelError, match="alpha must be one number"):
        predict(
            WORLD, trials, model=lambda choices: choices.predicted(1 + choices.practice), inertia=1
        )
    with pytest.raises(InputError, match="No participant 'p7'"):
        result["tomov"].posterior_of("p7")
    with pytest.raises(InputError, match="has no trial 12"):
        result["tomov"].posterior_of("p0", 12)
    without = fitted(trials, models=["tomov", "flat"], epsilon=0.7, alpha=2.5)
    with pytest.raises(InputError, match="flat has no generative model"):
        without["flat"].posterior_of("p0")
    with pytest.warns(FitWarning, match="Without inertia"):
        without["tomov"].posterior_of("p0")


def test_a_shorter_sessions_padding_leaves_the_gradient_finite():
    kept = Kept(*[None] * 5, np.array([[0.5, 0.5], [0.0, 0.0]]), np.array([0.0, 1.0]), None)
    with jax.enable_x64():
        slope = jax.grad(lambda alpha: tilted(kept, alpha)[:, 1].sum())(1.0)
    assert slope == pytest.approx(0.25)
