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
from hierarchy_ppl.inference.mcmc import advance, rounds, warm_up
from hierarchy_ppl.inference.mcmc.threads import on_all_cores
from hierarchy_ppl.inference.tracing.program import closed_target
from hierarchy_ppl.models import tomov

CLIQUES, BARBELL = nx.ring_of_cliques(6, 6), nx.barbell_graph(15, 6)
COMMUTE = hp.World(CLIQUES, tasks=[(3, 21, 200)])


def pulled(world):
    cluster = tomov.model(world)
    numpyro.factor("pull", 500.0 * (cluster[0] == cluster[35]))


@pytest.mark.parametrize(
    ("world", "model", "pair"),
    [
        (COMMUTE, "tomov", (3, 21)),
        (hp.World(BARBELL, tasks=[(0, 35, 100)]), "tomov", (0, 35)),
        (hp.World(CLIQUES, tasks=[(3, 21, 60), (9, 27, 60), (15, 33, 60)]), "tomov", (9, 27)),
        (hp.World(BARBELL, rewards=[(0, 700.0), (35, 700.0)]), "tomov", (0, 35)),
        (hp.World(BARBELL), pulled, (0, 35)),
    ],
    ids=["commute", "barbell", "three commutes", "rewards", "plain factor"],
)
def test_data_that_outweigh_the_penalty_make_a_cluster_in_pieces(world, model, pair):
    posterior = hp.infer(world, model=model)
    assert posterior.diagnostics.converged
    assert set(pair) in map(set, posterior.point_estimate().clusters)
    assert "in 2 pieces" in posterior.diagnostics.verdict and "`penalty`" in str(posterior)


def test_a_higher_penalty_keeps_clusters_connected():
    posterior = hp.infer(COMMUTE, penalty=1_000.0)
    assert posterior.diagnostics.converged and "pieces" not in posterior.diagnostics.verdict
    assert posterior.coclustering([3, 21]).iloc[0, 1] > 0.99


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

    blind = hp.infer(COMMUTE, draws=1_000)
    assert blind.coclustering([3, 21]).iloc[0, 1] == 0 and blind.diagnostics.max_rhat < 1.01
    assert not blind.diagnostics.converged and "missed a mode" in blind.diagnostics.verdict
    extended = hp.infer(COMMUTE)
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
