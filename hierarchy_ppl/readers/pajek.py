"""Pajek networks, and NetworkX's adjacency lists, which are like Pajek's `*Edgeslist`."""

import re
import shlex

import networkx as nx

from hierarchy_ppl.readers.assembly import Edge, Node, assemble, check_size, numbered_nodes
from hierarchy_ppl.readers.numerals import is_number, parse_number
from hierarchy_ppl.readers.source import Source, shown
from hierarchy_ppl.readers.table import SPACES, Row, split_rows

_SECTIONS = ("*edges", "*arcs", "*edgeslist", "*arcslist", "*matrix")
_NOT_IN_A_LIST = re.compile(r"^[^#\n]*?([,;({]|:\s)", re.MULTILINE)


def read_pajek(source: Source) -> nx.Graph:
    """NetworkX reads each section of edges on its own.

    Given the whole file, it needs a label on every vertex, merges vertices that share one, and
    takes a second section for more lines of the first.
    """
    nodes: list[Node] = []
    edges: list[Edge] = []
    for (line, heading), rows in _sections(source):
        kind = heading[0].lower()
        if kind == "*vertices" and not nodes:
            nodes = _vertices(source, line, heading, rows)
        elif kind in _SECTIONS and nodes:
            edges += _edges(source, line, kind, rows, [node.id for node in nodes])
        elif kind != "*network" or nodes:
            message = "Expected one *Vertices, then *Edges, *Arcs, their lists or *Matrix"
            raise source.error(line, f"{message}, but found {shown(heading[0])}.")
    return assemble(source, nodes, edges)


def _sections(source: Source) -> list[tuple[Row, list[Row]]]:
    sections: list[tuple[Row, list[Row]]] = []
    for line, words in split_rows(source, iter(source.text.split("\n")), SPACES):
        if words[0].startswith("*") or not (sections or words[0].startswith("%")):
            sections.append(((line, words), []))
        elif not words[0].startswith("%"):
            sections[-1][1].append((line, words))
    return sections


def _vertices(source: Source, line: int, heading: list[str], rows: list[Row]) -> list[Node]:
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


def _edges(source: Source, line: int, kind: str, rows: list[Row], ids: list[str]) -> list[Edge]:
    known, is_list = set(ids), kind.endswith("list")
    for place, words in rows:
        if kind == "*matrix":
            fits = len(words) == len(rows) == len(ids) and all(map(is_number, words))
        else:
            fits = known.issuperset(words if is_list else [*words, ""][:2])
        if not fits:
            message = f"{shown(' '.join(words))} does not fit {kind} on {len(ids):,} vertices."
            raise source.error(place, message)
    if kind == "*matrix":  # NetworkX takes whole numbers only here.
        lines = [
            f"{start} {end} {word}"
            for start, (_, words) in zip(ids, rows, strict=False)
            for end, word in zip(ids, words, strict=True)
            if parse_number(word) != 0
        ]
    else:  # After the weight come instructions for drawing.
        lines = [shlex.join(words if is_list else words[:3]) for _, words in rows]
    if is_list:
        graph = nx.parse_adjlist(lines, create_using=nx.MultiDiGraph)
    else:
        graph = nx.parse_pajek(["*vertices 0", "*arcs", *lines])
    directed = not kind.startswith("*edges")
    return [Edge(line, start, end, data, directed) for start, end, data in graph.edges(data=True)]


def read_adjacency_list(source: Source) -> nx.Graph:
    if found := _NOT_IN_A_LIST.search(source.text):
        message = f"An adjacency list has only states, with spaces between. Remove {found[1]!r}."
        raise source.error(source.text.count("\n", 0, found.start()) + 1, message)
    graph = nx.parse_adjlist(filter(None, map(str.strip, source.text.split("\n"))))
    nodes = [Node(0, state, {}) for state in graph]
    return assemble(source, nodes, [Edge(0, start, end, {}) for start, end in graph.edges])
