"""Find a response by its name, its class or its file."""

import copy
import uuid
from collections.abc import Iterable
from os import PathLike, fspath

import pandas as pd

from hierarchy_ppl.errors import InputError, ModelError
from hierarchy_ppl.responses.bus_stop import BusStopPick
from hierarchy_ppl.responses.judgements import Match, Same
from hierarchy_ppl.responses.move import Move
from hierarchy_ppl.responses.move_times import MoveTimes
from hierarchy_ppl.responses.moves import Moves
from hierarchy_ppl.responses.press import Press
from hierarchy_ppl.responses.response import Response
from hierarchy_ppl.responses.response_time import ResponseTime
from hierarchy_ppl.responses.reveal import Reveal
from hierarchy_ppl.responses.richer import Richer
from hierarchy_ppl.responses.route import Route
from hierarchy_ppl.responses.subgoal import Subgoal
from hierarchy_ppl.responses.waypoint import Waypoint, WaypointTime
from hierarchy_ppl.user_files import blaming, final_subclasses, is_built_in, run_file

ResponseLike = str | PathLike[str] | Response | type[Response]
Asked = ResponseLike | Iterable[ResponseLike]
Responses = tuple[Response, ...]

_KINDS = (
    *(Move, Moves, Route, MoveTimes, Subgoal, BusStopPick, Press, ResponseTime),
    *(Match, Same, Waypoint, WaypointTime, Richer, Reveal),
)
BUILT_IN_RESPONSES: dict[str, Response] = {kind.name: kind() for kind in _KINDS}


def find_responses(given: Asked) -> Responses:
    """Several may be listed, and names may have commas between them."""
    listed = given if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    found = {each.name: each for one in listed for each in map(find_response, _split(one))}
    order = [*(name for name in BUILT_IN_RESPONSES if name in found), *found]
    responses = tuple(found[name] for name in dict.fromkeys(order))
    if not responses:
        raise InputError("Name at least one response.")
    if any(each.watches for each in responses) and any(each.needs_tasks for each in responses):
        raise InputError("Responses to a sequence (press, rt) and to tasks need separate fits.")
    if sum(each.travels for each in responses) > 1:
        raise InputError("move, moves and route each include the first move. Score one of them.")
    return responses


def find_response(given: ResponseLike) -> Response:
    if isinstance(given, type) and issubclass(given, Response):
        given = given()
    if isinstance(given, Response):
        return given if is_built_in(type(given)) else _checked(given)
    text = fspath(given) if isinstance(given, str | PathLike) else repr(given)
    if (name := text.strip().lower().replace("-", "_")) in BUILT_IN_RESPONSES:
        return BUILT_IN_RESPONSES[name]
    if not name.endswith(".py"):
        raise InputError(
            f"The response is one of {', '.join(BUILT_IN_RESPONSES)}, not {text!r}. One of your "
            "own is a subclass of Response, or a .py file that defines one."
        )
    if len(kinds := final_subclasses(run_file(text), Response)) != 1:
        raise ModelError(f"{text} defines {len(kinds)} subclasses of Response. It needs one.")
    with blaming(text):
        return _checked(kinds[0]())


def columns_of(responses: Responses) -> dict[str, tuple[str, ...]]:
    """As `read_trials` takes them: each column of answers, with those that pose its question."""
    columns: dict[str, tuple[str, ...]] = {}
    for each in (each for each in responses if not each.is_known_to_reader):
        columns[each.answer] = (*columns.get(each.answer, ()), *each.question)
    return columns


def with_times(responses: Responses, trials: pd.DataFrame) -> Responses:
    """The times of waypoint answers are scored with them, if the table has any."""
    timed = WaypointTime()
    is_timed = trials.reindex(columns=[*timed.question, timed.answer]).notna().all(axis=1)
    if Waypoint() in responses and is_timed.any():
        return tuple(dict.fromkeys([*responses, timed]))
    return responses


def stored_responses(names: str) -> Responses:
    """Those of a saved fit. It holds no code, so a user's is only a plain `Response`."""
    return tuple(BUILT_IN_RESPONSES.get(name, Response()) for name in names.split(","))


def _split(given: ResponseLike) -> list[ResponseLike]:
    is_names = isinstance(given, str) and not given.lower().endswith(".py")
    return [*str(given).split(",")] if is_names else [given]


def _checked(response: Response) -> Response:
    """A user's, marked as being of this call."""
    if not isinstance(response.question, tuple | list) or not all(
        isinstance(column, str) for column in (*response.question, response.answer)
    ):
        raise ModelError(
            f"In {response.name}, question is a tuple of headings and answer is one heading, as "
            'in question = ("options",) and answer = "choice".'
        )
    if type(response).__hash__ is not Response.__hash__:
        raise ModelError(
            f"{response.name} must not define __eq__ or __hash__. Write @dataclass(eq=False)."
        )
    response = copy.copy(response)
    response._call = uuid.uuid4().hex
    return response
