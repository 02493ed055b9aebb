"""`predict`: a model's choice probabilities on given trials, at given parameters."""

import inspect
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np
import pandas as pd

from hierarchy_ppl.errors import InputError
from hierarchy_ppl.fitting.candidates import Candidate, ModelLike, Setting, find_candidates
from hierarchy_ppl.fitting.data.sessions import UNKNOWN, Array, Session, in_phases, sessions_of
from hierarchy_ppl.fitting.likelihood import rules
from hierarchy_ppl.fitting.participants import probabilities
from hierarchy_ppl.fitting.usual_rules import USUAL_VALUES
from hierarchy_ppl.jobs.running import Workers, as_workers
from hierarchy_ppl.learning.particles import PARTICLES
from hierarchy_ppl.readers.routes import Cells
from hierarchy_ppl.readers.trial_sources import LIST_COLUMNS, STATE_COLUMNS, check_one_world
from hierarchy_ppl.readers.trial_worlds import frame_worlds, without_world
from hierarchy_ppl.responses.lookup import Asked, Responses, find_responses, with_times
from hierarchy_ppl.responses.waypoint import Waypoint, WaypointTime
from hierarchy_ppl.worlds.several import UNNAMED, Worlds, by_name
from hierarchy_ppl.worlds.world import World


def predict(
    world: Worlds,
    trials: pd.DataFrame,
    *,
    model: ModelLike | None = None,
    response: Asked = "move",
    phases: Any = None,
    method: str = "auto",
    particles: int = PARTICLES,
    sampled_links: bool = False,
    carry_over: bool = False,
    seed: int = 0,
    workers: Workers | None = None,
    **parameters: Any,
) -> pd.DataFrame:
    """The probability of each option on each trial, given that participant's earlier trials.

    Parameters
    ----------
    world
        One, or a mapping of several, as for `fit`.
    trials
        From `read_trials`, `simulate` or `Schedule.table`, or any table with the columns of the
        question, such as `start` and `goal`, in the world's own labels. Without `participant` it
        is one person. A theory that learns from paths walks a shortest one where there is none.
    model
        Any that `fit` takes. By default "tomov", or its variant that explains the world's data.
    response, phases, method, particles, sampled_links, carry_over, seed, workers
        As for `fit`.
    **parameters
        One number, or one for each participant in order of appearance. By default `epsilon` is
        0.6, `alpha` 1, `weight` 0.5 and `beta` 1; a model file may set others in `DEFAULTS`. With
        `inertia`, each answer's probability is given that person's earlier answers too.

    Returns
    -------
    DataFrame
        A row for each option, with the trial's `participant`, `trial`, the columns of its question
        (and `condition` and `phase`), then `option`, `probability`, and whether it was `chosen`.
        For `moves` and `move_times`, each `move` is numbered, and is made from a `state`.
        For routes, the only option listed is the route that was taken. With several worlds or
        responses, there is a column `world` or `response`. A step's options are True, for a press,
        and False; and "rt", with the probability of its response time to the millisecond.
        ``attrs["reward_span"]`` is the span that the priors of rewards were scaled to.

    Examples
    --------
    >>> from hierarchy_ppl.worlds import builtin
    >>> tasks = pd.DataFrame({"start": [1], "goal": [3]})
    >>> moves = predict(builtin("subway10"), tasks, model="flat", epsilon=0.6)
    >>> dict(zip(moves["option"], moves["probability"].round(2)))
    {2: 0.8, 10: 0.2}
    """
    setting = Setting(world, method, particles, seed, (), bool(sampled_links), bool(carry_over))
    trials = as_trials(world, trials, find_responses(response))
    setting, responses = setting.expecting(trials), with_times(find_responses(response), trials)
    is_scored, how = in_phases(trials, phases), {"answered": False, "carry_over": carry_over}
    sessions = sessions_of(world, trials, responses, is_scored, **how)
    with jax.enable_x64():
        model = model or setting.default_model
        (candidate,) = find_candidates([model], setting, responses, parameters)
        chances = predicted(candidate, as_workers(workers), sessions, trials)
    listed = [
        (row, question, part, option, chances[number, trial, index], index == answer)
        for number, session in enumerate(sessions)
        for trial, (question, answer, row, part) in enumerate(
            zip(session.questions, session.answers, session.rows, session.parts, strict=True)
        )
        for index, option in enumerate(question.options(setting.worlds[session.world]))
        if option is not None and not (question.response.is_timed and answer == UNKNOWN)
    ]
    if not listed:
        raise InputError(f"No trial has a time, in the column {responses[0].answer}.")
    listed.sort(key=lambda entry: entry[0])
    rows, questions, parts, options, shares, chosen = zip(*listed, strict=True)
    of_worlds = [] if UNNAMED in setting.worlds else ["world"]
    shown = ["participant", "trial", *of_worlds, "condition", "phase", "start", "goal"]
    shown += [name for each in responses for name in each.question if name != "path"]
    table = trials[[name for name in dict.fromkeys(shown) if name in trials]].iloc[list(rows)]
    if len(responses) > 1:
        table = table.assign(response=[question.response.name for question in questions])
    if any(each.has_parts for each in responses):
        states = np.fromiter((question.trial.get("start") for question in questions), object)
        table = table.assign(move=np.add(parts, 1), state=states)
    table.attrs["reward_span"] = setting.reward_span
    return table.reset_index(drop=True).assign(
        option=pd.Series(options, dtype=object), probability=shares, chosen=chosen
    )


