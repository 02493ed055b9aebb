import _thread
import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import networkx as nx
import numpy as np
import pytest
from monte_carlo import MOST_ERRORS, errors, label_free
from scipy.special import expit
from small_targets import brute_force, plain_target, random_target

from hierarchy_ppl import InputError, World
from hierarchy_ppl.errors import ModelError
from hierarchy_ppl.inference.exact import enumerate_posterior
from hierarchy_ppl.inference.moves.target import (
    ADJACENT_LINKS,
    FORBIDDING,
    IMPOSSIBLE,
    NO_LINKS,
    RANDOM_LINKS,
)
from hierarchy_ppl.inference.paper import (
    MAX_STATES,
    metropolis,
    reassign,
    run,
    run_paper_chain,
    state,
)
from hierarchy_ppl.inference.tracing.program import closed_target


def worst_error(target, drawn):
    exact = enumerate_posterior(target)
    values = expit(drawn.logits)
    found = [
        errors(label_free(drawn.labels), exact.probabilities @ label_free(exact.labels)),
        errors(values, exact.density_means),
        errors(drawn.mu, exact.reward_means),
    ]
    exact_values = expit(exact.draw(100_000, np.random.default_rng(0))[1])
    # The truncation of the walk shows in the spread of the densities, not in their means.
    spread, exact_spread = ((x - 0.5) ** 2 for x in (values, exact_values))
    found.append(errors(spread.mean(axis=1, keepdims=True), exact_spread.mean()))
    return np.concatenate(found).max()


@pytest.mark.parametrize("seed", range(9))
def test_random_worlds_match_the_exact_method(seed):
    rng = np.random.default_rng(seed)
    rule = (RANDOM_LINKS, ADJACENT_LINKS, RANDOM_LINKS, NO_LINKS)[seed % 4]
    target = random_target(rng, 5, shapes=(1, 1.5, 3), link_rule=rule, has_edges=seed < 8)
    drawn = run_paper_chain(target, seed, 1000, 90_000)
    assert worst_error(target, drawn) < MOST_ERRORS
    truth = brute_force(target)
    assert errors(drawn.links, truth.link_probabilities).max() < MOST_ERRORS

    trust = target.mu_sd**2 * target.reward_precisions
    theta = np.take_along_axis(drawn.theta, drawn.labels, axis=1)
    mu_given_theta = theta + trust * (target.reward_means - theta)
    assert errors(mu_given_theta, truth.reward_means).max() < MOST_ERRORS
    is_unused = drawn.labels.max(axis=1) < 4
    score = np.where(is_unused, (drawn.theta[:, 4] - target.theta_mean) / target.theta_sd, 0)
    assert errors(np.column_stack([score, score**2 - is_unused]), 0).max() < MOST_ERRORS


@pytest.mark.slow
def test_the_papers_model_matches_the_exact_method():
    graph = nx.barbell_graph(3, 0)
    world = World(graph, [(0, 2), (3, 5, 2)], [(0, 30.0), (0, 22.0), (4, 5.0)], [(0, 5)])
    target = closed_target("tomov", world, {"penalty": 100.0})
    assert worst_error(target, run_paper_chain(target, 0, 5000, 450_000)) < MOST_ERRORS


def test_a_chain_is_the_same_in_any_unit_of_reward():
    worlds = (World(nx.path_graph(4), rewards=[(0, 3 * unit), (3, unit)]) for unit in (1, 1024))
    small, large = (
        run_paper_chain(closed_target("tomov", world, {"penalty": 100.0}), 0, 0, 200)
        for world in worlds
    )
    assert np.array_equal(small.labels, large.labels)
    np.testing.assert_allclose(large.mu, 1024 * small.mu)


PAIR = plain_target(2, [(0, 1)], reward_means=np.ones(2), reward_precisions=np.full(2, 0.5))


