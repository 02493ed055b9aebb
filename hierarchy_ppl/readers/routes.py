"""States and lists of states in the cells of a table of trials, read and written."""

import ast
import json
import re
import warnings
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache, cached_property
from typing import Any

import numpy as np

from hierarchy_ppl.errors import InputError
from hierarchy_ppl.readers.numerals import NUMPY_SCALAR
from hierarchy_ppl.readers.states import find_state, is_state
from hierarchy_ppl.readers.table import MISSING, cell_text
from hierarchy_ppl.worlds.topology import State
from hierarchy_ppl.worlds.world import World

Route = tuple[State, ...]

BLANKS = MISSING | {"-1", "-1.0", "-1,0", "−1", "-1e+00", "undefined", "<na>", "[]", "()"}
_LIKELY_OPTION = re.compile(r"none|-[0-9.]+")  # as an answer, these are no blank and no path
_SIMPLE_NAME = re.compile(r"[\w.-]+")
_SPACES, _DASH = re.compile(r"\s+"), re.compile("[-–—]")
_MARKS = tuple(map(re.compile, ("[-=]*>|→", ";", r"\|", ",", r"\s[-–—]\s")))
_SEPARATORS, _BY_PRIORITY = (_SPACES, *_MARKS[::-1], _DASH), (*_MARKS, _SPACES, _DASH)
_PARENTHESES = re.compile(r"\([^()]*\)")
_ARRAY = re.compile(r"\b(?:np\.)?(?:array|tensor)\((\[.*?\])(?:,\s*dtype=[^()]*)?\)", re.DOTALL)
_R_VECTOR = re.compile(r"\Ac\((.*)\)\Z", re.DOTALL)
_ITEM = re.compile(
    r"""(?P<item>'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|[\w.+-]+|[\])])(?P<gap>\s+(?=['"\w\[(-]))?"""
)
_HOW_TO_WRITE = 'Write a path as its states with spaces between, or as a list such as ["a", "b"].'
_BRACKETED = re.compile(r"\[(.*)\]|c?\((.*)\)", re.DOTALL)


class Cells:
    """Turns a cell into states of one world, and back. A DataFrame's may hold the `labels`."""

    def __init__(self, world: World, *, labels: bool = False) -> None:
        self.world, self._labels = world, world.graph if labels else ()
        self._state, self._route = cache(self._read_state), cache(self._read_route)

    def is_blank(self, cell: Any) -> bool:
        """NA, null, -1 and the like stand for nothing, unless a state is so named."""
        return cell not in self._labels and self._is_blank(cell_text(cell))

    def _is_blank(self, text: str) -> bool:
        return not text or (text.lower() in BLANKS and not is_state(self.world, text))

    def read_state(self, cell: Any) -> State | None:
        if cell in self._labels:
            return self.world.nodes[self.world.index(cell)]
        return self._state(cell_text(cell))

    def read_route(self, cell: Any) -> Route:
        cell = cell.tolist() if isinstance(cell, np.ndarray) else cell
        if isinstance(cell, list | tuple) and all(item in self._labels for item in cell):
            return tuple(map(self.read_state, cell))
        return self._route(cell_text(cell))

    def read_states(self, cell: Any) -> State | Route | None:
        """A state if the cell names one, and otherwise a list of them."""
        if cell in self._labels or self.is_blank(cell) or is_state(self.world, cell_text(cell)):
            return self.read_state(cell)
        return self.read_route(cell)

    def read_answer(self, cell: Any) -> Any:
        """As `read_states`, or the cell as it is, since an option such as "yes" is no state."""
        if isinstance(cell, bool):
            return cell
        if not _LIKELY_OPTION.fullmatch(text := cell_text(cell)) or is_state(self.world, text):
            with suppress(InputError):
                return self.read_states(cell)
        # Beside a blank, pandas writes 10 as 10.0.
        return text.removesuffix(".0") if isinstance(cell, str) else cell

    def _read_state(self, text: str) -> State | None:
        if self._is_blank(text):
            return None
        if not is_state(self.world, text, exactly=True):
            items = literal_list(text)
            if items is not None and len(items) == 1:
                text = items[0]
        return find_state(self.world, text)

    def _read_route(self, text: str) -> Route:
        """Take the first way of splitting `text` that gives nothing but states."""
        if self._is_blank(text):
            return ()
        best, most = [text], 0
        for names in self._readings(text):
            # Arrays are padded to one width.
            while names and self._is_blank(names[-1]) and not is_state(self.world, names[-1]):
                names.pop()
            known = sum(is_state(self.world, name) for name in names)
            if known == len(names):
                best = names
                break
            if known > most:
                best, most = names, known
        try:
            return tuple(find_state(self.world, name) for name in best)
        except InputError as error:
            raise (error if most else InputError(f"{error} {_HOW_TO_WRITE}")) from None

    def write_state(self, state: State) -> str:
        name = self.world.names[self.world.index(state)]
        survives = name and name == name.strip() and name.isprintable()
        return name if survives else json.dumps([name])

    def write_route(self, route: Iterable[State]) -> str:
        names = [self.world.names[self.world.index(state)] for state in route]
        if self._has_simple_names or not names:
            return " ".join(names)
        return json.dumps(names, ensure_ascii=False)

    @cached_property
    def _has_simple_names(self) -> bool:
        return all(map(_SIMPLE_NAME.fullmatch, self.world.names))

    def _readings(self, text: str) -> Iterator[list[str]]:
        if (items := literal_list(text)) is not None:
            yield items
        if is_state(self.world, text, exactly=True):
            yield [text]
        bracketed = _BRACKETED.fullmatch(text)
        for inner in [text, bracketed[1] or bracketed[2] or ""] if bracketed else [text]:
            for separator in _SEPARATORS:
                names = [name for part in separator.split(inner) if (name := part.strip())]
                if names and separator.search(inner):
                    yield names
            if "(" in inner and not any(map(str.isalnum, _PARENTHESES.sub("", inner))):
                yield _PARENTHESES.findall(inner) or [inner]
        yield [text]


