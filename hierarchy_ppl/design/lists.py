"""Counterbalanced lists of trials and names of states, for the program that runs an experiment."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from hierarchy_ppl.atomic import staged_file
from hierarchy_ppl.errors import InputError, require_count
from hierarchy_ppl.planning import moves_of
from hierarchy_ppl.readers.state_names import MAX_NAMES, NamesLike, StateNames, check_distinct
from hierarchy_ppl.schedules.tasks import MAX_ROWS, check_schedule, draw_trials
from hierarchy_ppl.studies import Schedule, Task
from hierarchy_ppl.tables import write_csv
from hierarchy_ppl.worlds.world import World

FORMAT = 2  # with names; lists that have none are still of version 1
_COLUMNS = ["participant", "condition", "trial", "phase", "start", "goal"]


def trial_lists(
    world: World, schedule: Schedule | Mapping[str, Schedule], participants: int, *, seed: int = 0
) -> pd.DataFrame:
    """The list of trials for each participant, counterbalanced over participants.

    Conditions are dealt in shuffled blocks, so their sizes never differ by more than one. The
    orders of a shuffled stage of L trials are the rows of a Williams square: among L participants
    of a condition, each trial takes each place once. Among L, or 2L if L is odd, it also follows
    each other trial equally often. Asking for more participants keeps the earlier ones' lists.

    Parameters
    ----------
    world
    schedule
        A `Schedule`, or a mapping from each condition's name to its own.
    participants
        Their number, in all conditions together.
    seed

    Returns
    -------
    DataFrame
        With the columns participant, condition, trial, phase, start and goal. `simulate` and
        `predict` take it.

    Examples
    --------
    >>> from hierarchy_ppl.studies import Stage
    >>> from hierarchy_ppl.worlds import builtin
    >>> lists = trial_lists(builtin("subway10"), Schedule(Stage([(1, 3), (4, 6)])), 2)
    >>> sorted(lists[lists["trial"] == 1]["start"])
    [1, 4]
    """
    named = dict(schedule) if isinstance(schedule, Mapping) else {"main": schedule}
    require_count("The number of conditions", len(named))
    for each in named.values():
        check_schedule(world, each)
        if each.questions:
            raise InputError("Trial lists hold tasks only, so leave the schedule's questions out.")
    longest = require_count("The number of trials", max(s.num_trials for s in named.values()))
    participants = require_count("participants", participants)
    require_count("Participants × trials", participants * longest, most=MAX_ROWS)
    rng = np.random.default_rng(require_count("seed", seed, least=0))
    lists = {name: _lists(world, each, rng.spawn(1)[0]) for name, each in named.items()}
    names, rows = list(named), []
    for person in range(participants):
        if person % len(names) == 0:
            rng.shuffle(names)
        name = names[person % len(names)]
        rows += [
            (person + 1, name, trial, task.phase, task.start, task.goal)
            for trial, task in enumerate(next(lists[name]), start=1)
        ]
    kinds = {"participant": int, "condition": str, "trial": int, "phase": str}
    return pd.DataFrame(rows, columns=_COLUMNS, dtype=object).astype(kinds)


def counterbalance_names(
    world: World, lists: pd.DataFrame, names: Iterable[Any] | None = None, *, seed: int = 0
) -> pd.DataFrame:
    """Give each participant their own name or picture for each state.

    With N names, each stands for each state once among N participants of a condition. Lists with
    more participants keep the earlier ones' names.

    Parameters
    ----------
    world
    lists
        What `trial_lists` gives, or any table with the column participant, and maybe condition.
    names
        At least one for each state, such as the files of pictures. By default, the world's own.
    seed

    Returns
    -------
    DataFrame
        With the columns participant, state and name. `write_trial_lists`, `read_trials` and
        `write_trials` take it as `names`.

    Examples
    --------
    >>> import networkx as nx
    >>> people = pd.DataFrame({"participant": [1, 2, 3]})
    >>> names = counterbalance_names(World(nx.path_graph(3)), people, ["cat", "dog", "owl"])
    >>> sorted(names[names["state"] == 0]["name"])
    ['cat', 'dog', 'owl']
    """
    if not isinstance(lists, pd.DataFrame) or "participant" not in lists:
        raise InputError("The lists must be a DataFrame with the column participant.")
    if isinstance(names, str | PathLike):
        raise InputError('Give the names as a list, such as ["cat.png", "dog.png"].')
    pool = check_distinct(world.names if names is None else names)
    if len(pool) < world.num_states:
        raise InputError(f"{world.num_states:,} states need as many names, not {len(pool):,}.")
    people = lists.reindex(columns=["participant", "condition"]).drop_duplicates("participant")
    require_count("Participants × states", len(people) * world.num_states, most=MAX_NAMES)
    # The second number keeps these orders independent of the trials' under the same seed.
    rng = np.random.default_rng([require_count("seed", seed, least=0), 1])
    orders = defaultdict[str, Iterator[list[int]]](lambda: _orders(len(pool), rng.spawn(1)[0]))
    rows = [
        (person, state, pool[place])
        for person, condition in people.itertuples(index=False)
        for state, place in zip(world.nodes, next(orders[str(condition)]), strict=False)
    ]
    table = pd.DataFrame(rows, columns=["participant", "state", "name"], dtype=object)
    return table.astype({"participant": people["participant"].dtype, "name": str})


def write_trial_lists(
    lists: pd.DataFrame, path: str | PathLike[str], world: World, *, names: NamesLike | None = None
) -> None:
    """Write what `trial_lists` gives to a .csv or .json file, with the states by their names.

    With `names` from `counterbalance_names`, each start and goal is as that participant sees it,
    and the file holds everyone's names, so that `read_trials(..., names=path)` can map them back.
    """
    is_json = check_list_file(path)
    if not isinstance(lists, pd.DataFrame) or not set(_COLUMNS) <= set(lists.columns):
        raise InputError(f"The lists must be a DataFrame with the columns {', '.join(_COLUMNS)}.")
    ends = {end: [world.names[world.index(s)] for s in lists[end]] for end in ("start", "goal")}
    text, keys = lists.assign(**ends), {}
    if names is not None:
        book = StateNames(names, world)
        keys = {person: book.of(person, world.names) for person in text["participant"].unique()}
        own = [keys[person] for person in text["participant"]]
        text = text.assign(**{end: list(map(dict.get, own, ends[end])) for end in ends})
    if not is_json:
        if keys:
            cells = {person: json.dumps(key, ensure_ascii=False) for person, key in keys.items()}
            text["names"] = text["participant"].map(cells).mask(text.duplicated("participant"))
        write_csv(text, path)
        return
    people: dict[Any, dict[str, Any]] = {}
    for trial in text.to_dict("records"):
        who = {key: trial.pop(key) for key in ("participant", "condition")}
        people.setdefault(who["participant"], who | {"trials": []})["trials"].append(trial)
    for person, key in keys.items():
        people[person] |= {"names": key, "neighbours": _neighbours(world, key)}
    content = {"format": FORMAT if keys else 1, "participants": list(people.values())}
    with staged_file(path) as scratch:
        scratch.write_text(json.dumps(content))


def _neighbours(world: World, names: Mapping[str, str]) -> dict[str, list[str]]:
    """The graph in one person's names. Their order says nothing about the states."""
    own = {state: names[name] for state, name in zip(world.nodes, world.names, strict=True)}
    moves = {own[a]: sorted(own[b] for b in moves_of(world)[a]) for a in own}
    return dict(sorted(moves.items()))


def check_list_file(path: str | PathLike[str]) -> bool:
    """Whether it is to be JSON."""
    suffix = Path(path).suffix.lower()
    if suffix not in (".csv", ".json"):
        raise InputError(f"{path}: the name of a file of trial lists ends in .csv or .json.")
    return suffix == ".json"


def _lists(world: World, schedule: Schedule, rng: np.random.Generator) -> Iterator[list[Task]]:
    orders = [_orders(stage.num_trials, rng.spawn(1)[0]) for stage in schedule.stages]
    while True:
        yield draw_trials(schedule, world, rng, lambda stage, size: next(orders[stage]))


def _orders(size: int, rng: np.random.Generator) -> Iterator[list[int]]:
    """The trials are numbered at random for each square, so that any one order is uniform."""
    places = np.arange(size)
    first = np.where(places % 2, (places + 1) // 2, -(places // 2))  # 0, 1, -1, 2, -2, ...
    while True:
        trials = rng.permutation(size)
        for direction in (1, -1)[: 1 + size % 2]:
            for shift in rng.permutation(size):
                yield trials[(first + shift) % size][::direction].tolist()
