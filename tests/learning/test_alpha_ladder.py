"""Particles pooled over alpha, on a world so large that the first five filters leave a gap."""

import arviz as az
import networkx as nx
import numpy as np
import pytest
from scipy.special import softmax

from hierarchy_ppl import World, infer
from hierarchy_ppl.inference.repeated import Inference
from hierarchy_ppl.learning import particles

WORLD = World(nx.grid_2d_graph(9, 9))
LOG_ALPHA = 3.4


def pooled_number_of_clusters():
    follower = particles.ParticleFollower(WORLD, Inference.of("tomov", {}), True, 200)
    (weighed,) = follower.follow([], [0], seed=0, retention=1.0)
    counts = weighed.belief.levels.max(axis=(1, 2)) + 1
    columns = np.arange(len(weighed.log_mass))
    return counts.min() + softmax(weighed.log_mass + LOG_ALPHA * columns) @ columns


@pytest.mark.slow
def test_between_two_filters_the_number_of_clusters_is_that_of_a_run_at_that_alpha(monkeypatch):
    posterior = infer(WORLD, alpha=np.exp(LOG_ALPHA), method="mcmc")
    counts = posterior.samples["cluster"].max(axis=-1) + 1.0
    # Halfway between two filters, reweighting leaves about 20 of their 400 particles effective.
    tolerance = 4 * counts.std() * np.sqrt(1 / 20 + 1 / az.ess(counts))
    assert pooled_number_of_clusters() == pytest.approx(counts.mean(), abs=tolerance)
    monkeypatch.setattr(particles, "_gaps", lambda filters: ())
    assert pooled_number_of_clusters() != pytest.approx(counts.mean(), abs=tolerance)
