"""Match what a person typed to a state of a world."""

import difflib
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from functools import cached_property
from itertools import islice
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

import networkx as nx

from hierarchy_ppl.errors import InputError
from hierarchy_ppl.readers.numerals import parse_number
from hierarchy_ppl.readers.source import shown
from hierarchy_ppl.readers.table import Table
from hierarchy_ppl.tables import unguard
from hierarchy_ppl.worlds.topology import State
from hierarchy_ppl.worlds.world import World

Item = TypeVar("Item")

_CELL = re.compile(r"[(\[]?\s*(-?[0-9]+)\s*,\s*(-?[0-9]+)\s*[)\]]?")
_WHOLE_NUMBER = re.compile(r"(-?[0-9]+)(?:[.,](0+))?")
_SCIENTIFIC = re.compile(r"-?[0-9]([.,][0-9]+)?[eE]\+[0-9]{1,3}")
_LEAST_ROUNDED = 1e11  # Spreadsheets turn longer identifiers into this format, and lose digits.
_PLAIN_MARKS = str.maketrans("‘’“”–—", "''\"\"--", "\u200b\ufeff")
_MOST_COMPARED = 20_000


def grouped(items: Iterable[Item], key: Callable[[Item], Hashable]) -> dict[Any, list[Item]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return groups


class _Index:
    """The states of one graph by name. The looser tables are built on first need."""

    def __init__(self, world: World) -> None:
        self.exact = dict(zip(world.names, world.nodes, strict=True))

    @cached_property
    def by_spelling(self) -> dict[str, list[str]]:
        return grouped(self.exact, plain_spelling)

    @cached_property
    def by_value(self) -> dict[str, list[str]]:
        return grouped(self.exact, lambda n: (m := _WHOLE_NUMBER.fullmatch(n)) and m[1].lstrip("0"))

    def candidates(self, text: str) -> list[str]:
        if names := self.by_spelling.get(plain_spelling(text)):
            return names
        if _SCIENTIFIC.fullmatch(text.strip()):  # A spreadsheet's format for a whole column.
            value = float(text.replace(",", "."))
            text = f"{value:.0f}" if value.is_integer() and abs(value) < _LEAST_ROUNDED else text
        # One blank cell makes pandas write a whole column of integers as 1.0, 2.0, ...
        number = _WHOLE_NUMBER.fullmatch(text.strip())
        if number is None or number[1] not in self.exact:
            return []
        thousands = self.by_value.get(number[1] + "000", []) if number[2] == "000" else []
        return self.by_value[number[1].lstrip("0")] + thousands

    def advice(self, text: str) -> str:
        folded = text.strip().casefold()
        close = [name for name in self.exact if name.casefold() == folded]
        close = close or difflib.get_close_matches(text[:200], islice(self.exact, _MOST_COMPARED))
        if close:
            return f"Did you mean {' or '.join(map(shown, close[:3]))}?"
        return f"Use the graph's names, such as {', '.join(map(shown, islice(self.exact, 3)))}."


_INDEXES: WeakKeyDictionary[nx.Graph, _Index] = WeakKeyDictionary()


def _index_of(world: World) -> _Index:
    return _INDEXES.get(world.graph) or _INDEXES.setdefault(world.graph, _Index(world))


def is_state(world: World, text: str, *, exactly: bool = False) -> bool:
    """Whether `text` fits any state. Unlike a refusal by `find_state`, a miss costs little."""
    index = _index_of(world)
    return text in index.exact or (not exactly and bool(index.candidates(text)))


def find_state(world: World, text: str) -> State:
    """The state that `text` names, as typed on a command line or in a table.

    An exact name comes first. Otherwise `3,4` finds the maze cell (3, 4), and `1.0` finds `1`,
    unless it could be more than one state. Text is never read as a position in `world.nodes`.

    Examples
    --------
    >>> from hierarchy_ppl.worlds import builtin
    >>> find_state(builtin("schapiro"), "1.0"), find_state(builtin("four_rooms"), "3,4")
    (1, (3, 4))
    """
    index, text = _index_of(world), str(text)
    if text in index.exact:
        return index.exact[text]
    names = index.candidates(text)
    if not names:
        raise InputError(f"State {shown(text)} is not in the graph. {index.advice(text)}")
    if len(names) > 1:
        choices = " or ".join(map(shown, names[:3]))
        raise InputError(f"State {shown(text)} could be {choices}. Write the name exactly.")
    return index.exact[names[0]]


def state_column(table: Table, name: str, world: World) -> list[State]:
    """The states that a column names; a refusal gives the line."""
    cells = table.column(name)
    states = {}
    for text in dict.fromkeys(cells):
        try:
            states[text] = find_state(world, text)
        except InputError as error:
            raise table.error(cells.index(text), str(error)) from None
    return [states[text] for text in cells]


def look_alikes(names: Iterable[str]) -> list[str]:
    """Pairs of names that may be one name typed twice. Codes such as 007 and 7 are not."""
    seen: dict[str, str] = {}
    pairs = []
    for name in sorted(names, key=lambda name: not name.isdecimal()):
        if name.isdecimal():
            key = plain_spelling(name)
        elif (value := parse_number(name)) is not None:
            key = repr(value).removesuffix(".0")
        else:
            key = plain_spelling(name).casefold().rstrip(".")
        if (first := seen.setdefault(key, name)) != name:
            pairs.append(f"{shown(first)} and {shown(name)}")
    return pairs


def plain_spelling(text: str) -> str:
    """Undo what a table or a keyboard can do to a name without changing how it looks."""
    text = " ".join(unicodedata.normalize("NFKC", unguard(text)).translate(_PLAIN_MARKS).split())
    cell = _CELL.fullmatch(text)
    return f"({cell[1]}, {cell[2]})" if cell else text


def loosely(name: str) -> str:
    """What is left of a name however a spreadsheet, pandas or a typist has rewritten it."""
    text = plain_spelling(name).casefold().removesuffix(".0").removesuffix(",0")
    return text.lstrip("0") or text[-1:] if text.isdecimal() else text
