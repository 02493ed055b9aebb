"""The terms of the habit models, worked by hand, and people simulated from them."""

from math import log

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax

from hierarchy_ppl import InputError, ModelError, World, load_world
from hierarchy_ppl.design import Workers, design, rank_tests, recover
from hierarchy_ppl.fitting import fit, predict, simulate
from hierarchy_ppl.models.choice import habit
from hierarchy_ppl.studies import Schedule, Stage

# A square a-b-c-d with a tail c-e and a leaf at a. The diameter is 4, and x-y lies apart.
WORLD = World(nx.Graph(["ab", "ad", "af", "bc", "cd", "ce", "xy"]))
HISTORY = [
    ("a", "e", "afadcbcec"),  # 7 moves to the goal; with its loops erased, a d c e
    ("a", "e", "abce"),
    ("a", "e", "ad"),  # given up
    ("a", None, "af"),
    ("b", "e", "badce"),  # passes a
    ("a", "c", "abc"),
]
BY_HAND = {  # for the moves to b, d and f, on a next trial from a to e
    "shortest": [1, 1, 0],
    "is_goal": [0, 0, 0],
    "distance": [2, 2, 4],
    "task": [0.8, 1, 0.8**2],
    "state": [0.8**3 + 1, 0.8**2, 0.8**4 + 0.8],
    "chunk": [0.8, 0.8**2 + 1, 0],
    "cost": [log(3 / 4), 0, 0.8 * log(7 / 4)],
}


def table(rows, **columns):
    listed = [(start, goal, tuple(path)) for start, goal, path in rows]
    return pd.DataFrame(listed, columns=["start", "goal", "path"]).assign(participant=1, **columns)


def last_chances(trials, **options):
    moves = predict(WORLD, trials, **options)
    return moves[moves["trial"] == len(trials)].set_index("option")["probability"][list("bdf")]


def test_habit_is_its_formula_on_terms_worked_by_hand():
    weights = dict(zip(BY_HAND, [0.7, 1.1, -0.3, 0.5, -0.4, 0.9, -1.3], strict=True))
    parts = {name: weights[name] * np.array(BY_HAND[name]) for name in weights}
    outside = parts.pop("task") + parts.pop("state")
    inside = sum(parts.values()) + 0.2 * log(7 / 40) * np.array(BY_HAND["shortest"])
    trials, given = table([*HISTORY, ("a", "e", "af")]), weights | {"learning": 0.2, "gain": 0.4}
    found = last_chances(trials, model="habit", **given)
    assert found.tolist() == pytest.approx(softmax(np.exp(0.4) * inside + outside))

    planned = last_chances(trials, model="tomov", epsilon=1, alpha=2).to_numpy()
    found = last_chances(trials, model="habit_tomov", hierarchy=1.5, alpha=2, **given)
    assert found.tolist() == pytest.approx(
        softmax(np.exp(0.4) * (inside + 1.5 * planned) + outside)
    )


def with_columns(choices):
    return choices.logit(
        choices.columns["hurry"] * choices.terms["is_goal"] + choices.columns["lit"]
    )


def test_columns_give_a_number_for_each_trial_or_each_option():
    lit = {f"lit_{state}": [0.0, value] for state, value in zip("bdf", (1, 2, 3), strict=True)}
    trials = table([("a", "b", "ab"), ("a", "d", "ab")], Hurry=[9, 0.5], **lit)
    assert last_chances(trials, model=with_columns).tolist() == pytest.approx(softmax([1, 2.5, 3]))
    # fit turns each trial's options, and must turn these with them.
    first = softmax([9, 0, 0])[0]
    trials["path"] = [tuple("ab"), tuple("af")]
    result = fit(trials, WORLD, models=with_columns, checks=False)["with_columns"]
    assert result.elpd == pytest.approx(log(first) + log(softmax([1, 2.5, 3])[2]))
    for bad, message in [
        (trials.drop(columns="Hurry"), "no column 'hurry'"),
        (trials.drop(columns="lit_f"), "no column 'lit_f'"),
        (trials.assign(Hurry=[1, None]), "trial 2: .* hurry, which is empty"),
        (trials.assign(Hurry=["fast", 1]), "trial 1: .* hurry, which is 'fast'"),
    ]:
        with pytest.raises(InputError, match=message):
            predict(WORLD, bad, model=with_columns)


def test_refusals(tmp_path):
    trials = table(HISTORY)
    with pytest.raises(InputError, match="predicts move or moves"):
        fit(trials, WORLD, models=["flat", "habit"], response="route")
    for number, (constant, term, message) in enumerate(
        [
            ("", "recency", r"line 3: .*'recency' is not one of shortest"),
            ("VARYING = ['gian']", "task", "'gian', which is no parameter"),
            ("VARYING = 'gain'", "task", "VARYING must be a list"),
        ]
    ):
        path = tmp_path / f"own{number}.py"
        body = f"    return choices.logit(choices.terms[{term!r}])"
        path.write_text(f"THEORY = 'chance'; {constant}\ndef model(choices):\n{body}\n")
        with pytest.raises(ModelError, match=message):
            fit(trials, WORLD, models=path)


