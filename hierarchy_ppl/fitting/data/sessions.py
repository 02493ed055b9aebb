"""A table of trials as each participant's history, with the questions that are scored."""

from collections.abc import Callable, Iterable, Mapping
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from hierarchy_ppl.errors import InputError, ModelError, require_count
from hierarchy_ppl.learning.support import Holder
from hierarchy_ppl.learning.trial import MAX_TRIALS, CarriedTrial, Trial, steps_of
from hierarchy_ppl.readers.routes import Cells
from hierarchy_ppl.readers.trial_sources import JUDGEMENTS, NAMED_STATES
from hierarchy_ppl.responses.lookup import Responses
from hierarchy_ppl.responses.question import ALWAYS_READ, Question
from hierarchy_ppl.responses.response import Response, place_of
from hierarchy_ppl.worlds.several import UNNAMED, Worlds, by_name
from hierarchy_ppl.worlds.world import World

Array = NDArray[Any]

UNKNOWN = -1
MAX_PARTICIPANTS = 10_000


class Session(NamedTuple):
    """One participant in one world. From `positions` to `moments`, tuples are by question."""

    participant: Any
    history: tuple[Trial, ...]
    positions: tuple[int, ...]  # how much of the history came before the question
    questions: tuple[Question, ...]
    answers: tuple[int, ...]  # the place of the response among the options, or UNKNOWN
    rows: tuple[int, ...]  # in the table of trials
    world: str
    parts: tuple[int, ...]  # which of the row's moves it is about, from 0
    moments: tuple[int, ...]  # its place in the timeline
    timeline: tuple[int, ...]  # for each of the person's rows, how much of the history they know
    focus: int = -1  # the place in the timeline at which their own hierarchy is wanted
    holder: Holder | None = None  # of a simulated person who keeps hierarchies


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


def rows_by_session(
    worlds: Mapping[str, World], trials: pd.DataFrame, carry_over: bool = False
) -> list[tuple[Any, str, Array, Array]]:
    """Each participant, each world that they were in, their rows, and which of those are there.

    With `carry_over`, the rows include earlier ones in the worlds that have the same states.
    """
    names = trials["world"] if UNNAMED not in worlds else pd.Series(UNNAMED, trials.index)
    states = pd.Series([frozenset(world.nodes) for world in worlds.values()], list(worlds))
    places = (
        names.map(dict(zip(worlds, states.factorize()[0], strict=True))) if carry_over else names
    )
    groups: Any = trials.groupby([trials["participant"], places], sort=False).indices
    people = trials["participant"].nunique()
    require_count("The number of participants", people, least=0, most=MAX_PARTICIPANTS)
    sessions = []
    for (participant, _), rows in groups.items():
        require_count("The number of trials of one participant", len(rows), most=MAX_TRIALS)
        own = names.iloc[rows].to_numpy()
        for name in dict.fromkeys(own):
            end = np.flatnonzero(own == name)[-1] + 1
            sessions.append((participant, name, rows[:end], own[:end] == name))
    return sorted(sessions, key=lambda session: session[2][session[3]][0])


def asks_waypoint(trials: pd.DataFrame) -> Array:
    """Which rows have a start and a goal that are part of a question, and no task."""
    question, answer = JUDGEMENTS["waypoint"]
    if not {*question, answer} <= set(trials):
        return np.zeros(len(trials), bool)
    is_posed = trials[list(question)].notna().all(axis=1).to_numpy()
    return is_posed & np.array([not path for path in cells_of(trials, "path")], bool)


def is_sequence(trials: pd.DataFrame) -> bool:
    """Whether people only watched: there are steps, but no tasks and no rewards."""
    given = trials[~asks_waypoint(trials)].reindex(columns=["goal", "reward"])
    has_steps = any(len(path or ()) > 1 for path in cells_of(trials, "path"))
    return has_steps and not given.notna().any(axis=None)


