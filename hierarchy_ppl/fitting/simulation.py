"""`simulate`: participants who respond as a model says, in the table that `fit` reads."""

import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache, partial
from typing import Any

import jax
import numpy as np
import pandas as pd

from hierarchy_ppl.errors import InputError, ModelError, require_count, require_number
from hierarchy_ppl.fitting.conditions import (
    Schedules,
    by_condition,
    conditions_in,
    conditions_of,
    values_in,
)
from hierarchy_ppl.fitting.data.choices import Choices
from hierarchy_ppl.fitting.data.sessions import MAX_PARTICIPANTS, Array, Session, sessions_of
from hierarchy_ppl.fitting.data.tables import Changes, Tabulator, select
from hierarchy_ppl.fitting.data.terms import TERMS, Habits
from hierarchy_ppl.fitting.likelihood import rules
from hierarchy_ppl.fitting.lookup import Candidate, ModelLike, Setting, find_candidates
from hierarchy_ppl.fitting.participants import numbers_by_world, own_values, probabilities, run
from hierarchy_ppl.fitting.prediction import all_values, as_trials
from hierarchy_ppl.fitting.sequences import blank_steps, respond_to_steps
from hierarchy_ppl.jobs.running import Workers, as_workers
from hierarchy_ppl.learning.particles import PARTICLES
from hierarchy_ppl.learning.predictors import MAX_MOVES, draw_index
from hierarchy_ppl.learning.questions import (
    BUS_STOP,
    MOVE,
    ROUTE,
    SUBGOAL,
    check_response,
    is_watched,
    responses_of,
)
from hierarchy_ppl.learning.trial import MAX_TRIALS
from hierarchy_ppl.planning import NoRouteError, flat_plan, moves_of
from hierarchy_ppl.studies.schedules import Schedule
from hierarchy_ppl.worlds.several import Worlds, by_name
from hierarchy_ppl.worlds.topology import State
from hierarchy_ppl.worlds.world import World

_ROUNDING = 1e-9


