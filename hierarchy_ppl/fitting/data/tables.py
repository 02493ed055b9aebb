"""Each participant's `Choices`, from a theory, and all of them stacked into arrays."""

from collections import OrderedDict
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import jax
import numpy as np

from hierarchy_ppl.errors import require_count
from hierarchy_ppl.fitting.data.choices import Choices
from hierarchy_ppl.fitting.data.sessions import Array, Session
from hierarchy_ppl.learning.discovery import Discovery
from hierarchy_ppl.learning.plans import Plans
from hierarchy_ppl.learning.predictors import NO_MASS
from hierarchy_ppl.learning.questions import Question
from hierarchy_ppl.learning.theory import Theory
from hierarchy_ppl.learning.trial import without_route

MAX_ENTRIES = 250_000_000  # participants × trials × numbers of clusters × options
_REMEMBERED_ENTRIES = 8_000_000
_ROUNDED_TRIALS = 8  # data sets that differ by a few trials share compiled code


class Tabulator:
    """Tables of one theory on one world. Recent ones are kept for the next model or fit."""

    def __init__(self, theory: Theory) -> None:
        self.world, self.theory = theory.world, theory
        self.method = theory.follower.method if isinstance(theory, Discovery) else "exact"
        self._flat_plans = Plans(self.world)
        self._baselines = lru_cache(10_000)(self._chance_and_flat)
        self._recent: OrderedDict[Any, Choices] = OrderedDict()
        self._num_entries = 0

    def table(self, session: Session) -> Choices:
        history: Sequence[Any] = session.history[: session.positions[-1]]
        if not self.theory.uses_paths:
            history = list(map(without_route, history))
        key = tuple(history), session.positions, session.questions
        if key not in self._recent:
            while self._num_entries > _REMEMBERED_ENTRIES:
                self._num_entries -= self._recent.popitem(last=False)[1].given_count.size
            self._recent[key] = self._tabulate(session)
            self._num_entries += self._recent[key].given_count.size
        return self._recent[key]

    def _tabulate(self, session: Session) -> Choices:
        predictors = self.theory.follow(session.history, session.positions)
        rows = [
            Choices(
                *self._baselines(question),
                np.array([float(position)]),
                predictor.log_mass - predictor.log_mass.max(),
                predictor.chances(question),
                predictor.scores(question),
            )
            for predictor, position, question in zip(
                predictors, session.positions, session.questions, strict=True
            )
        ]
        return _stacked(rows)

    def _chance_and_flat(self, question: Question) -> tuple[Array, Array]:
        one_cluster = np.zeros((1, self.world.num_states), np.int32)
        flat = self._flat_plans.chances(one_cluster, np.zeros(1, int), question)[0]
        return question.chance(self.world), flat


def stack(tables: Sequence[Choices]) -> tuple[Choices, Array]:
    """Arrays with a first axis over the tables, and which of their trials are real."""
    lengths = np.array([len(table.chance) for table in tables])
    length = int(lengths.max())
    length += -length % _ROUNDED_TRIALS if length > _ROUNDED_TRIALS else 0
    widest = np.max([table.given_count.shape[1:] for table in tables], axis=0)
    size = len(tables) * length * int(widest.prod())
    require_count("Participants × trials × numbers of clusters × options", size, most=MAX_ENTRIES)
    # A table is padded with its own last trial, on which any model is well defined.
    padded = [select(t, np.arange(length).clip(max=len(t.chance) - 1)) for t in tables]
    return _stacked(padded), np.arange(length) < lengths[:, None]


def select(choices: Choices, index: Any) -> Choices:
    return jax.tree.map(lambda field: field[index], choices)


def answers_first(choices: Choices, answers: Array) -> Choices:
    """Turn each trial's options so that the chosen one leads. Fitting computes only that one."""
    width = choices.chance.shape[-1]
    order = (np.arange(width) + answers[..., None]) % width

    def turned(field: Array) -> Array:
        if field.shape[-1] < width:  # a column with one value for each trial
            return field
        return np.take_along_axis(field, order if field.ndim == 3 else order[:, :, None], -1)

    names = ("chance", "flat", "given_count", "scores", "terms", "columns")
    return choices._replace(
        **{name: jax.tree.map(turned, getattr(choices, name)) for name in names}
    )


def _stacked(parts: Sequence[Choices]) -> Choices:
    def joined(path: Any, *arrays: Array) -> Array:
        return _padded(arrays, NO_MASS if path[0].name == "log_mass" else 0.0)

    return jax.tree.map_with_path(joined, *parts)


def _padded(arrays: Sequence[Array], fill: float) -> Array:
    shapes = {array.shape for array in arrays}
    if len(shapes) == 1:
        return np.array(arrays, float)
    whole = np.full((len(arrays), *np.max(list(shapes), axis=0)), fill)
    for part, array in zip(whole, arrays, strict=True):
        part[tuple(map(slice, array.shape))] = array
    return whole