def trials_by_row(trials: pd.DataFrame) -> list[Trial | None]:
    """Nothing is learned from a row that only asks a question."""
    columns = (cells_of(trials, name) for name in Trial._fields)
    return [
        None if start is None or is_asked else Trial(start, goal, tuple(path or ()), reward)
        for is_asked, start, goal, path, reward in zip(asks_waypoint(trials), *columns, strict=True)
    ]


def sessions_of(
    world: Worlds,
    trials: pd.DataFrame,
    responses: Responses,
    is_scored: Array,
    *,
    answered: bool = True,
    carry_over: bool = False,
    needs_all: bool = True,
) -> list[Session]:
    """The participants who have a question to score, from rows in the order of the trials.

    With `answered`, a question needs an answer and a choice: a forced move says nothing. With
    `needs_all`, a response that no trial gives is refused.
    """
    for response in responses:
        needed = [*response.question, response.answer] if answered else response.question
        for column in (column for column in needed if column not in trials):
            raise InputError(f"The trials have no column {column}, so there are no such answers.")
    worlds, learned, sessions = by_name(world), trials_by_row(trials), []
    watches = is_sequence(trials) or any(each.watches for each in responses)
    readers = [(_asker(each, worlds, answered), _rows_for(each, trials)) for each in responses]
    for participant, name, rows, is_there in rows_by_session(worlds, trials, carry_over):
        history, asked, timeline = list[Trial](), [], list[int]()
        for row, is_own in zip(rows.tolist(), is_there, strict=True):
            try:
                due = readers if is_own and is_scored[row] else ()
                found = [each for ask, cells in due for each in ask(name, cells[row])]
            except InputError as error:
                number = trials["trial"].iloc[row]
                raise type(error)(f"Participant {participant}, trial {number}: {error}") from None
            asked += [(len(history), *each, row, len(timeline)) for each in found]
            # A step is answered once it has been seen, and a task before it is done.
            trial = learned[row]
            timeline.append(
                len(history) + (trial is not None and bool(steps_of(trial)) and watches)
            )
            if trial is not None:
                history.append(trial if is_own else CarriedTrial(*trial))
        if asked:
            positions, questions, answers, parts, places, moments = zip(*asked, strict=True)
            fields = tuple(history), positions, questions, answers, places, name, parts, moments
            sessions.append(Session(participant, *fields, tuple(timeline)))
    scored = {question.response for session in sessions for question in session.questions}
    for response in (response for response in responses if needs_all and response not in scored):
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
    if "target" not in response.question:
        pairs = zip(columns["goal"], asks_waypoint(trials), strict=True)
        columns["goal"] = [None if is_asked else goal for goal, is_asked in pairs]
    question, answer = JUDGEMENTS["match"]
    if response.question == ("options",) and response.answer == answer:  # with a cue, it is a match
        is_match = trials.reindex(columns=list(question)).notna().all(axis=1)
        pairs = zip(columns["options"], is_match, strict=True)
        columns["options"] = [None if is_other else options for options, is_other in pairs]
    return list(zip(*columns.values(), strict=True))


def _asker(
    response: Response, worlds: Mapping[str, World], answered: bool
) -> Callable[[str, tuple[Any, ...]], list[tuple[Question, int, int]]]:
    """From a world's name and a row's cells, to each question, its answer's place, and its part."""
    scorable = cache(lambda name, question: _scorable(worlds[name], question))

    @cache
    def ask(name: str, cells: tuple[Any, ...]) -> list[tuple[Question, int, int]]:
        world, row, asked = worlds[name], dict(zip(_columns(response), cells, strict=True)), []
        for part, trial, answer in response.read_parts(world, row):
            if answered and answer is None:
                continue
            offered = None if part or response.is_timed else row["options"]
            question = Question.of(response, trial).limited(world, offered)
            options, chance = scorable(name, question)
            place = UNKNOWN if answer is None else place_of(answer, options)
            if place is None:
                raise InputError(f"The {response.name} {answer!r} is not among the options.")
            if not (answered and chance[place] == 1):
                asked.append((question, place, part))
        return asked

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
