import math

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy import optimize, special, stats

import hierarchy_ppl as hp
from hierarchy_ppl import InputError, plots
from hierarchy_ppl import studies as st
from hierarchy_ppl.learning import belief
from hierarchy_ppl.models import tomov
from hierarchy_ppl.readers import read_trials
from hierarchy_ppl.reproduction import published_study
from hierarchy_ppl.rivals.baselines import Flat
from hierarchy_ppl.studies.findings import Finding, Published
from hierarchy_ppl.studies.mixed import mixed_slope
from hierarchy_ppl.studies.rules import Scores

RING = hp.World(nx.cycle_graph(6))
TO_ONE = st.FirstMove(0, 3, 1)
TASKS = [(0, 2, 2), (3, 4, 1)]


def single(condition, measure=None):
    return st.Study({"main": condition}, {"it": measure or st.Rate("main")})


def to_one(tasks):
    moves = hp.infer(RING.replace(tasks=tasks), draws=1).first_step_probabilities(0, 3)
    return 0.2 + 0.6 * moves[1]


def test_a_fixed_schedule_is_exact_with_a_binomial_range_and_power():
    schedule = st.Schedule(st.Stage(TASKS), st.Stage([(0, 5, 50)], phase="test"))
    found = single(st.Condition(RING, TO_ONE, 200, schedule=schedule)).run(schedules=3)["it"]
    rate, counts = to_one(TASKS), np.arange(201)
    assert (found.expected, found.error) == pytest.approx((rate, 0))
    assert (found.low, found.high) == pytest.approx(
        np.divide(stats.binom.interval(0.95, 200, rate), 200), abs=0.0051
    )
    is_significant = [stats.binomtest(count, 200).pvalue < 0.05 for count in counts]
    power = stats.binom.pmf(counts, 200, rate) @ is_significant
    assert 0.1 < power < 0.9
    assert found.power == pytest.approx(power, abs=4 * 0.005)


@pytest.mark.slow
def test_the_error_over_random_schedules_is_their_standard_error():
    rates = np.array([to_one([(a, b)]) for a in range(6) for b in range(6) if a != b])
    condition = st.Condition(RING, TO_ONE, 10, schedule=st.Schedule(st.Stage(random=1)))
    found = single(condition).run(schedules=150, runs=10)["it"]
    assert found.error == pytest.approx(rates.std() / 150**0.5, rel=0.4)
    assert abs(found.expected - rates.mean()) < 4 * found.error
    assert found == single(condition).run(schedules=150, runs=10)["it"]


def test_a_probe_sees_earlier_trials_and_probes_only():
    schedule = st.Schedule(st.Stage(TASKS, shuffle=False), probes={2: (0, 3), 4: (0, 3)})
    condition = st.Condition(RING, TO_ONE, 10, schedule=schedule)
    measures = {number: st.Rate(f"main probe {number}") for number in (1, 2)}
    found = st.Study({"main": condition}, measures).run(schedules=2, runs=10)
    assert found[1].expected == pytest.approx(to_one([(0, 2)]))
    assert found[2].expected == pytest.approx(to_one([(0, 2, 2), (0, 3)]))


def test_each_run_of_a_paired_condition_has_every_real_participant_once():
    rows = [("a", 0, 3, "0 1 2 3")] * 5 + [("b", 0, 3, "0 5 4 3")] * 5
    frame = pd.DataFrame(rows, columns=["participant", "start", "goal", "path"])
    study = single(st.Condition(RING, TO_ONE, read_trials(frame, RING)[0]))
    found = study.run(st.TheoryLearner("q_learning"), epsilon=1.0, runs=50)["it"]
    assert (found.expected, found.error, found.low, found.high) == (0.5, 0, 0.5, 0.5)


def test_rewards_are_drawn_for_each_participant():
    def rewards(rng):
        return [(int(rng.choice([1, 4], p=[0.8, 0.2])), 100.0)]

    condition = st.Condition(RING, st.RicherState(1, 4), 10, rewards=rewards)
    found = single(condition).run(st.TheoryLearner("successor"), epsilon=1.0, runs=10)["it"]
    assert 0 < found.error < 0.05
    assert abs(found.expected - 0.8) < 4 * found.error


