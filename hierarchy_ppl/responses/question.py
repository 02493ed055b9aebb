"""One question of one response, in a form that keys caches and travels to workers."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from hierarchy_ppl.errors import InputError, ModelError
from hierarchy_ppl.posterior.partitions import Array
from hierarchy_ppl.responses.response import Response, Row
from hierarchy_ppl.user_files import blaming_own
from hierarchy_ppl.worlds.topology import State
from hierarchy_ppl.worlds.world import World

ALWAYS_READ = ("start", "goal", "path", "options")


class Question(NamedTuple):
    response: Response
    cells: tuple[tuple[str, Any], ...] = ()
    offered: tuple[Any, ...] = ()  # if only some of the options were

    @classmethod
    def of(cls, response: Response, trial: Row) -> "Question":
        return cls(response, tuple(trial.items()))

    @property
    def trial(self) -> dict[str, Any]:
        return dict(self.cells)

    def options(self, world: World) -> list[Any]:
        if self.offered:
            return list(self.offered)
        with blaming_own(self.response.options):
            given = self.response.options(world, self.trial)
            options = list(given) if isinstance(given, Iterable) else []
        try:
            if 0 < len(set(options)) == len(options):
                return options
        except TypeError:  # an option is a list
            pass
        raise ModelError(
            f"The options of {self.response.name} must be a list of states, words, numbers or "
            f"tuples that all differ, not {given!r}."
        )

    def limited(self, world: World, offered: tuple[State, ...] | None) -> "Question":
        """To a row's cell `options`, unless that is blank or part of the question."""
        if not offered or {"options", "path"} & self.trial.keys():
            return self
        possible, start = self.options(world), self.trial.get("start")
        for state in (state for state in offered if state not in possible):
            place = "" if start is None else f" from {start!r}"
            raise InputError(f"The option {state!r} is no possible {self.response.name}{place}.")
        kept = tuple(state for state in possible if state in offered)
        return self._replace(offered=kept) if len(kept) < len(possible) else self

    def unlimited(self, world: World) -> tuple["Question", list[int] | slice]:
        """The question with every option open, and the places there of those that were offered."""
        if not self.offered:
            return self, slice(None)
        whole = self._replace(offered=())
        return whole, list(map(whole.options(world).index, self.offered))

    def chance(self, world: World, guesses: bool = False) -> Array:
        """The probability of each option on a lapse, or for a theory that only `guesses`."""
        whole, offered = self.unlimited(world)
        size = len(whole.options(world))
        with blaming_own(self.response.lapse):
            own = (self.response.guess if guesses else self.response.lapse)(world, self.trial)
        weights = np.ones(size) if own is None else np.asarray(own)
        if weights.shape != (size,) or not (weights.min() >= 0 and weights.sum() > 0):
            raise ModelError(
                f"{self.response.name}.lapse gave {own!r}. It must list a probability for each of "
                f"the {size} options."
            )
        return weights[offered] / weights[offered].sum()


def question_in(world: World, response: Response, cells: Row) -> Question:
    """The one that these cells pose, as a row of a table of trials would."""
    row = dict.fromkeys([*ALWAYS_READ, response.answer, *response.question]) | dict(cells)
    for cell in cells.values():
        is_list = isinstance(cell, tuple) and cell not in world.graph
        for state in cell if is_list else [cell]:
            world.index(state)
    if (found := response.read(world, row)) is None:
        needs = response.needs or ", ".join(response.question)
        raise InputError(f"{dict(cells)} poses no {response.name}. That needs {needs}.")
    return Question.of(response, found[0]).limited(world, row["options"])
