import jax
import networkx as nx
import numpy as np
import numpyro
import pytest
from monte_carlo import MOST_ERRORS, errors, label_free
from reference_cases import tomov_cases

import hierarchy_ppl as hp
from hierarchy_ppl import distributions as hd
from hierarchy_ppl.inference.mcmc import chains, checkpoint, samplers
from hierarchy_ppl.inference.tracing.definitions import load_model
from hierarchy_ppl.inference.tracing.program import Program
from hierarchy_ppl.models import tomov

RING = hp.load_world("subway10")


@pytest.mark.slow
def test_every_reference_case_is_matched_by_the_sampler(reference_data):
    for case, world, parameters in tomov_cases(reference_data):
        options = {"model": case["model"], **parameters}
        samples = hp.infer(world, method="mcmc", draws=1_500, **options).samples
        together = np.array(case["coclustering"])[np.triu_indices(case["states"], 1)]
        truth = [*together, np.arange(len(case["num_clusters"])) @ case["num_clusters"]]
        drawn = label_free(np.concatenate(samples["cluster"]))
        assert errors(drawn, truth).max() < MOST_ERRORS, case["name"]
        for name in case["means"].keys() & samples.keys():
            assert errors(np.concatenate(samples[name]), case["means"][name]).max() < MOST_ERRORS


def test_every_chain_from_the_prior_finds_the_trained_clusters():
    rng = np.random.default_rng(0)
    random = [tuple(rng.choice(np.arange(1, 11), 2, replace=False)) for _ in range(20)]
    world = RING.replace(tasks=[(1, 3, 20), (4, 6, 20), (10, 7, 20), *random])
    # With no warm-up there is no scouting, so the reversible moves alone must get there.
    cluster = hp.infer(world, method="mcmc", chains=24, warmup=0, draws=500).samples["cluster"]
    is_found = (cluster == [0, 0, 0, 1, 1, 1, 2, 2, 2, 2]).all(axis=2)
    assert is_found[:, 250:].mean(axis=1).min() > 0.9


def test_every_chain_crosses_between_the_modes_of_hanoi():
    cluster = hp.infer(hp.load_world("solway4"), draws=10_000).samples["cluster"]
    is_coarse = cluster.max(axis=2) < 5
    assert (np.diff(is_coarse.astype(int), axis=1) < 0).sum(axis=1).min() >= 5
    assert 0.003 < is_coarse.mean() < 0.010


def test_planted_rooms_are_found_in_a_short_run():
    world = hp.load_world("rooms2000")
    rooms = np.array([room for _, room in world.graph.nodes(data="community")])
    cluster = hp.infer(world, chains=2, warmup=30, draws=10).samples["cluster"]
    first, second = world.pairs.T
    agrees = (cluster[..., first] == cluster[..., second]) == (rooms[first] == rooms[second])
    assert agrees.mean(axis=2).min() > 0.99


def test_a_run_extends_itself_only_if_its_length_was_left_open():
    world = hp.load_world("solway2")
    assert hp.infer(world, chains=2).diagnostics.converged
    assert not hp.infer(world, chains=2, draws=100).diagnostics.converged


@pytest.mark.parametrize("method", ["exact", "mcmc", "paper"])
def test_a_seed_decides_the_draws_on_any_number_of_cores(method, monkeypatch):
    def draws(seed):
        return hp.infer(RING, method=method, warmup=50, draws=50, seed=seed).samples["mu"]

    first, other = draws(3), draws(2**70)
    monkeypatch.setattr("joblib.cpu_count", lambda: 1)
    assert np.array_equal(first, draws(3)) and not np.array_equal(first, other)


@pytest.mark.parametrize("graph", [nx.empty_graph(1), nx.empty_graph(3), nx.path_graph(2)])
def test_the_smallest_worlds_work(graph):
    exact, sampled = (hp.infer(graph, method=x, levels="auto") for x in ("exact", "mcmc"))
    assert np.allclose(exact.coclustering(), sampled.coclustering(), atol=0.05)


def test_many_participants_compile_once():
    traces = []

    def model(world):
        traces.append(1)
        return tomov.model(world)

    people = [RING.replace(tasks=[(n, n + 1, 30)], rewards=[(n, 50.0)]) for n in range(1, 9)]
    hp.infer_many(people[:1], model=model, draws=10)
    alone = len(traces)
    posteriors = hp.infer_many(people, model=model, draws=10)
    assert len(traces) == 2 * alone
    assert [each.state_rewards().idxmax() for each in posteriors] == list(range(1, 9))


def test_a_model_may_read_each_participants_data_in_python():
    def model(world):
        numpyro.factor("per_reward", -1.0 * len(world.rewards))
        return tomov.model(world)

    people = [RING.replace(rewards=[(1, 5.0)] * count) for count in (1, 3)]
    evidences = [[x.log_evidence for x in hp.infer_many(people, model=m)] for m in (model, "tomov")]
    assert np.subtract(*evidences) == pytest.approx([-1, -3])


