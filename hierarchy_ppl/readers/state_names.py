"""Each participant's own names or pictures for the states, and the way back to the states."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache, lru_cache, partial
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias

import networkx as nx
import pandas as pd

from hierarchy_ppl.errors import InputError, require_count
from hierarchy_ppl.readers.numerals import is_number
from hierarchy_ppl.readers.routes import BLANKS, Cells
from hierarchy_ppl.readers.source import FilePath, InputFile, read_source, shown
from hierarchy_ppl.readers.states import find_state, grouped, is_state, loosely, plain_spelling
from hierarchy_ppl.readers.table import cell_text, find_table, no_header, read_table
from hierarchy_ppl.worlds.topology import State
from hierarchy_ppl.worlds.world import World

NamesLike: TypeAlias = FilePath | pd.DataFrame
Entry = tuple[int | str, str, Any, str]  # its line or place, a participant, a state and a name

MAX_NAMES = 5_000_000  # participants × states
MAX_POOL = 100_000
_COLUMNS = ("participant", "state", "name")
_ALIASES = {
    "participant": ("list", "participant_id", "subject", "subject_id"),
    "state": ("node",),
    "name": ("picture", "image", "stimulus", "label"),
}


class StateNames:
    """From a table of participant, state and name, or from a file of trial lists with names.

    A state is held by its name in the first of `worlds` that has it.
    """

    def __init__(self, names: NamesLike, *worlds: World, encoding: str = "utf-8") -> None:
        if isinstance(names, pd.DataFrame):
            source, entries = InputFile(Path("the DataFrame of names")), _of_frame(names)
        elif isinstance(names, str | PathLike):
            source = read_source(names, encoding)
            entries = _of_json(source) if source.suffix == ".json" else _of_table(source)
        else:
            raise InputError("Give the names as a file or a DataFrame of participant,state,name.")
        self._label, self._states = source.path, dict[str, dict[str, str]]()
        spell = cache(partial(_spelled, worlds))
        for place, person, state, name in entries:
            own = self._states.setdefault(person, {})
            try:
                text = spell(state)
            except InputError as error:
                raise source.error(place, str(error)) from None
            if own.setdefault(name, text) != text:
                raise source.error(
                    place,
                    f"For participant {shown(person)}, {shown(name)} stands for both "
                    f"{shown(own[name])} and {shown(text)}. Give each state a name of its own.",
                )
        self._by_loose_name = grouped(self._states, loosely)

    def of(self, person: Any, states: Iterable[str]) -> dict[str, str]:
        """From each of these states to this person's name for it."""
        names = {state: name for name, state in self._of_person(str(person)).items()}
        try:
            return {state: names[state] for state in states}
        except KeyError as state:
            message = f"{self._label}: Participant {person} has no name for the state {state}."
            raise InputError(f"{message} Add it.") from None

    def mapped_back(self, person: str, cell: Any, is_list: bool) -> str:
        """The states that this person's names stand for, as a JSON list, which suits any world."""
        if not person and cell_text(cell).lower() in BLANKS:
            return ""  # a row that is no trial need not say whose it is
        own = self._of_person(person)
        cells = _cells_of(frozenset(own))
        try:
            names = cells.read_route(cell) if is_list else [cells.read_state(cell)]
        except InputError:
            raise InputError(
                f"{shown(cell)} is not in the names of participant {shown(person)}, such as "
                f"{shown(next(iter(own)))}. Check that {self._label} holds this person's names."
            ) from None
        return json.dumps([own[str(name)] for name in names if name is not None])

    def states_back(self, person: str, cell: Any) -> str:
        """As `mapped_back`, for a cell that may hold one state or a list of them."""
        own = self._of_person(person) if cell_text(cell) else {}
        with suppress(InputError):
            if own and isinstance(name := _cells_of(frozenset(own)).read_states(cell), str):
                return own[name]
        return self.mapped_back(person, cell, is_list=True) if own else ""

    def answer_back(self, person: str, cell: Any, options: Any) -> Any:
        """One that is no name, such as "yes", stays. `options` are mapped back already."""
        try:
            states = self.states_back(person, cell)
        except InputError:
            return cell
        if states == "[]":  # a blank, or a rating of -1
            return cell
        if is_number(cell_text(cell)) and states not in json.loads(cell_text(options) or "[]"):
            raise InputError(
                f"{shown(cell)} may be a number or a state's name, and is not among the row's "
                "options. List the states that were offered in a column options."
            )
        return states

    def written(self, world: World, person: Any, states: Iterable[State], is_list: bool) -> str:
        """The cell that `mapped_back` reads as these states."""
        spelled = [world.names[world.index(state)] for state in states]
        own = list(map(self.of(person, spelled).__getitem__, spelled))
        is_bare = not is_list and own and own[0].isprintable()
        return own[0] if is_bare else json.dumps(own, ensure_ascii=False) if own else ""

    def _of_person(self, person: str) -> dict[str, str]:
        """Lists are numbered 1, 2, …, and an experiment may save those as 001 or 1.0."""
        if person in self._states:
            return self._states[person]
        if len(alike := self._by_loose_name[loosely(person)]) == 1:
            return self._states[alike[0]]
        raise InputError(
            f"{self._label} has no names for participant {shown(person)}. If the lists are "
            "numbered otherwise than the participants, save each one's number in a column list."
        )


