"""From what a participant holds to the probability of each answer, before any choice model."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from hierarchy_ppl.errors import ModelError
from hierarchy_ppl.learning.belief import Belief, Weighed
from hierarchy_ppl.learning.mind import Mind
from hierarchy_ppl.learning.theory import NoPredictionError, Theory
from hierarchy_ppl.planning import Hierarchy
from hierarchy_ppl.planning.batch import hierarchy_at, kept_hierarchy
from hierarchy_ppl.posterior.partitions import Array
from hierarchy_ppl.responses.question import Question
from hierarchy_ppl.responses.response import Response, Source
from hierarchy_ppl.user_files import blaming_own, is_built_in
from hierarchy_ppl.worlds.world import World

_MOST_UNLISTED = 20_000  # hierarchies
_ENTRIES_IF_LISTED, _ENTRIES_IF_SAMPLED = 20_000_000, 2_000_000
_TIED, _ROUNDING = 1e-9, 1e-6


class Answer(NamedTuple):
    chances: Array  # (columns, options), with columns as in `Weighed`
    scores: Array | None = None  # (options,), if the theory answers by them


def source_of(response: Response, theory: Theory) -> Source:
    """It raises `NoPredictionError` if the theory is silent on this response."""
    try:
        return response.source(theory)
    except NoPredictionError:
        if theory.guesses:
            return Source.CHANCE
        raise


def padded(rows: Sequence[Any]) -> Array:
    """With zeros for the options that a question lacks."""
    table = np.zeros((len(rows), max(map(len, rows)), *np.shape(rows[0])[1:]))
    for into, row in zip(table, rows, strict=True):
        into[: len(row)] = row
    return table


def of_hierarchy(hierarchy: Hierarchy, question: Question) -> Array:
    response, options = question.response, question.options(hierarchy.world)
    with blaming_own(response.probabilities):
        given = response.probabilities(hierarchy, question.trial)
    shares = given if isinstance(given, Mapping | pd.Series) else {}
    chances = np.array([shares.get(option, 0.0) for option in options], float)
    if not _are_probabilities(chances):
        raise ModelError(
            f"{response.name} gave {given!r} on the trial {question.trial}. It must give a dict of "
            f"probabilities that sum to 1 over the options {options}."
        )
    return chances


def _of_batch(
    world: World, levels: Array, bridges: Array | None, question: Question
) -> Array | None:
    response = question.response
    if is_built_in(type(response)):  # the checks would cost more than most batches
        return response.batch(world, levels, bridges, question.trial)
    with blaming_own(response.batch):
        if (given := response.batch(world, levels, bridges, question.trial)) is None:
            return None
    chances, shape = np.asarray(given, float), (len(levels), len(question.options(world)))
    if chances.shape != shape or not _are_probabilities(chances):
        raise ModelError(
            f"On the trial {question.trial}, {response.name}.batch must give an array of shape "
            f"{shape}, with rows of probabilities that sum to 1."
        )
    return chances


def _are_probabilities(chances: Array) -> bool:
    return bool(np.abs(chances.sum(axis=-1) - 1).max() < _ROUNDING and chances.min() > -_ROUNDING)


def of_hierarchies(
    world: World, levels: Array, bridges: Array | None, questions: Sequence[Question]
) -> Array:
    """(hierarchies, questions, options), padded with zeros. Each hierarchy is built only once."""
    widths = [len(question.options(world)) for question in questions]
    table, plain = np.zeros((len(levels), len(questions), max(widths))), []
    for place, question in enumerate(questions):
        if (found := _of_batch(world, levels, bridges, question)) is None:
            plain.append(place)
        else:
            table[:, place, : widths[place]] = found
    for row in range(len(levels) if plain else 0):
        hierarchy = hierarchy_at(world, levels, bridges, row)
        for place in plain:
            table[row, place, : widths[place]] = of_hierarchy(hierarchy, questions[place])
    return table


def of_theory(mind: Mind, question: Question) -> Answer:
    """If it answers by scores, its own answer is one of the best."""
    if (source := source_of(question.response, mind.theory)) is Source.CHANCE:
        return Answer(question.chance(mind.theory.world)[None])
    given = question.response.of_theory(mind, question.trial)
    if source is Source.THEORY:
        return Answer(given[None])
    is_best = given > given.max() - _TIED
    return Answer((is_best / is_best.sum())[None], given)


def of_flat_planner(world: World, question: Question) -> Array:
    """With every state in one cluster. A response that reads no hierarchy is left to chance."""
    if type(question.response).probabilities is Response.probabilities:
        return question.chance(world)
    one_cluster = np.zeros((1, 1, world.num_states), np.int32)
    return of_hierarchies(world, one_cluster, None, [question])[0, 0]


class Answerer:
    """Answers for one theory on one world. Each hierarchy's are kept for all trials and people."""

    def __init__(self, world: World) -> None:
        self._world, self._num_entries = world, 0
        self._num_listed = 0
        self._numbers: dict[Hashable, int] = {}  # of the hierarchies that are not listed
        self._known: dict[Question, Array] = {}
        self._latest: Weighed | None = None
        self._places = np.zeros(0, int)  # of the latest belief's rows; -1 until they are needed

    def answer(self, mind: Mind, question: Question) -> Answer:
        if (
            not mind.holds_one
            and source_of(question.response, mind.theory) is not Source.HIERARCHIES
        ):
            return of_theory(mind, question)
        weighed = mind.weighed
        if question not in weighed.answers:
            rows, weights = weighed.by_column
            weighed.answers[question] = weights @ self.by_hierarchy(weighed, rows, question)
        return Answer(weighed.answers[question])

    def by_hierarchy(self, weighed: Weighed, rows: Array, question: Question) -> Array:
        """(rows, options), for these rows of the belief."""
        places = self._places_of(weighed, rows)
        known = self._answers_so_far(question)
        if (is_new := np.isnan(known[places, 0])).any():
            known[places[is_new]] = self._work_out(weighed.belief, rows[is_new], question)
        return known[places]

    def _places_of(self, weighed: Weighed, rows: Array) -> Array:
        """Among all the hierarchies met so far. Particles often stay the same for many trials."""
        belief, num_listed = weighed.belief, weighed.num_listed
        if weighed is not self._latest:
            most = min(_MOST_UNLISTED, _ENTRIES_IF_SAMPLED // self._world.num_states)
            if len(self._numbers) > most or num_listed != self._num_listed:
                self._numbers, self._known, self._num_entries = {}, {}, 0
                self._num_listed = num_listed
            self._latest, self._places = weighed, np.arange(len(belief.levels))
            self._places[num_listed:] = -1
        for row in rows[self._places[rows] < 0].tolist():
            number = self._numbers.setdefault(belief.key(row), len(self._numbers))
            self._places[row] = num_listed + number
        return self._places[rows]

    def _answers_so_far(self, question: Question) -> Array:
        """(hierarchies, options), with NaN for those that have not been asked."""
        if self._num_entries > (_ENTRIES_IF_LISTED if self._num_listed else _ENTRIES_IF_SAMPLED):
            self._known, self._num_entries = {}, 0
        if (known := self._known.get(question)) is None:
            known = np.zeros((0, len(question.options(self._world))))
        if missing := self._num_listed + len(self._numbers) - len(known):
            blank = np.full((missing, known.shape[1]), np.nan)
            known = self._known[question] = np.vstack([known, blank])
            self._num_entries += blank.size
        return known

    def _work_out(self, belief: Belief, rows: Array, question: Question) -> Array:
        bridges = None if belief.bridges is None else belief.bridges[rows]
        found = _of_batch(self._world, belief.levels[rows], bridges, question)
        if found is None:
            hierarchies = (kept_hierarchy(self._world, *belief.key(row)) for row in rows)
            found = np.array([of_hierarchy(each, question) for each in hierarchies])
        return found
