"""`regressors` on a sequence study: its time and its error, beside an earlier release."""

import time
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from released import run_under, side_by_side

import hierarchy_ppl as hp
from hierarchy_ppl.design import Workers
from hierarchy_ppl.fitting import regressors
from hierarchy_ppl.inference import ParticleFilter
from hierarchy_ppl.studies import random_walks

COLUMNS = ["surprise", "entropy", "update", "boundary"]
PEOPLE, CHECKED = 37, 6
MORE = 400  # particles, with which release 0.2.0 has about today's error in the entropy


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


def study_columns(folder: str, people: int, options: dict[str, int]) -> dict[str, Any]:
    """The first people of Pudhiyidath et al. (2022), without the blocks that follow no graph."""
    trials = pd.read_csv(Path(folder, "trials.csv.gz"))
    is_kept = trials["participant"].isin(trials["participant"].unique()[:people])
    steps = trials[is_kept & trials["phase"].isin(["learn", "struct", "parse"])]
    steps = steps[["participant", "trial", "walk", "state"]]
    world = hp.load_world(Path(folder, "graph.csv"))
    filter_seconds(3)
    began = time.process_time()
    table = regressors(steps, world, workers=Workers(processes=1), **options)
    used = ({"particles": 200} | options | table.attrs)["particles"]  # 0.2.0 does not record them
    found = {"CPU s": time.process_time() - began, "particles": used}
    return found | table.reindex(columns=COLUMNS).to_dict("list")


def regressors_of_study(released: str | None, folder: Path) -> pd.DataFrame:
    """The time of everyone and the errors of the first few: by default, and with more particles.

    An error is the root mean square difference from a run with 1,000 particles.
    """
    truth, rows = study_columns(str(folder), CHECKED, {"particles": 1_000, "seed": 1}), []
    runs = [*side_by_side(released, study_columns, str(folder), PEOPLE, {}).items()]
    if released:
        more = run_under(released, study_columns, str(folder), PEOPLE, {"particles": MORE})
        runs.append(("released", more))
    for name, run in runs:
        row = {"release": name, "particles": run["particles"], "CPU s": run["CPU s"]}
        for column in COLUMNS:
            errors = np.subtract(run[column][: len(truth[column])], truth[column])
            row[column] = np.nanmean(errors**2) ** 0.5
        rows.append(row)
    return pd.DataFrame(rows)
