"""Modes that the data make, the rounds of a run, and interrupting one."""

import threading
import time

import networkx as nx
import numpy as np
import numpyro
import pytest
from monte_carlo import MOST_ERRORS, errors, label_free

import hierarchy_ppl as hp
from hierarchy_ppl.inference import settings
from hierarchy_ppl.inference.mcmc import advance, rounds, search, verdict, warm_up
from hierarchy_ppl.inference.mcmc.threads import on_all_cores
from hierarchy_ppl.inference.tracing.program import closed_target
from hierarchy_ppl.models import tomov

CLIQUES, BARBELL = nx.ring_of_cliques(6, 6), nx.barbell_graph(15, 6)
COMMUTE = hp.World(CLIQUES, tasks=[(3, 21, 200)])


def pulled(world, **parameters):
    cluster = tomov.model(world, **parameters)
    numpyro.factor("pull", 500.0 * (cluster[0] == cluster[35]))


@pytest.mark.parametrize(
    ("world", "model", "pair"),
    [
        (COMMUTE, "tomov", (3, 21)),
        (hp.World(BARBELL, tasks=[(0, 35, 100)]), "tomov", (0, 35)),
        (hp.World(CLIQUES, tasks=[(3, 21, 60), (9, 27, 60), (15, 33, 60)]), "tomov", (9, 27)),
        (
            hp.World(BARBELL, rewards=[(0, 700.0), (35, 700.0)], reward_span=(0, 30)),
            "tomov",
            (0, 35),
        ),
        (hp.World(BARBELL), pulled, (0, 35)),
    ],
    ids=["commute", "barbell", "three commutes", "rewards", "plain factor"],
)
def test_data_that_outweigh_the_penalty_make_a_cluster_in_pieces(world, model, pair):
    posterior = hp.infer(world, model=model, penalty=100.0)
    assert posterior.diagnostics.converged
    assert set(pair) in map(set, posterior.point_estimate().clusters)
    assert "in 2 pieces" in posterior.diagnostics.verdict and "`penalty`" in str(posterior)


def test_both_ways_round_a_ring_are_corridors():
    posterior = hp.infer(COMMUTE.replace(tasks=[(3, 21, 2_000)]))
    together = posterior.samples["cluster"] == posterior.samples["cluster"][..., 3:4]
    assert posterior.diagnostics.converged and together[..., 21].all()
    assert errors(np.concatenate(together)[:, [6, 30]], 0.5).max() < MOST_ERRORS


def test_a_corridor_may_be_longer_than_any_group():
    posterior = hp.infer(hp.World(nx.cycle_graph(120), tasks=[(0, 45, 1_000)]))
    assert set(range(46)) in posterior.point_estimate().clusters
    assert posterior.diagnostics.converged


@pytest.mark.slow
def test_a_corridor_shifts_among_the_shortest_paths_of_a_grid():
    world = hp.World(nx.grid_2d_graph(6, 6), tasks=[((0, 0), (4, 4), 500)])
    posterior = hp.infer(world)
    drawn = np.concatenate(posterior.samples["cluster"])
    inside = (drawn == drawn[:, :1]).reshape(-1, 6, 6)
    assert posterior.diagnostics.converged and (inside.sum(axis=(1, 2)) == 9).all()
    above, below = np.triu(inside, 1).sum(axis=(1, 2)), np.tril(inside, -1).sum(axis=(1, 2))
    assert errors(above - below, 0.0) < MOST_ERRORS and len(np.unique(inside, axis=0)) > 50


def table(size):
    """States are joined if they share a row or a column, so all edges are alike."""
    return nx.cartesian_product(nx.complete_graph(size), nx.complete_graph(size))


def unevenness(posterior):
    drawn, (first, second) = np.concatenate(posterior.samples["cluster"]), posterior.world.pairs.T
    is_cut = drawn[:, first] != drawn[:, second]
    return errors(is_cut - is_cut.mean(axis=1, keepdims=True), 0.0).max()


@pytest.mark.parametrize(
    "graph",
    [table(6), nx.hypercube_graph(5), nx.grid_2d_graph(6, 6, periodic=True)],
    ids=["table", "hypercube", "torus"],
)
def test_edges_that_are_alike_are_as_likely_to_be_boundaries(graph):
    posterior = hp.infer(graph)
    assert posterior.diagnostics.converged and unevenness(posterior) < MOST_ERRORS


