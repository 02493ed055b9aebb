"""Panels E and F of the neural simulations, by the procedure of the authors' saved run.

That run had links by adjacency and alpha = 2, moved its particles by the paper's sampler, and
weighed each with its theta and mu, which leaves only a few effective particles.
"""

from collections.abc import Sequence

import networkx as nx
import numpy as np
import pandas as pd
from scipy.spatial.distance import pdist, squareform
from scipy.special import log_softmax
from scipy.stats import norm

from hierarchy_ppl.inference.moves.target import Array, Target, as_in_paper
from hierarchy_ppl.inference.online.revisions import with_pair
from hierarchy_ppl.inference.online.scores import log_joint_at
from hierarchy_ppl.inference.paper import PaperDraws
from hierarchy_ppl.inference.paper.run import advance_particles, prior_particles
from hierarchy_ppl.inference.tracing.program import closed_target
from hierarchy_ppl.neural.updates import Updates, updates_of
from hierarchy_ppl.worlds.topology import Pair
from hierarchy_ppl.worlds.world import World

_PARTICLES, _SWEEPS, _ALPHA = 100, 11, 2.0


def authors_updates(world: World, edges: Sequence[Pair], *, seed: int) -> Updates:
    """As `bayesian_updates`, with the authors' particles."""
    blank, rng = World(nx.empty_graph(world.nodes)), np.random.default_rng(seed)
    target = as_in_paper(closed_target("tomov_adjacent", blank, {"alpha": _ALPHA}))
    particles = prior_particles(target, _PARTICLES, rng)
    weighed, signals = [log_weights(target, particles)], []
    for first, second in edges:
        target = with_pair(target, blank.index(first), blank.index(second), True)
        after = log_weights(target, particles)
        signals.append(max(np.exp(after) @ (after - weighed[-1]), 0.0) / np.log(2))
        particles = advance_particles(target, particles, _SWEEPS, rng)
        weighed.append(log_weights(target, particles))
    signals[0] = 0.0  # as in their plot
    trials = pd.RangeIndex(1, len(edges) + 1, name="trial")
    distances = pd.DataFrame(squareform(pdist(weighed[1:], "cosine")), trials, trials)
    table = pd.DataFrame(list(edges), trials, ["source", "target"])
    return updates_of(table, signals, distances)


def log_weights(target: Target, particles: PaperDraws) -> Array:
    labels, theta = particles.labels, particles.theta
    joint = log_joint_at(target, labels, particles.logits)
    is_used = np.arange(labels.shape[1]) <= labels.max(axis=1, keepdims=True)
    means = is_used * norm.logpdf(theta, target.theta_mean, target.theta_sd)
    means += norm.logpdf(particles.mu, np.take_along_axis(theta, labels, axis=1), target.mu_sd)
    return log_softmax(joint + means.sum(axis=1))
