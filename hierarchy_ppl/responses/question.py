"""One question of one response, in a form that keys caches and travels to workers."""

from typing import Any, NamedTuple

import numpy as np

from hierarchy_ppl.errors import ModelError
from hierarchy_ppl.posterior.partitions import Array
from hierarchy_ppl.responses.response import Response, Row
from hierarchy_ppl.user_files import blaming_own
from hierarchy_ppl.worlds.world import World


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
            options = list(self.response.options(world, self.trial))
        if not 0 < len(set(options)) == len(options):
            raise ModelError(f"The options of {self.response.name} must differ, not be {options}.")
        return options

    def unlimited(self, world: World) -> tuple["Question", list[int] | slice]:
        """The question with every option open, and the places there of those that were offered."""
        if not self.offered:
            return self, slice(None)
        whole = self._replace(offered=())
        return whole, list(map(whole.options(world).index, self.offered))

    def chance(self, world: World) -> Array:
        """The probability of each option on a lapse."""
        whole, offered = self.unlimited(world)
        own = self.response.lapse(world, self.trial)
        weights = np.ones(len(whole.options(world))) if own is None else np.asarray(own, float)
        return weights[offered] / weights[offered].sum()
