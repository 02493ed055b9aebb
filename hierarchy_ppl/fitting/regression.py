"""`regressors`: what a model makes of each trial or step, for a mixed model or an fMRI design."""

import warnings
from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import pairwise
from os import PathLike
from typing import Any

import jax
import networkx as nx
import numpy as np
import pandas as pd

from hierarchy_ppl.errors import ConvergenceWarning, InputError, require_number
from hierarchy_ppl.fitting.candidates import ModelLike, Setting, find_candidates
from hierarchy_ppl.fitting.data.habits import distances_to
from hierarchy_ppl.fitting.data.sessions import Array, rows_by_session, trials_by_row
from hierarchy_ppl.fitting.data.tables import Tabulator
from hierarchy_ppl.fitting.participants import run
from hierarchy_ppl.forks import refuse_if_forked
from hierarchy_ppl.jobs.running import Workers, as_workers
from hierarchy_ppl.learning.measures import OF_TASKS, TaskMeasurer
from hierarchy_ppl.learning.particles import PARTICLES
from hierarchy_ppl.learning.reliability import LEAST_AGREEMENT, until_reliable
from hierarchy_ppl.learning.trial import CarriedTrial, Trial
from hierarchy_ppl.planning import moves_of
from hierarchy_ppl.readers import read_trials
from hierarchy_ppl.worlds.several import UNNAMED, Worlds

OF_STEPS = OF_TASKS[:4]
_MOST_GROWTH = 32  # of the number of particles
_FOR_A_SEQUENCE = 56  # particles; its filter draws more wherever a step is surprising
_measurer = lru_cache(maxsize=2)(TaskMeasurer)


def regressors(
    trials: pd.DataFrame | str | PathLike[str],
    world: Worlds,
    *,
    model: ModelLike | None = None,
    method: str = "auto",
    particles: int | None = None,
    carry_over: bool = False,
    seed: int = 0,
    workers: Workers | None = None,
    **parameters: float,
) -> pd.DataFrame:
    """Follow every participant through their trials, and add the model's quantities to each.

    Trials with no goals and no rewards are a sequence, and get a row for each step.

    A reward's surprise is that of a density per thirtieth of the span, so no column depends on the
    unit of reward.

    Parameters
    ----------
    trials, world, carry_over, seed, workers
        As for `fit`.
    particles
        How many to begin with: by default 200, or 56 for a sequence. Up to 32 times as many are
        used, until two independent runs correlate at 0.9 in every column. The table is their mean.
    model
        A generative model or a theory: by default as for `fit`, or "tomov_walks" for a sequence.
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

        A column on which the runs still disagree is left out, with a `ConvergenceWarning`. The
        `attrs` hold `left_out`, which gives each reason, the `agreement` of each sampled column,
        the `particles` that were used, and the `reward_span`.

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
    workers = as_workers(workers)
    table = read_trials(trials, world, keep_unanswered=True)[0]
    is_sequence = Setting(world).expecting(table).is_watched
    table = _by_step(table) if is_sequence else table
    if particles is None:
        particles = _FOR_A_SEQUENCE if is_sequence else PARTICLES
    setting = Setting(world, method, particles, seed).expecting(table)
    model = model or ("tomov_walks" if is_sequence else setting.default_model)
    refuse_if_forked()
    with jax.enable_x64():
        response = "rt" if is_sequence else "move"
        (candidate,) = find_candidates([model], setting, response, parameters)
    alpha = candidate.held.get("alpha") if candidate.tabulator.theory.has_alpha else None
    for name in candidate.held.keys() - ({"alpha"} if alpha is not None else set()):
        raise InputError(f"{name} shapes only the responses, so no regressor depends on it.")
    alpha = None if alpha is None else require_number("alpha", alpha, 1e-100)

    names, each = OF_STEPS if is_sequence else OF_TASKS, trials_by_row(table)
    sessions = rows_by_session(setting.worlds, table, carry_over)

    def measure(repeat: int, particles: int) -> Array:
        values = np.full((len(table), len(names)), np.nan)
        for name in dict.fromkeys(session[1] for session in sessions):
            own = [_learned(each, *session[2:]) for session in sessions if session[1] == name]
            # People who saw the same trials share a job. As tuples, a carried one equals any other.
            keys = [tuple((trial, type(trial)) for trial in rows.values()) for rows in own]
            how = 2 * seed + repeat, alpha, particles
            jobs = {key: (tuple(trial for trial, _ in key), *how) for key in keys}
            function = _of_steps if is_sequence else _of_tasks
            found = run(candidate.within(name), workers, function, list(jobs.values()))
            numbers = dict(zip(jobs, found, strict=True))
            for rows, key in zip(own, keys, strict=True):
                for (row, trial), measured in zip(rows.items(), numbers[key], strict=True):
                    if not isinstance(trial, CarriedTrial):
                        values[row] = np.array(measured, float)
        return values

    added, attrs = _reliable_columns(measure, names, candidate.method, particles)
    if not is_sequence:
        worlds = [UNNAMED] * len(table) if UNNAMED in setting.worlds else table["world"]
        graphs = (moves_of(setting.worlds[name]) for name in worlds)
        added["distance"] = list(map(_distance, graphs, each))
    table = table.rename(columns={name: f"original_{name}" for name in [*names, *added]}).join(
        added
    )
    table.attrs |= attrs | {"reward_span": setting.reward_span}
    return table


def _learned(each: Sequence[Trial | None], rows: Array, is_there: Array) -> dict[int, Trial]:
    trials = zip(rows.tolist(), map(each.__getitem__, rows), is_there, strict=True)
    return {row: t if is_own else CarriedTrial(*t) for row, t, is_own in trials if t is not None}


def _reliable_columns(
    measure: Callable[[int, int], Array], names: Sequence[str], method: str, particles: int
) -> tuple[pd.DataFrame, dict[str, Any]]:
    if method == "exact":
        columns = pd.DataFrame(measure(0, particles), columns=list(names))
        return columns, {"left_out": {}, "agreement": {}, "particles": None}
    can_grow = method == "particles"
    found = until_reliable(measure, particles, particles * _MOST_GROWTH if can_grow else particles)
    agreement = dict(zip(names, found.agreement.tolist(), strict=True))
    remedy = f" with {found.particles:,} particles. Begin with more" if can_grow else ""
    left_out = {
        name: f"{name} is left out, since two runs correlate at only {value:.2f}{remedy}."
        for name, value in agreement.items()
        if value < LEAST_AGREEMENT
    }
    for reason in left_out.values():
        warnings.warn(reason, ConvergenceWarning, stacklevel=3)
    columns = pd.DataFrame(found.values, columns=list(names)).drop(columns=list(left_out))
    used = found.particles if can_grow else None
    return columns, {"left_out": left_out, "agreement": agreement, "particles": used}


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


def _of_steps(
    tabulator: Tabulator, trials: Sequence[Trial], seed: int, _: None, particles: int
) -> Array:
    changes = {"seed": seed} | ({"particles": particles} if tabulator.method == "particles" else {})
    theory = tabulator.variant(tuple(changes.items()))
    rows = np.full((len(trials), len(OF_STEPS)), np.nan)
    for row, steps in zip(rows, theory._watch(trials), strict=True):
        for step in steps:
            surprise = -np.log2(max(step.probability, 1e-300))
            row[:] = surprise, step.entropy, step.update, step.boundary
    return rows


def _distance(graph: nx.Graph, trial: Trial | None) -> float:
    if trial is None or trial.goal is None:
        return np.nan
    return distances_to(graph, trial.goal)[trial.start]
