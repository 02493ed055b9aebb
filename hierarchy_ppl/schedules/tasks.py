"""The tasks that a participant is given, stage by stage."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from hierarchy_ppl.errors import InputError, require_count
from hierarchy_ppl.planning.planner import Seed, generator
from hierarchy_ppl.planning.reach import leads_to
from hierarchy_ppl.worlds.topology import Pair, State
from hierarchy_ppl.worlds.world import World

MAX_TRIALS = 1_000_000
MAX_ROWS = 20_000_000
TRAIN, PROBE, TEST = "train", "probe", "test"


class Task(NamedTuple):
    """One trial of a schedule."""

    start: State
    goal: State
    phase: str = TRAIN


@dataclass(frozen=True, init=False)
class Stage:
    """A block of trials.

    Parameters
    ----------
    tasks
        Rows of (start, goal) or (start, goal, count), as `World` takes and `read_tasks` gives.
    random
        The number of further tasks, each a uniform ordered pair of different states.
    shuffle
        Whether each participant gets a fresh order. If not, the random tasks come last.
    phase
        The label of these trials. A study asks its question before a closing phase "test".
    """

    tasks: tuple[tuple[State, State, int], ...]
    random: int
    shuffle: bool
    phase: str

    def __init__(
        self,
        tasks: Iterable[Sequence[Any]] = (),
        *,
        random: int = 0,
        shuffle: bool = True,
        phase: str = TRAIN,
    ) -> None:
        if isinstance(tasks, Mapping):
            raise InputError("Give the tasks as rows of (start, goal, count), not as a mapping.")
        vars(self).update(
            tasks=tuple(map(_counted_task, tasks)),
            random=require_count("random", random, least=0),
            shuffle=bool(shuffle),
            phase=str(phase),
        )
        require_count("The number of trials", self.num_trials, least=0, most=MAX_TRIALS)

    @property
    def num_trials(self) -> int:
        """The number of trials in the stage."""
        return self.random + sum(count for _, _, count in self.tasks)


@dataclass(frozen=True, init=False)
class Schedule:
    """Stages in order, with probes at fixed trials.

    Parameters
    ----------
    *stages
    probes
        From a trial's number, counted from 1 over the whole schedule, to its (start, goal). The
        stages fill the other trials.
    exclude_tests
        Whether to redraw a random task that is a test, a probe or a question, or the reverse of
        one. In a `Study`, the tasks of `Ask`, `FirstMove` and `RouteChoice` are tests too.
    questions
        Rows that are asked after all the tasks, in the phase "test": a DataFrame, or a list of
        dicts, with the columns of a response's question. Only `table` includes them.

    Examples
    --------
    >>> from hierarchy_ppl.worlds import builtin
    >>> schedule = Schedule(Stage([(1, 3, 2)]), Stage([(6, 1)], phase="test"), probes={2: (4, 9)})
    >>> [tuple(task) for task in schedule.draw(builtin("subway10"))]
    [(1, 3, 'train'), (4, 9, 'probe'), (1, 3, 'train'), (6, 1, 'test')]
    """

    stages: tuple[Stage, ...]
    probes: tuple[tuple[int, Pair], ...]
    exclude_tests: bool
    questions: tuple[tuple[tuple[str, Any], ...], ...]

    def __init__(
        self,
        *stages: Stage,
        probes: Mapping[int, Pair] | None = None,
        exclude_tests: bool = True,
        questions: pd.DataFrame | Iterable[Mapping[str, Any]] = (),
    ) -> None:
        if not all(isinstance(stage, Stage) for stage in stages):
            raise InputError("Write a schedule as Schedule(Stage(...), Stage(...), ...).")
        placed = [
            (require_count("A probe's trial", trial), _counted_task(task)[:2])
            for trial, task in (probes or {}).items()
        ]
        vars(self).update(stages=stages, probes=tuple(sorted(placed, key=lambda probe: probe[0])))
        vars(self).update(exclude_tests=bool(exclude_tests), questions=_frozen(questions))
        require_count("The number of trials", self.num_trials, least=0, most=MAX_TRIALS)
        if placed and self.probes[-1][0] > self.num_trials:
            raise InputError(
                f"A probe falls on trial {self.probes[-1][0]:,}, and the schedule has only "
                f"{self.num_trials:,} trials, probes included."
            )

    @property
    def num_trials(self) -> int:
        """The number of trials, probes included."""
        return len(self.probes) + sum(stage.num_trials for stage in self.stages)

    def replace(self, *later: Stage, **changes: Any) -> "Schedule":
        """A copy with these stages added at the end, and with other keywords."""
        own: dict[str, Any] = {"probes": dict(self.probes), "questions": map(dict, self.questions)}
        own["exclude_tests"] = self.exclude_tests
        return Schedule(*self.stages, *later, **own | changes)

    def draw(self, world: World, seed: Seed = 0) -> list[Task]:
        """One participant's trials, in order."""
        rng = generator(seed)
        return draw_trials(self, world, rng, lambda stage, size: rng.permutation(size))

    def table(self, world: World, participants: int, seed: Seed = 0) -> pd.DataFrame:
        """Everyone's trials, with the columns participant, trial, phase, start and goal.

        Any `questions` follow each person's tasks, in columns of their own.
        """
        participants = require_count("participants", participants)
        require_count("Participants × trials", participants * self.num_trials, 0, MAX_ROWS)
        rng = generator(seed)
        rows = [
            (participant, trial, task.phase, task.start, task.goal)
            for participant in range(1, participants + 1)
            for trial, task in enumerate(self.draw(world, rng), start=1)
        ]
        columns = ["participant", "trial", "phase", "start", "goal"]
        frame = pd.DataFrame(rows, columns=columns, dtype=object)
        if self.questions:
            asked = [
                {"participant": participant, "trial": trial, "phase": TEST, **dict(cells)}
                for participant in range(1, participants + 1)
                for trial, cells in enumerate(self.questions, start=self.num_trials + 1)
            ]
            frame = pd.concat([frame, pd.DataFrame(asked, dtype=object)])
            frame = frame.sort_values(["participant", "trial"], ignore_index=True)
            frame = frame.where(frame.notna(), None)
        return frame.astype({"participant": int, "trial": int, "phase": str})


