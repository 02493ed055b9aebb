"""Rules in which a participant picks one option: a move, a state, or a hidden pair."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from hierarchy_ppl.errors import InputError, require_number
from hierarchy_ppl.inference.active import is_probed_exactly
from hierarchy_ppl.inference.mcmc.chains import derive_seed
from hierarchy_ppl.inference.moves.target import Array
from hierarchy_ppl.learning.mind import Mind
from hierarchy_ppl.planning import Hierarchy
from hierarchy_ppl.responses.lookup import ResponseLike, find_response
from hierarchy_ppl.responses.move import Move
from hierarchy_ppl.responses.question import Question, question_in
from hierarchy_ppl.responses.response import Response, Row, it_or_other, place_of
from hierarchy_ppl.responses.reveal import Reveal
from hierarchy_ppl.schedules.tasks import tasks_among
from hierarchy_ppl.studies.learners import Cohort, TheoryLearner
from hierarchy_ppl.studies.rules import ResponseRule
from hierarchy_ppl.worlds.topology import Pair, State
from hierarchy_ppl.worlds.world import World


class Ask(ResponseRule):
    """Whether the answer to one question of any response is `counted`.

    Parameters
    ----------
    response
        As for `fit`: a name, or a `Response` of your own.
    counted
        The option that scores.
    **question
        The value of each column of the response's question.

    Examples
    --------
    >>> names_five = Ask("subgoal", 5, start=6, goal=1)
    """

    def __init__(self, response: ResponseLike, counted: Any, /, **question: Any) -> None:
        self.response, self._counted = find_response(response), counted
        self._row = {k: tuple(v) if isinstance(v, list) else v for k, v in question.items()}
        if self.response.is_timed:
            raise InputError("A study counts answers, and a time is none. Use simulate for times.")
        for column in sorted(question.keys() - {*self.response.question, self.response.answer}):
            known = " and ".join(self.response.question) or "no column"
            raise InputError(f"In a study, {self.response.name} is posed by {known}, not {column}.")

    @property
    def tests(self) -> list[Pair]:
        return tasks_among([self._row])

    def questions(self, world: World) -> list[Question]:
        return [question_in(world, self.response, self._row)]

    def counts(self, world: World) -> list[Array]:
        return [counting(self.questions(world)[0].options(world), self._counted)]


def counting(options: Sequence[Any], hit: Any, *others: Any) -> Array:
    """(options, 2), as `ResponseRule.counts` gives. All count, unless `others` are named."""
    table = np.column_stack([np.zeros(len(options)), np.full(len(options), float(not others))])
    for number, option in enumerate([hit, *others]):
        if (place := place_of(option, options)) is None:
            raise InputError(f"{option!r} is not one of the options, {list(options)[:20]}.")
        table[place] = number == 0, 1.0
    return table


class RouteChoice(ResponseRule):
    """The share of first moves onto one route rather than another, pooled over tasks (Sim 4).

    Parameters
    ----------
    tasks
        Rows of (start, goal, the move that scores, the other move). Moves to neither are dropped.
    """

    response = Move()

    def __init__(self, tasks: Iterable[Sequence[State]]) -> None:
        self._tasks = [tuple(task) for task in tasks]
        if not self._tasks or any(len(task) != 4 for task in self._tasks):
            raise InputError("Give rows of (start, goal, the move that scores, the other move).")

    @property
    def tests(self) -> list[Pair]:
        return [(start, goal) for start, goal, *_ in self._tasks]

    def questions(self, world: World) -> list[Question]:
        return [question_in(world, self.response, {"start": a, "goal": b}) for a, b in self.tests]

    def counts(self, world: World) -> list[Array]:
        asked = zip(self.questions(world), self._tasks, strict=True)
        return [counting(question.options(world), *task[2:]) for question, task in asked]


class FirstMove(Ask):
    """Whether the first move from `start` to `goal` is to `move` (Exp 1–5 and 7)."""

    def __init__(self, start: State, goal: State, move: State) -> None:
        super().__init__("move", move, start=start, goal=goal)


class RicherState(Ask):
    """Whether `first` is chosen over `second` for its reward (Exp 6): the response "richer"."""

    def __init__(self, first: State, second: State) -> None:
        super().__init__("richer", first, options=(first, second))


class PairToReveal(Ask):
    """Whether `pair` is the hidden pair that a participant asks to see (Exp 8).

    It is the response "reveal": the best pair of `probe`, with this `method`.
    """

    def __init__(self, pair: Pair, *, method: str = "auto") -> None:
        super().__init__(Reveal(method), tuple(pair))
        self._method = method

    def counts(self, world: World) -> list[Array]:
        pair = self._counted if self._counted in world.hidden else self._counted[::-1]
        return [counting(self.questions(world)[0].options(world), pair)]

    def minds(self, learner: TheoryLearner, cohort: Cohort) -> Iterator[Mind]:
        """Each participant makes their own estimate, unless it is exact."""
        for number, theory in enumerate(learner.trained(cohort)):
            is_alike = (
                not cohort.is_lone
                or theory.inference is None
                or is_probed_exactly(theory.inference, theory.seen, self._method)
            )
            for repeat in range(1 if is_alike else cohort.repeats):
                yield Mind(theory, seed=derive_seed(cohort.seed, number + repeat))


class CustomChoice(Ask):
    """A yes or no of your own. For one that `fit` can score too, give `Ask` a `Response`.

    Parameters
    ----------
    chance_of
        A function from a `Hierarchy` to the chance of the response that scores. The hierarchy
        has `bridges` if links are sampled.
    by_chance
        The chance of that response on a lapse.
    """

    def __init__(self, chance_of: Callable[[Hierarchy], float], *, by_chance: float = 0.5) -> None:
        super().__init__(_Custom(chance_of, require_number("by_chance", by_chance, 0, 1)), True)


class _Custom(Response):
    name = "CustomChoice"

    def __init__(self, chance_of: Callable[[Hierarchy], float], by_chance: float) -> None:
        self._chance_of, self._by_chance = chance_of, by_chance

    def options(self, world: World, trial: Row) -> list[bool]:
        return [True, False]

    def probabilities(self, hierarchy: Hierarchy, trial: Row) -> Mapping[bool, float]:
        given = np.asarray(self._chance_of(hierarchy)).tolist()
        chance = require_number("The chance of a response", given, 0, 1 + 1e-9)
        return {True: chance, False: 1 - chance}

    def lapse(self, world: World, trial: Row) -> Array:
        return it_or_other(self._by_chance)
