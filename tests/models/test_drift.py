"""`tomov_drift` against one multivariate normal over all the rewards."""

import json

import jax
import networkx as nx
import numpy as np
import pytest
from monte_carlo import MOST_ERRORS, errors, label_free
from reference_cases import assert_both_methods_match, reference_case
from scipy import stats
from scipy.special import logsumexp, softmax

import hierarchy_ppl as hp
from hierarchy_ppl import distributions as hd
from hierarchy_ppl.cli.main import main
from hierarchy_ppl.inference import ParticleFilter

pytestmark = pytest.mark.filterwarnings("error::hierarchy_ppl.InputWarning")
PATH = nx.path_graph(4)
SCALES = {"theta_mean": 3.0, "theta_sd": 7.0, "mu_sd": 2.0, "reward_sd": 1.5}
# Both have repeats, unequal gaps, times out of order and a state with no reward.
OWN_TIMES = [(0, 9, 4), (1, 8, 4.5), (3, -4, 1), (0, 11, 4), (1, -2, 9), (0, 1, 1), (3, 6, 10)]
SHARED_TIMES = [
    (state, value + shift, time)
    for state, shift in ((3, -6), (0, 0), (1, 1))
    for value, time in ((9, 4), (-5, 1.5), (12 - state, 4), (2 * state, 9))
]
WORLDS = {"own": hp.World(PATH, rewards=OWN_TIMES), "shared": hp.World(PATH, rewards=SHARED_TIMES)}


def covariance(first, second, labels, rho):
    """Of the means at two lists of (state, time)."""
    (a, s), (b, t) = (map(np.array, zip(*each, strict=True)) for each in (first, second))
    variance = 7.0**2 * (labels[a][:, None] == labels[b]) + 2.0**2 * (a[:, None] == b)
    return rho ** np.abs(s[:, None] - t) * variance


def by_hand(world, labels, rho, times=(0.0,)):
    """The rewards' log likelihood, and the expected rewards as (times, states)."""
    states, values = zip(*world.rewards, strict=True)
    seen = list(zip(states, world.reward_times, strict=True))
    whole = covariance(seen, seen, labels, rho) + 1.5**2 * np.eye(len(seen))
    asked = [(state, time) for time in times for state in PATH]
    means = covariance(asked, seen, labels, rho) @ np.linalg.solve(whole, np.subtract(values, 3))
    return stats.multivariate_normal([3] * len(seen), whole).logpdf(values), 3 + means.reshape(
        -1, 4
    )


def summed_by_hand(world, rhos, times):
    """The evidence, and the posterior means of the partition, of rho and of the rewards."""
    graph = hp.infer(hp.World(PATH), method="exact", penalty=1.0, draws=1)
    labels, weights = graph.partitions()
    found = [[by_hand(world, row, rho, times) for rho in rhos] for row in labels]
    scores, means = (np.array([[each[k] for each in row] for row in found]) for k in (0, 1))
    scores += np.log(weights / len(rhos))[:, None] + graph.log_evidence
    joint = softmax(scores)
    of_sites = [*joint.sum(axis=1) @ label_free(labels), joint.sum(axis=0) @ rhos]
    return logsumexp(scores), of_sites, np.tensordot(joint, means, 2)


@pytest.mark.parametrize("kind", WORLDS)
def test_the_score_is_a_multivariate_normal(kind):
    labels = np.array([0, 0, 1, 0])
    with jax.enable_x64():
        score = jax.jit(
            lambda rho: hd.DriftingRewards(WORLDS[kind], labels, rho, **SCALES).log_prob(True)
        )
        for rho in (0.0, 0.3, 0.999, 1.0):
            assert score(rho) == pytest.approx(by_hand(WORLDS[kind], labels, rho)[0], abs=1e-5)