def predicted(
    candidate: Candidate, workers: Workers, sessions: Sequence[Session], trials: pd.DataFrame
) -> Array:
    """(sessions, questions, options), at the values that the candidate holds or usually has."""
    people = pd.Index(trials["participant"].unique())
    order = people.get_indexer([session.participant for session in sessions])
    held = {key: values[order] for key, values in all_values(candidate, len(people)).items()}
    return probabilities(candidate, workers, sessions, trials, held)[1]


def all_values(candidate: Candidate, count: int) -> dict[str, Any]:
    """Every parameter's value for each of `count` participants."""
    setup = inspect.signature(candidate.tabulator.theory.setup).parameters
    usual = USUAL_VALUES | {
        **{name: setup[name].default for name, *_ in candidate.ranges},
        **candidate.rule.declared.defaults,
        **rules.centres(candidate.rule, candidate.held),
    }
    for name in (name for name in candidate.rule.free if name not in usual):
        raise InputError(f"{candidate.name} needs a value for {name}. Set one.")
    values = {name: usual[name] for name in candidate.rule.free} | candidate.held
    for name in (name for name, value in values.items() if np.shape(value) not in ((), (count,))):
        raise InputError(f"{name} must be one number, or one for each of {count:,} participants.")
    return {name: np.broadcast_to(value, count) for name, value in values.items()}


def as_trials(world: Worlds, trials: pd.DataFrame, responses: Responses = ()) -> pd.DataFrame:
    """A copy with participants and trial numbers, in order, whose states are the world's own."""
    needed = {name for each in responses for name in each.question if name != "path"}
    if not isinstance(trials, pd.DataFrame) or not needed <= set(trials.columns):
        columns = " and ".join(sorted(needed, reverse=True) or ["start", "goal"])
        raise InputError(f"Give the trials as a DataFrame with the columns {columns}.")
    table, worlds = trials.reset_index(drop=True), by_name(world)
    table = table.assign(**dict.fromkeys(name for name in ("start", "goal") if name not in table))
    if UNNAMED in worlds:
        check_one_world(dict(trials.items()), "DataFrame")
        names = [UNNAMED] * len(table)
    else:
        names = frame_worlds(table, worlds)
        table = without_world(table).assign(world=names)
    if "participant" not in table:
        table.insert(0, "participant", 1)
    if "trial" not in table:
        table.insert(1, "trial", table.groupby("participant").cumcount() + 1)
    if table[["participant", "trial"]].isna().any(axis=None):
        raise InputError("Every trial needs a participant and a number.")

    def own(world: World, state: Any) -> Any:
        return None if pd.isna(state) is True else world.nodes[world.index(state)]

    def own_path(world: World, path: Any) -> tuple[Any, ...]:
        if isinstance(path, str):
            raise InputError("A path is a sequence of states. read_trials makes them from text.")
        return () if pd.isna(path) is True else tuple(own(world, state) for state in path)

    cells = {each: Cells(each, labels=True) for each in worlds.values()}
    readers: dict[str, Any] = dict.fromkeys(needed, lambda own, x: cells[own].read_states(x))
    answers = [each.answer for each in responses if not (each.watches or each.is_timed)]
    if "target" in needed:  # the column tells a waypoint's start and goal from a task's
        marks = [*answers, Waypoint.answer] if WaypointTime() in responses else answers
        table = table.assign(**{name: None for name in marks if name not in table})
    readers |= dict.fromkeys(answers, lambda own, x: cells[own].read_answer(x))
    readers |= dict.fromkeys(STATE_COLUMNS, own) | dict.fromkeys(LIST_COLUMNS, own_path)
    for name, read in readers.items():
        if name in table:
            values = list(map(read, map(worlds.__getitem__, names), table[name]))
            table[name] = pd.Series(values, dtype=object)
    for name in {each.answer for each in responses if each.has_parts and each.is_timed} & {*table}:
        table[name] = [tuple(cell) if np.ndim(cell) else () for cell in table[name]]
    order = np.lexsort((table["trial"], pd.factorize(table["participant"])[0]))
    return table.iloc[order].reset_index(drop=True)
