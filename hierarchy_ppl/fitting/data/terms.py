"""What a choice model may read besides a theory: named terms, and the trials' own columns."""

from collections import defaultdict
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from hierarchy_ppl.choices import SUCCESSOR_TERMS
from hierarchy_ppl.errors import InputError
from hierarchy_ppl.fitting.data import habits, history
from hierarchy_ppl.fitting.data.dataset import find_column
from hierarchy_ppl.fitting.data.sessions import Array, Session, cells_of
from hierarchy_ppl.responses.lookup import BUILT_IN_RESPONSES
from hierarchy_ppl.rivals.resolver import theory_names
from hierarchy_ppl.worlds.world import World

LOG_TIME, IS_PRESS = "log_time", "is_press"
ASKED = "asked:"  # before the name of any response, a user's too, it marks that one's trials
SCORED = theory_names("subgoal_scores")
ALL_TERMS = (
    *(*habits.OF_MOVES, *habits.OF_MOVE_TIMES, *BUILT_IN_RESPONSES, LOG_TIME, IS_PRESS),
    *(*history.RECENCY, history.SINCE_PRESS, *SUCCESSOR_TERMS, *SCORED),
)


class Inputs(NamedTuple):
    """The keys of `Choices.terms` and `Choices.columns` that a model reads."""

    terms: tuple[str, ...]
    columns: tuple[str, ...]

    @property
    def has_memory(self) -> bool:
        """Whether the model depends on the participant's own earlier moves."""
        return not {*habits.MEMORIES, habits.VALUE}.isdisjoint(self.terms)


def read_inputs(
    inputs: Inputs,
    world: World,
    session: Session,
    trials: pd.DataFrame,
    scores_of: Callable[[str], Array],
) -> dict[str, Any]:
    """The fields `terms` and `columns` of one session's `Choices`, if the model reads any.

    `scores_of` gives a named theory's standardised score of each state of this world.
    """
    if not any(inputs):
        return {}
    options = [question.options(world) for question in session.questions]
    width, terms = max(map(len, options)), dict[str, Array]()
    makers: dict[tuple[str, ...], Callable[[], Any]] = {
        habits.OF_MOVES: lambda: habits.of_moves(world, session, inputs.terms, width),
        habits.OF_MOVE_TIMES: lambda: habits.of_move_times(world, session),
        history.RECENCY: lambda: history.recency(session),
        (history.SINCE_PRESS,): lambda: [history.since_press(world, session)],
        SUCCESSOR_TERMS: lambda: history.successors(world, session),
        (IS_PRESS,): lambda: [np.array([[own[0] is True] for own in options]) * np.eye(1, width)],
        (LOG_TIME,): lambda: [_log_times(session, trials)[:, None]],
    }
    for names, make in makers.items():
        if not {*names}.isdisjoint(inputs.terms):
            terms.update(zip(names, make(), strict=True))
    asked = np.array([question.response.name for question in session.questions])[:, None]

    def term(name: str) -> Array:
        if name in SCORED:
            return of_options(scores_of(name), world, session)
        own = terms[name] if name in terms else asked == name.removeprefix(ASKED)
        return own * np.ones(width if name in (*BUILT_IN_RESPONSES, LOG_TIME) else 1)

    return {
        "terms": {name: term(name) for name in inputs.terms},
        "columns": {name: _column(name, world, session, trials, width) for name in inputs.columns},
    }


def of_options(values: Array, world: World, session: Session) -> Array:
    """(trials, options), from a value for each state. An option that is no state gets 0."""
    options = [question.options(world) for question in session.questions]
    table = np.zeros((len(options), max(map(len, options))))
    for row, question in enumerate(session.questions):
        if not question.response.watches and all(map(world.graph.has_node, options[row])):
            table[row, : len(options[row])] = values[list(map(world.index, options[row]))]
    return table


def _log_times(session: Session, trials: pd.DataFrame) -> Array:
    """0 where the answer is no time, or is still to be drawn."""
    own = trials.iloc[list(session.rows)] if len(trials) else trials.reindex(session.rows)
    times = np.ones(len(own))
    for response in {each.response for each in session.questions if each.response.is_timed}:
        for place, cell in enumerate(cells_of(own, response.answer)):
            if cell not in (None, ()) and session.questions[place].response.name == response.name:
                times[place] = cell[session.parts[place]] if response.has_parts else cell
    return np.log(times)


def _column(name: str, world: World, session: Session, trials: pd.DataFrame, width: int) -> Array:
    """(trials, 1) from the column `name`, or (trials, options) from the columns `name_STATE`."""
    rows, headings = np.array(session.rows), {str(heading).casefold() for heading in trials}
    is_wide = name.casefold() not in headings and any(
        f"{name}_{state}".casefold() in headings for state in world.names
    )
    if not is_wide:
        return _numbers(trials, name, rows)[:, None]
    places = defaultdict(list)
    for place, question in enumerate(session.questions):
        for index, option in enumerate(question.options(world)):
            places[option].append((place, index))
    table = np.zeros((len(rows), width))
    for option, listed in places.items():
        where = tuple(np.transpose(listed))
        table[where] = _numbers(
            trials, f"{name}_{world.names[world.index(option)]}", rows[where[0]]
        )
    return table


def _numbers(trials: pd.DataFrame, name: str, rows: Array) -> Array:
    column = trials[find_column(trials, name)].iloc[rows]
    values = pd.to_numeric(column, errors="coerce").to_numpy(float, na_value=np.nan)
    for row in np.flatnonzero(~np.isfinite(values)):
        trial, found = trials.iloc[rows[row]], column.iloc[row]
        raise InputError(
            f"Participant {trial['participant']}, trial {trial['trial']}: the model reads the "
            f"column {name}, which is {'empty' if pd.isna(found) is True else repr(str(found))} "
            "there. It needs a number on every scored trial."
        )
    return values