def check_schedule(world: World, schedule: Schedule) -> None:
    if not isinstance(world, World) or not isinstance(schedule, Schedule):
        raise InputError("Give a World, and a Schedule such as Schedule(Stage(random=20)).")
    schedule.draw(world)


def length_of_training(phases: Sequence[str]) -> int:
    """The number of trials before the closing tests. Earlier tests are learned from."""
    return max((place for place, phase in enumerate(phases, 1) if phase.lower() != TEST), default=0)


def tests_of(schedule: Schedule) -> list[Pair]:
    """The probes, and then the fixed tasks of the phases test and probe, with their repeats."""
    stages = [stage for stage in schedule.stages if stage.phase.lower() in (TEST, PROBE)]
    fixed = [task[:2] for stage in stages for task in stage.tasks for _ in range(task[2])]
    return [task for _, task in schedule.probes] + fixed


def tasks_among(questions: Iterable[Mapping[str, Any]]) -> list[Pair]:
    """Of those that are about a trip."""
    return [(row["start"], row["goal"]) for row in questions if row.keys() >= {"start", "goal"}]


def draw_trials(
    schedule: Schedule,
    world: World,
    rng: np.random.Generator,
    order_of: Callable[[int, int], Iterable[int]],
) -> list[Task]:
    """`order_of(number of the stage, its size)` shuffles a stage."""
    tests, trials = tests_of(schedule) + tasks_among(map(dict, schedule.questions)), list[Task]()
    excluded = [*tests, *(test[::-1] for test in tests)] if schedule.exclude_tests else []
    for number, stage in enumerate(schedule.stages):
        block = []
        for start, goal, count in stage.tasks:
            block += [_task_in(world, start, goal, stage.phase)] * count
        drawn = random_tasks(world, stage.random, rng, exclude=excluded)
        block += [Task(*pair, stage.phase) for pair in drawn]
        is_shuffled = stage.shuffle and block
        trials += [block[i] for i in order_of(number, len(block))] if is_shuffled else block
    for trial, (start, goal) in schedule.probes:
        trials.insert(trial - 1, _task_in(world, start, goal, PROBE))
    return trials


def random_tasks(
    world: World, count: int, seed: Seed = 0, *, exclude: Iterable[Pair] = ()
) -> list[Pair]:
    """Uniform ordered pairs of different states, drawn with replacement, but none of `exclude`.

    There is always a route from the start to the goal.

    Examples
    --------
    >>> import networkx as nx
    >>> sorted(set(random_tasks(World(nx.path_graph("ab")), 20)))
    [('a', 'b'), ('b', 'a')]
    """
    count, size = require_count("count", count, least=0, most=MAX_TRIALS), world.num_states
    if not count:
        return []
    require_count("For random tasks, the number of states", size, least=2)
    barred = {(world.index(start), world.index(goal)) for start, goal in exclude}
    rng, nodes, tasks = generator(seed), world.nodes, list[Pair]()

    def is_allowed(start: int, goal: int) -> bool:
        return (start, goal) not in barred and leads_to(world, nodes[start], nodes[goal])

    if not any(is_allowed(start, goal) for start in range(size) for goal in range(size)):
        raise InputError(
            "Every task is a test or has no route, so there is no random one to draw. "
            "Schedule(exclude_tests=False) lets tests be drawn."
        )
    while missing := count - len(tasks):
        starts = rng.integers(size, size=missing)
        goals = (starts + rng.integers(1, size, size=missing)) % size
        drawn = zip(starts.tolist(), goals.tolist(), strict=True)
        tasks += [(nodes[start], nodes[goal]) for start, goal in drawn if is_allowed(start, goal)]
    return tasks


def _frozen(questions: Any) -> tuple[tuple[tuple[str, Any], ...], ...]:
    if isinstance(questions, pd.DataFrame):
        questions = [dict(row) for _, row in questions.astype(object).iterrows()]
    rows = list(questions) if isinstance(questions, Iterable) else [questions]
    if not all(isinstance(row, Mapping) for row in rows):
        raise InputError('Give the questions as rows, such as [{"options": (1, 2, 5)}].')
    return tuple(
        tuple(
            (name, tuple(cell) if isinstance(cell, list | np.ndarray) else cell)
            for name, cell in row.items()
            if pd.isna(cell) is not True
        )
        for row in rows
    )


def _counted_task(task: Sequence[Any]) -> tuple[State, State, int]:
    if isinstance(task, str) or not hasattr(task, "__len__") or len(task) not in (2, 3):
        raise InputError(f"{task!r} is not a task; give a start, a goal and maybe a count.")
    start, goal, *count = task
    return start, goal, require_count(f"The count of {task!r}", count[0] if count else 1, least=0)


def _task_in(world: World, start: State, goal: State, phase: str) -> Task:
    return Task(world.nodes[world.index(start)], world.nodes[world.index(goal)], phase)
