"""Files that earlier releases wrote must open whole. Never regenerate those in tests/stored/."""

from pathlib import Path

import pytest

import hierarchy_ppl as hp
from hierarchy_ppl.fitting import load_fit
from hierarchy_ppl.fitting.results import storage
from hierarchy_ppl.posterior.storage import FORMAT_VERSION

STORED = Path(__file__).with_name("stored")


def test_each_format_version_has_a_file():
    for kind, latest in (("posterior", FORMAT_VERSION), ("fit", storage.FORMAT_VERSION)):
        for version in range(1, latest + 1):
            assert list(STORED.glob(f"{kind}-{version}*.nc"))


@pytest.mark.parametrize("method", ["exact", "mcmc"])
def test_posteriors_of_version_1(method):
    posterior = hp.load(STORED / f"posterior-1-{method}.nc")
    world = posterior.world
    assert world.nodes == ("a", 2, (3, "c"), "東", 5.5)
    assert (world.tasks, world.rewards) == ([("a", 2, 30)], (("東", 40.0),))
    assert (world.hidden, world.one_way) == ((("a", 5.5),), (("東", 5.5),))
    assert (posterior.method, posterior.seed, posterior.parameters) == (method, 7, {"alpha": 2.0})
    assert posterior.samples["mu"].shape == (2, 10, 5)
    assert posterior.coclustering().iloc[0, 1] > 0.99
    assert hp.plan(posterior.point_estimate(), "a", "東", cost="minutes").cost == 6
    if method == "exact":
        assert posterior.log_evidence == pytest.approx(hp.infer(world, alpha=2.0).log_evidence)


def test_a_fit_of_version_1():
    fit = load_fit(STORED / "fit-1.nc")
    assert list(fit.models) == ["tomov", "flat"]
    for model in fit.models.values():
        low, mean, high = model.parameters.loc["epsilon", ["low", "mean", "high"]]
        assert 0 < low < mean < high < 1 and model.elpd < 0
        assert model.to_arviz()["posterior"]["epsilon"].shape == (2, 20)
