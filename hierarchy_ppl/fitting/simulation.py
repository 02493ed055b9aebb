"""`simulate`: participants who respond as a model says, in the table that `fit` reads."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import jax
import numpy as np
import pandas as pd

from hierarchy_ppl.errors import InputError, require_count, require_number
from hierarchy_ppl.fitting.answers import Answering
from hierarchy_ppl.fitting.candidates import Candidate, ModelLike, Setting, find_candidates
from hierarchy_ppl.fitting.conditions import (
    Schedules,
    as_schedules,
    by_condition,
    conditions_in,
    conditions_of,
    values_in,
)
from hierarchy_ppl.fitting.data.sessions import MAX_PARTICIPANTS, Array, asks_waypoint
from hierarchy_ppl.fitting.likelihood import rules
from hierarchy_ppl.fitting.prediction import all_values, as_trials
from hierarchy_ppl.fitting.routes import cut
from hierarchy_ppl.fitting.sequences import blank_steps
from hierarchy_ppl.jobs.running import Workers, as_workers
from hierarchy_ppl.learning.particles import PARTICLES
from hierarchy_ppl.learning.trial import MAX_TRIALS
from hierarchy_ppl.planning import flat_plan
from hierarchy_ppl.readers.trial_sources import NAMED_STATES
from hierarchy_ppl.responses.lookup import BUILT_IN_RESPONSES, Asked, Responses, find_responses
from hierarchy_ppl.responses.route import Route
from hierarchy_ppl.schedules.tasks import Schedule
from hierarchy_ppl.worlds.several import Worlds, by_name
from hierarchy_ppl.worlds.topology import State
from hierarchy_ppl.worlds.world import World


def simulate(
    world: Worlds,
    schedule: Schedules | pd.DataFrame | int | Sequence[Sequence[State]],
    participants: int | None = None,
    *,
    model: ModelLike | None = None,
    response: Asked = "move",
    method: str = "auto",
    particles: int = PARTICLES,
    sampled_links: bool = False,
    carry_over: bool = False,
    max_moves: int | None = None,
    seed: int = 0,
    workers: Workers | None = None,
    **parameters: Any,
) -> pd.DataFrame:
    """Draw responses, each from the posterior given that participant's earlier trials.

    Parameters
    ----------
    world
        One; or with a table of trials, a mapping of several, as for `fit`.
    schedule, participants
        A `Schedule` and a number. With a mapping from each condition's name to its schedule, the
        number is of everyone, and they are dealt to the conditions in turn. Or a table of trials,
        such as `trial_lists` gives, whose responses are replaced and whose other columns are kept.
        For a sequence: the length of everyone's random walk, or a list of their walks, or a table.
    model, method, particles, sampled_links, carry_over, workers
        As for `predict`.
    response
        One or several. "move" and "route" both give routes that are planned whole, which can be
        fitted either way. With "moves", each move is drawn afresh. "subgoal" gives
        an answer in place of each route. "bus_stop" walks shortest routes and then asks once.
        A table with `options` gives first moves only. A sequence takes "press", "rt" or both.
        Any other response answers the rows that pose its question, and walks shortest routes.
    max_moves
        A trial ends after this many moves, at the goal or not, as under a time limit. Without it
        a route with many slips may go on for 1,000.
    seed
    **parameters
        As for `predict`. A spread such as ``epsilon_sd=0.5`` makes participants vary as in partial
        pooling. A mapping such as ``epsilon={"calm": 0.8, "rushed": 0.5}`` gives each condition
        its own value. A parameter that varies is recorded in a column, such as `true_epsilon`.

    Returns
    -------
    DataFrame
        The trials. ``attrs["reward_span"]`` is as for `predict`.

    Examples
    --------
    >>> from hierarchy_ppl.studies import Schedule, Stage
    >>> from hierarchy_ppl.worlds import builtin
    >>> once = Schedule(Stage([(1, 3)]))
    >>> simulate(builtin("subway10"), once, 2, model="flat", epsilon=1)["path"].tolist()
    [(1, 2, 3), (1, 2, 3)]
    """
    setting = Setting(world, method, particles, seed, (), bool(sampled_links), bool(carry_over))
    responses = find_responses(response)
    max_moves = None if max_moves is None else require_count("max_moves", max_moves)
    rng = np.random.default_rng(seed)
    if any(each.watches for each in responses):
        trials = blank_steps(world, schedule, participants, responses, rng)
    else:
        # A route is drawn whole, from the sources of its first move.
        responses = find_responses(["move" if isinstance(r, Route) else r for r in responses])
        planned = _planned_trials(world, schedule, participants, responses, parameters, rng)
        trials = _blank_trials(world, *planned, responses, max_moves, rng)
    setting, model = setting.expecting(trials), model or setting.default_model
    respond = partial(_respond, setting, model, responses, max_moves, as_workers(workers), rng)
    if by_condition(parameters):
        values = _respond_by_condition(respond, trials, parameters)
    else:
        values = respond(trials, parameters)
    for name in values.columns[values.nunique() > 1]:
        trials[f"true_{name}"] = values[name].reindex(trials["participant"]).to_numpy()
    trials.attrs["reward_span"] = setting.reward_span
    return trials


def _respond_by_condition(
    respond: Callable[..., pd.DataFrame], trials: pd.DataFrame, parameters: dict[str, Any]
) -> pd.DataFrame:
    people, parts, values = pd.Index(trials["participant"].unique()), [], []
    for condition, rows in trials.groupby(conditions_in(trials, parameters), sort=False):
        own, is_member = values_in(str(condition), parameters), people.isin(rows["participant"])
        for name in (name for name in own if np.shape(parameters[name]) == people.shape):
            own[name] = np.asarray(own[name])[is_member]
        parts.append(rows.copy())
        found = respond(parts[-1], own)
        # A theory's own settings are not among the choice model's values.
        settings = [n for n in by_condition(parameters) if n.removesuffix("_sd") not in found]
        values.append(found.assign(**{name: own[name] for name in settings}))
    joined = pd.concat(parts)
    trials[joined.columns] = joined
    return pd.concat(values)


def _respond(
    setting: Setting,
    model: ModelLike,
    responses: Responses,
    max_moves: int | None,
    workers: Workers,
    rng: np.random.Generator,
    trials: pd.DataFrame,
    parameters: dict[str, Any],
) -> pd.DataFrame:
    """Fill in the responses of `trials`, and return each participant's values."""
    people = pd.Index(trials["participant"].unique())
    spreads = {key[:-3]: parameters.pop(key) for key in list(parameters) if key.endswith("_sd")}
    with jax.enable_x64():
        candidate = _candidate(model, setting, responses, parameters, spreads)
        values = pd.DataFrame(_own_values(candidate, spreads, len(people), rng), people)
    Answering(candidate, values, max_moves, workers, rng).fill(trials, responses)
    return values


