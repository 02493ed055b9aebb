"""`design`: what each model predicts on a schedule's tests, and how many people would show it."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import partial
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
from hierarchy_ppl.fitting import predict, simulate
from hierarchy_ppl.fitting.conditions import Schedules, conditions_of, values_in
from hierarchy_ppl.fitting.data.sessions import Array
from hierarchy_ppl.fitting.lookup import Models, world_key
from hierarchy_ppl.fitting.specs import ModelSpec, find_specs
from hierarchy_ppl.jobs.running import HERE, Workers, as_workers, run_jobs
from hierarchy_ppl.planning import moves_of
from hierarchy_ppl.studies import Schedule, Study
from hierarchy_ppl.studies.schedules import PROBE, TEST, tests_of
from hierarchy_ppl.studies.study import MAX_SCHEDULES, SCHEDULES
from hierarchy_ppl.worlds.topology import State
from hierarchy_ppl.worlds.world import World

MAX_TESTS = 1_000
_SCHEDULES_IN_JOB = 50

Test = tuple[State, State, int]  # a start, a goal, and how often that task was a test before


class _Aim(NamedTuple):
    """What the sample sizes are for."""

    power: float
    significance: float
    size: int | None  # the planned number in each condition


def design(
    world: World | Study,
    schedule: Schedules | None = None,
    participants: int | None = None,
    *,
    models: Models = ("tomov", "flat"),
    against: str | None = None,
    power: float = POWER,
    significance: float = SIGNIFICANCE,
    schedules: int = SCHEDULES,
    seed: int = 0,
    workers: Workers | None = None,
    **parameters: float | Mapping[str, float],
) -> pd.DataFrame:
    """Each model's rate of a first move on each test, and the participants needed to show it.

    Parameters
    ----------
    world
        The graph on which the experiment takes place. Or a whole `Study`, with no schedule, which
        is answered by `design_of_study`.
    schedule
        Its probes, and its trials of the phase "test", are the tests. Each is taken on its own,
        by a two-tailed binomial test on one response from each participant. A mapping from
        each condition's name to its schedule gives a between-subject design, with the same tests
        in all conditions.
    participants
        A planned number, in all conditions together, at which to give the power.
    models, **parameters
        As for `fit` and `simulate`. A parameter may map each condition to its value.
    against
        The model whose rate is the null hypothesis. By default that is a uniform move.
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
        the counted `move`: the one that the first model favours most over the null. Then its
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
    named = conditions_of(world, schedule, parameters)
    groups = cast(dict[str, Schedule], named or {"": schedule})
    if participants is not None:
        require_count("participants", participants, len(groups), MAX_PARTICIPANTS)
    aim = _Aim(power, significance, participants and participants // len(groups))
    tests = {name: _tests_of(world, own) for name, own in groups.items()}
    (first, asked), *_ = tests.items()
    for name in (name for name, own in tests.items() if set(own) != set(asked)):
        raise InputError(f"The conditions {first} and {name} must have the same tests.")
    specs = {name: find_specs(world, models, values_in(name, parameters)) for name in groups}
    names = [spec.name for spec in specs[first]]
    if against is not None and against not in names:
        raise InputError(f"against must be one of the models ({', '.join(names)}), not {against}.")

    found = [_chances(world, groups[c], specs[c], schedules, seed, workers) for c in groups]
    rows = []
    for number, test in enumerate(asked, start=1):
        chances, moves = np.array([each[test] for each in found]), list(moves_of(world)[test[0]])
        rates = chances.mean(axis=2)  # (conditions, models, moves)
        nulls = np.full_like(rates[:, 0], 1 / len(moves))
        nulls = nulls if against is None else rates[:, names.index(against)]
        lead = next((rates[:, m] for m, name in enumerate(names) if name != against), nulls)
        order = np.lexsort(-np.round([lead[0] - nulls[0], np.ptp(lead, axis=0)], 12))
        counted = int(order[0])
        task = {"test": number, "start": test[0], "goal": test[1], "move": moves[counted]}
        for model, own in zip(names, chances[..., counted].swapaxes(0, 1), strict=True):
            listed = list(zip(groups, own, nulls[:, counted], strict=True))
            effects = [(name, _of_rate(drawn, null, aim)) for name, drawn, null in listed]
            effects += [
                (f"{b} - {first}", _of_gap(own[0], drawn, aim)) for b, drawn, _ in listed[1:]
            ]
            rows += [task | {"model": model, "condition": name} | row for name, row in effects]
    table = table_of(rows).astype(SIZES)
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
    settings = ["design", world_key(world), repr(schedule), [e.key(workers) for e in specs], seed]
    found = run_jobs(partial(_moves, world, schedule, specs, seed), jobs, settings, workers)
    joined = (np.concatenate(parts).clip(0, 1) for parts in zip(*found, strict=True))
    shaped = (each.reshape(len(specs), schedules, -1) for each in joined)
    return dict(zip(_tests_of(world, schedule), shaped, strict=True))


def table_of(rows: list[dict[str, Any]]) -> pd.DataFrame:
    """States keep their own types, which pandas would unify."""
    table = pd.DataFrame(rows, dtype=object)
    others = table.columns.difference(["start", "goal", "move"])
    return table.assign(**table[others].infer_objects())


def _tests_of(world: World, schedule: Schedule) -> list[Test]:
    if any(stage.random and stage.phase.lower() in (TEST, PROBE) for stage in schedule.stages):
        raise InputError("A test must be the same for everyone, so it cannot be a random task.")
    if not (listed := tests_of(schedule)):
        raise InputError('The schedule has no test. Add a probe, or a Stage with phase="test".')
    require_count("The number of tests", len(listed), most=MAX_TESTS)
    tests: list[Test] = []
    for pair in listed:
        start, goal = (world.nodes[world.index(state)] for state in pair)
        if start == goal or len(moves_of(world)[start]) < 2:
            raise InputError(f"The test from {start!r} to {goal!r} offers no choice of a move.")
        tests.append((start, goal, sum(test[:2] == (start, goal) for test in tests)))
    return tests


def _moves(
    world: World,
    schedule: Schedule,
    specs: Sequence[ModelSpec],
    seed: int,
    index: int,
    batch: int,
    count: int,
) -> list[list[list[float]]]:
    """(tests, schedules, moves). Every model meets the same draws of the schedule."""
    spec, rng = specs[index], np.random.default_rng([seed, batch])
    trials = schedule.table(world, count, rng)
    given = {"model": spec.model, "workers": HERE, **spec.parameters}
    with jax.enable_x64():
        candidate = spec.candidate(world)
    if candidate.tabulator.theory.uses_paths or candidate.rule.inputs.has_memory:
        trials = simulate(world, trials, seed=int(rng.integers(1 << 31)), **given)
    phases = [phase for phase in trials["phase"].unique() if phase.lower() in (TEST, PROBE)]
    moves = predict(world, trials, phases=phases, **given)
    spec.check_unchanged()
    by_task: dict[Any, dict[int, list[float]]] = defaultdict(lambda: defaultdict(list))
    for row in moves.itertuples():
        by_task[row.participant, row.start, row.goal][row.trial].append(row.probability)
    return [
        [list(by_task[person, start, goal].values())[repeat] for person in range(1, count + 1)]
        for start, goal, repeat in _tests_of(world, schedule)
    ]
