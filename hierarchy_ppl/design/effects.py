"""`design`: what each model predicts on a schedule's tests, and how many people would show it."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from typing import Any

import jax
import numpy as np
import pandas as pd

from hierarchy_ppl.design.power import (
    MAX_PARTICIPANTS,
    POWER,
    SIGNIFICANCE,
    binomial_power,
    check_power,
    check_significance,
    sizes_for,
)
from hierarchy_ppl.errors import InputError, require_count
from hierarchy_ppl.fitting import predict, simulate
from hierarchy_ppl.fitting.lookup import Models, world_key
from hierarchy_ppl.fitting.specs import ModelSpec, find_specs
from hierarchy_ppl.jobs.running import HERE, Workers, as_workers, run_jobs
from hierarchy_ppl.studies import Schedule
from hierarchy_ppl.studies.schedules import PROBE, TEST, check_schedule, tests_of
from hierarchy_ppl.studies.study import MAX_SCHEDULES, SCHEDULES
from hierarchy_ppl.worlds.topology import State
from hierarchy_ppl.worlds.world import World

MAX_TESTS = 1_000
SIZES = {"needed": "Int64", "first_enough": "Int64"}
_SCHEDULES_IN_JOB = 50


def design(
    world: World,
    schedule: Schedule,
    participants: int | None = None,
    *,
    models: Models = ("tomov", "flat"),
    against: str | None = None,
    power: float = POWER,
    significance: float = SIGNIFICANCE,
    schedules: int = SCHEDULES,
    seed: int = 0,
    workers: Workers | None = None,
    **parameters: float,
) -> pd.DataFrame:
    """Each model's rate of a first move on each test, and the participants needed to show it.

    Parameters
    ----------
    world
        The graph on which the experiment takes place.
    schedule
        Its probes, and its trials of the phase "test", are the tests. Each is taken on its own,
        by a two-tailed binomial test on one response from each participant.
    participants
        A planned number, at which to give the power.
    models, **parameters
        As for `fit` and `simulate`.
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

    Examples
    --------
    >>> from hierarchy_ppl.studies import Stage
    >>> from hierarchy_ppl.worlds import builtin
    >>> once = Schedule(Stage([(1, 3)], phase="test"))
    >>> design(builtin("subway10"), once, models="flat", schedules=2)[["move", "needed"]]
      move  needed
    0    2      23
    """
    check_schedule(world, schedule)
    power, significance = check_power(power), check_significance(significance)
    schedules = require_count("schedules", schedules, least=2, most=MAX_SCHEDULES)
    seed, workers = require_count("seed", seed, least=0), as_workers(workers)
    if participants is not None:
        require_count("participants", participants, most=MAX_PARTICIPANTS)
    tests = _tests_of(world, schedule)
    specs = find_specs(world, models, parameters)
    names = [spec.name for spec in specs]
    if against is not None and against not in names:
        raise InputError(f"against must be one of the models ({', '.join(names)}), not {against}.")

    batches = [
        (number, min(_SCHEDULES_IN_JOB, schedules - done))
        for number, done in enumerate(range(0, schedules, _SCHEDULES_IN_JOB))
    ]
    jobs = [(index, *batch) for index in range(len(specs)) for batch in batches]
    settings = ["design", world_key(world), repr(schedule), [e.key(workers) for e in specs], seed]
    found = run_jobs(partial(_moves, world, schedule, specs, seed), jobs, settings, workers)

    rows = []
    for number, (start, goal, _) in enumerate(tests):
        # (models, schedules, moves)
        chances = np.concatenate([batch[number] for batch in found]).clip(0, 1)
        chances = chances.reshape(len(names), schedules, -1)
        rates, moves = chances.mean(axis=1), list(world.graph[start])
        null = np.full(len(moves), 1 / len(moves))
        null = null if against is None else rates[names.index(against)]
        lead = next(
            (each for name, each in zip(names, rates, strict=True) if name != against), null
        )
        counted = int(np.argmax((lead - null).round(12)))
        for name, own in zip(names, chances[..., counted], strict=True):
            rate = own.mean()
            first, needed = sizes_for(rate, null[counted], power, significance)
            row = {"test": number + 1, "start": start, "goal": goal, "move": moves[counted]}
            row |= {"model": name, "expected": rate, "error": own.std(ddof=1) / schedules**0.5}
            row |= {"null": null[counted], "effect": rate - null[counted]}
            row |= {"needed": needed, "first_enough": first, "power": np.nan}
            if participants is not None:
                row["power"] = binomial_power(
                    participants, rate, null[counted], significance=significance
                )
            rows.append(row)
    return table_of(rows).astype(SIZES)


def table_of(rows: list[dict[str, Any]]) -> pd.DataFrame:
    """States keep their own types, which pandas would unify."""
    table = pd.DataFrame(rows, dtype=object)
    others = table.columns.difference(["start", "goal", "move"])
    return table.assign(**table[others].infer_objects())


def _tests_of(world: World, schedule: Schedule) -> list[tuple[State, State, int]]:
    """Each test's start and goal, and how often that task was a test before."""
    if any(stage.random and stage.phase.lower() in (TEST, PROBE) for stage in schedule.stages):
        raise InputError("A test must be the same for everyone, so it cannot be a random task.")
    if not (listed := tests_of(schedule)):
        raise InputError('The schedule has no test. Add a probe, or a Stage with phase="test".')
    require_count("The number of tests", len(listed), most=MAX_TESTS)
    tests: list[tuple[State, State, int]] = []
    for pair in listed:
        start, goal = (world.nodes[world.index(state)] for state in pair)
        if start == goal or len(world.graph[start]) < 2:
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
