"""Each participant's `Choices`, from a theory, and all of them stacked into arrays."""

from collections import Counter, OrderedDict
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from math import isnan
from typing import Any, NamedTuple

import jax
import numpy as np

from hierarchy_ppl.choices import Choices, renormalised
from hierarchy_ppl.errors import require_count
from hierarchy_ppl.fitting.data.keeping import (
    MAX_KEPT_ENTRIES,
    Keeping,
    distinct_predictions,
    given_answers,
    kept_of,
)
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
_BY_TRIAL = ("classes", "answers", "asked_at")
_ROUNDED_TRIALS = 8  # data sets that differ by a few trials share compiled code


class TableRequest(NamedTuple):
    """All that decides a table."""

    history: Sequence[Trial]
    positions: tuple[int, ...]
    questions: tuple[Question, ...]
    changes: Changes
    keeping: Keeping | None


class Tabulator:
    """Tables of one theory on one world. Recent ones are kept for the next model or fit."""

    def __init__(self, theory: Theory, keeps: bool = False) -> None:
        self._keeps = keeps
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
        is_watched = any(question.response.watches for question in session.questions)
        history = session.history[: session.timeline[-1 if self._keeps else session.moments[-1]]]
        if not (is_watched or self.theory.uses_paths):
            history = tuple(map(without_route, history))
        is_exact, keeping = self.method == "exact", None
        if self._keeps:
            focus, answers = session.focus % len(session.timeline), session.answers
            answers = () if is_exact or session.holder else answers
            keeping = Keeping(session.timeline, session.moments, focus, session.holder, answers)
        changes = tuple(({**values} if is_exact else {**values, "seed": seed}).items())
        return TableRequest(history, session.positions, session.questions, changes, keeping)

    def recall(self, request: TableRequest) -> Choices | None:
        return self._recent.get(request)

    def remember(self, request: TableRequest, table: Choices) -> Choices:
        while self._num_entries > _REMEMBERED_ENTRIES:
            self._num_entries -= _size(self._recent.popitem(last=False)[1])
        self._recent[request] = table
        self._num_entries += _size(table)
        return table

    def tabulate(self, *fields: Any) -> Choices:
        request = TableRequest(*fields)
        if request.keeping is not None and request.keeping.holder is None:
            return self._kept_table(request, request.keeping)
        asked = zip(self.minds(request), request.positions, request.questions, strict=True)
        return stacked(with_scores_throughout([self.row(*each) for each in asked]))

    def minds(self, request: TableRequest) -> Iterator[Mind]:
        """One for each question. The history is read no further than each needs."""
        history, positions, questions, changes, keeping = request
        theory = self.variant(changes)
        if keeping is not None and keeping.holder is not None:
            places: Sequence[int] = keeping.moments
            held = keeping.holder.held(theory.beliefs(history, keeping.timeline))
            minds = (Mind(theory, own, holds_one=True) for own in held)
            return _repeated(minds, range(len(keeping.timeline)), places)
        places = [at + q.response.watches for at, q in zip(positions, questions, strict=True)]
        follow = minds_after if any(q.response.watches for q in questions) else minds_before
        distinct = list(dict.fromkeys(places))
        return _repeated(follow(theory, history, distinct), distinct, places)

    def row(self, mind: Mind, position: int, question: Question) -> Choices:
        whole, offered = question.unlimited(self.world)
        chances, scores = self._answerer.answer(mind, whole)
        boundary = 0.0 if mind.step is None or isnan(mind.step.boundary) else mind.step.boundary
        return Choices(
            *self._baselines(question),
            np.array([float(position)]),
            mind.log_mass - mind.log_mass.max(),
            chances[:, offered],
            None if scores is None else scores[offered],
            boundary=np.array([boundary]),
        )

    def _kept_table(self, request: TableRequest, keeping: Keeping) -> Choices:
        """Its columns are each question's distinct predictions, and not numbers of clusters."""
        theory, questions = self.variant(request.changes), request.questions
        answers = given_answers(self.world, questions, keeping.answers)
        support = theory.keepable(request.history, keeping.timeline, answers)
        predictions, classes = distinct_predictions(self.world, self._answerer, support, questions)
        rows = [
            Choices(
                *self._baselines(q), np.full(1, at), 0 * own[:, 0], own, None, boundary=np.zeros(1)
            )
            for at, q, own in zip(request.positions, questions, predictions, strict=True)
        ]
        return stacked(rows)._replace(kept=kept_of(support, classes, keeping, theory.has_alpha))

    def _chance_and_flat(self, question: Question) -> tuple[Array, Array]:
        (whole, offered), chance = (
            question.unlimited(self.world),
            question.chance(self.world, self.theory.guesses),
        )
        flat = of_flat_planner(self.world, whole)[offered]
        return chance, renormalised(flat, chance) if question.offered else flat


def _repeated(minds: Iterator[Mind], at: Sequence[int], places: Sequence[int]) -> Iterator[Mind]:
    """Each mind, as often as its place in `at` comes in `places`."""
    counts = Counter(places)
    for place, mind in zip(at, minds, strict=True):
        yield from [mind] * counts[place]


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
    if tables[0].kept is not None:
        size = len(tables) * length * max(len(table.kept.counts) for table in tables)
        require_count("Participants × trials × hierarchies", size, most=MAX_KEPT_ENTRIES)
    size = len(tables) * length * int(widest.prod())
    require_count("Participants × trials × numbers of clusters × options", size, most=MAX_ENTRIES)
    # A table is padded with its own last trial, on which any model is well defined.
    padded = [trials_of(t, np.arange(length).clip(max=len(t.chance) - 1)) for t in tables]
    return stacked(padded), np.arange(length) < lengths[:, None]


def select(choices: Choices, index: Any) -> Choices:
    return jax.tree.map(lambda field: field[index], choices)


def trials_of(table: Choices, index: Any) -> Choices:
    """Some trials of one session's table."""
    kept = table.kept
    if kept is not None:
        kept = kept._replace(**{name: getattr(kept, name)[index] for name in _BY_TRIAL})
    return select(table._replace(kept=None), index)._replace(kept=kept)


def _size(table: Choices) -> int:
    return sum(np.size(field) for field in (table.given_count, *(table.kept or ())))


def answers_first(choices: Choices, answers: Array) -> Choices:
    """Turn each trial's options so that the chosen one leads. Fitting computes only that one."""
    if choices.kept is not None:  # the padding repeats the last prediction, so it turns alike
        answers = choices.kept.answers
        choices = choices._replace(kept=choices.kept._replace(answers=0 * answers))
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
        kind = np.result_type(*{each.dtype for each in arrays}) if path[0].name == "kept" else float
        return _padded(arrays, NO_MASS if path[0].name == "log_mass" else 0.0, kind)

    return jax.tree.map_with_path(joined, *parts)


def _padded(arrays: Sequence[Array], fill: float, kind: Any) -> Array:
    shapes = {array.shape for array in arrays}
    if len(shapes) == 1:
        return np.array(arrays, kind)
    whole = np.full((len(arrays), *np.max(list(shapes), axis=0)), fill, kind)
    for part, array in zip(whole, arrays, strict=True):
        part[tuple(map(slice, array.shape))] = array
    return whole
