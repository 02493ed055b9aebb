"""A user's factors, scalars and discrete sites, against a brute force on the model's density."""

import itertools
import runpy
from pathlib import Path

import jax
import jax.numpy as jnp
import networkx as nx
import numpy as np
import numpyro.distributions as dist
import pytest
from jax.scipy.special import gammaln
from monte_carlo import MOST_ERRORS, errors, label_free
from numpyro import factor, handlers, sample
from numpyro.infer.util import log_density
from scipy import stats
from scipy.special import betaln, logsumexp, roots_sh_legendre, softmax
from small_targets import all_partitions

import hierarchy_ppl as hp
from hierarchy_ppl import distributions as hd
from hierarchy_ppl.inference import ParticleFilter, probe
from hierarchy_ppl.inference.tracing.definitions import load_model
from hierarchy_ppl.inference.tracing.program import Program
from hierarchy_ppl.models import block_model, tomov

GRAPH = nx.Graph([(0, 1), (1, 2), (0, 2), (2, 3), (3, 4), (1, 3)])
nx.set_edge_attributes(GRAPH, dict(zip(GRAPH.edges, [3, 2, 4, 1, 1, 5], strict=True)), "count")
WORLD = hp.World(GRAPH)
PARTITIONS = np.array(all_partitions(5))
COLOURS = np.eye(2)[[0, 0, 1, 1, 0]]
EXAMPLES = Path(__file__).parents[2] / "examples" / "models"


def base(world, alpha=1.0, p=0.7, penalty=1.5):
    """No site is left but the partition, so that a grid over a model's own sites is the truth."""
    cluster, seen = sample("cluster", hd.ChineseRestaurant(5, alpha)), world.observed("edges")
    sample("edges", hd.Edges(world, cluster, p, 0.4), obs=seen)
    sample("connected", hd.Connectivity(world, cluster, seen, penalty), obs=True)
    return cluster


def mixed(size, state_sums, edge_sums, *, strength):
    colours = gammaln(0.5 + state_sums).sum() - gammaln(1 + size)
    return strength * colours + 0.3 * strength * edge_sums[0] / size


def add_factor(world, cluster, strength=1.0, score=mixed, name="mixed", states=COLOURS):
    edges = [count for *_, count in GRAPH.edges(data="count")]
    term = hd.ClusterFactor(world, cluster, score, states=states, edges=edges, strength=strength)
    sample(name, term, obs=True)


def two_factors(world):
    cluster = base(world)
    add_factor(world, cluster)
    with handlers.scale(scale=0.5):
        add_factor(world, cluster, -2.0, name="other", states=COLOURS[::-1] * 2)


def at_most_three(world):
    add_factor(
        world, base(world), score=lambda size, *_, strength: jnp.log(jnp.maximum(3.5 - size, 0))
    )


def sorted_score(world):
    add_factor(world, base(world), score=lambda _, sums, __, strength: jnp.sort(sums)[0])


def plain_factor(world):
    cluster = base(world)
    factor("last", 1.5 * (cluster[0] == cluster[4]) - 0.7 * cluster[3] + (cluster.max() == 2))


def in_bits(world):
    cluster = base(world)
    factor("bits", 0.1 * 2 ** cluster.max() + (cluster[4] & 1))


def learned_strength(world):
    add_factor(world, base(world), 3 * sample("x", dist.Beta(2.0, 2.0)))


def learned_table(world):
    add_factor(world, base(world), states=COLOURS * 4 * sample("x", dist.Uniform()))


def learned_zeros(world):
    table = np.array([0.1, 0.0, 0.7, 0.0, 0.2]) * (0.3 + sample("x", dist.Uniform()))
    score = lambda size, s, _, strength: jnp.where(s[0] != 0, -2 * abs(s[0]), 1.0)  # noqa: E731
    add_factor(world, base(world), score=score, states=table)


def learned_parameters(world):
    x = sample("x", dist.Beta(2.0, 1.0))
    cluster = base(world, alpha=0.1 + 4 * x, p=1 - 0.8 * x, penalty=2 * x)
    factor("plain", 2 * x * (cluster[1] == cluster[4]))


def learned_beta_prior(world):
    x = sample("x", dist.Uniform())
    base(world, p=sample("y", dist.Beta(1 + 6 * x, 2.0)))


def learned_discount(world):
    with hd.swap_priors(cluster=hd.PitmanYor(5, 0.5, 0.9 * sample("x", dist.Uniform()))):
        base(world)