@pytest.mark.parametrize(
    ("module", "name", "broken"),
    [
        (None, None, None),
        (metropolis, "mass_inside", lambda value: 1.0),
        (reassign, "draw_theta", lambda chain: chain.states[0].mu),
        (reassign, "draw_link", lambda chain: True),
    ],
    ids=["intact", "no truncation term", "theta not from its prior", "links not from their prior"],
)
def test_a_broken_hastings_ratio_is_caught(monkeypatch, module, name, broken):
    """Runs the same source uncompiled, since compiled code cannot be patched."""
    start_chain, segment = run.start_chain, run.run_segment.py_func

    def start_plain(*arguments):
        chain = start_chain(*arguments)
        return chain._make(as_objects(part) if part.dtype.names else part for part in chain)

    monkeypatch.setattr(run, "start_chain", start_plain)
    monkeypatch.setattr(run, "run_segment", segment)
    if module:
        monkeypatch.setattr(module, name, broken)
    error = worst_error(PAIR, run_paper_chain(PAIR, 0, 100, 15_000))
    assert (error > MOST_ERRORS) == bool(module), error


def as_objects(records):
    objects = np.empty(records.shape, object)
    for index in np.ndindex(records.shape):
        fields = zip(records.dtype.names, records[index].tolist(), strict=True)
        objects[index] = SimpleNamespace(**dict(fields))
    return objects


def test_running_counts_stay_true_on_a_larger_world():
    rng = np.random.default_rng(0)
    pairs = list(nx.gnm_random_graph(30, 60, seed=0).edges)
    target = plain_target(30, pairs[:45], rng.integers(30, size=(9, 3)), pairs[45:], penalty=0.05)
    chain, drawn = state.start_chain(target, rng), run_paper_chain(target, 0, 0, 1)
    for seed in range(20):
        run.run_segment(chain, target.pairs, seed, -20, 1, drawn)
        recounted = state._count(target, drawn.labels[0], target.tasks.astype(int))
        recounted["searches"] = chain.totals["searches"]
        assert chain.totals == recounted


def test_the_same_seed_gives_the_same_draws_in_threads():
    target = plain_target(60, nx.cycle_graph(60).edges, [(0, 9, 3)])
    with ThreadPoolExecutor(2) as pool:
        first, again, other = pool.map(
            lambda seed: run_paper_chain(target, seed, 9, 2500), (1, 1, 2)
        )
    assert all(map(np.array_equal, first, again))
    assert not np.array_equal(first.mu, other.mu)
    assert np.all(np.diff(np.maximum.accumulate(first.labels, axis=1), prepend=-1) <= 1)


def test_one_state_and_held_densities():
    held = {"densities": np.array([1.0, 0.0, 0.5, 0.5]), "priors": np.zeros((4, 2))}
    drawn = run_paper_chain(plain_target(1, [], [(0, 0, 2)], **held), 0, 0, 50)
    assert not drawn.labels.any() and drawn.links.shape == (50, 0)
    np.testing.assert_allclose(drawn.logits, np.tile([150, -150, 0, 0], (50, 1)))


def test_an_interrupt_stops_a_long_run(interruptible):
    run_paper_chain(PAIR, 0, 0, 1)
    timer = threading.Timer(0.1, _thread.interrupt_main)
    try:
        with pytest.raises(KeyboardInterrupt):
            timer.start()
            run_paper_chain(PAIR, 0, 10**9, 1)
    finally:
        timer.cancel()


def test_refusals():
    with pytest.raises(InputError, match=r"2,000 states.*--method mcmc"):
        run_paper_chain(plain_target(MAX_STATES + 1, []), 0, 0, 1)
    with pytest.raises(InputError, match="draws is limited"):
        run_paper_chain(PAIR, 0, 0, 10**9)
    with pytest.raises(ModelError, match="finite penalty"):
        run_paper_chain(PAIR._replace(penalty=FORBIDDING), 0, 0, 1)
    with pytest.raises(ModelError, match="every partition"):
        run_paper_chain(PAIR._replace(size_weights=np.array([0, IMPOSSIBLE, 0])), 0, 0, 1)