def split_routes(texts: list[str]) -> list[list[str]]:
    """The names in each path of a file, where no world can say which way of splitting is right.

    One separator serves the whole file. Any mark comes before spaces, which a name may hold.
    """
    rows = [literal_list(text) or _cells_in(text) or unbracketed(text) for text in texts]
    plain = [row for row in rows if isinstance(row, str)]
    mark = next((mark for mark in _BY_PRIORITY if any(map(mark.search, plain))), _SPACES)
    split = (mark.split(row) if isinstance(row, str) else row for row in rows)
    return [[x.strip() for x in row if x.strip().lower() not in BLANKS] for row in split]


def _cells_in(text: str) -> list[str]:
    """Names such as (0, 1), if there are several and only marks between them."""
    names = _PARENTHESES.findall(text)
    return names if names[1:] and not any(map(str.isalnum, _PARENTHESES.sub("", text))) else []


def unbracketed(text: str) -> str:
    found = _BRACKETED.fullmatch(text)
    return text if found is None else found[1] or found[2] or ""


def literal_list(text: str) -> list[str] | None:
    """The items of a list or tuple as JSON, Python, NumPy or R writes it."""
    text = _R_VECTOR.sub(r"[\1]", _ARRAY.sub(r"\1", text))
    if not text.startswith(("[", "(")):
        return None
    try:
        try:
            items = json.loads(text, parse_int=str, parse_float=str)
        except ValueError:
            with warnings.catch_warnings(action="ignore"):
                items = ast.literal_eval(_ITEM.sub(_as_python, NUMPY_SCALAR.sub(r"\1", text)))
        return list(map(_item_name, items)) if isinstance(items, list | tuple) else None
    except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
        return None


def _as_python(found: re.Match[str]) -> str:
    """NumPy prints no commas, and without them Python would join '4' '5' into '45'."""
    item = found["item"]
    return (repr(item) if item.lower() in MISSING else item) + ("," if found["gap"] else "")


def _item_name(item: Any) -> str:
    return f"({', '.join(map(_item_name, item))})" if isinstance(item, list) else str(item)
