"""GML. NetworkX's own parser refuses repeated edges and NaN, and reads igraph's 1e-05 as 1."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from networkx.readwrite.gml import unescape

from hierarchy_ppl.readers.assembly import Attributes, Edge, Node, assemble
from hierarchy_ppl.readers.source import InputFile, shown
from hierarchy_ppl.worlds.world import World

_TOKEN = re.compile(r'#[^\n]*|"[^"]*"?|[\[\]]|[^\s\[\]"]+')
_KEY = re.compile(r"[^\W\d][\w.-]*")
_TEXT_KEYS = frozenset({"id", "source", "target", "label", "name"})
_MAX_DEPTH = 20


class _Entry(NamedTuple):
    line: int
    key: str
    value: Any  # Text, a number or a list of entries.


def read_gml(source: InputFile) -> World:
    graphs = [entry for entry in _parse(source, _tokens(source.text)) if entry.key == "graph"]
    if len(graphs) != 1 or not isinstance(graphs[0].value, list):
        raise source.error(None, "A GML file needs exactly one graph [ ... ].")
    entries = graphs[0].value
    directed = any(entry.key == "directed" and entry.value == 1 for entry in entries)
    nodes, edges = [], []
    for entry in entries:
        if entry.key == "node":
            (name,), attributes = _fields(source, entry, "id")
            nodes.append(Node(entry.line, name, attributes, attributes.get("isGroup") == 1))
        elif entry.key == "edge":
            (start, end), attributes = _fields(source, entry, "source", "target")
            is_arc = bool(attributes.pop("directed", directed))
            edges.append(Edge(entry.line, start, end, attributes, is_arc))
    return assemble(source, nodes, edges)


def _tokens(text: str) -> Iterator[tuple[int, str]]:
    line, position = 1, 0
    for token in _TOKEN.finditer(text):
        line += text.count("\n", position, token.start())
        position = token.start()
        if token[0][0] != "#":
            yield line, token[0]


def _parse(
    source: InputFile, tokens: Iterator[tuple[int, str]], opened: tuple[int, ...] = ()
) -> list[_Entry]:
    """Read entries up to the bracket that closes the last of the lines in `opened`."""
    entries: list[_Entry] = []
    for line, key in tokens:
        if key == "]" and opened:
            return entries
        if not _KEY.fullmatch(key):
            raise source.error(line, f"Expected a GML key such as node, but found {shown(key)}.")
        _, token = next(tokens, (line, "]"))
        if token == "]":
            raise source.error(line, f"The key {shown(key)} has no value.")
        if token.startswith('"') and token.count('"') == 1:
            raise source.error(line, "A quotation mark is never closed.")
        if len(opened) > _MAX_DEPTH:
            raise source.error(line, f"Brackets are nested more than {_MAX_DEPTH} deep.")
        value = _parse(source, tokens, (*opened, line)) if token == "[" else _scalar(key, token)
        entries.append(_Entry(line, key, value))
    if opened:
        raise source.error(opened[-1], "A [ is never closed. Is the file cut short?")
    return entries


def _scalar(key: str, token: str) -> str | int | float:
    if token.startswith('"'):
        return unescape(token[1:-1])
    if key in _TEXT_KEYS:
        return token
    try:
        return int(token) if token.lstrip("+-").isdecimal() else float(token)
    except ValueError:
        return token


def _fields(source: InputFile, entry: _Entry, *required: str) -> tuple[list[str], Attributes]:
    attributes = _as_dict(entry.value) if isinstance(entry.value, list) else {}
    for key in required:
        if not isinstance(attributes.get(key), str):
            raise source.error(entry.line, f"The {entry.key} needs one {key}.")
    return [attributes.pop(key) for key in required], attributes


def _as_dict(entries: list[_Entry]) -> Attributes:
    """A key that repeats holds a list, which is how NetworkX writes `pos`."""
    values: dict[str, list[Any]] = {}
    for _, key, value in entries:
        values.setdefault(key, []).append(_as_dict(value) if isinstance(value, list) else value)
    return {key: found[0] if len(found) == 1 else found for key, found in values.items()}
