"""Particles pooled over alpha, on a world so large that the first five filters leave gaps."""

import arviz as az
import networkx as nx
import numpy as np
import pytest
from scipy.special import softmax

from hierarchy_ppl import World, infer
from hierarchy_ppl.inference.repeated import Inference
from hierarchy_ppl.learning import particles

WORLD = World(nx.grid_2d_graph(9, 9))


def pooled_number_of_clusters(log_alpha):
    follower = particles.ParticleFollower(WORLD, Inference.of("tomov", {}), True, 200)
    (weighed,) = follower.follow([], [0], seed=0, retention=1.0)
    counts = weighed.belief.levels.max(axis=(1, 2)) + 1
    columns = np.arange(len(weighed.log_mass))
    return counts.min() + softmax(weighed.log_mass + log_alpha * columns) @ columns


@pytest.mark.slow
@pytest.mark.parametrize("log_alpha", [3.4, 5.4])
def test_the_number_of_clusters_is_that_of_a_run_at_the_same_alpha(log_alpha, monkeypatch):
    posterior = infer(WORLD, alpha=np.exp(log_alpha), method="mcmc")
    counts = posterior.samples["cluster"].max(axis=-1) + 1.0
    # Halfway between two filters, reweighting leaves about 20 of their 400 particles effective.
    tolerance = 4 * counts.std() * np.sqrt(1 / 20 + 1 / az.ess(counts))
    assert pooled_number_of_clusters(log_alpha) == pytest.approx(counts.mean(), abs=tolerance)
    monkeypatch.setattr(particles, "_gaps", lambda *_: ())
    assert pooled_number_of_clusters(log_alpha) != pytest.approx(counts.mean(), abs=tolerance)
