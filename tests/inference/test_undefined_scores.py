"""A score that is NaN is refused by every method, with the cluster that gave it."""

import jax
import jax.numpy as jnp
import networkx as nx
import numpy as np
import numpyro.distributions as dist
import pandas as pd
import pytest
from monte_carlo import MOST_ERRORS, errors, label_free
from numpyro import factor, handlers, sample
from numpyro.infer import MCMC

import hierarchy_ppl as hp
from hierarchy_ppl import distributions as hd
from hierarchy_ppl.fitting import predict
from hierarchy_ppl.inference import HierarchyGibbs, ParticleFilter, probe
from hierarchy_ppl.inference.online import draws
from hierarchy_ppl.models import tomov

pytestmark = pytest.mark.filterwarnings("ignore:The score of the ClusterFactor")

RING = hp.World(nx.cycle_graph("abcdef"), hidden=[("a", "d")])
TRIP = pd.DataFrame({"start": ["a"], "goal": ["d"]})


def with_score(score):
    """The score is given a cluster's size, and its bitmask."""

    def model(world):
        bits = 2.0 ** np.arange(6)
        term = hd.ClusterFactor(world, tomov.model(world), lambda n, s, _: score(n, s), states=bits)
        sample("own", term, obs=True)

    return model


def undefined_on(mask):
    return with_score(lambda size, sums: 0.0 * size / (sums[0] - mask))


def run_kernel(model, **options):
    mcmc = MCMC(HierarchyGibbs(model), num_warmup=50, num_samples=5, progress_bar=False)
    with jax.enable_x64():
        mcmc.run(jax.random.key(0), RING, **options)
        return jax.device_get(mcmc.get_extra_fields())


METHODS = {
    "exact": lambda model: hp.infer(RING, model=model, method="exact"),
    "mcmc": lambda model: hp.infer(RING, model=model, method="mcmc"),
    "filter": lambda model: ParticleFilter(RING, model=model),
    "paper's filter": lambda m: ParticleFilter(RING, model=m, resample=False).observe_task(*"ab"),
    "probe": lambda model: probe(RING, model=model, method="exact"),
    "predict": lambda model: predict(RING, TRIP, model=model, epsilon=1.0),
}


@pytest.mark.parametrize("method", METHODS)
def test_every_method_names_the_cluster(method):
    with pytest.raises(hp.ModelError, match=r"NaN or \+∞ for the cluster \{b, c, d\}\. Give"):
        METHODS[method](undefined_on(0b1110))


def test_particles_that_start_by_mcmc_name_it(monkeypatch):
    monkeypatch.setattr(draws, "FOR_A_POSTERIOR", 0.0)
    test_every_method_names_the_cluster("filter")


@pytest.mark.parametrize("method", ["exact", pytest.param("mcmc", marks=pytest.mark.slow)])
def test_a_score_that_jax_applies_is_refused_too(method):
    sorting = with_score(lambda size, sums: 1 / abs(jnp.sort(sums)[0] - 0b110))
    with pytest.raises(hp.ModelError, match=r"the cluster \{b, c\}"):
        METHODS[method](sorting)


@pytest.mark.parametrize("method", ["exact", "mcmc"])
def test_a_plain_factor_is_refused_with_its_partition(method):
    def model(world):
        factor("own", 0.0 / (5 - tomov.model(world).max()))

    with pytest.raises(hp.ModelError, match=r"the partition \{a\} \{b\} \{c\} \{d\} \{e\} \{f\}"):
        METHODS[method](model)


@pytest.mark.slow
def test_the_kernel_refuses_what_it_can_see_beforehand_and_marks_the_rest(caplog):
    with pytest.raises(hp.ModelError, match=r"the cluster \{a\}"):
        run_kernel(with_score(lambda size, _: 0.0 / (size - 1)))
    assert run_kernel(undefined_on(0b110))["diverging"].all() and "NaN" in caplog.text


def test_a_cluster_that_is_ruled_out_anyway_needs_no_score():
    model, usual = undefined_on(0b1001), hp.infer(RING, method="exact")
    assert METHODS["exact"](model).log_evidence == pytest.approx(usual.log_evidence)
    labels, weights = usual.partitions()
    drawn = label_free(np.concatenate(METHODS["mcmc"](model).samples["cluster"]))
    assert errors(drawn, weights @ label_free(labels)).max() < MOST_ERRORS


def test_a_parameter_keeps_away_from_far_values_that_give_nan(rough_evidence):
    def model(world):
        x = sample("x", dist.Normal(0.0, 1.0))
        with_score(lambda size, _: 0.0 * size * jnp.log(5.5 - abs(x)))(world)

    found, usual = hp.infer(RING, model=model, evidence=True), hp.infer(RING).log_evidence
    assert found.log_evidence == pytest.approx(usual, abs=4 * found.log_evidence_error)


def test_a_conditioned_cluster_in_pieces_is_refused():
    with pytest.raises(hp.ModelError, match="in pieces"):
        run_kernel(handlers.condition(tomov.model, {"cluster": np.arange(6) % 2}))