def switches(world):
    coin, level = sample("coin", dist.Bernoulli(0.3)), sample("level", dist.Binomial(2, 0.5))
    add_factor(world, base(world, alpha=jnp.where(coin, 6.0, 0.3)), level - 0.5)


def switches_in_jax(world):
    coin, x = sample("coin", dist.Bernoulli(0.3)), sample("x", dist.Beta(2.0, 2.0))
    cluster = base(world, alpha=jnp.where(coin, 6.0, 0.3))
    add_factor(world, cluster, 2 * x)
    factor("sorted", 0.5 * jnp.sort(cluster)[2] * x)


# Each model's own sites, and how it can be treated.
CASES = {
    two_factors: ((), "closed"),
    at_most_three: ((), "closed"),
    plain_factor: ((), "closed"),
    in_bits: ((), "closed"),
    sorted_score: ((), "exact"),
    learned_strength: (("x",), "compiled"),
    learned_table: (("x",), "compiled"),
    learned_zeros: (("x",), "compiled"),
    learned_parameters: (("x",), "compiled"),
    learned_beta_prior: (("x", "y"), "compiled"),
    learned_discount: (("x",), "compiled"),
    switches: (("coin", "level"), "compiled, exact"),
    switches_in_jax: (("coin", "x"), ""),
}


def brute_force(model, names, world=WORLD):
    """The log evidence, and the posterior means of the partition's features and of the sites."""
    unit = roots_sh_legendre(24)
    rules = {"coin": (np.arange(2), np.ones(2)), "level": (np.arange(3), np.ones(3))}
    axes = [(np.arange(len(PARTITIONS)), np.ones(len(PARTITIONS)))]
    axes += [rules.get(name, unit) for name in names]
    points, weights = (
        [np.ravel(grid) for grid in np.meshgrid(*part)] for part in zip(*axes, strict=True)
    )
    values = dict(zip(names, points[1:], strict=True)) | {"cluster": PARTITIONS[points[0]]}
    with jax.enable_x64():
        scores = jax.jit(jax.vmap(lambda one: log_density(model, (world,), {}, one)[0]))(values)
    scores = np.asarray(scores) + np.log(weights).sum(axis=0)
    values["cluster"] = label_free(values["cluster"])
    return logsumexp(scores), {name: softmax(scores) @ rows for name, rows in values.items()}


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:The score of the ClusterFactor")
@pytest.mark.parametrize(
    "model",
    [pytest.param(x, marks=() if CASES[x][1] else pytest.mark.slow, id=x.__name__) for x in CASES],
)
def test_every_method_matches_the_models_own_density(model, rough_evidence):
    names, kind = CASES[model]
    log_evidence, means = brute_force(model, names)
    with jax.enable_x64():
        structure = Program(load_model(model), WORLD, {}).structure
    assert structure.is_compiled == (kind not in ("", "exact"))

    has_evidence = kind != "exact"
    sampled = hp.infer(WORLD, model=model, method="mcmc", draws=1_500, evidence=has_evidence)
    for name, expected in means.items():
        draws = np.concatenate(sampled.samples[name])
        assert (
            errors(label_free(draws) if name == "cluster" else draws, expected).max() < MOST_ERRORS
        )
    if has_evidence:
        assert 0 < sampled.log_evidence_error < 0.075
        assert abs(sampled.log_evidence - log_evidence) < 4 * sampled.log_evidence_error

    runs = [sampled]
    if kind == "closed" or "exact" in kind:
        runs.append(exact := hp.infer(WORLD, model=model, method="exact"))
        labels, weights = exact.partitions()
        assert (
            exact.log_evidence == pytest.approx(log_evidence, abs=1e-7) and exact.exact.is_bounded
        )
        assert weights @ label_free(labels) == pytest.approx(means["cluster"], abs=1e-7)
        assert [exact.means()[name] for name in names] == pytest.approx([means[x] for x in names])
    else:
        with pytest.raises(hp.ModelError, match="'x' goes beyond"):
            hp.infer(WORLD, model=model, method="exact")
    if not {"x", "y"} & set(names):  # a continuous site's density is of its unconstrained value
        with jax.enable_x64():
            score = jax.jit(jax.vmap(lambda one: log_density(model, (WORLD,), {}, one)[0]))
            for run in runs:
                truth = score({name: values[0] for name, values in run.samples.items()})
                assert run.log_density[0] == pytest.approx(np.asarray(truth))


