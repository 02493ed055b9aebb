"""The test tasks and the training on which two models disagree most."""

from collections.abc import Iterable, Sequence
from functools import partial
from itertools import permutations
from typing import Any

import jax
import numpy as np
import pandas as pd
from scipy.special import entr

from hierarchy_ppl import limits
from hierarchy_ppl.design.effects import table_of
from hierarchy_ppl.design.power import (
    POWER,
    SIGNIFICANCE,
    check_power,
    check_significance,
    participants_needed,
)
from hierarchy_ppl.errors import InputError, require_count
from hierarchy_ppl.fitting.candidates import Candidate, Models, world_key
from hierarchy_ppl.fitting.data.sessions import UNKNOWN, Array, Session
from hierarchy_ppl.fitting.participants import probabilities
from hierarchy_ppl.fitting.prediction import all_values
from hierarchy_ppl.fitting.specs import ModelSpec, find_specs
from hierarchy_ppl.jobs.running import HERE, Workers, as_workers, run_jobs
from hierarchy_ppl.planning import moves_of
from hierarchy_ppl.planning.reach import leads_to
from hierarchy_ppl.responses.move import Move
from hierarchy_ppl.responses.question import Question
from hierarchy_ppl.rivals import Trial
from hierarchy_ppl.schedules.tasks import MAX_TRIALS, TEST, check_schedule, length_of_training
from hierarchy_ppl.studies import Schedule, Stage
from hierarchy_ppl.worlds.several import UNNAMED
from hierarchy_ppl.worlds.topology import Pair
from hierarchy_ppl.worlds.world import World

RANKING_SCHEDULES = 50
_SEARCH_SCHEDULES = 3  # while climbing; the schedules that are found are then scored afresh


def rank_tests(
    world: World,
    schedule: Schedule,
    *,
    models: Models = ("tomov", "flat"),
    power: float = POWER,
    significance: float = SIGNIFICANCE,
    schedules: int = RANKING_SCHEDULES,
    seed: int = 0,
    **parameters: float,
) -> pd.DataFrame:
    """Every task that could follow the training, by how much two models disagree on it.

    The arguments are those of `design`. The schedule's closing tests are left out, and so are the
    tasks that it trains. A theory that learns from its paths is trained on shortest ones.

    Returns
    -------
    DataFrame
        Best first: `start`, `goal` and `bits`, the Jensen–Shannon divergence of the two models'
        first moves. Then the `move` that the first model favours most over the second, its rates
        `first` and `second`, and the participants `needed` to reject the second rate if the first
        is true.
    """
    check_schedule(world, schedule)
    goals = check_power(power), check_significance(significance)
    schedules = require_count("schedules", schedules, most=10_000)
    rng = np.random.default_rng(require_count("seed", seed, least=0))
    tests, pair = _possible_tests(world), _two(world, models, parameters)
    rates = _first_moves(world, schedule, _set_up(world, pair), tests, schedules, rng)
    bits = _untrained(_divergence(rates), tests, schedule)
    order = [row for row in np.argsort(-bits.round(12), kind="stable") if bits[row] >= 0]
    if not order:
        raise InputError("The schedule trains every task, so none is left to be a test.")
    return _table([_row(world, tests[row], rates[:, row], *goals) for row in order])


def search_schedules(
    world: World,
    *,
    models: Models = ("tomov", "flat"),
    tasks: int = 3,
    repeats: int = 20,
    random: int = 20,
    starts: int = 4,
    steps: int = 100,
    power: float = POWER,
    significance: float = SIGNIFICANCE,
    schedules: int = RANKING_SCHEDULES,
    seed: int = 0,
    workers: Workers | None = None,
    **parameters: float,
) -> pd.DataFrame:
    """Search for the training after which two models disagree most on some untrained task.

    Parameters
    ----------
    world, models, power, significance, schedules, seed, workers, **parameters
        As for `design`.
    tasks, repeats, random
        The training has this many different tasks, each repeated, shuffled among random ones.
    starts, steps
        The number of searches, and of steps in each. A search begins with random tasks and tries
        changing one at each step. The best that is found need not be the best that exists.

    Returns
    -------
    DataFrame
        A row for each start, best first: the `training` tasks, the best test as in `rank_tests`,
        and the whole `schedule`, for `design`, `recover` or `trial_lists`.
    """
    check_schedule(world, Schedule())
    goals = check_power(power), check_significance(significance)
    tests, workers = _possible_tests(world), as_workers(workers)
    shape = (
        require_count("tasks", tasks, most=len(tests) - 1),
        require_count("repeats", repeats, most=MAX_TRIALS),
        require_count("random", random, least=0, most=MAX_TRIALS),
    )
    effort = (
        require_count("steps", steps, least=0, most=100_000),
        require_count("schedules", schedules, most=10_000),
        require_count("seed", seed, least=0),
    )
    jobs = [(start,) for start in range(require_count("starts", starts, most=10_000))]
    pair = _two(world, models, parameters)
    settings = ["search", world_key(world), [e.key(workers) for e in pair]]
    work = partial(_climb, world, pair, *shape, *effort)
    pairs, rows = _pairs(world), []
    for chosen, best, rates in run_jobs(work, jobs, [settings, shape, effort], workers):
        training = tuple(pairs[index] for index in chosen)
        stages = _training(training, repeats, random), Stage([tests[best]], phase=TEST)
        row = _row(world, tests[best], np.array(rates), *goals)
        rows.append({"training": training, **row, "schedule": Schedule(*stages)})
    return _table(sorted(rows, key=lambda row: -row["bits"]))


