"""Whatever a model function says, the kernel must match a brute force on its own log density."""

import itertools
from functools import partial

import jax
import jax.numpy as jnp
import networkx as nx
import numpy as np
import numpyro
import numpyro.distributions as dist
import pytest
from monte_carlo import MOST_ERRORS, errors, label_free
from numpyro import handlers, sample
from numpyro.infer.util import log_density
from scipy.special import logsumexp, roots_sh_legendre, softmax
from small_targets import all_partitions

import hierarchy_ppl as hp
from hierarchy_ppl import distributions as hd
from hierarchy_ppl.models import tomov

WORLD = hp.World(
    nx.Graph([(0, 1), (1, 2), (0, 2), (2, 3), (3, 4)]),
    tasks=[(0, 2), (3, 4, 2)],
    rewards=[(0, 30.0), (0, 24.0), (4, -5.0)],
    hidden=[(0, 4)],
)
NODES, WEIGHTS = roots_sh_legendre(20)


def configurations():
    """Every partition with every way to bridge it."""
    for labels in map(np.array, all_partitions(5)):
        ends = np.sort(labels[WORLD.pairs], axis=1)
        groups = {}
        for pair, (low, high) in enumerate(ends):
            if low != high:
                groups.setdefault((low, high), []).append(pair)
        for chosen in itertools.product(*([None, *group] for group in groups.values())):
            links, bridges = np.zeros((2, len(ends)), bool)
            for group, pair in zip(groups.values(), chosen, strict=True):
                if pair is not None:
                    links[group] = bridges[pair] = True
            yield labels, links, bridges


def brute_force(model, scalars, vectors):
    """Posterior means from nothing but `log_density`.

    Given the discrete sites, these models' densities factor: each group of `scalars` is summed on
    a grid, and the `vectors` are jointly normal.
    """
    middle = {name: 0.5 for group in scalars for name in group}

    def integrate(discrete):
        def score(values, flat):
            normals = dict(zip(vectors, flat.reshape(-1, 5), strict=True))
            return log_density(model, (WORLD,), {}, middle | discrete | values | normals)[0]

        origin = jnp.zeros(5 * len(vectors))
        base = score({}, origin)
        slope, curvature = jax.grad(score, 1)({}, origin), -jax.hessian(score, 1)({}, origin)
        peak = jnp.linalg.solve(curvature, slope)
        total = base + slope @ peak / 2 - jnp.linalg.slogdet(curvature / (2 * jnp.pi))[1] / 2
        means = dict(zip(vectors, peak.reshape(-1, 5), strict=True))
        for group in scalars:
            grid = np.array(list(itertools.product(NODES, repeat=len(group)))).T
            weights = np.prod(list(itertools.product(WEIGHTS, repeat=len(group))), axis=1)
            if group == ("alpha",):
                grid, weights = 2 * grid / (1 - grid), 2 * weights / (1 - grid[0]) ** 2
            values = dict(zip(group, jnp.asarray(grid), strict=True))
            scores = jax.vmap(score, (0, None))(values, origin) + np.log(weights) - base
            total += jax.nn.logsumexp(scores)
            means |= {name: jax.nn.softmax(scores) @ values[name] for name in group}
        return total, means

    labels, links, bridges = map(np.array, zip(*configurations(), strict=True))
    with jax.enable_x64():
        discrete = {"cluster": labels, "links": links, "bridges": bridges}
        totals, means = jax.device_get(jax.jit(partial(jax.lax.map, integrate))(discrete))
    kept = np.isfinite(totals)
    means |= {"cluster": label_free(labels), "links": links, "bridges": bridges}
    truth = {name: softmax(totals[kept]) @ values[kept] for name, values in means.items()}
    return truth, logsumexp(totals[kept])


def learned_alpha_with_a_factor(world):
    alpha = numpyro.sample("alpha", dist.Gamma(2.0, 1.0))
    cluster = tomov.model(world, alpha=alpha)
    numpyro.factor("same_colour", 1.5 * (cluster[0] == cluster[4]))
    return cluster


def other_betas(world):
    with hd.swap_priors(p=dist.Beta(6.0, 2.0), p_high=dist.Beta(1.0, 4.0)):
        return tomov.model(world, penalty=0.5)


