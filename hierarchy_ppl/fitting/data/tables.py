"""Each participant's `Choices`, from a theory, and all of them stacked into arrays."""

from collections import OrderedDict
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import jax
import numpy as np

from hierarchy_ppl.choices import Choices, renormalised
from hierarchy_ppl.errors import require_count
from hierarchy_ppl.fitting.data.sessions import Array, Session
from hierarchy_ppl.learning.belief import NO_MASS
from hierarchy_ppl.learning.mind import Mind, minds_after, minds_before
from hierarchy_ppl.learning.theory import Theory
from hierarchy_ppl.learning.trial import Trial, without_route
from hierarchy_ppl.responses.answering import Answerer, of_flat_planner
from hierarchy_ppl.responses.question import Question

Changes = tuple[tuple[str, float], ...]  # to a theory's parameters or its seed

MAX_ENTRIES = 250_000_000  # participants × trials × numbers of clusters × options
_REMEMBERED_ENTRIES = 8_000_000
_ROUNDED_TRIALS = 8  # data sets that differ by a few trials share compiled code


class TableRequest(NamedTuple):
    """All that decides a table."""

    history: tuple[Trial, ...]
    positions: tuple[int, ...]
    questions: tuple[Question, ...]
    changes: Changes


class Tabulator:
    """Tables of one theory on one world. Recent ones are kept for the next model or fit."""

    def __init__(self, theory: Theory) -> None:
        self.theory, self.world, self.method = theory, theory.world, theory.followed_by
        self.variant = lru_cache(128)(
            lambda changes: theory.with_changes(**dict(changes)) if changes else theory
        )
        self._answerer = Answerer(self.world)
        self._baselines = lru_cache(10_000)(self._chance_and_flat)
        self._recent: OrderedDict[TableRequest, Choices] = OrderedDict()
        self._num_entries = 0

    def request(self, session: Session, values: Mapping[str, float], seed: int) -> TableRequest:
        """Participants with the same request share a table, so what cannot matter is left out."""
        # A step is answered once it has been seen, and a task before it is done.
        is_step = session.questions[0].response.watches
        history = session.history[: session.positions[-1] + is_step]
        if not (is_step or self.theory.uses_paths):
            history = tuple(map(without_route, history))
        changes = {**values} if self.method == "exact" else {**values, "seed": seed}
        return TableRequest(history, session.positions, session.questions, tuple(changes.items()))

    def recall(self, request: TableRequest) -> Choices | None:
        return self._recent.get(request)

    def remember(self, request: TableRequest, table: Choices) -> Choices:
        while self._num_entries > _REMEMBERED_ENTRIES:
            self._num_entries -= self._recent.popitem(last=False)[1].given_count.size
        self._recent[request] = table
        self._num_entries += table.given_count.size
        return table

    def tabulate(self, *request: Any) -> Choices:
        history, positions, questions, changes = request
        follow = minds_after if questions[0].response.watches else minds_before
        minds = follow(self.variant(changes), history, positions)
        rows = [self._row(*asked) for asked in zip(minds, positions, questions, strict=True)]
        return stacked(with_scores_throughout(rows))

    def _row(self, mind: Mind, position: int, question: Question) -> Choices:
        whole, offered = question.unlimited(self.world)
        chances, scores = self._answerer.answer(mind, whole)
        return Choices(
            *self._baselines(question),
            np.array([float(position)]),
            mind.log_mass - mind.log_mass.max(),
            chances[:, offered],
            None if scores is None else scores[offered],
        )

    def _chance_and_flat(self, question: Question) -> tuple[Array, Array]:
        (whole, offered), chance = question.unlimited(self.world), question.chance(self.world)
        flat = of_flat_planner(self.world, whole)[offered]
        return chance, renormalised(flat, chance) if question.offered else flat


def with_scores_throughout(tables: Sequence[Choices]) -> Sequence[Choices]:
    """Beside answers that a theory scores, its moves get scores of 0, so that all stack."""
    if all(table.scores is None for table in tables):
        return tables
    return [
        t._replace(scores=0 * t.given_count[..., 0, :]) if t.scores is None else t for t in tables
    ]


def chained(tables: Sequence[Choices]) -> Choices:
    """The trials of all the tables, one after another."""
    return tables[0] if len(tables) == 1 else select(*stack(tables))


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
    return stacked(padded), np.arange(length) < lengths[:, None]


def select(choices: Choices, index: Any) -> Choices:
    return jax.tree.map(lambda field: field[index], choices)


def answers_first(choices: Choices, answers: Array) -> Choices:
    """Turn each trial's options so that the chosen one leads. Fitting computes only that one."""
    width = choices.chance.shape[-1]
    order = (np.arange(width) + answers[..., None]) % width

    def turned(field: Array) -> Array:
        if field.shape[-1] < width:  # a column with one value for each trial
            return field
        return np.take_along_axis(field, np.expand_dims(order, (*range(2, field.ndim - 1),)), -1)

    names = ("chance", "flat", "given_count", "scores", "terms", "columns")
    return choices._replace(
        **{name: jax.tree.map(turned, getattr(choices, name)) for name in names}
    )


def stacked(parts: Sequence[Choices]) -> Choices:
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