def _climb(
    world: World,
    pair: Sequence[ModelSpec],
    count: int,
    repeats: int,
    random: int,
    steps: int,
    schedules: int,
    seed: int,
    start: int,
) -> tuple[list[int], int, Array]:
    rng, pairs, tests = np.random.default_rng([seed, start]), _pairs(world), _possible_tests(world)
    common, fresh = rng.integers(1 << 62, size=2)
    models = _set_up(world, pair)

    def schedule_of(chosen: Iterable[int]) -> Schedule:
        return Schedule(_training([pairs[index] for index in chosen], repeats, random))

    def scores(chosen: Iterable[int]) -> Array:
        schedule, draws = schedule_of(chosen), np.random.default_rng(common)
        rates = _first_moves(world, schedule, models, tests, _SEARCH_SCHEDULES, draws)
        return _untrained(_divergence(rates), tests, schedule)

    chosen = rng.choice(len(pairs), count, replace=False)
    bits = scores(chosen)
    for _ in range(steps):
        proposed = chosen.copy()
        proposed[rng.integers(count)] = rng.choice(np.setdiff1d(np.arange(len(pairs)), chosen))
        if (other := scores(proposed)).max() >= bits.max():
            chosen, bits = proposed, other
    best, draws = int(bits.argmax()), np.random.default_rng(fresh)
    whole = Schedule(*schedule_of(chosen).stages, Stage([tests[best]], phase=TEST))
    rates = _first_moves(world, whole, models, [tests[best]], schedules, draws)
    for spec in pair:
        spec.check_unchanged()
    return sorted(chosen.tolist()), best, rates[:, 0]


def _set_up(world: World, pair: Sequence[ModelSpec]) -> list[Candidate]:
    with jax.enable_x64():
        return [spec.candidate(world) for spec in pair]


def _first_moves(
    world: World,
    schedule: Schedule,
    models: Sequence[Candidate],
    tests: Sequence[Pair],
    count: int,
    rng: np.random.Generator,
) -> Array:
    """(models, tests, moves): each test as if it were the first trial after the training."""
    questions = tuple(Question.of(Move(), {"start": a, "goal": b}) for a, b in tests)
    size, sessions = len(tests), []
    for number in range(count):
        drawn = schedule.draw(world, rng)
        training = drawn[: length_of_training([task.phase for task in drawn])]
        history = tuple(Trial(*task[:2]) for task in training)
        positions, answers = (len(history),) * size, (UNKNOWN,) * size
        asked = positions, questions, answers, positions, UNNAMED, (0,) * size, positions
        sessions.append(Session(number, history, *asked, tuple(range(len(history) + 1))))
    rates = []
    with jax.enable_x64():
        for candidate in models:
            values = all_values(candidate, count)
            _, chances = probabilities(candidate, HERE, sessions, pd.DataFrame(), values)
            rates.append(chances[:, :size].mean(axis=0))
    return np.array(rates)


def _divergence(rates: Array) -> Array:
    nats = (entr(rates.mean(axis=0)) - entr(rates).mean(axis=0)).sum(axis=-1)
    return np.maximum(nats / np.log(2), 0.0)


def _untrained(bits: Array, tests: Sequence[Pair], schedule: Schedule) -> Array:
    stages = [stage for stage in schedule.stages if stage.phase.lower() != TEST]
    trained = {task[:2] for stage in stages for task in stage.tasks if task[2]}
    return np.where([test in trained for test in tests], -1.0, bits)


def _row(
    world: World, test: Pair, rates: Array, power: float, significance: float
) -> dict[str, Any]:
    moves = list(moves_of(world)[test[0]])
    move = int(np.argmax((rates[0] - rates[1])[: len(moves)].round(12)))
    first, second = rates[:, move]
    row = {"start": test[0], "goal": test[1], "bits": float(_divergence(rates))}
    needed = participants_needed(first, second, power=power, significance=significance)
    return row | {"move": moves[move], "first": first, "second": second, "needed": needed}


def _table(rows: list[dict[str, Any]]) -> pd.DataFrame:
    return table_of(rows).astype({"needed": "Int64"})


def _training(tasks: Iterable[Pair], repeats: int, random: int) -> Stage:
    return Stage([(*task, repeats) for task in tasks], random=random)


def _two(world: World, models: Models, parameters: dict[str, float]) -> list[ModelSpec]:
    specs = find_specs(world, models, parameters)
    if len(specs) != 2:
        raise InputError(f"A search compares two models, not {len(specs)}.")
    return specs


def _pairs(world: World) -> list[Pair]:
    limits.SEARCH.check(world.num_states)
    return [pair for pair in permutations(world.nodes, 2) if leads_to(world, *pair)]


def _possible_tests(world: World) -> list[Pair]:
    if tests := [pair for pair in _pairs(world) if len(moves_of(world)[pair[0]]) > 1]:
        return tests
    raise InputError("No state of this world offers a choice of a move.")
