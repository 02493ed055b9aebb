"""A table of trials as each participant's history, with the questions that are scored."""

from collections.abc import Callable, Iterable, Mapping
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from hierarchy_ppl.errors import InputError, ModelError, require_count
from hierarchy_ppl.learning.trial import MAX_TRIALS, Trial
from hierarchy_ppl.readers.routes import Cells
from hierarchy_ppl.readers.trial_sources import NAMED_STATES
from hierarchy_ppl.responses.lookup import Responses
from hierarchy_ppl.responses.question import ALWAYS_READ, Question
from hierarchy_ppl.responses.response import Response, place_of
from hierarchy_ppl.worlds.several import UNNAMED, Worlds, by_name
from hierarchy_ppl.worlds.world import World

Array = NDArray[Any]

UNKNOWN = -1
MAX_PARTICIPANTS = 10_000


class Session(NamedTuple):
    """One participant in one world. The tuples but `history` have an entry for each question."""

    participant: Any
    history: tuple[Trial, ...]
    positions: tuple[int, ...]  # how much of the history came before the question
    questions: tuple[Question, ...]
    answers: tuple[int, ...]  # the place of the response among the options, or UNKNOWN
    rows: tuple[int, ...]  # in the table of trials
    world: str = UNNAMED


def in_phases(trials: pd.DataFrame, phases: str | Iterable[str] | None) -> Array:
    """Which rows are scored. Letter case does not matter."""
    wanted = [phases] if isinstance(phases, str) else list(phases or ())
    if not wanted:
        return np.ones(len(trials), bool)
    if "phase" not in trials:
        raise InputError("The trials have no column phase, so no phase can be picked.")
    names = trials["phase"].fillna("").astype(str)
    folded, keys = names.str.casefold(), [str(phase).strip().casefold() for phase in wanted]
    for phase, key in zip(wanted, keys, strict=True):
        if not (folded == key).any():
            known = ", ".join(name for name in names.unique()[:20] if name)
            raise InputError(f"No trial has the phase {phase!r}. The phases are: {known}.")
    return folded.isin(keys).to_numpy()


def rows_by_session(worlds: Iterable[str], trials: pd.DataFrame) -> list[tuple[Any, str, Array]]:
    """Each participant, each world that they were in, and their rows there, in order."""
    names = trials["world"] if UNNAMED not in worlds else pd.Series(UNNAMED, trials.index)
    groups: Any = trials.groupby([trials["participant"], names], sort=False).indices
    people = trials["participant"].nunique()
    require_count("The number of participants", people, least=0, most=MAX_PARTICIPANTS)
    for rows in groups.values():
        require_count("The number of trials of one participant", len(rows), most=MAX_TRIALS)
    return sorted(((*key, rows) for key, rows in groups.items()), key=lambda item: item[2][0])


def trials_by_row(trials: pd.DataFrame) -> list[Trial]:
    """A row that only asks a question has no start, and nothing is learned from it."""
    columns = (cells_of(trials, name) for name in Trial._fields)
    return [
        Trial(start, goal, tuple(path or ()), reward)
        for start, goal, path, reward in zip(*columns, strict=True)
    ]


def sessions_of(
    world: Worlds,
    trials: pd.DataFrame,
    responses: Responses,
    is_scored: Array,
    *,
    answered: bool = True,
) -> list[Session]:
    """The participants who have a question to score, from rows in the order of the trials.

    With `answered`, a question needs an answer and a choice: a forced move says nothing.
    """
    for response in responses:
        needed = [*response.question, response.answer] if answered else response.question
        for column in (column for column in needed if column not in trials):
            raise InputError(f"The trials have no column {column}, so there are no such answers.")
    worlds, learned, sessions = by_name(world), trials_by_row(trials), []
    readers = [(_asker(each, worlds, answered), _rows_for(each, trials)) for each in responses]
    for participant, name, rows in rows_by_session(worlds, trials):
        history, asked = list[Trial](), []
        for row in rows.tolist():
            try:
                found = [ask(name, cells[row]) for ask, cells in readers if is_scored[row]]
            except InputError as error:
                number = trials["trial"].iloc[row]
                raise type(error)(f"Participant {participant}, trial {number}: {error}") from None
            asked += [(len(history), *each, row) for each in found if each]
            if learned[row].start is not None:
                history.append(learned[row])
        if asked:
            positions, questions, answers, places = zip(*asked, strict=True)
            fields = tuple(history), positions, questions, answers, places
            sessions.append(Session(participant, *fields, name))
    scored = {question.response for session in sessions for question in session.questions}
    for response in (response for response in responses if response not in scored):
        needs = response.needs or f"a row with {', '.join([*response.question, response.answer])}"
        raise InputError(f"No trial can be scored as a {response.name}. That needs {needs}.")
    return sessions


def cells_of(trials: pd.DataFrame, name: str) -> list[Any]:
    if name not in trials:
        return [None] * len(trials)
    return trials[name].astype(object).where(trials[name].notna(), None).tolist()


def _columns(response: Response) -> list[str]:
    return list(dict.fromkeys([*ALWAYS_READ, *response.question, response.answer]))


def _rows_for(response: Response, trials: pd.DataFrame) -> list[tuple[Any, ...]]:
    """The cells that it reads. An empty list is a blank."""
    columns = {
        name: [None if cell == () else cell for cell in cells_of(trials, name)]
        for name in _columns(response)
    }
    if response.travels:  # on a row with both a named state and a path, the options are the name's
        is_named = trials.reindex(columns=NAMED_STATES).notna().any(axis=1)
        pairs = zip(columns["options"], is_named, strict=True)
        columns["options"] = [None if named else options for options, named in pairs]
    return list(zip(*columns.values(), strict=True))


def _asker(
    response: Response, worlds: Mapping[str, World], answered: bool
) -> Callable[[str, tuple[Any, ...]], tuple[Question, int] | None]:
    """From a world's name and a row's cells, to its question and the place of its answer."""
    scorable = cache(lambda name, question: _scorable(worlds[name], question))

    @cache
    def ask(name: str, cells: tuple[Any, ...]) -> tuple[Question, int] | None:
        world, row = worlds[name], dict(zip(_columns(response), cells, strict=True))
        if (found := response.read(world, row)) is None or (answered and found[1] is None):
            return None
        question, answer = Question.of(response, found[0]).limited(world, row["options"]), found[1]
        options, chance = scorable(name, question)
        place = UNKNOWN if answer is None else place_of(answer, options)
        if place is None:
            raise InputError(f"The {response.name} {answer!r} is not among the options.")
        is_forced = answered and chance[place] == 1
        return None if is_forced else (question, place)

    return ask


def _scorable(world: World, question: Question) -> tuple[list[Any], Array]:
    """Its options and their chances on a lapse, if no answer to it would be lost."""
    name, options, chance = question.response.name, question.options(world), question.chance(world)
    cells = Cells(world, labels=True)
    for option, share in zip(options, chance, strict=True):
        if option is None:  # any answer but the one that was given
            continue
        if cells.read_answer(option) is None:
            raise ModelError(f"The option {option!r} of {name} reads as a blank cell. Rename it.")
        if not share:
            raise ModelError(f"{name}.lapse must give some probability to the option {option!r}.")
    return options, chance
