"""Between-subject conditions: a schedule for each, and parameters that differ between them."""

from collections.abc import Iterable, Mapping
from itertools import groupby
from typing import Any

import pandas as pd

from hierarchy_ppl.errors import InputError, require_count
from hierarchy_ppl.fitting.data.formulas import MAX_LEVELS
from hierarchy_ppl.responses.lookup import Responses
from hierarchy_ppl.schedules.tasks import TRAIN, Schedule, Stage, check_schedule
from hierarchy_ppl.worlds.world import World

Schedules = Schedule | Mapping[str, Schedule]


def as_schedules(given: Schedules | pd.DataFrame, responses: Responses) -> Schedules:
    """A table stands for the schedule of its rows, which every participant must share."""
    if not isinstance(given, pd.DataFrame):
        return given
    if "reward" in given and given["reward"].notna().any():
        raise InputError("A schedule has no column reward. Give the rewards to the world.")
    posing = ["options", *(name for each in responses for name in each.question)]
    extra = [name for name in dict.fromkeys(posing) if name not in ("start", "goal", "path")]
    people = given.groupby("participant", sort=False) if "participant" in given else [(1, given)]
    schedules = {_schedule_of(rows, extra) for _, rows in people}
    if len(schedules) != 1:
        raise InputError("Here every participant needs the same trials. Or give a Schedule.")
    return schedules.pop()


def _schedule_of(trials: pd.DataFrame, extra: list[str]) -> Schedule:
    """One person's plain tasks in order, and then as questions the rows with any `extra` cell."""
    rows = trials.reindex(columns=["start", "goal", "phase", *extra]).astype(object)
    rows = rows.mask(rows.map(lambda cell: isinstance(cell, list | tuple) and not cell))
    is_task = rows[["start", "goal"]].notna().all(axis=1) & rows[extra].isna().all(axis=1)
    if not is_task.is_monotonic_decreasing:
        raise InputError(
            "In a table that stands for a schedule, rows with only a start and a goal come first, "
            "and the questions come last."
        )
    tasks = rows[is_task].itertuples()
    runs = groupby(tasks, lambda task: TRAIN if pd.isna(task.phase) else str(task.phase))
    stages = [
        Stage([(task.start, task.goal) for task in run], shuffle=False, phase=phase)
        for phase, run in runs
    ]
    return Schedule(*stages, questions=rows[~is_task].drop(columns="phase"))


def by_condition(parameters: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    """The parameters that are given as a mapping from a condition to its value."""
    return {
        name: {str(condition): own for condition, own in value.items()}
        for name, value in parameters.items()
        if isinstance(value, Mapping)
    }


def values_in(condition: str, parameters: Mapping[str, Any]) -> dict[str, Any]:
    return {**parameters} | {name: own[condition] for name, own in by_condition(parameters).items()}


def conditions_of(
    world: World, schedule: Schedules, parameters: Mapping[str, Any]
) -> dict[str, Schedule]:
    """Each condition's schedule. Empty if neither it nor a parameter is given by condition."""
    if isinstance(schedule, Mapping):
        named = {str(name): own for name, own in schedule.items()}
    elif differing := by_condition(parameters):
        named = dict.fromkeys(next(iter(differing.values())), schedule)
    else:
        check_schedule(world, schedule)
        return {}
    require_count("The number of conditions", len(named), most=MAX_LEVELS)
    for own in named.values():
        check_schedule(world, own)
    check_values(named, parameters)
    return named


def conditions_in(trials: pd.DataFrame, parameters: Mapping[str, Any]) -> pd.Series:
    """Each row's condition, in a table whose participants are each in one."""
    name = next(iter(by_condition(parameters)))
    if "condition" not in trials or trials["condition"].isna().any():
        raise InputError(f"{name} is given by condition, so every trial needs a condition.")
    labels = trials["condition"].astype(str)
    counts = labels.groupby(trials["participant"], sort=False).nunique()
    for person in counts.index[counts > 1]:
        raise InputError(
            f"{name} is given by condition, so each person must stay in one, and participant "
            f"{person} is in {counts[person]}."
        )
    check_values(labels.unique(), parameters)
    return labels


def check_values(conditions: Iterable[str], parameters: Mapping[str, Any]) -> None:
    names = list(conditions)
    for name, values in by_condition(parameters).items():
        if values.keys() != set(names):
            raise InputError(
                f"{name} needs a value for each condition ({', '.join(names)}), but is given for "
                f"{', '.join(values) or 'none'}."
            )
