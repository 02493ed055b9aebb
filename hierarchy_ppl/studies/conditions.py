"""One group of participants: what they meet, and what they are asked."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
import pandas as pd

from hierarchy_ppl.errors import InputError, require_count
from hierarchy_ppl.learning.trial import Trial, trials_of
from hierarchy_ppl.schedules.tasks import (
    MAX_ROWS,
    PROBE,
    TEST,
    Schedule,
    Stage,
    length_of_training,
)
from hierarchy_ppl.studies.learners import Assumptions, Cohort, Experience, TheoryLearner
from hierarchy_ppl.studies.rules import Answers, ResponseRule
from hierarchy_ppl.worlds.world import World, span_of

MAX_PARTICIPANTS = 100_000
_MOST_REMEMBERED = 32
_DRAWS_FOR_SPAN = 200
History = Sequence[tuple[str, Trial]]  # each trial with its phase


@dataclass(frozen=True, eq=False)
class Condition:
    """A group of participants.

    They are asked just before each trial of the phase "probe", or else once, after training.

    Parameters
    ----------
    world, rule
        The graph, and the response rule that scores a participant, such as `FirstMove`.
    participants
        The number of people in this group; or real trials, as `read_trials` gives them, to pair
        each simulated participant with a real one.
    schedule
        What simulated participants are trained on, if anything.
    rewards
        A function from a NumPy generator to one participant's rows of (state, reward) or
        (state, reward, time), which replace the world's.
    sampled_links
        Whether a generative model plans only over the links that are drawn with its hierarchy,
        as in the paper's Algorithm 1 and the published studies, unless the learner says otherwise.
    penalty
        For a generative model whose penalty is infinite by default, unless the learner sets one.
        The published studies have the paper's 100.
    """

    world: World
    rule: ResponseRule
    participants: int | pd.DataFrame
    _: KW_ONLY
    schedule: Schedule | None = None
    rewards: Callable[[np.random.Generator], Iterable[Sequence[Any]]] | None = None
    sampled_links: bool = False
    penalty: float | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.world, World) or not isinstance(self.rule, ResponseRule):
            raise InputError("A condition takes a World, a response rule and the participants.")
        if not isinstance(self.schedule, Schedule | None):
            raise InputError("schedule must be a Schedule, such as Schedule(Stage(random=20)).")
        if isinstance(self.participants, pd.DataFrame):
            if self.schedule is not None:
                raise InputError("Give either real trials or a schedule, not both.")
            for name in {"participant", "start", "goal", "path"} - set(self.participants):
                raise InputError(f"The trials have no column {name}. Read them with read_trials.")
        require_count("participants", self.size, most=MAX_PARTICIPANTS)
        self.rule.counts(self.world)

    @property
    def is_paired(self) -> bool:
        """Whether every run has the same real participants' trials."""
        return isinstance(self.participants, pd.DataFrame)

    @property
    def size(self) -> int:
        """The number of participants in a run."""
        if isinstance(self.participants, pd.DataFrame):
            return int(self.participants["participant"].nunique())
        return self.participants


def shared_span(conditions: Iterable[Condition]) -> tuple[float, float]:
    """Of all the rewards that participants meet, in the worlds that have no span of their own."""
    unfixed = (each for each in conditions if not each.world._fixed_span)
    return span_of(value for each in unfixed for value in _rewards_in(each))


def _rewards_in(condition: Condition) -> Iterator[float]:
    world, rng = condition.world, np.random.default_rng(0)
    for _ in range(_DRAWS_FOR_SPAN if condition.rewards else 1):
        own = world.replace(rewards=condition.rewards(rng)) if condition.rewards else world
        yield from (value for _, value in own.rewards)
    if isinstance(condition.participants, pd.DataFrame):
        yield from condition.participants.get("reward", pd.Series()).dropna()


def answers_of(
    condition: Condition,
    learner: TheoryLearner,
    schedules: int,
    seed: int,
    reward_span: tuple[float, float] | None = None,
) -> dict[str, Answers]:
    """The learner's answers at "probe 1", "probe 2", … or, under the empty name, after training."""
    design = condition if condition.is_paired else (condition.schedule, condition.rewards)
    span, has_links = (
        condition.world._fixed_span or reward_span,
        condition.rule.response.reads_links,
    )
    assumed = Assumptions(condition.penalty, span, condition.sampled_links and has_links)
    key = condition.world, condition.rule, design, assumed, schedules, seed
    if key not in learner.remembered:
        if len(learner.remembered) >= _MOST_REMEMBERED:
            learner.remembered.clear()
        met, answer = _experiences(condition, schedules, seed), condition.rule.answers
        learner.remembered[key] = {
            name: answer(learner, Cohort(met[name], schedules, seed, at, len(met), assumed))
            for at, name in enumerate(met)
        }
    return learner.remembered[key]


def _experiences(condition: Condition, schedules: int, seed: int) -> dict[str, list[Experience]]:
    rng, occasions = np.random.default_rng(seed), dict[str, list[Experience]]()
    histories = _histories(condition, schedules, rng)
    for history in histories:
        world = condition.world
        if condition.rewards is not None:
            world = world.replace(rewards=condition.rewards(rng))
        phases, trials = [phase for phase, _ in history], [trial for _, trial in history]
        probes = [place for place, phase in enumerate(phases) if phase == PROBE]
        cuts = {f"probe {number}": place for number, place in enumerate(probes, start=1)}
        for occasion, cut in (cuts or {"": length_of_training(phases)}).items():
            learned = [trial for trial in trials[:cut] if trial.start is not None]  # not questions
            occasions.setdefault(occasion, []).append(Experience(world, learned))
    if any(len(experiences) < len(histories) for experiences in occasions.values()):
        raise InputError("Every participant of a condition needs the same number of probes.")
    return occasions


def _histories(condition: Condition, schedules: int, rng: np.random.Generator) -> list[History]:
    if isinstance(condition.participants, pd.DataFrame):
        return [_history(rows) for _, rows in condition.participants.groupby("participant")]
    if condition.schedule is None:
        return [()] * (1 if condition.rewards is None else schedules)
    schedule = condition.schedule
    require_count("Schedules × trials", schedules * schedule.num_trials, 0, MAX_ROWS)
    if schedule.exclude_tests:  # no one learns from a closing test, and random tasks avoid it
        test = Stage(condition.rule.tests, shuffle=False, phase=TEST)
        schedule = schedule.replace(test, questions=())
    drawn = (schedule.draw(condition.world, rng) for _ in range(schedules))
    return [[(task.phase, Trial(task.start, task.goal)) for task in tasks] for tasks in drawn]


def _history(rows: pd.DataFrame) -> History:
    phases = rows.get("phase", [None] * len(rows))
    return list(zip(map(str.lower, map(str, phases)), trials_of(rows), strict=True))