@pytest.mark.parametrize(
    "borrowing",
    [
        "from hierarchy_ppl.models.choice.habit_tomov import model",
        "import functools, hierarchy_ppl.models.choice.habit_tomov as shipped\n"
        "model = functools.partial(shipped.model)",
    ],
    ids=["imported", "partial"],
)
def test_a_file_that_borrows_its_model_still_sets_the_theory(borrowing, tmp_path):
    path, trials = tmp_path / "borrowed.py", table([*HISTORY, ("a", "e", "abce")])
    path.write_text(f"{borrowing}\nTHEORY = 'chance'\n")
    # A theory that favours no move adds nothing to habit.
    ours, plain = (last_chances(trials, model=model) for model in (path, "habit"))
    np.testing.assert_allclose(ours, plain)
    assert abs(last_chances(trials, model="habit_tomov") - plain).max() > 0.01


@pytest.mark.slow
def test_simulated_people_move_as_predicted_from_their_own_routes():
    world = World(nx.convert_node_labels_to_integers(nx.grid_2d_graph(3, 3)))
    schedule = Schedule(Stage([(0, 8, 12), (4, 8, 6), (1, 6, 6)]))
    values = habit.DEFAULTS | {"task": 0.6, "chunk": 0.5, "cost": -1.0}
    trials = simulate(world, schedule, 150, model="habit", **values)
    assert all(
        nx.is_path(world.graph, t.path) and t.path[-1] == t.goal for t in trials.itertuples()
    )
    moves = predict(world, trials, model="habit", **values)
    # The log likelihood ratio against a model without one memory has a known mean and variance.
    for memory in ("task", "state", "chunk", "cost"):
        other = predict(world, trials, model="habit", **values | {memory: 0.0})
        chance, ratio = moves["probability"], np.log(moves["probability"] / other["probability"])
        means = (chance * ratio).groupby([moves["participant"], moves["trial"]]).sum()
        error = np.sqrt((chance * ratio**2).sum() - (means**2).sum())
        assert abs(ratio[moves["chosen"]].sum() - means.sum()) < 4 * error
        assert memory == "state" or 2 * means.sum() > 8 * error  # so ignoring it would show


RING, TRAINING = load_world("subway10"), Stage([(1, 3, 8), (4, 6, 8), (10, 7, 8)])
MODELS = ["habit_tomov", "habit"]


@pytest.fixture(scope="module")
def ranked():
    return rank_tests(RING, Schedule(TRAINING), models=MODELS, schedules=2)


def with_tests(rows):
    return Schedule(TRAINING, Stage(rows[["start", "goal"]].to_numpy().tolist(), phase="test"))


@pytest.mark.slow
def test_design_finds_where_the_hierarchy_and_habit_part(ranked):
    options = {"models": MODELS, "against": "habit", "workers": Workers(processes=1)}
    found = design(RING, with_tests(ranked[:1]), schedules=20, **options)
    assert found["move"][0] == ranked["move"].iloc[0] and found["effect"][0] > 0.25
    none = design(RING, with_tests(ranked[:1]), schedules=20, hierarchy=0, **options)
    assert abs(none["effect"][0]) < 0.1


def recovered(ranked, datasets):
    truth = {"hierarchy": 2.0, "shortest": 1.0, "task": 0.2, "gain_sd": 0.5}
    held = {name: value for name, value in habit.DEFAULTS.items() if name not in truth}
    options = {"models": MODELS, "truth": truth, "chains": 2, "workers": Workers(processes=1)}
    return recover(RING, with_tests(ranked[:16]), 20, datasets=datasets, alpha=1, **options, **held)


@pytest.mark.slow
def test_recover_tells_the_hierarchy_from_habit_on_the_tests_that_design_found(ranked):
    found = recovered(ranked, 2)
    scores = found.fits.pivot(index=["model", "dataset"], columns="fitted", values="elpd")
    gains = scores["habit_tomov"] - scores["habit"]
    # A needless parameter gains about χ²₁ / 2 − 1 nats, which is under 4.5 in 999 of 1,000.
    assert gains["habit"].max() < 4.5 < gains["habit_tomov"].min()
    weights = found.estimates.query("parameter == 'hierarchy'")
    sds = (weights["high"] - weights["low"]) / 3.29
    assert (abs(weights["mean"] - 2.0) < 4 * sds).all() and sds.max() < 0.5