def _planned_trials(
    world: Worlds,
    schedule: Any,
    participants: int | None,
    responses: Responses,
    parameters: dict[str, Any],
    rng: np.random.Generator,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The tasks, and a row for each participant, who may have no task."""
    if isinstance(schedule, pd.DataFrame) and participants is None:
        table = as_trials(world, schedule, responses)
        return table, table.filter(["participant", "condition", "world"]).drop_duplicates(
            "participant", keep="last"
        )
    schedule = as_schedules(schedule, responses)
    if not isinstance(schedule, Schedule | Mapping):
        raise InputError("Give a Schedule and a number of participants, or a table of trials.")
    if not isinstance(world, World):
        raise InputError("With several worlds, give a table of trials that has a column world.")
    named = conditions_of(world, schedule, parameters)
    schedules: list[Any] = list(named.values()) or [schedule]
    count = require_count("participants", participants, len(schedules), MAX_PARTICIPANTS)
    people, tables = pd.DataFrame({"participant": range(1, count + 1)}), []
    for place, own in enumerate(schedules):
        require_count("The number of trials", own.num_trials, 0, MAX_TRIALS)
        table = own.table(world, len(range(place, count, len(schedules))), rng)
        table["participant"] = (table["participant"] - 1) * len(schedules) + place + 1
        tables.append(table)
    if named:
        people["condition"] = np.resize(list(named), count)
    table = people.merge(pd.concat(tables), on="participant")
    for each in responses:
        if missing := [name for name in each.question if name not in (*table, "path")]:
            columns = " and ".join(missing)
            raise InputError(f"To ask for {each.name}, give questions with the columns {columns}.")
    return as_trials(world, table, responses) if len(table) else table, people


def _blank_trials(
    world: Worlds,
    table: pd.DataFrame,
    people: pd.DataFrame,
    responses: Responses,
    max_moves: int | None,
    rng: np.random.Generator,
) -> pd.DataFrame:
    # Responses go, but a trial with no goal keeps its path: no model here says where to wander.
    stale = [*NAMED_STATES, "count", "rt_total_ms"]
    stale += [name for name in table.columns if str(name).startswith("true_")]
    stale += [each.answer for each in BUILT_IN_RESPONSES.values() if each.is_timed]
    posed = (table.reindex(columns=list(each.question)).notna().all(axis=1) for each in responses)
    is_asked = pd.concat(posed, axis=1).any(axis=1)
    table = table[table["start"].notna() | is_asked].drop(columns=stale, errors="ignore")
    paths: list[Any] = table["path"].tolist() if "path" in table else [()] * len(table)
    places = (
        [world] * len(table) if isinstance(world, World) else table["world"].map(by_name(world))
    )
    answers_tasks = any(each.question == ("start", "goal") for each in responses)
    rows = zip(places, table["start"], table["goal"], asks_waypoint(table), strict=True)
    for row, (own, start, goal, is_question) in enumerate(rows):
        if is_question:
            paths[row] = ()
        elif start is not None and (goal == start or (goal is None and not paths[row])):
            paths[row] = (start,)
        elif goal is not None:
            shortest = cut(flat_plan(own, start, goal, seed=rng).path, max_moves)
            paths[row] = () if answers_tasks else shortest
    table = table.reset_index(drop=True).assign(path=pd.Series(paths, dtype=object))
    if not all(
        each.question for each in responses
    ):  # it is asked at the end, of those whom no row asks
        people = people[~people["participant"].isin(table["participant"][table["start"].isna()])]
        last = table.groupby("participant")["trial"].last().reindex(people["participant"])
        asked = people.assign(phase="test", trial=last.fillna(0).to_numpy(int) + 1)
        table = as_trials(world, pd.concat([table, asked]))
    return table.assign(**{each.answer: None for each in responses if not each.travels})


def _candidate(
    model: ModelLike,
    setting: Setting,
    responses: Responses,
    parameters: dict[str, Any],
    spreads: dict[str, Any],
) -> Candidate:
    """Names that end in _sd and are no spread of a parameter, such as reward_sd, are put back."""
    (candidate,) = find_candidates([model], setting, responses, parameters)
    if others := spreads.keys() - {*candidate.rule.free, *candidate.held}:
        free = others & {*type(candidate.tabulator.theory).fitted}
        parameters = parameters | {f"{name}_sd": spreads.pop(name) for name in others - free}
        setting = replace(setting, free=tuple(free))
        (candidate,) = find_candidates([model], setting, responses, parameters)
    return candidate


def _own_values(
    candidate: Candidate, spreads: dict[str, Any], count: int, rng: np.random.Generator
) -> dict[str, Array]:
    values = all_values(candidate, count)
    sizes = {name: require_number(f"{name}_sd", spreads[name], 0) for name in sorted(spreads)}
    if sizes := {name: size for name, size in sizes.items() if size}:
        shifts = rng.normal(0.0, list(sizes.values()), (count, len(sizes)))
        rule = candidate.rule._replace(free=tuple(sizes))
        shifted = np.asarray(rules.shifted_values(rule, shifts, values))
        if np.isnan(shifted).any():
            raise InputError(f"The value of {' or '.join(sizes)} is outside its prior's range.")
        values |= dict(zip(sizes, shifted.T, strict=True))
    return values