@pytest.mark.slow
def test_the_other_ways_to_the_posterior_agree_with_enumeration(monkeypatch):
    study = single(st.Condition(RING.replace(tasks=TASKS), TO_ONE, 10))
    sampled = [study.run(st.PaperLearner(sweeps=300), schedules=600, runs=10)["it"]]
    monkeypatch.setattr(belief, "_MOST_LISTED", 10)
    sampled.append(study.run(runs=10)["it"])
    sampled.append(study.run(st.ModelLearner(method="mcmc"), runs=10)["it"])
    for found in sampled:
        assert 0 < found.error < 0.015
        assert abs(found.expected - to_one(TASKS)) < 4.5 * found.error
    mixed = study.run(st.ModelLearner(flat_share=0.75), runs=10)["it"]
    assert abs(mixed.expected - 0.25 * to_one(TASKS) - 0.75 * 0.5) < 4.5 * mixed.error


def test_a_learner_that_is_used_again_sees_an_edited_condition():
    chance, learner = [0.25], st.TheoryLearner("flat")
    study = single(st.Condition(RING, st.CustomChoice(lambda _: chance[0]), 10))
    for chance[0] in (0.25, 0.75):
        found = study.run(learner, epsilon=1.0, runs=10)["it"]
        assert found.expected == pytest.approx(chance[0])


def test_a_models_own_epsilon_reaches_it():
    def model(world, *, epsilon=1.0):
        return tomov.model(world, alpha=epsilon)

    study = single(st.Condition(RING.replace(tasks=[(1, 3, 2)]), TO_ONE, 10))
    learners = st.ModelLearner(model, epsilon=9.0), st.ModelLearner(alpha=9.0), st.ModelLearner()
    own, same, usual = (study.run(learner, runs=10)["it"].expected for learner in learners)
    assert own == pytest.approx(same) and own != pytest.approx(usual)


def watching(seen):
    """`tomov` with connected clusters, which notes the penalty that it is given."""

    def model(world, *, penalty=math.inf):
        seen.add(penalty)
        return tomov.model(world, penalty=min(penalty, 100.0))

    return model


def test_the_papers_penalty_is_for_its_own_studies_and_sampler():
    def penalties(study, kind, **parameters):
        study.run(kind(watching(seen := set()), **parameters), schedules=2, runs=2)
        return seen

    own, published = single(st.Condition(RING, TO_ONE, 10)), published_study("exp7")
    assert penalties(own, st.ModelLearner) == {math.inf}
    assert penalties(own, st.PaperLearner, sweeps=2) == {100}
    assert penalties(published, st.TheoryLearner) == {100}
    assert penalties(published, st.ModelLearner, penalty=7.0) == {7}


def test_one_span_of_rewards_serves_every_condition_and_participant():
    class Noting(Flat):
        def setup(self):
            super().setup()
            spans.add(tuple(self.world.reward_span))

    paid = pd.DataFrame({"participant": ["a"], "start": 0, "goal": 1, "path": "0 1", "reward": 900})
    conditions = {
        "fixed": st.Condition(RING.replace(rewards=[(1, 2.0)]), TO_ONE, 5),
        "drawn": st.Condition(RING, TO_ONE, 5, rewards=lambda rng: [(1, -rng.integers(1, 5))]),
        "real": st.Condition(RING, TO_ONE, read_trials(paid, RING)[0]),
    }
    study, spans = st.Study(conditions, {"it": st.Rate("fixed")}), set()
    study.run(st.TheoryLearner(Noting), schedules=4, runs=2)
    Published("", "", conditions, {"it": Finding(st.Rate("fixed"))}).only(["it"]).study.run(
        st.TheoryLearner(Noting), runs=2
    )
    assert spans == {(-4, 900)}
    spans.clear()
    published_study("exp7").run(st.TheoryLearner(Noting), runs=2)
    assert spans == {(0, 30)}
    assert st.PaperLearner().on(conditions["fixed"].world, 0).world.reward_span.tolist() == [0, 30]


def one_run(values, counts=1):
    return Scores(np.array([values]), np.broadcast_to(counts, (1, len(values))))


