"""`HierarchyGibbs` inside NumPyro's own `MCMC`."""

import pickle
import subprocess
import sys

import jax
import jax.numpy as jnp
import networkx as nx
import numpy as np
import numpyro
import numpyro.distributions as dist
import pytest
from monte_carlo import MOST_ERRORS, errors, label_free
from numpyro.infer import MCMC
from small_targets import plain_target

import hierarchy_ppl as hp
from hierarchy_ppl.inference import HierarchyGibbs
from hierarchy_ppl.inference.mcmc import advance
from hierarchy_ppl.inference.mcmc.transition import _checksum
from hierarchy_ppl.models import learned_alpha, tomov, tomov_adjacent

WORLD = hp.World(nx.barbell_graph(3, 1), tasks=[(0, 2, 3)], rewards=[(6, 40.0)], hidden=[(0, 6)])


@pytest.fixture(autouse=True)
def double_precision():
    with jax.enable_x64():
        yield


def mcmc_of(model, draws=10, **options):
    kernel = HierarchyGibbs(model)
    return MCMC(kernel, num_warmup=100, num_samples=draws, **{"progress_bar": False} | options)


@pytest.mark.slow
@pytest.mark.parametrize("module", [tomov, pytest.param(tomov_adjacent, marks=pytest.mark.slow)])
def test_it_matches_the_exact_posterior(module):
    mcmc = mcmc_of(module.model, 4_500)
    mcmc.run(jax.random.key(0), WORLD, alpha=2.0, extra_fields=["accept_prob"])
    draws, exact = mcmc.get_samples(), hp.infer(WORLD, model=module.model, alpha=2.0)
    assert set(draws) == {
        "cluster",
        "p",
        "q",
        "p_high",
        "p_task",
        "links",
        "bridges",
        "theta",
        "mu",
    }
    assert draws["p"].dtype == jnp.float64 and np.all(mcmc.get_extra_fields()["accept_prob"] == 1)
    labels, weights = exact.partitions()
    assert errors(label_free(draws["cluster"]), weights @ label_free(labels)).max() < MOST_ERRORS
    assert errors(draws["mu"], exact.state_rewards().to_numpy()).max() < MOST_ERRORS
    assert errors(draws["bridges"], exact.bridge_probabilities().to_numpy()).max() < MOST_ERRORS
    assert errors(draws["q"], exact.means()["q"]).max() < MOST_ERRORS


@pytest.mark.slow
@pytest.mark.parametrize("method", ["sequential", "vectorized", jax.vmap])
def test_chains_differ_however_they_are_run(method):
    mcmc = mcmc_of(tomov.model, num_chains=2, chain_method=method)
    mcmc.run(jax.random.key(0), WORLD)
    draws = mcmc.get_samples(group_by_chain=True)
    assert draws["cluster"].shape == (2, 10, 7) and not np.allclose(*draws["p"])


@pytest.mark.slow
def test_it_resumes_pickles_and_goes_into_arviz():
    mcmc = mcmc_of(learned_alpha.model, progress_bar=True)
    mcmc.run(jax.random.key(0), WORLD, init_params={"cluster": jnp.array([7, 7, 7, 3, 3, 9, 9])})
    mcmc.print_summary()
    mcmc = pickle.loads(pickle.dumps(mcmc))
    mcmc.post_warmup_state = mcmc.last_state
    mcmc.run(mcmc.post_warmup_state.rng_key, WORLD)
    assert mcmc.last_state.i == 120
    arviz = pytest.importorskip("arviz")
    assert arviz.from_numpyro(mcmc)["posterior"]["alpha"].shape == (1, 10)


@pytest.mark.slow
def test_another_participant_is_not_traced_again():
    steps = []

    class Counting(HierarchyGibbs):
        def sample(self, *arguments):
            steps.append(1)
            return super().sample(*arguments)

    mcmc = MCMC(
        Counting(tomov.model),
        num_warmup=50,
        num_samples=100,
        jit_model_args=True,
        progress_bar=False,
    )
    means = []
    for reward in (60.0, -60.0):
        mcmc.run(jax.random.key(0), WORLD.replace(tasks=[(1, 5)], rewards=[(6, reward)]))
        means.append((float(mcmc.get_samples()["mu"][:, WORLD.index(6)].mean()), len(steps)))
    assert means[0][0] > 40 and means[1][0] < -40 and means[0][1] == means[1][1]


@pytest.mark.slow
def test_a_conditioned_partition_stays_and_deterministic_sites_appear():
    def model(world):
        fixed = {"cluster": np.array([0, 0, 0, 1, 1, 1, 1])}
        with numpyro.handlers.trace() as sites:
            numpyro.handlers.condition(tomov.model, data=fixed)(world)
        numpyro.deterministic("across", sites["p"]["value"] * sites["q"]["value"])

    posterior = hp.infer(WORLD, model=model, chains=2, warmup=20, draws=1_500)
    draws = posterior.samples
    assert posterior.partitions()[0].tolist() == [[0, 0, 0, 1, 1, 1, 1]]
    assert np.allclose(draws["across"], draws["p"] * draws["q"])
    # Seven of the nine pairs inside are edges, and the one edge across is nearly always a bridge.
    p, q = np.meshgrid(*[np.linspace(0.0005, 0.9995, 1000)] * 2)
    weights = p**7 * (1 - p) ** 2 * (1 - p * q) ** 10 * (p * q + (1 + p * q) / 12)
    assert errors(draws["p"].ravel(), np.average(p, weights=weights)).max() < MOST_ERRORS