@pytest.mark.slow
@pytest.mark.parametrize("searches_again", [True, False])
def test_chains_that_shared_landmarks_do_not_vouch_for_each_other(searches_again, monkeypatch):
    """With no symmetry to go by, and a warm-up that finds only some of the equal modes."""
    monkeypatch.setattr(advance, "with_symmetries", lambda _, walk, __: walk)
    monkeypatch.setattr(warm_up, "search", lambda *given: search.search(*given)[:3])
    if not searches_again:
        monkeypatch.setattr(verdict, "search", lambda *_: [])
    posterior = hp.infer(table(7))
    assert posterior.diagnostics.converged
    assert (unevenness(posterior) < MOST_ERRORS) == searches_again


def test_two_modes_of_like_mass_are_weighed_as_exact_inference_does():
    ring = nx.cycle_graph(10)
    worlds = [hp.World(ring, tasks=[(0, 5, count)]) for count in range(24, 34)]
    exacts = hp.infer_many(worlds, method="exact", penalty=30.0)

    def chance_alone(exact):
        labels, weights = exact.partitions()
        return weights @ ((labels == labels[:, :1]).sum(axis=1) == 2)

    exact = min(exacts, key=lambda one: abs(chance_alone(one) - 0.5))
    assert 0.2 < chance_alone(exact) < 0.8
    labels, weights = exact.partitions()
    assert "in 2 pieces" in exacts[-1].diagnostics.verdict
    sampled = hp.infer(exact.world, method="mcmc", penalty=30.0, draws=2_000)
    drawn = label_free(np.concatenate(sampled.samples["cluster"]))
    assert sampled.diagnostics.converged
    assert errors(drawn, weights @ label_free(labels)).max() < MOST_ERRORS


def test_chains_that_agree_on_the_wrong_mode_are_caught_and_moved(monkeypatch):
    monkeypatch.setattr(warm_up, "_after_search", lambda _, walk, __: without_groups(walk))

    def without_groups(walk):
        return walk._replace(groups=np.full_like(walk.groups, -1))

    blind = hp.infer(COMMUTE, draws=1_000, penalty=100.0)
    assert blind.coclustering([3, 21]).iloc[0, 1] == 0 and blind.diagnostics.max_rhat < 1.01
    assert not blind.diagnostics.converged and "missed a mode" in blind.diagnostics.verdict
    extended = hp.infer(COMMUTE, penalty=100.0)
    assert extended.diagnostics.converged and extended.coclustering([3, 21]).iloc[0, 1] > 0.99


def test_a_longer_run_keeps_draws_from_all_of_it(monkeypatch):
    monkeypatch.setattr(settings, "_USUAL_DRAWS", 200)
    run_round, made = rounds.run_round, []

    def noting(*arguments, **options):
        states, record = run_round(*arguments, **options)
        made.append((arguments[2], record["p"][0].copy()))
        return states, record

    monkeypatch.setattr(rounds, "run_round", noting)
    posterior = hp.infer(hp.load_world("subway10"), method="mcmc")
    kept, total = posterior.samples["p"][0], sum(plan.draws * plan.thinning for plan, _ in made)
    assert len(made) > 1 and posterior.diagnostics.converged and len(set(kept)) == 200
    for plan, values in made:
        share = plan.draws * plan.thinning / total
        assert np.isin(kept, values).mean() == pytest.approx(share, abs=0.04)


def test_one_threads_failure_stops_the_compiled_moves_of_another(monkeypatch):
    monkeypatch.setattr("joblib.cpu_count", lambda: 2)
    target, has_begun, sweeps = closed_target("tomov", COMMUTE, {}), threading.Event(), []
    walk = advance.draw(target, advance.start(target, 0), 0, 1, 1)[0]

    def work(index, stop):
        if index == 0:
            has_begun.set()
            return sweeps.append(advance.draw(target, walk, 0, 1, 2_000_000)[2])
        has_begun.wait()
        time.sleep(0.05)
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        on_all_cores(work, 2)
    assert sweeps[0] < 2_000_000


def test_one_line_shows_compiling_and_that_rounds_may_follow(capsys):
    hp.infer(hp.load_world("subway10"), method="mcmc", progress=True)
    shown = capsys.readouterr().err
    assert "compiling" in shown and "round 1 (more follow" in shown and "\n" not in shown
