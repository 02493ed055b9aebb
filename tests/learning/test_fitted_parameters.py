"""A theory's own parameters, estimated from trials that are made here, without `simulate`."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax

from hierarchy_ppl import InputError, World
from hierarchy_ppl.fitting import fit, predict, simulate
from hierarchy_ppl.rivals import Theory
from hierarchy_ppl.studies import Schedule, Stage

RING = World(nx.cycle_graph(6))


class Delta(Theory):
    """Each move's value goes towards 1 when it is made, and the others' from there towards 0."""

    fitted = {"rate": (0, 1), "gain": (0, 6)}  # noqa: RUF012

    def setup(self, *, rate=0.5, gain=3.0):
        self.rate, self.gain = rate, gain

    def reset(self):
        self.values = np.zeros((6, 2))

    def update(self, trial):
        if trial.path:
            made = np.equal(list(self.world.graph[trial.start]), trial.path[1])
            self.values[trial.start] += self.rate * (made - self.values[trial.start])

    def next_move_probabilities(self, start, goal):
        chances = softmax(self.gain * self.values[start])
        return dict(zip(self.world.graph[start], chances, strict=True))


def delta_trials(rates, count, seed):
    """The trials, and each person's log likelihood as a function of the rate."""
    rng, rows, responses = np.random.default_rng(seed), [], []
    for person, rate in enumerate(rates):
        lead, sides = 0.0, []
        for _ in range(count):
            sides.append(1 if rng.random() < 1 / (1 + np.exp(-3 * lead)) else -1)
            lead += rate * (sides[-1] - lead)
            rows.append((person, 0, 3, (0, sides[-1] % 6)))
        responses.append(sides)

    def log_likelihoods(rate):
        leads, total = 0.0, 0.0
        for sides in np.transpose(responses):
            total = total - np.log1p(np.exp(-3 * leads * sides))
            leads = leads + rate * (sides - leads)
        return total

    return pd.DataFrame(rows, columns=["participant", "start", "goal", "path"]), log_likelihoods


@pytest.mark.slow
def test_a_learning_rate_has_the_posterior_that_quadrature_gives():
    trials, log_likelihoods = delta_trials([0.3] * 12, 40, seed=0)
    found = fit(trials, RING, models=Delta, free="rate", epsilon=1, pooling="pooled")["Delta"]
    rates = np.linspace(0.001, 0.999, 500)
    weights = softmax([log_likelihoods(rate).sum() for rate in rates])
    mean = weights @ rates
    spread = np.sqrt(weights @ (rates - mean) ** 2)
    assert found.converged and found.table_error < 0.05 and spread < 0.1
    assert found.samples["rate"].mean() == pytest.approx(mean, abs=4 * spread / 400**0.5)
    assert found.samples["rate"].std() == pytest.approx(spread, rel=4 / 800**0.5)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::hierarchy_ppl.fitting.FitWarning")
def test_each_person_can_have_their_own():
    trials, log_likelihoods = delta_trials([0.03, 0.8], 120, seed=1)
    quick = {"held_out": False, "checks": False, "epsilon": 1}
    found = fit(trials, RING, models=Delta, free="rate", pooling="individual", **quick)["Delta"]
    rates = np.linspace(0.001, 0.999, 500)
    weights = softmax([log_likelihoods(rate) for rate in rates], axis=0)
    spreads = np.sqrt(rates**2 @ weights - (rates @ weights) ** 2)
    assert (np.abs(found.individuals["mean"] - rates @ weights) < 4 * spreads / 400**0.5).all()

    moves = predict(RING, trials, model=Delta, rate=[0.1, 0.7], epsilon=1).query("chosen")
    ours = np.log(moves["probability"]).groupby(moves["participant"]).sum()
    np.testing.assert_allclose(ours, [log_likelihoods(0.1)[0], log_likelihoods(0.7)[1]])


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::hierarchy_ppl.fitting.FitWarning")
def test_two_parameters_are_interpolated_closely():
    trials, _ = delta_trials([0.3] * 2, 30, seed=2)
    quick = {"held_out": False, "checks": False, "pooling": "pooled", "chains": 2, "draws": 20}
    found = fit(trials, RING, models=Delta, free=["rate", "gain"], epsilon=1, **quick)["Delta"]
    assert 0 < found.table_error < 0.2 and list(found.parameters.index) == ["rate", "gain"]


@pytest.mark.slow
def test_simulated_people_learn_at_their_own_rates():
    schedule = Schedule(Stage([(0, 3, 30)]))
    trials = simulate(RING, schedule, 40, model=Delta, rate=0.1, rate_sd=3.0, epsilon=1)
    people = trials.assign(move=trials["path"].str[1]).groupby("participant")
    repeats = people["move"].apply(lambda moves: (moves.diff() == 0).mean())
    assert np.corrcoef(np.log(people["true_rate"].first()), repeats)[0, 1] > 0.5


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"models": Delta, "free": "rat"}, "'rat' cannot be made free.*: rate, gain"),
        ({"models": Delta, "free": "rate", "rate": 0.2}, "both free and set"),
        (
            {"models": "q_learning", "free": ["learning_rate", "discount", "temperature"]},
            "Set temperature",
        ),
        (
            {"models": type("Bad", (Delta,), {"fitted": {"rate": 1}}), "free": "rate"},
            "finite range",
        ),
    ],
)
def test_refusals(options, message):
    with pytest.raises(InputError, match=message):
        fit(delta_trials([0.3], 2, seed=0)[0], RING, **options)


class Steady(Theory):
    """Its parameters change nothing."""

    fitted = {"rate": (0, 1)}  # noqa: RUF012

    def setup(self, *, rate=0.5, style="plain"):
        pass

    def next_move_probabilities(self, start, goal):
        return dict.fromkeys(self.world.graph[start], 0.5)


@pytest.mark.filterwarnings("ignore::hierarchy_ppl.fitting.FitWarning")
def test_a_long_route_keeps_its_small_probability_and_a_setting_may_be_a_word():
    trials = pd.DataFrame([{"participant": "a", "goal": 3, "path": (*(0, 1) * 30, 2, 3)}])
    given = {"response": "route", "checks": False, "chains": 2, "draws": 20, "warmup": 20}
    found = fit(trials, RING, models=Steady, free="rate", epsilon=1, style="odd", **given)["Steady"]
    assert found.elpd == pytest.approx(61 * np.log(0.5))
    assert found.held == {"epsilon": 1.0, "style": "odd"}