@pytest.mark.parametrize(
    ("score", "keywords", "message"),
    [
        (lambda size, sums, _: sums[0] - sums[1], {"obs": True}, "past the end"),
        (lambda size, sums, _: sums[-2], {"obs": True}, "past the end"),
        (lambda size, sums, _: sums[0], {}, "obs=True"),
    ],
)
def test_slips_that_jax_would_pass_are_refused(score, keywords, message):
    def model(world):
        cluster = base(world)
        term = hd.ClusterFactor(world, cluster, score, states=np.ones(world.num_states))
        sample("mine", term, **keywords)

    with pytest.raises(hp.ModelError, match=message):
        hp.infer(WORLD, model=model)


@pytest.mark.parametrize("library", [np, jnp])
def test_sums_are_exact_in_a_column_of_any_range(library):
    column = np.array([1e150, 0.1, 0.0, 3e-120, 0.7])

    def score(size, sums, _, *, strength):
        spread = jnp.where(size == 1, sums[1] != sums[0] ** 2, 0.0)
        return jnp.where(sums[0] > 0, -0.004 * jnp.log(abs(sums[0])), 1.0) - 5 * spread

    def model(world):
        table = library.stack([column, column**2], axis=1)
        add_factor(world, base(world), score=score, states=table)

    log_evidence, means = brute_force(model, ())
    assert hp.infer(WORLD, model=model, method="exact").log_evidence == pytest.approx(log_evidence)
    draws = hp.infer(WORLD, model=model, method="mcmc", draws=1_500).samples["cluster"]
    assert errors(label_free(np.concatenate(draws)), means["cluster"]).max() < MOST_ERRORS


def test_a_state_is_taken_out_of_its_cluster_exactly():
    with jax.enable_x64():
        is_a_tenth = lambda size, sums, _: sums[0] == 0.1  # noqa: E731
        table = [0.1, 0.2, 0.0, 0.0, 0.0]
        term = hd.ClusterFactor(WORLD, np.zeros(5, int), is_a_tenth, states=table)
        assert term._score_each().tolist() == [0, -1, 0, 0, 0]


def test_a_score_with_no_formula_is_pointed_out():
    with pytest.warns(hp.InputWarning, match="'mixed' cannot run in the compiled moves.*'sort'"):
        hp.infer(WORLD, model=sorted_score, method="exact", draws=4)


@pytest.mark.slow
def test_the_filter_and_probe_read_a_factor():
    def model(world):
        def score(size, state_sums, edge_sums):
            return -2.0 * state_sums[0] * state_sums[1]

        cluster = tomov.model(world)
        sample("colours", hd.ClusterFactor(world, cluster, score, states=COLOURS), obs=True)

    world = WORLD.replace(hidden=[(0, 4), (2, 4)])
    runs = []
    for seed in range(12):
        learner = ParticleFilter(world, model=model, particles=200, seed=seed)
        learner.observe_task(0, 3)
        learner.observe_reward(4, 40.0)
        labels, weights = learner.partitions()
        runs.append([*weights @ label_free(labels), learner.log_evidence])
    exact = hp.infer(learner.world, model=model, method="exact")
    labels, weights = exact.partitions()
    truth = [*weights @ label_free(labels), exact.log_evidence]
    assert np.all(abs(np.mean(runs, 0) - truth) < 5 * stats.sem(runs) + 1e-3)

    ranks = [probe(world, model=model, method=method) for method in ("exact", "mcmc")]
    assert ranks[0].attrs["entropy"] != pytest.approx(probe(world).attrs["entropy"], abs=0.1)
    chances = [table.set_index("source")["edge_probability"].sort_index() for table in ranks]
    assert np.allclose(*chances, atol=0.02)


@pytest.mark.slow
def test_a_plain_factor_reaches_a_mode_that_the_graph_never_proposes():
    # Three communities in a ring, whose first and last states are their doors.
    graph = nx.disjoint_union_all([nx.complete_graph(5)] * 3)
    graph.remove_edges_from([(0, 4), (5, 9), (10, 14)])
    graph.add_edges_from([(4, 5), (9, 10), (14, 0)])
    sides = (np.arange(15) + 2) % 15 // 5

    def model(world):
        counts = jax.ops.segment_sum(np.eye(3)[sides], tomov.model(world, penalty=100.0), 15)
        scores = (gammaln(0.5 + counts) - gammaln(0.5)).sum(1) - gammaln(1.5 + counts.sum(1))
        factor("sides", 5 * (scores + gammaln(1.5)).sum())

    exact = hp.infer(graph, model=model, method="exact")
    assert not exact.exact.is_bounded and exact.left_out < 1e-7
    assert exact.coclustering().loc[2, 3] < 0.1 and hp.infer(graph).coclustering().loc[2, 3] > 0.9
    sampled = hp.infer(graph, model=model)
    assert sampled.method == "mcmc" and sampled.diagnostics.converged
    labels, weights = exact.partitions()
    drawn = label_free(np.concatenate(sampled.samples["cluster"]))
    assert errors(drawn, weights @ label_free(labels)).max() < MOST_ERRORS