def test_the_tests_match_scipy():
    rng = np.random.default_rng(0)
    first, second = rng.binomial(1, 0.7, 40), rng.binomial(1, 0.4, 31)
    both = [one_run(first), one_run(second)]

    def outcome(measure, scores):
        return np.ravel(measure.outcome(scores, rng))[1:]

    table = [np.bincount(first), np.bincount(second)]
    expected = stats.chi2_contingency(table, correction=False)[:2]
    assert outcome(st.Difference("a", "b"), both) == pytest.approx(expected)
    expected = tuple(stats.ttest_ind(first, second))
    assert outcome(st.Difference("a", "b", test="t"), both) == pytest.approx(expected)
    expected = stats.binomtest(first.sum(), 40).pvalue
    assert outcome(st.Rate("a", comparisons=2), both)[1] == pytest.approx(2 * expected)
    expected = stats.binomtest(first.sum(), 40, 0.6, "greater").pvalue
    assert outcome(st.Rate("a", 0.6, test="right"), both)[1] == pytest.approx(expected)
    # With two options for every answer, the permutation test is the binomial one.
    permuted = one_run(second)._replace(by_options=np.tile([0, 1], (1, 31, 1)))
    expected = stats.binom.sf(second.sum() - 1, 31, 0.5)
    found = outcome(st.Rate("a", test="permutation"), [permuted])[1]
    assert found == pytest.approx(expected, abs=4 * (expected * (1 - expected) / 1000) ** 0.5)
    ours, theirs = rng.random((2, 5))
    measure = st.Correlation(dict(zip("abcde", theirs, strict=True)))
    expected = tuple(stats.pearsonr(ours, theirs))
    assert outcome(measure, [one_run([value]) for value in ours]) == pytest.approx(expected)


def test_the_mixed_slope_matches_a_plain_laplace_fit():
    rng, design = np.random.default_rng(1), np.column_stack([np.ones(4), np.arange(4.0)])
    effects = [-0.8, 0.5] + rng.normal(size=(300, 2)) * [1.2, 0.6]
    responses = rng.binomial(1, special.expit(effects @ design.T)).astype(float)
    patterns, counts = np.unique(responses, axis=0, return_counts=True)

    def loss(values):
        random, modes = design @ [[values[2], 0], values[3:]], np.zeros((len(patterns), 2))
        for _ in range(40):
            chances = special.expit(design @ values[:2] + modes @ random.T)
            curvature = np.eye(2) + np.einsum("ti,pt,tj->pij", random, chances - chances**2, random)
            pull = (patterns - chances) @ random - modes
            modes += 0.5 * np.linalg.solve(curvature, pull[..., None])[..., 0]
        fit = np.log(np.where(patterns, chances, 1 - chances)).sum(axis=1)
        return counts @ ((modes**2).sum(axis=1) / 2 + np.linalg.slogdet(curvature)[1] / 2 - fit)

    plain = optimize.minimize(loss, [0, 0, 1, 0, 0.5]).x
    assert abs(plain[2:]).max() > 0.5
    assert mixed_slope(responses)[0] == pytest.approx(plain[1], abs=2e-3)


def test_a_slope_survives_a_strong_effect_and_responses_that_never_vary():
    slope, error = mixed_slope(np.tile([0.1, 0.9], (100, 1)))
    assert (slope, error) == pytest.approx((2 * np.log(9), (2 / 9) ** 0.5), abs=1e-3)
    slope, error = mixed_slope(np.ones((20, 3)))
    assert not abs(slope / error) > 1


def test_a_table_of_predictions_can_be_drawn_beside_people():
    study = st.Study({"main": st.Condition(RING, TO_ONE, 10)}, {"$5 or $6": st.Rate("main")})
    table = st.prediction_table(study.run(runs=200)).assign(human=0.7)
    ax = plots.plot_comparison(table)
    ax.figure.canvas.draw()
    drawn = {line.get_label(): line.get_xdata().tolist() for line in ax.lines}
    assert drawn == {"people": [0.7], "expected": [pytest.approx(0.5)]}
    assert not ax.get_yticklabels()[0].get_parse_math()
    with pytest.raises(InputError, match="numbers"):
        plots.plot_comparison(table.assign(human="many"))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda main: single(main, st.Rate("mian")).run(), "It has: main"),
        (lambda main: single(main).run("tomov"), "ModelLearner"),
        (lambda main: single(main).run(epsilon=2), "epsilon"),
        (lambda main: single(main).run(runs=10**9), "limited"),
        (lambda main: single(main).run(st.ModelLearner(alhpa=2)), "no parameter 'alhpa'"),
        (lambda main: single(main, st.Rate("main", test="permutation")).run(), "no options"),
        (lambda main: st.Study([main], {"it": st.Rate("main")}), "dict"),
        (lambda main: st.Condition(RING, TO_ONE, 0), "participants"),
        (lambda main: st.Condition(RING, TO_ONE, 5, schedule=st.Stage()), "Schedule"),
        (lambda main: st.Rate("main", test="z"), "test must be"),
    ],
)
def test_bad_input_is_refused(call, message):
    with pytest.raises(InputError, match=message):
        call(st.Condition(RING, TO_ONE, 10))
