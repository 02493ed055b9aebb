import math
import sys
import warnings
from unittest import mock

import matplotlib.pyplot as plt
import networkx as nx
import numpy as np
import pytest
from scipy.signal import lfilter
from synthetic import communities, full_posterior, noisy_draws

from hierarchy_ppl import World
from hierarchy_ppl.posterior import arviz_versions, diagnose
from hierarchy_ppl.worlds import builtin

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def on_a_path(cuts):
    """Draws on a path, from whether each edge is a boundary."""
    cluster = np.cumsum(np.pad(cuts, [(0, 0), (0, 0), (1, 0)]), axis=2, dtype=np.int32)
    return World(nx.path_graph(cluster.shape[2])), {"cluster": cluster}


def independent_cuts(edges, chains=4, draws=500, seed=0):
    rng = np.random.default_rng(seed)
    return rng.random((chains, draws, edges)) < rng.beta(0.3, 0.3, edges)


@pytest.mark.parametrize("seed", range(3))
def test_well_mixed_chains_pass_among_thousands_of_indicators(seed):
    found = diagnose(*on_a_path(independent_cuts(2_000, seed=seed)))
    assert found.converged and found.verdict.startswith("Converged")
    assert len(found.table) <= 10


@pytest.mark.parametrize("chains", [2, 4, 24])
def test_one_chain_stuck_on_one_edge_is_found(chains):
    cuts = independent_cuts(300, chains)
    cuts[..., 122:125] = [True, False, True]
    cuts[1, :, 123] = True
    found = diagnose(*on_a_path(cuts))
    assert not found.converged and '"123 with 124"' in found.verdict


@pytest.mark.parametrize("draws", [40, 501])
@pytest.mark.parametrize("levels", [[0, 1], [0, 0, 0, 0, 1], [-3, 7, 7], [0, 1, 100]])
def test_series_of_few_values_get_the_rank_statistics_of_arviz(levels, draws):
    runs = np.random.default_rng(0).choice(levels, (4, draws)).astype(float)
    values = np.repeat(runs, 3, axis=1)[:, :draws]
    ours = arviz_versions.rank_rhat(values), arviz_versions.bulk_ess(values)
    import arviz

    theirs = arviz.rhat(values, method="rank"), arviz.ess(values, method="bulk")
    assert ours == pytest.approx(tuple(map(float, theirs)), rel=1e-9)


def test_a_slow_edge_is_found_though_every_half_chain_agrees():
    cuts = independent_cuts(300)
    cuts[..., 77] = np.arange(500) // 125 % 2
    found = diagnose(*on_a_path(cuts))
    assert found.max_rhat < 1.01 and found.min_ess < 50
    assert not found.converged and "77 with 78" in found.verdict and "Run again" in found.verdict


def test_a_brief_rare_event_does_not_fail_a_run_but_a_long_one_does():
    cuts = independent_cuts(300)
    cuts[..., 50] = False
    cuts[2, 100:112, 50] = True
    assert diagnose(*on_a_path(cuts)).converged
    cuts[2, 100:160, 50] = True
    assert not diagnose(*on_a_path(cuts)).converged


def test_constant_is_fine_only_if_the_chains_agree():
    cuts = np.zeros((4, 200, 5), dtype=bool)
    cuts[..., 1] = True
    same = diagnose(*on_a_path(cuts))
    assert (same.converged, same.max_rhat, same.min_ess) == (True, 1, 800)
    cuts[3] = cuts[3, :, ::-1]  # the mirror image, with the same K and sizes
    different = diagnose(*on_a_path(cuts))
    assert not different.converged and different.max_rhat == math.inf
    assert "disagree" in different.verdict