@pytest.mark.slow
def test_draws_are_made_in_batches(monkeypatch):
    batches, draw = [], advance.draw
    monkeypatch.setattr(advance, "draw", lambda *given: batches.append(given[3]) or draw(*given))
    mcmc = MCMC(HierarchyGibbs(tomov.model), num_warmup=0, num_samples=300, progress_bar=False)
    in_pieces = {"cluster": jnp.arange(15) % 2}
    mcmc.run(jax.random.key(0), hp.load_world("schapiro"), init_params=in_pieces)
    assert mcmc.get_extra_fields()["potential_energy"].max() < 1e3
    assert batches == [256, 256]


def test_the_checksum_sees_every_bit():
    target = plain_target(4, [(0, 1)], reward_means=np.array([1.0, 2.0, 3.0, -np.inf]))
    means = target.reward_means
    others = [means, np.nextafter(means, 0), means[::-1], means * [-1, -1, 1, 1]]
    on_host = [int(_checksum(target._replace(reward_means=each))) for each in others]
    in_jax = jax.jit(lambda each: _checksum(target._replace(reward_means=each)))
    assert len(set(on_host)) == 4 and on_host == [int(in_jax(each)) for each in others]


@pytest.mark.slow
def test_draws_made_ahead_are_dropped_for_another_key_or_other_data():
    mcmc = mcmc_of(learned_alpha.model, 60, jit_model_args=True)
    mcmc.run(jax.random.key(0), WORLD)
    mcmc.post_warmup_state = state = mcmc.last_state
    assert state.batch.place < state.batch.reply.count

    def resume(key, reward):
        mcmc.run(key, WORLD.replace(rewards=[(6, reward)]))
        return np.asarray(mcmc.get_samples()["mu"][:, WORLD.index(6)])

    as_before = resume(state.rng_key, 40.0)
    assert as_before[0] == state.batch.reply.redrawn.mu[state.batch.place, WORLD.index(6)]
    assert resume(jax.random.key(1), 40.0)[0] != as_before[0]
    assert resume(state.rng_key, -90.0).max() < 0 < as_before.min()


@pytest.mark.parametrize("name", ["alpha", "mu_sd", "penalty"])
def test_an_invalid_array_is_refused_before_any_callback(name):
    with pytest.raises(hp.InputError, match=name):
        mcmc_of(tomov.model).run(jax.random.key(0), WORLD, **{name: jnp.array(-1.0)})


def test_a_run_with_no_possible_state_says_so(caplog):
    def model(world):
        numpyro.factor("never", jnp.where(tomov.model(world).max() > 50, 0.0, -jnp.inf))

    mcmc = mcmc_of(model)
    mcmc.run(jax.random.key(0), WORLD)
    assert mcmc.get_extra_fields()["diverging"].all() and "no state" in caplog.text


@pytest.mark.slow
def test_large_callbacks_on_every_core_do_not_wait_for_each_other():
    script = """
import jax, jax.numpy as jnp, joblib
from hierarchy_ppl.inference.mcmc.callback import call_on_host
from hierarchy_ppl.inference.mcmc.threads import on_all_cores
jax.config.update("jax_enable_x64", True)
step = lambda _, x: call_on_host(lambda values: values + 1e-9, x, x)
loop = jax.jit(lambda x: jax.lax.fori_loop(0, 30, step, x))
ends = on_all_cores(lambda *_: float(loop(jnp.ones(500_000))[-1]), joblib.cpu_count())
assert all(abs(end - 1 - 3e-8) < 1e-14 for end in ends)
"""
    subprocess.run([sys.executable, "-c", script], check=True, timeout=300)


def extra_discrete_site(world):
    return tomov.model(world, alpha=1.0 + numpyro.sample("coin", dist.Poisson(0.5)))


def labelled_clusters(world):
    return numpyro.sample("cluster", dist.Categorical(jnp.ones(3) / 3).expand([7]).to_event())


def tempered_links(world):
    return numpyro.handlers.scale(tomov.model, 0.5)(world)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (extra_discrete_site, "'coin' cannot be sampled"),
        (labelled_clusters, "must be over partitions"),
        (tempered_links, "cannot be sampled"),
        (lambda world: numpyro.sample("x", dist.Normal()), "no sample site named 'cluster'"),
    ],
)
def test_what_it_cannot_sample_is_refused(model, message):
    with pytest.raises(hp.ModelError, match=message):
        mcmc_of(model).run(jax.random.key(0), WORLD)


def test_a_model_that_rules_everything_out_is_refused():
    def model(world):
        numpyro.factor("never", jnp.where(tomov.model(world).max() > 50, 0.0, -jnp.inf))

    with pytest.raises(hp.ModelError, match="no state"):
        hp.infer(WORLD, model=model, chains=1, warmup=5, draws=5)


@pytest.mark.slow
def test_only_running_it_turns_on_float64():
    script = """
import warnings, jax, networkx, numpyro, hierarchy_ppl as hp
from hierarchy_ppl.inference import HierarchyGibbs
from hierarchy_ppl.models import tomov
world = hp.World(networkx.path_graph(4))
hp.infer(world, method="mcmc", draws=5, warmup=5)
assert not jax.config.jax_enable_x64
mcmc = numpyro.infer.MCMC(HierarchyGibbs(tomov.model), num_warmup=5, num_samples=5, num_chains=2)
with warnings.catch_warnings(record=True) as caught:
    warnings.simplefilter("always")
    mcmc.run(jax.random.key(0), world)
assert sum("float64" in str(warning.message) for warning in caught) == 1
assert mcmc.get_samples()["p"].dtype == "float64"
"""
    subprocess.run([sys.executable, "-c", script], check=True, timeout=600)