def simulate(
    world: Worlds,
    schedule: Schedules | pd.DataFrame | int | Sequence[Sequence[State]],
    participants: int | None = None,
    *,
    model: ModelLike | None = None,
    response: str | Iterable[str] = "move",
    method: str = "auto",
    particles: int = PARTICLES,
    sampled_links: bool = False,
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
    model, method, particles, sampled_links, workers
        As for `predict`.
    response
        "move" and "route" both give whole routes, which can be fitted either way. "subgoal" gives
        an answer in place of each route. "bus_stop" walks shortest routes and then asks once.
        A table with `options` gives first moves only. A sequence takes "press", "rt" or both.
    max_moves
        A trial ends after this many moves, at the goal or not, as under a time limit. Without it
        a lapse, which is a random walk, may go on for 1,000.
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
    setting = Setting(world, method, particles, seed, sampled_links=bool(sampled_links))
    response = check_response(response)
    response = MOVE if response == ROUTE else response
    max_moves = None if max_moves is None else require_count("max_moves", max_moves)
    rng = np.random.default_rng(seed)
    if is_watched(response):
        trials = blank_steps(world, schedule, participants, rng)
    elif len(responses_of(response)) > 1:
        raise InputError("Simulate one kind of response to tasks at a time.")
    else:
        planned = _planned_trials(world, schedule, participants, parameters, rng)
        trials = _blank_trials(world, *planned, response, max_moves, rng)
    setting, model = setting.expecting(trials), model or setting.default_model
    respond = partial(_respond, setting, model, response, max_moves, as_workers(workers), rng)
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
        settings = [n for n in by_condition(parameters) if n not in found and n[:-3] not in found]
        values.append(found.assign(**{name: own[name] for name in settings}))
    joined = pd.concat(parts)
    trials[joined.columns] = joined
    return pd.concat(values)


def _respond(
    setting: Setting,
    model: ModelLike,
    response: str,
    max_moves: int | None,
    workers: Workers,
    rng: np.random.Generator,
    trials: pd.DataFrame,
    parameters: dict[str, Any],
) -> pd.DataFrame:
    """Fill in the responses of `trials`, and return each participant's values."""
    worlds, every = setting.worlds, np.ones(len(trials), bool)
    sessions = sessions_of(setting.world, trials, response, every, answered=False)
    people = pd.Index(trials["participant"].unique())
    order = people.get_indexer([session.participant for session in sessions])
    spreads = {key[:-3]: parameters.pop(key) for key in list(parameters) if key.endswith("_sd")}
    with jax.enable_x64():
        candidate = _candidate(model, setting, response, parameters, spreads)
        values = _own_values(candidate, spreads, len(people), rng)
        held = {name: each[order] for name, each in values.items()}
        choices, chances = probabilities(candidate, workers, sessions, trials, held)
        rule = candidate.rule.traced(choices)._replace(free=())
        may_be_sum = response == MOVE and not rule.inputs.terms and choices.limited is None
        sources = _source_weights(rule, choices, held, chances) if may_be_sum else None
    if is_watched(response):
        respond_to_steps(trials, sessions, rule, choices, held, chances, rng)
        return pd.DataFrame(values, people)

    column = "path" if response == MOVE else response
    answers = trials[column].tolist()
    streams = rng.spawn(len(sessions))
    drawn: Iterable[Iterable[Any]]
    if rule.inputs.has_memory:
        drawn = _habitual_routes(worlds, rule, choices, held, sessions, streams, max_moves)
    elif sources is None:
        drawn = map(_answers, (worlds[s.world] for s in sessions), sessions, chances, streams)
    else:
        drawn = _planned_routes(candidate, workers, held, sessions, sources, streams, max_moves)
    for session, own in zip(sessions, drawn, strict=True):
        for row, answer in zip(session.rows, own, strict=True):
            answers[row] = answer
    trials[column] = pd.Series(answers, trials.index, dtype=object)
    if response == MOVE and sources is None and candidate.tabulator.theory.uses_paths:
        # The moves were drawn before any was made, which is right only if they teach it nothing.
        after = sessions_of(setting.world, trials, response, every, answered=False)
        with jax.enable_x64():
            again = probabilities(candidate, workers, after, trials, held)[0]
        if not np.array_equal(again.given_count, choices.given_count):
            raise ModelError(
                f"{candidate.name} learns from its own paths, so to be simulated it must return a "
                "weighted sum of choices.predicted(), choices.flat and choices.chance, with every "
                "option offered."
            )
    return pd.DataFrame(values, people)


def _planned_trials(
    world: Worlds,
    schedule: Any,
    participants: int | None,
    parameters: dict[str, Any],
    rng: np.random.Generator,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The tasks, and a row for each participant, who may have no task."""
    if isinstance(schedule, pd.DataFrame) and participants is None:
        table = as_trials(world, schedule)
        return table, table.filter(["participant", "condition", "world"]).drop_duplicates(
            "participant", keep="last"
        )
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
    return people.merge(pd.concat(tables), on="participant"), people


def _blank_trials(
    world: Worlds,
    table: pd.DataFrame,
    people: pd.DataFrame,
    response: str,
    max_moves: int | None,
    rng: np.random.Generator,
) -> pd.DataFrame:
    # Responses go, but a trial with no goal keeps its path: no model here says where to wander.
    stale = [SUBGOAL, BUS_STOP, "count", "rt_first_ms", "rt_total_ms"]
    stale += [name for name in table.columns if str(name).startswith("true_")]
    table = table[table["start"].notna()].drop(columns=stale, errors="ignore")
    paths: list[Any] = table["path"].tolist() if "path" in table else [()] * len(table)
    places = (
        [world] * len(table) if isinstance(world, World) else table["world"].map(by_name(world))
    )
    for row, (own, start, goal) in enumerate(
        zip(places, table["start"], table["goal"], strict=True)
    ):
        if goal == start or (goal is None and not paths[row]):
            paths[row] = (start,)
        elif goal is not None:
            walked = flat_plan(own, start, goal, seed=rng).path if response == BUS_STOP else ()
            paths[row] = _cut(walked, max_moves)
    table = table.reset_index(drop=True).assign(path=pd.Series(paths, dtype=object))
    if response == BUS_STOP:
        last = table.groupby("participant")["trial"].last().reindex(people["participant"])
        asked = people.assign(phase="test", trial=last.fillna(0).to_numpy(int) + 1)
        table = as_trials(world, pd.concat([table, asked]))
    return table if response == MOVE else table.assign(**{response: None})


def _candidate(
    model: ModelLike,
    setting: Setting,
    response: str,
    parameters: dict[str, Any],
    spreads: dict[str, Any],
) -> Candidate:
    """Names that end in _sd and are no spread of a parameter, such as reward_sd, are put back."""
    (candidate,) = find_candidates([model], setting, response, parameters)
    if others := spreads.keys() - {*candidate.rule.free, *candidate.held}:
        free = others & {*type(candidate.tabulator.theory).fitted}
        parameters = parameters | {f"{name}_sd": spreads.pop(name) for name in others - free}
        setting = replace(setting, free=tuple(free))
        (candidate,) = find_candidates([model], setting, response, parameters)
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


def _source_weights(rule: rules.Rule, choices: Choices, held: Any, chances: Array) -> Array | None:
    """The chance, on each trial, of using each number of clusters, flat search, and a lapse.

    They are the model's answer when each of those sources backs an option of its own. None if
    the model is no weighted sum of them.
    """
    if any(column.shape[-1] > 1 for column in (choices.columns or {}).values()):
        return None
    *shape, width = choices.log_mass.shape
    sources = np.broadcast_to(np.eye(width + 2), (*shape, width + 2, width + 2))
    apart = choices._replace(
        given_count=sources[..., :width, :], flat=sources[..., -2, :], chance=sources[..., -1, :]
    )
    weights = rules.unchecked_probabilities(rule, apart, held)
    implied = np.einsum("ptk,ptko->pto", weights[..., :width], choices.given_count)
    implied += weights[..., -2:-1] * choices.flat + weights[..., -1:] * choices.chance
    is_sum = np.abs(implied - chances).max() < _ROUNDING and weights.min() > -_ROUNDING
    return weights.clip(0.0) if is_sum else None


def _answers(
    world: World, session: Session, chances: Array, rng: np.random.Generator
) -> Iterator[Any]:
    for question, own in zip(session.questions, chances, strict=False):
        options = question.options(world)
        option = options[draw_index(own[: len(options)], rng)]
        yield (question.start, option) if question.response == MOVE else option


def _planned_routes(
    candidate: Candidate,
    workers: Workers,
    held: Any,
    sessions: list[Session],
    sources: Array,
    streams: list[np.random.Generator],
    max_moves: int | None,
) -> list[list[tuple[State, ...]]]:
    found = {}
    for name, numbers in numbers_by_world(sessions).items():
        own, jobs = candidate.within(name), []
        for n in numbers:
            asked = own.tabulator.request(sessions[n], own_values(own, held, n), own.setting.seed)
            jobs.append((sessions[n], asked.changes, sources[n], streams[n], max_moves))
        nodes, drawn = (
            own.tabulator.world.nodes,
            run(own, replace(workers, folder=None), _routes, jobs),
        )
        for number, routes in zip(numbers, drawn, strict=True):
            found[number] = [tuple(nodes[index] for index in route) for route in routes]
    return [found[number] for number in range(len(sessions))]


def _routes(
    tabulator: Tabulator,
    session: Session,
    changes: Changes,
    sources: Array,
    rng: np.random.Generator,
    max_moves: int | None,
) -> list[list[int]]:
    """By the states' positions in `world.nodes`."""
    world, history = tabulator.world, list(session.history)
    predictors = tabulator.variant(changes).follow(history, session.positions)
    for predictor, position, weights in zip(predictors, session.positions, sources, strict=False):
        start, goal, *_ = history[position]
        source = draw_index(weights, rng)
        path: Sequence[State]
        if source == len(weights) - 1:
            path = _random_walk(world, start, goal, rng, max_moves or MAX_MOVES)
        elif source == len(weights) - 2:
            path = flat_plan(world, start, goal, seed=rng).path
        else:
            path = predictor.draw_route(source, start, goal, rng)
        history[position] = history[position]._replace(path=_cut(path, max_moves))
    return [list(map(world.index, history[position].path)) for position in session.positions]


def _habitual_routes(
    worlds: Mapping[str, World],
    rule: rules.Rule,
    choices: Choices,
    held: Any,
    sessions: list[Session],
    streams: list[np.random.Generator],
    max_moves: int | None,
) -> list[list[tuple[State, ...]]]:
    """Everyone's next trial at once, since each depends on the routes drawn before it."""
    habits, done = [Habits(worlds[each.world]) for each in sessions], [0] * len(sessions)
    routes: list[list[tuple[State, ...]]] = [[] for _ in sessions]
    for number in range(max(len(session.rows) for session in sessions)):
        active = [(row, own) for row, own in enumerate(sessions) if number < len(own.rows)]
        now = select(choices, np.s_[:, number : number + 1])
        for person, session in active:
            for trial in session.history[done[person] : session.positions[number]]:
                habits[person].observe(trial)
            done[person] = session.positions[number] + 1
            terms = habits[person].terms(*session.history[done[person] - 1][:2])
            terms = terms[:, session.questions[number].unlimited(worlds[session.world])[1]]
            for name in now.terms.keys() & TERMS:
                now.terms[name][person, 0, : terms.shape[1]] = terms[TERMS.index(name)]
        with jax.enable_x64():
            chances = rules.unchecked_probabilities(rule, now, held)[:, 0]
        for person, session in active:
            trial, rng = session.history[done[person] - 1], streams[person]
            options = session.questions[number].options(world := worlds[session.world])
            move = options[draw_index(chances[person, : len(options)], rng)]
            route = _carried_on(world, trial.start, move, trial.goal, rng)
            routes[person].append(_cut(route, max_moves if choices.limited is None else 1))
            habits[person].observe(trial._replace(path=routes[person][-1]))
    return routes


def _carried_on(
    world: World, start: State, move: State, goal: State, rng: np.random.Generator
) -> tuple[State, ...]:
    """After the first move, a shortest way that does not go back through the start, if any."""
    for place in (_without(world, start), world):
        with suppress(NoRouteError):
            return (start, *flat_plan(place, move, goal, seed=rng).path)
    return start, move  # a one-way edge led away from the goal for good


@lru_cache(maxsize=128)
def _without(world: World, state: State) -> World:
    rest = moves_of(world).copy()
    rest.remove_edges_from(list(rest.edges(state)))
    with warnings.catch_warnings(action="ignore"):  # of one-way edges, as its maker was
        return World(rest)


def _cut(path: Sequence[State], max_moves: int | None) -> tuple[State, ...]:
    return tuple(path if max_moves is None else path[: max_moves + 1])


def _random_walk(
    world: World, start: State, goal: State, rng: np.random.Generator, max_moves: int
) -> list[State]:
    path, moves = [start], moves_of(world)
    while path[-1] != goal and len(path) <= max_moves and (neighbours := list(moves[path[-1]])):
        path.append(neighbours[int(rng.random() * len(neighbours))])
    return path
