"""`design`: what each model predicts on a schedule's tests, and how many people would show it."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import count
from typing import Any, NamedTuple, cast

import jax
import numpy as np
import pandas as pd

from hierarchy_ppl.design.power import (
    MAX_PARTICIPANTS,
    POWER,
    SIGNIFICANCE,
    SIZES,
    binomial_power,
    check_power,
    check_significance,
    difference_power,
    sizes_for,
    sizes_for_difference,
)
from hierarchy_ppl.design.studies import design_of_study, own_study
from hierarchy_ppl.errors import InputError, require_count
from hierarchy_ppl.fitting import simulate
from hierarchy_ppl.fitting.candidates import Models, world_key
from hierarchy_ppl.fitting.conditions import Schedules, as_schedules, conditions_of, values_in
from hierarchy_ppl.fitting.data.sessions import Array, sessions_of
from hierarchy_ppl.fitting.prediction import as_trials, predicted
from hierarchy_ppl.fitting.specs import ModelSpec, find_specs
from hierarchy_ppl.jobs.running import HERE, Workers, as_workers, run_jobs
from hierarchy_ppl.responses.lookup import ResponseLike, find_response
from hierarchy_ppl.responses.question import Question, question_in
from hierarchy_ppl.responses.response import Response
from hierarchy_ppl.schedules.tasks import PROBE, TEST, tests_of
from hierarchy_ppl.studies import Schedule, Study
from hierarchy_ppl.studies.study import MAX_SCHEDULES, SCHEDULES
from hierarchy_ppl.worlds.world import World

MAX_TESTS = 1_000
_SCHEDULES_IN_JOB = 50

Test = tuple[Question, int]  # with how often it was a test before


class _Aim(NamedTuple):
    """What the sample sizes are for."""

    power: float
    significance: float
    size: int | None  # the planned number in each condition


def design(
    world: World | Study,
    schedule: Schedules | pd.DataFrame | None = None,
    participants: int | None = None,
    *,
    models: Models = ("tomov", "flat"),
    response: ResponseLike = "move",
    against: str | None = None,
    power: float = POWER,
    significance: float = SIGNIFICANCE,
    schedules: int = SCHEDULES,
    seed: int = 0,
    workers: Workers | None = None,
    **parameters: float | Mapping[str, float],
) -> pd.DataFrame:
    """Each model's rate of an answer on each test, and the participants needed to show it.

    Parameters
    ----------
    world
        The graph on which the experiment takes place. Or a whole `Study`, with no schedule, which
        is answered by `design_of_study`.
    schedule
        Its probes, its trials of the phase "test" and its questions are the tests. Each is taken on
        its own, by a two-tailed binomial test on one response from each participant. A mapping from
        each condition's name to its schedule gives a between-subject design, with the same tests
        in all conditions. A table stands for the schedule of its rows.
    participants
        A planned number, in all conditions together, at which to give the power.
    models, **parameters
        As for `fit` and `simulate`. A parameter may map each condition to its value.
    response
        What is asked on the tests, as for `fit`, but not of a sequence.
    against
        The model whose rate is the null hypothesis. By default that is a uniform answer.
    power, significance
        The chance of detecting the effect that is wanted, and the test's threshold for p.
    schedules
        How many draws of the schedule the rates average over.
    seed, workers
        The random seed, and where the jobs run.

    Returns
    -------
    DataFrame
        A row for each test and `model`. The `test` is numbered, and has a `start`, a `goal` and
        the counted `move`: the one that the first model favours most over the null. Another
        response has its question's columns and its own name in their place. Then its
        `expected` rate with a Monte Carlo `error`, the `null` rate, and their difference,
        `effect`; the participants `needed`, as `participants_needed` defines it; `first_enough`,
        the smallest number that reaches the power; and the `power` at `participants`.

        With conditions, each `condition` has such rows, and so has each one's difference from the
        first, such as "b - a", under the 2×2 χ² test. The counted move is the one on which they
        differ most. The sizes are for each condition, and `needed_in_all` is for the whole study.

    Examples
    --------
    >>> from hierarchy_ppl.studies import Stage
    >>> from hierarchy_ppl.worlds import builtin
    >>> once = Schedule(Stage([(1, 3)], phase="test"))
    >>> design(builtin("subway10"), once, models="flat", schedules=2)[["move", "needed"]]
      move  needed
    0    2      23
    """
    power, significance = check_power(power), check_significance(significance)
    schedules = require_count("schedules", schedules, least=2, most=MAX_SCHEDULES)
    seed, workers = require_count("seed", seed, least=0), as_workers(workers)
    if isinstance(world, Study):
        if schedule is not None or against is not None or significance != SIGNIFICANCE:
            raise InputError("A Study brings its own schedules, null values and significance.")
        given: dict[str, Any] = {"models": models, "power": power, "schedules": schedules}
        given |= {"seed": seed, "workers": workers, **parameters}
        return design_of_study(own_study(world, participants).study, **given)
    if schedule is None:
        raise InputError("Give a World and a Schedule, or a Study.")
    asked_for = find_response(response)
    if asked_for.watches:
        raise InputError("For a sequence, give a Study with BoundaryPress or JumpCost.")
    asked_for = find_response("move") if asked_for.travels else asked_for  # routes are too many
    schedule = as_schedules(schedule, (asked_for,))
    named = conditions_of(world, schedule, parameters)
    groups = cast(dict[str, Schedule], named or {"": schedule})
    if participants is not None:
        require_count("participants", participants, len(groups), MAX_PARTICIPANTS)
    aim = _Aim(power, significance, participants and participants // len(groups))
    tests = {name: _tests_of(world, own, asked_for) for name, own in groups.items()}
    (first, asked), *_ = tests.items()
    for name in (name for name, own in tests.items() if set(own) != set(asked)):
        raise InputError(f"The conditions {first} and {name} must have the same tests.")
    specs = {
        name: find_specs(world, models, values_in(name, parameters), asked_for) for name in groups
    }
    names = [spec.name for spec in specs[first]]
    if against is not None and against not in names:
        raise InputError(f"against must be one of the models ({', '.join(names)}), not {against}.")

    found = [
        _chances(world, groups[c], tests[c], specs[c], schedules, seed, workers) for c in groups
    ]
    rows = []
    for number, test in enumerate(asked, start=1):
        chances, moves = np.array([each[test] for each in found]), test[0].options(world)
        rates = chances.mean(axis=2)  # (conditions, models, moves)
        nulls = np.broadcast_to(test[0].chance(world), rates[:, 0].shape)
        nulls = nulls if against is None else rates[:, names.index(against)]
        lead = next((rates[:, m] for m, name in enumerate(names) if name != against), nulls)
        order = np.lexsort(-np.round([lead[0] - nulls[0], np.ptp(lead, axis=0)], 12))
        counted = int(order[0])
        task = {"test": number, **test[0].trial, asked_for.name: moves[counted]}
        for model, own in zip(names, chances[..., counted].swapaxes(0, 1), strict=True):
            listed = list(zip(groups, own, nulls[:, counted], strict=True))
            effects = [(name, _of_rate(drawn, null, aim)) for name, drawn, null in listed]
            effects += [
                (f"{b} - {first}", _of_gap(own[0], drawn, aim)) for b, drawn, _ in listed[1:]
            ]
            rows += [task | {"model": model, "condition": name} | row for name, row in effects]
    table = table_of(rows, [*asked_for.question, asked_for.name]).astype(SIZES)
    if not named:
        return table.drop(columns="condition")
    return table.assign(needed_in_all=table["needed"] * len(groups))


def _of_rate(drawn: Array, null: float, aim: _Aim) -> dict[str, Any]:
    """`drawn` is the chance of the counted move after each draw of the schedule."""
    rate, level = drawn.mean(), aim.significance
    power = binomial_power(aim.size, rate, null, significance=level) if aim.size else np.nan
    return _effect(drawn, null, sizes_for(rate, null, aim.power, level), power)


def _of_gap(first: Array, second: Array, aim: _Aim) -> dict[str, Any]:
    rates, level = (first.mean(), second.mean()), aim.significance
    power = difference_power(aim.size, *rates, level) if aim.size else np.nan
    return _effect(second - first, 0.0, sizes_for_difference(*rates, aim.power, level), power)


def _effect(drawn: Array, null: float, sizes: tuple[Any, Any], power: float) -> dict[str, Any]:
    row = {"expected": drawn.mean(), "error": drawn.std(ddof=1) / len(drawn) ** 0.5}
    row |= {"null": null, "effect": drawn.mean() - null}
    return row | {"needed": sizes[1], "first_enough": sizes[0], "power": power}


def _chances(
    world: World,
    schedule: Schedule,
    tests: Sequence[Test],
    specs: Sequence[ModelSpec],
    schedules: int,
    seed: int,
    workers: Workers,
) -> dict[Test, Array]:
    """For each test, (models, schedules, moves)."""
    batches = [
        (number, min(_SCHEDULES_IN_JOB, schedules - done))
        for number, done in enumerate(range(0, schedules, _SCHEDULES_IN_JOB))
    ]
    jobs = [(index, *batch) for index in range(len(specs)) for batch in batches]
    settings = ["design", world_key(world), repr(schedule), tests, seed]
    settings += [each.key(workers) for each in specs]
    found = run_jobs(
        partial(_answers, world, schedule, tests, specs, seed), jobs, settings, workers
    )
    joined = (np.concatenate(parts).clip(0, 1) for parts in zip(*found, strict=True))
    shaped = (each.reshape(len(specs), schedules, -1) for each in joined)
    return dict(zip(tests, shaped, strict=True))


def table_of(
    rows: list[dict[str, Any]], states: Sequence[str] = ("start", "goal", "move")
) -> pd.DataFrame:
    """States keep their own types, which pandas would unify."""
    table = pd.DataFrame(rows, dtype=object)
    others = table.columns.difference(list(states))
    return table.assign(**table[others].infer_objects())


def _tests_of(world: World, schedule: Schedule, response: Response) -> list[Test]:
    if any(stage.random and stage.phase.lower() in (TEST, PROBE) for stage in schedule.stages):
        raise InputError("A test must be the same for everyone, so it cannot be a random task.")
    tasks = [{"start": start, "goal": goal} for start, goal in tests_of(schedule)]
    asked = list(map(dict, schedule.questions))
    rows = tasks + asked if response.question else [q for q in asked if "start" not in q] or [{}]
    rows = [row for row in rows if row.keys() >= set(response.question)]
    if not rows:
        raise InputError(
            f"The schedule has no test with {' and '.join(response.question)}. Add a probe, a "
            'Stage with phase="test", or questions.'
        )
    require_count("The number of tests", len(rows), most=MAX_TESTS)
    table = as_trials(world, pd.DataFrame(rows, dtype=object), (response,))
    questions = []
    for _, cells in table.filter(dict.fromkeys([*response.question, "options"])).iterrows():
        row = dict(cells)
        is_still = response.travels and row["start"] == row["goal"]
        question = None if is_still else question_in(world, response, row)
        if question is None or len(question.options(world)) < 2:
            raise InputError(f"The test {row} offers no choice of a {response.name}.")
        questions.append(question)
    return _numbered(questions)


def _numbered(questions: Sequence[Question]) -> list[Test]:
    times = defaultdict[Question, Iterator[int]](count)
    return [(question, next(times[question])) for question in questions]


def _answers(
    world: World,
    schedule: Schedule,
    tests: Sequence[Test],
    specs: Sequence[ModelSpec],
    seed: int,
    index: int,
    batch: int,
    size: int,
) -> list[list[list[float]]]:
    """(tests, schedules, options). Every model meets the same draws of the schedule."""
    spec, rng, response = specs[index], np.random.default_rng([seed, batch]), tests[0][0].response
    if not response.question and all("start" in dict(row) for row in schedule.questions):
        # A row that is no task asks it.
        schedule = schedule.replace(questions=[*map(dict, schedule.questions), {}])
    trials = as_trials(world, schedule.table(world, size, rng), (response,))
    with jax.enable_x64():
        candidate = spec.candidate(world, response)
        if candidate.tabulator.theory.uses_paths or candidate.rule.inputs.has_memory:
            given = {"model": spec.model, "response": response, "workers": HERE, **spec.parameters}
            trials = simulate(world, trials, seed=int(rng.integers(1 << 31)), **given)
        is_test = trials["phase"].str.lower().isin([TEST, PROBE]).to_numpy()
        sessions = sessions_of(world, trials, (response,), is_test, answered=False)
        chances = predicted(candidate, HERE, sessions, trials)
    spec.check_unchanged()
    places = [{test: place for place, test in enumerate(_numbered(s.questions))} for s in sessions]
    return [
        [
            own[at[test], : len(test[0].options(world))].tolist()
            for own, at in zip(chances, places, strict=True)
        ]
        for test in tests
    ]
