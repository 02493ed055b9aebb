"""`regressors`: what a model makes of each trial or step, for a mixed model or an fMRI design."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise
from os import PathLike
from typing import Any

import jax
import networkx as nx
import numpy as np
import pandas as pd

from hierarchy_ppl.errors import InputError, require_number
from hierarchy_ppl.fitting.data.sessions import Array, rows_by_session, trials_by_row
from hierarchy_ppl.fitting.data.tables import Tabulator
from hierarchy_ppl.fitting.data.terms import distances_to
from hierarchy_ppl.fitting.lookup import ModelLike, Setting, find_candidates
from hierarchy_ppl.fitting.participants import run
from hierarchy_ppl.forks import refuse_if_forked
from hierarchy_ppl.jobs.running import Workers, as_workers
from hierarchy_ppl.learning.measures import OF_TASKS, TaskMeasurer
from hierarchy_ppl.learning.particles import PARTICLES
from hierarchy_ppl.learning.questions import MOVE, RT
from hierarchy_ppl.learning.trial import Trial
from hierarchy_ppl.readers import read_trials
from hierarchy_ppl.worlds.several import UNNAMED, Worlds

OF_STEPS = OF_TASKS[:4]
_measurer = lru_cache(maxsize=2)(TaskMeasurer)


def regressors(
    trials: pd.DataFrame | str | PathLike[str],
    world: Worlds,
    *,
    model: ModelLike | None = None,
    method: str = "auto",
    particles: int = PARTICLES,
    seed: int = 0,
    workers: Workers | None = None,
    **parameters: float,
) -> pd.DataFrame:
    """Follow every participant through their trials, and add the model's quantities to each.

    Trials with no goals and no rewards are a sequence, and get a row for each step.

    Parameters
    ----------
    trials, world, particles, seed, workers
        As for `fit`.
    model
        A generative model or a theory: by default "tomov", and for a sequence "tomov_walks".
    method
        "exact", "particles", or "auto", which is exact for tasks on small worlds.
    **parameters
        The model's own, such as ``alpha=2`` or ``retention=0.9``.

    Returns
    -------
    DataFrame
        The trials as `read_trials` gives them, and these columns, which are NaN where they do not
        apply. In bits: the `surprise` of the task or step and any reward, the `entropy` of the
        partition afterwards, and the `update`, KL(after ‖ before). `boundary` is the probability
        that a task's start and goal, or a step's two states, are in different clusters. Tasks also
        have the expected `planning_cost` of their first move, in states and clusters expanded;
        the expected `boundaries_ahead` on the planned route; and the `distance` in moves.
        A column of yours with one of these names becomes `original_NAME`.

    Examples
    --------
    >>> from hierarchy_ppl.worlds import builtin
    >>> rows = pd.DataFrame({"subject": "a", "goal": [3, 3], "path": ["1 2 3", "1 2 3"]})
    >>> first, second = regressors(rows, builtin("subway10"))["surprise"]
    >>> first > second
    True
    """
    if method == "mcmc":
        raise InputError("For regressors, the method is auto, exact or particles.")
    setting, workers = Setting(world, method, particles, seed), as_workers(workers)
    table = read_trials(trials, world, keep_unanswered=True)[0]
    given = table.reindex(columns=["goal", "reward"]).notna().any(axis=None)
    is_sequence = not given and any(len(path) > 1 for path in table["path"])
    table = _by_step(table) if is_sequence else table
    model = model or ("tomov_walks" if is_sequence else "tomov")
    refuse_if_forked()
    with jax.enable_x64():
        (candidate,) = find_candidates([model], setting, RT if is_sequence else MOVE, parameters)
    alpha = candidate.held.get("alpha") if candidate.tabulator.has_alpha else None
    for name in candidate.held.keys() - ({"alpha"} if alpha is not None else set()):
        raise InputError(f"{name} shapes only the responses, so no regressor depends on it.")
    alpha = None if alpha is None else require_number("alpha", alpha, 1e-100)

    names, each = OF_STEPS if is_sequence else OF_TASKS, trials_by_row(table)
    values = np.full((len(table), len(names)), np.nan)
    sessions = rows_by_session(setting.worlds, table)
    for name in dict.fromkeys(name for _, name, _ in sessions):
        places = [
            [r for r in rows if each[r].start is not None] for _, at, rows in sessions if at == name
        ]
        jobs = [(tuple(each[row] for row in rows), seed, alpha, particles) for rows in places]
        found = run(candidate.within(name), workers, _of_steps if is_sequence else _of_tasks, jobs)
        for rows, own in zip(places, found, strict=True):
            values[rows] = np.array(own, float).reshape(len(rows), len(names))
    added = pd.DataFrame(values, columns=list(names))
    if not is_sequence:
        worlds = [UNNAMED] * len(table) if UNNAMED in setting.worlds else table["world"]
        graphs = (setting.worlds[name].graph for name in worlds)
        added["distance"] = list(map(_distance, graphs, each))
    return table.rename(columns={name: f"original_{name}" for name in added}).join(added)


def _by_step(table: pd.DataFrame) -> pd.DataFrame:
    """A row that holds a whole walk becomes one for each of its states, numbered in `step`."""
    if all(len(path) <= 2 for path in table["path"]):
        return table
    steps = [[path[:1], *pairwise(path)] for path in table["path"]]
    rows = table.iloc[np.repeat(np.arange(len(table)), list(map(len, steps)))]
    rows = rows.rename(columns={"step": "original_step"}).reset_index(drop=True)
    paths = [path for own in steps for path in own]
    rows["start"] = pd.Series([path[0] if path else None for path in paths], dtype=object)
    rows["path"] = pd.Series(paths, dtype=object)
    rows.insert(2, "step", [number for own in steps for number in range(len(own))])
    return rows


def _of_tasks(
    tabulator: Tabulator, trials: Sequence[Trial], seed: int, alpha: float | None, particles: int
) -> Array:
    return _measurer(tabulator.theory, alpha, particles).measure(trials, seed)


def _of_steps(tabulator: Tabulator, trials: Sequence[Trial], seed: int, *_: Any) -> Array:
    rows = np.full((len(trials), len(OF_STEPS)), np.nan)
    for row, steps in zip(rows, tabulator.variant((("seed", seed),))._watch(trials), strict=True):
        for step in steps:
            surprise = -np.log2(max(step.probability, 1e-300))
            row[:] = surprise, step.entropy, step.update, step.boundary
    return rows


def _distance(graph: nx.Graph, trial: Trial) -> float:
    return np.nan if trial.goal is None else distances_to(graph, trial.goal)[trial.start]