def read_pool(path: FilePath, encoding: str = "utf-8") -> list[str]:
    """The names to deal out, from the column `name`."""
    aliases = {"name": (*_ALIASES["name"], "names", "pictures", "images", "file")}
    return read_table(path, ["name"], aliases=aliases, encoding=encoding).column("name")


def check_distinct(names: Iterable[Any]) -> list[str]:
    """As text. They must still differ after an experiment has saved them in a table."""
    texts = [str(name).strip() for name in names]
    require_count("The number of names", len(texts), most=MAX_POOL)
    for text, count in Counter(map(plain_spelling, texts)).items():
        if count > 1 or not text:
            raise InputError(f"The name {shown(text)} is blank or repeated. Give each one once.")
    return texts


@lru_cache(maxsize=64)
def _cells_of(names: frozenset[str]) -> Cells:
    return Cells(World(nx.empty_graph(sorted(names))))


def _spelled(worlds: Sequence[World], state: Any) -> str:
    for world in worlds:
        if state in world.graph:
            return world.names[world.index(state)]
    world = next((each for each in worlds if is_state(each, str(state))), worlds[0])
    return world.names[world.index(find_state(world, state))]


def _of_frame(frame: pd.DataFrame) -> Iterator[Entry]:
    if not set(_COLUMNS) <= set(frame.columns) or frame[list(_COLUMNS)].isna().any(axis=None):
        raise InputError("The names need the columns participant, state and name, with no blank.")
    for label, person, state, name in frame[list(_COLUMNS)].itertuples():
        yield f"row {label}", str(person), state, str(name)


def _of_table(source: InputFile) -> Iterator[Entry]:
    if (table := find_table(source, _COLUMNS, _ALIASES)) is not None:
        yield from zip(table.lines, *map(table.column, _COLUMNS), strict=True)
    elif (table := find_table(source, ("participant", "names"))) is not None:
        cells = table.column("participant"), table.column("names", allow_empty=True)
        for line, person, text in zip(table.lines, *cells, strict=True):
            yield from _of_key(source, line, person, _parsed(source, line, text or "{}"))
    else:
        raise no_header(source, _COLUMNS)


def _of_json(source: InputFile) -> Iterator[Entry]:
    content = _parsed(source, None, source.text)
    people = content.get("participants") if isinstance(content, dict) else None
    for number, person in enumerate(people if isinstance(people, list) else [None], start=1):
        if not isinstance(person, dict) or not {"participant", "names"} <= person.keys():
            raise source.error(None, "These are not trial lists that were written with names.")
        yield from _of_key(source, f"list {number}", str(person["participant"]), person["names"])


def _of_key(source: InputFile, place: int | str, person: str, key: Any) -> Iterator[Entry]:
    if not isinstance(key, Mapping):
        raise source.error(place, 'The names must map states to names, as in {"1": "cat.png"}.')
    return ((place, person, state, str(name)) for state, name in key.items())


def _parsed(source: InputFile, line: int | str | None, text: str) -> Any:
    with source.reading_json(line):
        return json.loads(text)
