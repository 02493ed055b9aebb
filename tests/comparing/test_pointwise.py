"""Leaving a point out by its likelihood must match the exact evidence without that point."""

import pickle
import warnings

import jax
import networkx as nx
import numpy as np
import pytest
from monte_carlo import MOST_ERRORS, errors
from scipy import stats
from synthetic import posterior_of

import hierarchy_ppl as hp
from hierarchy_ppl import distributions as hd
from hierarchy_ppl.comparing import pointwise
from hierarchy_ppl.posterior.arviz_versions import _arviz

GRAPH = nx.barbell_graph(3, 0)
TASKS = [(0, 1), (0, 1), (2, 3), (4, 5)]
REWARDS = [(0, 30.0), (4, 3.0), (0, 24.0), (1, 28.0)]
WORLD = hp.World(GRAPH, TASKS, REWARDS, hidden=[(1, 4)], reward_span=(0, 30))

OWN_MODEL = """
import numpyro, numpyro.distributions as dist, numpy as np
from hierarchy_ppl.models import block_model

def model(world):
    cluster = block_model.model(world)
    numpyro.sample("each", dist.Poisson(1.0 + cluster), obs=np.arange(3))
    numpyro.sample("joint", dist.Normal(cluster).to_event(), obs=np.ones(3))
    numpyro.factor("bias", -1.0 * cluster)
"""


@pytest.fixture(scope="module")
def posterior():
    return hp.infer(WORLD, method="exact", penalty=0, draws=3_000)


def assert_leaves_out(posterior, site, smaller_worlds, **settings):
    """The mean of 1 / likelihood is the ratio of the evidences without and with the point."""
    data = posterior.to_arviz(log_likelihood=site)
    with warnings.catch_warnings(action="ignore"):
        loo = _arviz().loo(data, pointwise=True)
    smoothed = loo.loo_i if hasattr(loo, "loo_i") else loo.elpd_i
    for point, world in smaller_worlds.items():
        without = hp.infer(world, method="exact", draws=1, **settings).log_evidence
        at = {f"{site}_dim_0": point}
        weights = np.exp(-data["log_likelihood"][site].sel(at).to_numpy().ravel())
        ratio = np.exp(without - posterior.log_evidence)
        assert errors(weights / ratio, 1.0) < MOST_ERRORS
        error = weights.std() / weights.mean() / np.sqrt(len(weights))
        assert abs(smoothed.sel(at) + np.log(ratio)) < MOST_ERRORS * error + 1e-6


@pytest.mark.parametrize(("site", "rows"), [("tasks", TASKS), ("rewards", REWARDS)])
def test_tasks_and_rewards(posterior, site, rows):
    smaller = {i: WORLD.replace(**{site: rows[:i] + rows[i + 1 :]}) for i in range(len(rows))}
    assert_leaves_out(posterior, site, smaller, penalty=0)


def test_pairs(posterior):
    smaller = {}
    for pair in [(0, 1), (2, 3), (0, 5)]:  # an inner edge, the bridge, and a gap
        graph = nx.restricted_view(GRAPH, [], [pair]).copy()
        smaller["{} – {}".format(*pair)] = hp.World(graph, TASKS, REWARDS, [(1, 4), pair])
    assert_leaves_out(posterior, "edges", smaller, penalty=0)
    assert posterior.to_arviz(log_likelihood="edges")["log_likelihood"]["edges"].shape[2] == 14


@pytest.mark.slow
def test_features():
    colours = {0: "red", 1: "red", 2: "blue", 3: "blue", 5: "red"}
    settings = {"model": "tomov_features", "concentration": 0.3}
    world = hp.World(GRAPH, features=colours)
    posterior = hp.infer(world, method="exact", draws=3_000, **settings)
    smaller = {str(state): world.replace(features=colours | {state: None}) for state in (0, 2, 5)}
    assert_leaves_out(posterior, "features", smaller, **settings)
    assert posterior.to_arviz()["log_likelihood"]["features_dim_0"].to_numpy().tolist() == [
        *"01235"
    ]


@pytest.mark.slow
def test_a_states_share_of_a_factor_takes_its_edges_with_it():
    def score(size, state_sums, edge_sums):
        return (size + state_sums[0] + edge_sums[0]) ** 2

    factor = hd.ClusterFactor(
        hp.World(nx.path_graph(4)),
        np.array([0, 0, 0, 1]),
        score,
        states=[1, 2, 3, 4],
        edges=[5, 6, 7],
    )
    with jax.enable_x64():
        assert factor._score_each().tolist() == [20**2 - 13**2, 20**2 - 6**2, 20**2 - 10**2, 5**2]


def test_a_loaded_posterior_finds_a_built_in_model(posterior, tmp_path):
    posterior.save(tmp_path)
    found = hp.load(tmp_path).to_arviz()["log_likelihood"]
    assert set(found.data_vars) == {"tasks", "rewards"}
    assert found.equals(posterior.to_arviz()["log_likelihood"])


def test_a_users_own_sites_need_the_users_file(tmp_path):
    (path := tmp_path / "own.py").write_text(OWN_MODEL)
    cluster = np.array([[[0, 0, 1], [0, 1, 2]]])
    densities = dict.fromkeys("pq", np.full((1, 2), 0.5))
    made = posterior_of(hp.World(nx.path_graph(3)), cluster, densities, model="own.py")
    made.model_function = lambda world: None
    made = pickle.loads(pickle.dumps(made))
    with pytest.warns(hp.InputWarning, match="Pass its model, own.py"):
        assert "log_likelihood" not in made.to_arviz()
    found = made.to_arviz(model=path)["log_likelihood"]
    assert set(found.data_vars) == {"each", "joint"}
    np.testing.assert_allclose(found["each"], stats.poisson.logpmf(np.arange(3), 1 + cluster))
    np.testing.assert_allclose(found["joint"], stats.norm.logpdf(1, cluster))


def test_what_cannot_be_scored_is_refused(posterior, monkeypatch):
    with pytest.raises(hp.InputError, match="have: edges, tasks, rewards"):
        posterior.to_arviz(log_likelihood="connected")
    with pytest.raises(hp.ModelError, match="'adjacent'"):
        posterior.to_arviz(log_likelihood="edges", model="tomov_adjacent")
    monkeypatch.setattr(pointwise, "MAX_VALUES", 1_000)
    with pytest.raises(hp.InputError, match="the limit is 1,000"):
        posterior.to_arviz(log_likelihood="edges")
    with pytest.warns(hp.InputWarning, match="the limit is 1,000"):
        assert "log_likelihood" not in posterior.to_arviz()