@pytest.mark.slow
def test_the_verdict_names_a_site_that_holds_the_partition():
    world = hp.load_world("rooms100")
    heights = np.random.default_rng(0).normal(size=100)

    def model(world):
        cluster = block_model.model(world)
        levels = sample("levels", dist.Normal(0, 50).expand([100]).to_event(1))
        sample("heights", dist.Normal(levels[cluster], 1.0).to_event(1), obs=heights)

    verdict = hp.infer(world, model=model, warmup=100, draws=150).diagnostics.verdict
    assert '"levels"' in verdict and "ClusterFactor" in verdict and "ten times" not in verdict


def example(name):
    return runpy.run_path(str(EXAMPLES / f"{name}.py"))["model"]


def scores_of(model, world, values):
    """The sum of the observed sites that follow the built-in ones, on every partition."""

    def score(labels):
        data = values | {"cluster": labels}
        trace = handlers.trace(handlers.substitute(handlers.seed(model, 0), data)).get_trace(world)
        own = ("spread", "wins", "counts", "gain", "inside") + ("edges",) * ("inside" in trace)
        return sum(trace[x]["fn"].log_prob(trace[x]["value"]).sum() for x in own if x in trace)

    with jax.enable_x64():
        return np.asarray(jax.jit(jax.vmap(score))(PARTITIONS))


def test_the_examples_are_the_models_that_they_describe():
    first, second = np.triu_indices(5, 1)
    together = PARTITIONS[:, first] == PARTITIONS[:, second]
    counts = nx.to_numpy_array(GRAPH, nodelist=WORLD.nodes, weight="count")
    expected = np.outer(counts.sum(0), counts.sum(0))[first, second] / counts.sum()
    poisson = stats.poisson.logpmf(counts[first, second], expected * np.where(together, 2.0, 0.3))
    found = scores_of(example("edge_counts"), WORLD, {"w_in": 2.0, "w_out": 0.3})
    assert found == pytest.approx(poisson.sum(axis=1))

    is_edge, truth = counts[first, second] > 0, []
    for labels, inside in zip(PARTITIONS, together, strict=True):
        own = [is_edge[inside & (labels[first] == label)] for label in range(5)]
        truth.append(sum(betaln(1 + x.sum(), 1 + (~x).sum()) for x in own))
        truth[-1] += stats.bernoulli.logpmf(is_edge[~inside], 0.2).sum()
    assert scores_of(example("cluster_densities"), WORLD, {"across": 0.2}) == pytest.approx(truth)

    graph, places = GRAPH.copy(), np.array([[0, 0], [1, 0], [0, 2], [3, 3], [5, 1.0]])
    nx.set_node_attributes(graph, dict(enumerate(places)), "pos")
    places = places * 3 / np.median(np.linalg.norm(places[:, None] - places, axis=2))
    spreads = [
        sum((row == label).sum() * places[row == label].var(axis=0).sum() for label in set(row))
        for row in PARTITIONS
    ]
    found = scores_of(example("spatial_cohesion"), hp.World(graph), {})
    assert found == pytest.approx(-0.5 * np.array(spreads))

    outcomes, rng = [(0, 1), (0, 1), (1, 0), (3, 1), (4, 0), (4, 0)], np.random.default_rng(0)
    found = scores_of(
        example("wins"), WORLD.replace(rewards=[(s, 30.0 * x) for s, x in outcomes]), {}
    )
    theta, offsets = rng.normal(0, 2, (40_000, 5)), rng.normal(0, 0.5, (40_000, 5))
    for labels, score in itertools.islice(zip(PARTITIONS, found, strict=True), 0, None, 9):
        chances = 1 / (1 + np.exp(-theta[:, labels] - offsets))
        likelihoods = np.prod([abs(1 - won - chances[:, state]) for state, won in outcomes], axis=0)
        assert errors(1e3 * likelihoods, 1e3 * np.exp(score)) < MOST_ERRORS
