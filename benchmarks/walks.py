"""Learning `schapiro` from a random walk: how fast the filter follows, how well, and how soon."""

import time
from itertools import pairwise

import numpy as np
import pandas as pd
from released import side_by_side

import hierarchy_ppl as hp
from hierarchy_ppl.inference import ParticleFilter
from hierarchy_ppl.studies import random_walks

COMMUNITIES = np.repeat(range(3), 5)
STOPS = (25, 50, 75, 100, 150, 200, 300)


def _walk(steps: int, seed: int) -> tuple[list[int], list[int]]:
    world = hp.load_world("schapiro")
    return sorted(world.nodes), random_walks(world, 1, steps, seed=seed)[0]


def filter_seconds(steps: int) -> float:
    """CPU seconds from no knowledge to the table. Release 0.1.0 takes each step as a seen edge."""
    follows_walks = hasattr(ParticleFilter, "observe_step")
    for length in (3, steps):  # the first compiles
        (states, path), began = _walk(length, 0), time.process_time()
        learner = ParticleFilter.from_states(states, model="tomov" + "_walks" * follows_walks)
        for step in pairwise(path):
            learner.observe_step(*step) if follows_walks else learner.observe_pair(*step, True)
        learner.table()
    return time.process_time() - began


def speed(released: str | None) -> pd.DataFrame:
    table = pd.DataFrame([side_by_side(released, filter_seconds, 1_000)])
    return table.assign(ratio=table["now"] / table.get("released", np.nan))


def emergence(walks: int = 20, checked: int = 5) -> pd.DataFrame:
    """P(the three communities), and for some walks the filter's worst error beside MCMC."""
    rows = []
    for seed in range(walks):
        states, path = _walk(STOPS[-1], seed)
        learner = ParticleFilter.from_states(states, model="tomov_walks", seed=seed)
        for done, stop in pairwise((0, *STOPS)):
            for step in pairwise(path[done : stop + 1]):
                learner.observe_step(*step)
            (labels, weights), error = learner.partitions(), np.nan
            if seed < checked and stop in (50, 100, 200):
                together = np.tensordot(weights, labels[:, :, None] == labels[:, None], 1)
                posterior = hp.infer(learner.world, model="tomov_walks")
                error = np.abs(together - posterior.coclustering().to_numpy()).max()
            rows.append((stop, weights[(labels == COMMUNITIES).all(axis=1)].sum(), error))
    by_step = pd.DataFrame(rows, columns=["steps", "chance", "error"]).groupby("steps")
    summary = {
        "median P(communities)": by_step["chance"].median(),
        "walks over 0.5": by_step["chance"].agg(lambda chances: (chances > 0.5).sum()),
        "rms of the worst error": by_step["error"].agg(lambda x: (x**2).mean() ** 0.5),
    }
    return pd.DataFrame(summary).reset_index()