def test_chains_that_differ_only_off_the_edges_are_told_apart():
    cluster = np.repeat([[np.arange(40) % 2], [np.arange(40) // 20]], 300, axis=1)
    assert not diagnose(World(nx.empty_graph(40)), {"cluster": cluster}).converged


def test_every_kind_of_site_is_watched():
    rng = np.random.default_rng(0)
    world, samples = on_a_path(independent_cuts(5))
    slow = lfilter([1], [1, -0.99], rng.normal(size=(4, 500)))
    weights = rng.normal(size=(4, 500, 30, 20))
    assert diagnose(world, samples | {"w": weights}).converged
    weights[:, :, 17, 3] = slow
    assert "w[17, 3]" in diagnose(world, samples | {"w": weights}).verdict
    assert '"alpha"' in diagnose(world, samples | {"alpha": slow}).verdict
    assert '"log density"' in diagnose(world, samples, slow).verdict
    slow[0, 0] = -np.inf
    assert "not finite" in diagnose(world, samples, slow).verdict


def test_two_equally_common_values_still_have_an_rhat():
    world, samples = on_a_path(np.zeros((2, 500, 2), dtype=bool))
    flag = np.repeat([[0.0], [1.0]], 500, axis=1)
    flag[:, 7] = flag[::-1, 7]
    assert diagnose(world, samples | {"flag": flag}).max_rhat > 2


@pytest.mark.parametrize(
    ("shape", "words"),
    [((1, 999), "one chain"), ((4, 1), "unknown"), ((1, 3), "unknown"), ((2, 30), "60 draws")],
)
def test_short_runs_get_an_honest_verdict(shape, words):
    world = builtin("schapiro")
    found = diagnose(world, {"cluster": noisy_draws(world, communities(world), shape, 0.5)})
    assert not found.converged and words in found.verdict and words in str(found)


def test_even_a_short_run_can_show_that_chains_disagree():
    cuts = independent_cuts(300, chains=2, draws=30)
    assert "unknown" in diagnose(*on_a_path(cuts)).verdict
    cuts[1, :, :100] = False
    assert "disagree" in diagnose(*on_a_path(cuts)).verdict


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::FutureWarning", "ignore::DeprecationWarning")
def test_arviz_takes_the_draws_and_gives_the_same_numbers():
    import arviz

    world = builtin("schapiro")
    posterior = full_posterior(world, communities(world), (2, 100), noise=0.6)
    data = posterior.to_arviz()
    assert list(arviz.summary(data).index) == ["num_clusters", "p", "q", "p_high", "p_task"]
    assert float(arviz.ess(data)["q"]) == pytest.approx(posterior.diagnostics.table.ess_bulk["q"])
    assert float(arviz.rhat(data)["q"]) == pytest.approx(posterior.diagnostics.table.r_hat["q"])
    arviz.plot_trace(data)
    plt.close("all")
    everything = posterior.to_arviz(posterior.samples)
    assert everything["posterior"]["cluster"].dims == ("chain", "draw", "node")


def test_the_notice_that_arviz_gives_on_import_is_hidden(tmp_path, monkeypatch):
    notice = "\nArviZ is undergoing a major refactor"
    (tmp_path / "arviz.py").write_text(f"import warnings; warnings.warn({notice!r}, FutureWarning)")
    monkeypatch.syspath_prepend(tmp_path)
    with mock.patch.dict(sys.modules), warnings.catch_warnings(action="error"):
        sys.modules.pop("arviz", None)
        assert arviz_versions._arviz.__wrapped__().__file__ == str(tmp_path / "arviz.py")


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("stats.ic_scale", "deviance"),
        ("stats.ic_scale", "negative_log"),
        ("stats.ic_pointwise", False),
        ("data.index_origin", 1),
        ("data.sample_dims", ("sample",)),
    ],
)
def test_no_setting_of_arviz_changes_a_result(key, value):
    az = arviz_versions._arviz()

    def results():
        of_one = arviz_versions.rank_rhat(terms[..., 0]), arviz_versions.bulk_ess(terms[..., 0])
        return np.hstack([*arviz_versions.leave_one_out(terms), *of_one])

    terms = np.random.default_rng(0).normal(-5.0, 0.3, (4, 200, 3))
    usual = results()
    assert usual[:3] == pytest.approx(-5 - 0.3**2 / 2, abs=0.05)
    with az.rc_context({key: value} if key in az.rcParams else {}):
        np.testing.assert_array_equal(results(), usual)
        assert az.rcParams.get(key, value) == value