class AtMostThree(hd.PartitionPrior):
    def log_size_weight(self, size):
        return jnp.where(size <= 3, -((size - 2) ** 2), -jnp.inf)

    def log_count_weight(self, num_clusters):
        return 0.3 * num_clusters


def other_partition_prior(world):
    with hd.swap_priors(cluster=AtMostThree(world.num_states)):
        return tomov.model(world)


def factor_on_mu(world):
    with handlers.trace() as sites:
        cluster = tomov.model(world)
    mu = sites["mu"]["value"]
    numpyro.factor("alike", -0.5 * ((mu[1] - mu[3] - 20) / 6) ** 2)
    return cluster


def p_follows_cluster(world):
    """The prior of p, the value of p_high, and a strong factor all depend on the block."""
    cluster = sample("cluster", hd.ChineseRestaurant(world.num_states))
    count = cluster.max() + 1.0
    links = sample("links", hd.Links(world, cluster, 1 / count))
    bridges = sample("bridges", hd.Bridges(world, cluster, links))
    p, q = sample("p", dist.Beta(2 * count, 3.0)), sample("q", dist.Beta(1.0, 1.0))
    edges = sample("edges", hd.Edges(world, cluster, p, q, bridges), obs=world.observed("edges"))
    sample("connected", hd.Connectivity(world, cluster, edges, 100.0), obs=True)
    numpyro.factor("door", 4.0 * bridges[3] + jnp.where(cluster[0] == cluster[1], 0.0, -jnp.inf))
    return cluster


def conditioned(**data):
    return lambda world: handlers.condition(tomov.model, data=data)(world)


DENSITIES = [("p", "q"), ("p_high",), ("p_task",)]
BOTH = ["theta", "mu"]
CASES = {
    "alpha and a factor": (learned_alpha_with_a_factor, [*DENSITIES, ("alpha",)], BOTH),
    "other Beta priors": (other_betas, DENSITIES, BOTH),
    "other partition prior": (other_partition_prior, DENSITIES, BOTH),
    "conditioned p": (conditioned(p=0.9), [("q",), *DENSITIES[1:]], BOTH),
    "conditioned mu": (conditioned(mu=np.array([40.0, 35, 0, -5, 3])), DENSITIES, ["theta"]),
    "conditioned theta": (conditioned(theta=np.array([30.0, 0, 9, 5, 5])), DENSITIES, ["mu"]),
    "factor on mu": (factor_on_mu, DENSITIES, BOTH),
    "p follows cluster": (p_follows_cluster, DENSITIES[:1], []),
}
SLOW = dict.fromkeys(["conditioned theta", "p follows cluster"], pytest.mark.slow)
NO_EVIDENCE = ["conditioned theta"]  # for its time alone


@pytest.mark.slow
@pytest.mark.parametrize("case", [pytest.param(case, marks=SLOW.get(case, ())) for case in CASES])
def test_the_kernel_matches_the_models_own_density(case, rough_evidence):
    model, scalars, vectors = CASES[case]
    truth, log_evidence = brute_force(model, scalars, vectors)
    options = {"chains": 2, "warmup": 300, "draws": 1_500, "evidence": case not in NO_EVIDENCE}
    posterior = hp.infer(WORLD, model=model, method="mcmc", **options)
    samples, error = posterior.samples, posterior.log_evidence_error
    assert case in NO_EVIDENCE or abs(posterior.log_evidence - log_evidence) < 4 * error < 0.3
    assert (posterior.sample_stats != {}) == (case in (*SLOW, "factor on mu"))
    assert set(samples) == set(truth)
    for name, expected in truth.items():
        draws = np.concatenate(samples[name])
        draws = label_free(draws) if name == "cluster" else draws
        assert errors(draws, expected).max() < MOST_ERRORS, name

    if case.startswith("other") or case in ("conditioned p", "conditioned mu"):
        exact = hp.infer(WORLD, model=model, method="exact")
        assert exact.log_evidence == pytest.approx(log_evidence, abs=1e-5)
    else:
        with pytest.raises(hp.ModelError, match="mcmc can sample"):
            hp.infer(WORLD, model=model, method="exact")