@pytest.mark.parametrize("kind", WORLDS)
def test_the_exact_posterior_and_the_rewards_over_time(kind, tmp_path):
    times = [-1.0, 4.0, 6.5, 12.0]
    evidence, _, means = summed_by_hand(WORLDS[kind], [0.7], times)
    settings = {"persistence": 0.7, "penalty": 1.0, "draws": 2, **SCALES}
    posterior = hp.infer(WORLDS[kind], model="tomov_drift", method="exact", **settings)
    assert posterior.log_evidence == pytest.approx(evidence, abs=1e-7)
    posterior.save(tmp_path)
    np.testing.assert_allclose(hp.load(tmp_path).rewards_over_time(times), means, atol=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize("kind", WORLDS)
def test_a_learned_persistence_matches_quadrature(kind):
    _, expected, means = summed_by_hand(WORLDS[kind], (np.arange(100) + 0.5) / 100, [6.5])
    posterior = hp.infer(WORLDS[kind], model="tomov_drift", penalty=1.0, draws=2_000, **SCALES)
    labels, rho = (np.concatenate(posterior.samples[name]) for name in ("cluster", "persistence"))
    assert errors(np.column_stack([label_free(labels), rho]), expected).max() < MOST_ERRORS
    each = [by_hand(WORLDS[kind], labels[n], rho[n], [6.5])[1] for n in range(0, len(rho), 40)]
    miss = np.abs(posterior.rewards_over_time(6.5).to_numpy() - means)
    assert (miss < MOST_ERRORS * np.std(each, axis=0) / np.sqrt(400)).all()


def test_a_persistence_of_one_is_tomov():
    world = WORLDS["own"].replace(tasks=[(0, 1, 3)])
    still = hp.infer(world, model="tomov_drift", persistence=1, draws=1, alpha=2.0, **SCALES)
    plain = hp.infer(world, model="tomov", draws=1, alpha=2.0, **SCALES)
    assert still.log_evidence == pytest.approx(plain.log_evidence, abs=1e-8)
    np.testing.assert_allclose(still.coclustering(), plain.coclustering(), atol=1e-7)
    np.testing.assert_allclose(still.state_rewards(), plain.state_rewards(), atol=1e-5)
    with pytest.raises(hp.InputError, match="No reward drifts"):
        plain.rewards_over_time()


@pytest.mark.parametrize(
    ("rewards", "parameters", "message"),
    [
        ([(0, 1.0, 1), (1, 2.0)], {}, "Reward 2 has no time"),
        ([(time % 2, 1.0, time) for time in range(251)], {}, "limited to 250 distinct times"),
        ([(0, 1.0, time) for time in range(1_001)], {}, "these have 1,001"),
        (OWN_TIMES, {"persistence": 1.2}, "persistence must be from 0 to 1"),
        (OWN_TIMES, {"mu_sd": 0}, "mu_sd must be a positive number"),
    ],
)
def test_bad_input_is_refused(rewards, parameters, message):
    with pytest.raises(hp.InputError, match=message):
        hp.infer(hp.World(PATH, rewards=rewards), model="tomov_drift", **parameters)


def test_rewards_without_times_are_pointed_out():
    with pytest.warns(hp.InputWarning, match="No reward has a time"):
        hp.infer(hp.World(PATH, rewards={0: 3.0}), model="tomov_drift", draws=1)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
def test_the_filter_adds_no_untimed_reward_to_drifting_ones():
    learner = ParticleFilter(WORLDS["own"], model="tomov_drift", persistence=0.7, particles=50)
    with pytest.raises(hp.InputError, match="has no time"):
        learner.observe_reward(0, 3.0)


@pytest.mark.slow
def test_the_commands(tmp_path, capsys):
    (tmp_path / "edges.csv").write_text("source,target\n0,1\n1,2\n2,3\n")
    rows = "".join(f"{state},{value},{time}\n" for state, value, time in OWN_TIMES)
    (tmp_path / "rewards.csv").write_text("state,reward,time\n" + rows)
    world = [str(tmp_path / "edges.csv"), "--rewards", str(tmp_path / "rewards.csv"), "--json"]
    assert main(["infer", *world, "--model", "tomov_drift", "--set", "persistence=0.7"]) == 0
    data = json.loads(capsys.readouterr().out)
    over_time = data["rewards_over_time"]
    assert over_time["times"] == [1, 4, 4.5, 9, 10]
    assert {state: row[-1] for state, row in over_time["rewards"].items()} == data["state_rewards"]
    assert main(["compare", *world, "--model", "tomov", "--model", "tomov_drift"]) == 0
    assert json.loads(capsys.readouterr().out)["warnings"] == []


def test_the_reference_case(reference_data):
    case = reference_case(reference_data, "drift")
    world = hp.World(nx.Graph(case["edges"]), rewards=case["timed_rewards"], reward_span=(0, 30))
    assert_both_methods_match(world, case)
