"""Read the participants' own data, and pair each simulated participant with a real one."""

import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from hierarchy_ppl.errors import InputError, InputWarning
from hierarchy_ppl.readers import read_trials
from hierarchy_ppl.readers.source import shown
from hierarchy_ppl.readers.states import state_column
from hierarchy_ppl.readers.table import read_table
from hierarchy_ppl.reproduction.published import experiments
from hierarchy_ppl.reproduction.published.common import counted, of_people
from hierarchy_ppl.schedules.tasks import PROBE, TEST
from hierarchy_ppl.studies.conditions import MAX_PARTICIPANTS
from hierarchy_ppl.studies.findings import Published
from hierarchy_ppl.studies.rules import Scores
from hierarchy_ppl.worlds.topology import State

_STEMS = {f"exp{number}": f"exp{number}" for number in range(1, 9)} | {"exp6": "exp6_counts"}


def find_files(folder: Path) -> dict[str, Path]:
    """Each experiment's file: exp1.csv or exp1.csv.gz, and so on, in any letter case."""
    if not folder.is_dir():
        raise InputError(f"{folder}: there is no such folder of human data.")
    found: dict[str, Path] = {}
    for path in sorted(folder.iterdir()):
        for name, stem in _STEMS.items():
            is_match = path.name.lower() in (f"{stem}.csv", f"{stem}.csv.gz")
            if is_match and found.setdefault(name, path) != path:
                raise InputError(f"{folder} has both {found[name].name} and {path.name}; keep one.")
    if not found:
        raise InputError(f"{folder} has no human data. Expected files such as exp1.csv.")
    return found


def with_people(study: Published, files: dict[str, Path]) -> Published:
    """The study with its human figures recomputed and, where it has training, paired."""
    if study.name not in files:
        if study.name in _STEMS:
            message = (
                f"There is no {_STEMS[study.name]}.csv, so {study.name} has the published counts."
            )
            warnings.warn(message, InputWarning, stacklevel=3)
        return study
    path = files[study.name]
    if study.name == "exp6":
        return replace(study, human={"main": _mine_choices(study, path)})
    if study.name == "exp8":
        return experiments.exp8(_pair_choices(study, path))
    return _paired(study, path)


def _paired(study: Published, path: Path) -> Published:
    world = next(iter(study.conditions.values())).world
    trials, _ = read_trials(path, world, keep_unanswered=True)
    if "condition" not in trials and len(study.conditions) == 1:
        trials["condition"] = "main"
    for column in ("condition", "phase"):
        if column not in trials:
            raise InputError(f"{path}: The table needs a column {column}.")
        trials[column] = trials[column].fillna("").str.lower()
    if set(trials["condition"]) != set(study.conditions):
        found = ", ".join(map(shown, sorted(set(trials["condition"]))[:8]))
        raise InputError(
            f"{path}: Expected the conditions {', '.join(study.conditions)}, not {found}."
        )
    conditions, human = {}, dict[str, Scores]()
    for name, condition in study.conditions.items():
        rows = trials[trials["condition"] == name]
        keys = [key for key in study.human if f"{key} ".startswith(f"{name} ")]
        human |= dict(zip(keys, map(of_people, _moves(rows, len(keys), path).T), strict=True))
        size = len(human[keys[0]].total[0])
        # In Exp 7 the model is given none of people's trials.
        participants = size if condition.schedule is None else rows
        conditions[name] = replace(condition, participants=participants, schedule=None)
    # Slopes are now fitted to these people.
    findings = {name: each._replace(human=None) for name, each in study.findings.items()}
    return replace(study, conditions=conditions, findings=findings, human=human)


def _moves(rows: pd.DataFrame, occasions: int, path: Path) -> np.ndarray:
    """(participants, occasions): whether the first move on each test or probe was to 5."""
    start, goal = experiments.TEST_TASK
    phase = PROBE if occasions > 1 else TEST
    asked = rows[(rows["phase"] == phase) & (rows["start"] == start) & (rows["goal"] == goal)]
    asked = asked[asked["path"].map(len) > 1]
    moves = asked["path"].map(lambda route: route[1]).groupby(asked["participant"]).agg(list)
    for participant in rows["participant"].unique():
        if (found := len(moves.get(participant, ()))) != occasions:
            raise InputError(
                f"{path}: Participant {shown(participant)} has {found} {phase} trials from {start} "
                f"to {goal}, and needs {occasions}. Add them, or remove the participant."
            )
    return np.array(moves.tolist()) == experiments.COUNTED_MOVE


def _mine_choices(study: Published, path: Path) -> Scores:
    table, totals = read_table(path, ("choice", "count")), dict[State, int]()
    choices = state_column(table, "choice", study.conditions["main"].world)
    for row, (choice, count) in enumerate(zip(choices, table.numbers("count"), strict=True)):
        if choice not in (3, 7) or not count.is_integer() or not 0 <= count <= MAX_PARTICIPANTS:
            raise table.error(row, "Expected the choice 3 or 7, and a whole number of people.")
        if choice in totals:
            raise table.error(row, f"The choice {choice} is already counted. Keep one row for it.")
        totals[choice] = int(count)
    if not any(totals.values()):
        raise InputError(f"{path}: The table counts no one.")
    return counted(totals.get(3, 0), sum(totals.values()))


def _pair_choices(study: Published, path: Path) -> dict[str, Scores]:
    table = read_table(path, ("graph", "choice"))
    choices: dict[float, list[str]] = {number: [] for number in experiments.HIDDEN_PAIR_COUNTS}
    rows = zip(table.numbers("graph"), table.column("choice"), strict=True)
    for row, (graph, choice) in enumerate(rows):
        if graph not in choices:
            raise table.error(row, f"There is no graph {graph:g}; they run from 1 to 7.")
        letters = list("ABC"[: len(study.conditions[f"graph {graph:g}"].world.hidden)])
        if choice.upper() not in letters:
            raise table.error(
                row, f"The choice {shown(choice)} is not one of {', '.join(letters)}."
            )
        choices[graph].append(choice.upper())
    found = {}
    for number, (letter, _, _) in experiments.HIDDEN_PAIR_COUNTS.items():
        if not choices[number]:
            raise InputError(f"{path}: There is no choice for graph {number}.")
        found[f"graph {number}"] = counted(choices[number].count(letter), len(choices[number]))
    return found
