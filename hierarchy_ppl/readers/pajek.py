"""Pajek networks, and NetworkX's adjacency lists, which are like Pajek's `*Edgeslist`."""

import re

import networkx as nx

from hierarchy_ppl.readers.assembly import Edge, Node, assemble, check_size, numbered_nodes
from hierarchy_ppl.readers.numerals import parse_number
from hierarchy_ppl.readers.source import InputFile, shown
from hierarchy_ppl.readers.table import SPACES, Row, split_rows
from hierarchy_ppl.worlds.world import World

_SECTIONS = ("*edges", "*arcs", "*edgeslist", "*arcslist", "*matrix")
_NOT_IN_A_LIST = re.compile(r"^[^#\n]*?([,;({]|:\s)", re.MULTILINE)


def read_pajek(source: InputFile) -> World:
    """NetworkX's reader needs distinct labels on all vertices, and reads only one section."""
    nodes: list[Node] = []
    edges: list[Edge] = []
    for (line, heading), rows in _sections(source):
        kind = heading[0].lower()
        if kind == "*vertices" and not nodes:
            nodes = _vertices(source, line, heading, rows)
        elif kind in _SECTIONS and nodes:
            edges += _edges(source, kind, rows, [node.id for node in nodes])
        elif kind != "*network" or nodes:
            message = "Expected one *Vertices, then *Edges, *Arcs, their lists or *Matrix"
            raise source.error(line, f"{message}, but found {shown(heading[0])}.")
    return assemble(source, nodes, edges)


def _sections(source: InputFile) -> list[tuple[Row, list[Row]]]:
    sections: list[tuple[Row, list[Row]]] = []
    for line, words in split_rows(source, iter(source.text.split("\n")), SPACES):
        if words[0].startswith("*") or not (sections or words[0].startswith("%")):
            sections.append(((line, words), []))
        elif not words[0].startswith("%"):
            sections[-1][1].append((line, words))
    return sections


def _vertices(source: InputFile, line: int, heading: list[str], rows: list[Row]) -> list[Node]:
    if len(heading) < 2 or not re.fullmatch("[0-9]{1,18}", heading[1]):
        raise source.error(line, "Give the number of vertices after *Vertices.")
    check_size(source, int(heading[1]))
    nodes = {node.id: node for node in numbered_nodes(int(heading[1]))}
    for line, (number, *rest) in rows:
        if number not in nodes or nodes[number].where:
            message = f"{shown(number)} is not a new vertex number from 1 to {len(nodes):,}."
            raise source.error(line, message)
        nodes[number] = Node(line, number, dict(zip(("label", "x", "y"), rest, strict=False)))
    return list(nodes.values())


def _edges(source: InputFile, kind: str, rows: list[Row], ids: list[str]) -> list[Edge]:
    known, edges, directed = set(ids), [], not kind.startswith("*edges")
    for number, (line, words) in enumerate(rows):
        weights = list(map(parse_number, words))
        if kind == "*matrix" and len(words) == len(rows) == len(ids) and None not in weights:
            found = [(ids[number], *end) for end in zip(ids, weights, strict=True) if end[1]]
        elif kind.endswith("list") and known.issuperset(words):
            found = [(words[0], end, None) for end in words[1:]]
        elif kind in ("*edges", "*arcs") and words[1:] and known.issuperset(words[:2]):
            found = [(words[0], words[1], [*weights, None][2])]  # Then come notes for drawing.
        else:
            message = f"{shown(' '.join(words))} does not fit {kind} on {len(ids):,} vertices."
            raise source.error(line, message)
        edges += [Edge(line, u, v, {"weight": weight}, directed) for u, v, weight in found]
    return edges


def read_adjacency_list(source: InputFile) -> World:
    if found := _NOT_IN_A_LIST.search(source.text):
        message = f"An adjacency list has only states, with spaces between. Remove {found[1]!r}."
        raise source.error(source.text.count("\n", 0, found.start()) + 1, message)
    graph = nx.parse_adjlist(filter(None, map(str.strip, source.text.split("\n"))))
    nodes = [Node(0, state, {}) for state in graph]
    return assemble(source, nodes, [Edge(0, start, end, {}) for start, end in graph.edges])
