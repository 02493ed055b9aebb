"""Learning `schapiro` from a random walk: how fast the filter follows, how well, and how soon."""

import time
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from released import side_by_side

import hierarchy_ppl as hp
from hierarchy_ppl.design import Workers
from hierarchy_ppl.fitting import regressors
from hierarchy_ppl.inference import ParticleFilter
from hierarchy_ppl.studies import random_walks

COMMUNITIES = np.repeat(range(3), 5)
COLUMNS = ["surprise", "entropy", "update", "boundary"]
STOPS = (25, 50, 75, 100, 150, 200, 300)


def _walk(steps: int, seed: int) -> tuple[list[int], list[int]]:
    world = hp.load_world("schapiro")
    return sorted(world.nodes), random_walks(world, 1, steps, seed=seed)[0]


def filter_seconds(steps: int) -> float:
    """CPU seconds from no knowledge to the table."""
    for length in (3, steps):  # the first compiles
        (states, path), began = _walk(length, 0), time.process_time()
        learner = ParticleFilter.from_states(states, model="tomov_walks")
        learner.observe_walk(path)
        learner.table()
    return time.process_time() - began


def speed(released: str | None) -> pd.DataFrame:
    rows = [{"steps": n} | side_by_side(released, filter_seconds, n) for n in (1_000, 10_000)]
    return pd.DataFrame(rows)


def study_columns(folder: str, people: int, particles: int, seed: int) -> dict[str, Any]:
    """The first people of Pudhiyidath et al. (2022), without the blocks that follow no graph."""
    trials = pd.read_csv(Path(folder, "trials.csv.gz"))
    is_kept = trials["participant"].isin(trials["participant"].unique()[:people])
    steps = trials[is_kept & trials["phase"].isin(["learn", "struct", "parse"])]
    steps = steps[["participant", "trial", "walk", "state"]]
    world = hp.load_world(Path(folder, "graph.csv"))
    filter_seconds(3)
    began = time.process_time()
    table = regressors(steps, world, particles=particles, seed=seed, workers=Workers(processes=1))
    found = {"CPU s": time.process_time() - began, "used": table.attrs.get("particles", particles)}
    return found | table.reindex(columns=COLUMNS).to_dict("list")


def regressors_of_study(released: str | None, folder: Path, people: int = 3) -> pd.DataFrame:
    """Each column's root mean square difference from a run with 1,000 particles."""
    truth, rows = study_columns(str(folder), people, 1_000, 1), []
    for particles, other in ((200, released), (50, None)):
        for name, run in side_by_side(
            other, study_columns, str(folder), people, particles, 0
        ).items():
            errors = {c: np.nanmean(np.subtract(run[c], truth[c]) ** 2) ** 0.5 for c in COLUMNS}
            rows.append({"release": name, "particles": run["used"], "CPU s": run["CPU s"]} | errors)
    return pd.DataFrame(rows)


def emergence(walks: int = 20, checked: int = 5) -> pd.DataFrame:
    """P(the three communities), and for some walks the filter's worst error beside MCMC."""
    rows = []
    for seed in range(walks):
        states, path = _walk(STOPS[-1], seed)
        learner = ParticleFilter.from_states(states, model="tomov_walks", seed=seed)
        for done, stop in pairwise((0, *STOPS)):
            learner.observe_walk(path[done : stop + 1])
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