def test_upper_levels_follow_the_posterior_of_the_graph_of_clusters():
    cliques = nx.ring_of_cliques(6, 6)
    posterior = hp.infer(cliques, levels=3, chains=2, warmup=200, draws=3_000)
    drawn = [posterior.sample(seed) for seed in range(1_500)]
    # A level that is one cluster is left out of a hierarchy.
    upper = np.array([list(x.upper[0].values()) if x.upper else [0] * 36 for x in drawn])[:, ::6]
    labels, weights = hp.infer(nx.cycle_graph(6)).partitions()
    assert errors(label_free(upper), weights @ label_free(labels)).max() < MOST_ERRORS


def learned_noise(world):
    return tomov.model(world, mu_sd=numpyro.sample("mu_sd", numpyro.distributions.Gamma(5.0, 1.0)))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("model", "sampler"),
    [("learned_alpha", samplers.CompiledSampler), (learned_noise, samplers.KernelSampler)],
)
def test_an_interrupted_run_resumes_to_the_same_draws(model, sampler, tmp_path, monkeypatch):
    monkeypatch.setattr(checkpoint, "SECONDS_BETWEEN_SAVES", 0.0)
    monkeypatch.setattr(chains, "_SEGMENT_WORK", 400)
    monkeypatch.setattr(sampler, "can_be_stopped", False)  # which would make one long segment
    options = {"model": model, "method": "mcmc", "chains": 1, "warmup": 20, "draws": 60}
    draw, calls = sampler.draw, []

    def fragile(*arguments):
        calls.append(1)
        if len(calls) == 3:
            raise KeyboardInterrupt
        return draw(*arguments)

    monkeypatch.setattr(sampler, "draw", fragile)
    with pytest.raises(KeyboardInterrupt):
        hp.infer(RING, checkpoint=tmp_path, **options)
    resumed = hp.infer(RING, checkpoint=tmp_path, **options).samples
    in_two_goes = len(calls)
    whole = hp.infer(RING, **options).samples
    assert jax.tree.all(jax.tree.map(np.array_equal, dict(resumed), dict(whole)))
    assert in_two_goes - 1 == len(calls) - in_two_goes


@pytest.mark.parametrize("order", [np.positive, jax.numpy.sort], ids=["compiled", "in JAX"])
def test_models_that_differ_in_a_factor_do_not_share_a_checkpoint(order):
    def folder(strengths):
        def model(world):
            labels = tomov.model(world)
            labels = labels if order is np.positive else order(labels)
            numpyro.factor("colours", np.array(strengths) @ (labels == 0))

        with jax.enable_x64():
            program = Program(load_model(model), RING, {})
            return checkpoint.run_folder("", (program.describe(RING), program.target(RING)))

    assert folder([1.5] * 10) == folder([1.5] * 10) != folder([1.5] * 9 + [1.0])


class OnlyThrees(hd.ChineseRestaurant):
    def log_size_weight(self, size):
        return jax.numpy.where(size == 3, 0.0, -np.inf)


@pytest.mark.parametrize("method", ["exact", "mcmc", "paper"])
def test_a_prior_that_allows_no_partition_is_refused(method):
    def model(world):
        with hd.swap_priors(cluster=OnlyThrees(5)):
            return tomov.model(world)

    with pytest.raises(hp.ModelError):
        hp.infer(nx.path_graph(5), model=model, method=method, warmup=10, draws=10)


def mislabelled(world):
    labels = jax.numpy.array([1] * 5 + [2] * 5)
    return numpyro.handlers.condition(tomov.model, data={"cluster": labels})(world)


def misshapen(world):
    numpyro.sample("seen", numpyro.distributions.Normal(tomov.model(world)), obs=np.zeros(3))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"alpha": -1.0}, "alpha must be a positive number"),
        ({"alhpa": 2.0}, "no parameter 'alhpa'. It has alpha"),
        ({"theta_sd": 0.0}, "theta_sd"),
        ({"theta_mean": float("nan")}, "theta_mean"),
        ({"penalty": "high"}, "penalty must be"),
        ({"model": "informative", "strength": -1.0}, "strength|Beta"),
        ({"model": "learned_alpha", "rate": -1.0}, "rate"),
        ({"model": mislabelled}, "in order of first appearance"),
        ({"model": misshapen}, "'seen' cannot be scored"),
        ({"model": "tomof"}, "no model named"),
        ({"method": "gibbs"}, "method must be"),
        ({"levels": 1}, "levels"),
        ({"seed": -1}, "seed"),
        ({"draws": 100_000_000}, "the limit is 8 GB"),
    ],
)
def test_bad_arguments_are_refused(options, message):
    with pytest.raises(hp.InputError, match=message):
        hp.infer(RING, **options)
