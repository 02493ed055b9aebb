"""Turn the nodes and edges that a file lists into a graph, the same way for every format."""

import re
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import networkx as nx

from hierarchy_ppl.errors import InputError, require_count
from hierarchy_ppl.readers.numerals import LARGEST, parse_number
from hierarchy_ppl.readers.source import InputFile, shown
from hierarchy_ppl.readers.table import MISSING
from hierarchy_ppl.worlds.topology import MAX_EDGES
from hierarchy_ppl.worlds.world import World

Attributes = dict[str, Any]

_NAME_KEYS = ("name", "label")
_COORDINATE_KEYS = (("x", "y"), ("longitude", "latitude"), ("lon", "lat"))
BOOKKEEPING = frozenset({"id", "key", "graphics", "labelgraphics", "viz"})
# Such as 007 or 1,2. Read as numbers, they would not come back as they were.
_CODE = re.compile(r"0[0-9]|[0-9]{16}|.*[, ]")


class Node(NamedTuple):
    where: int | str
    id: str
    attributes: Attributes
    is_group: bool = False


class Edge(NamedTuple):
    where: int | str
    source: str
    target: str
    attributes: Attributes
    directed: bool = False


def check_size(source: InputFile, num_states: int, num_edges: int = 0) -> None:
    """Every reader calls this as soon as it knows a size."""
    try:
        source.limit.check(num_states)
        require_count("The number of edges", num_edges, least=0, most=MAX_EDGES)
    except InputError as error:
        raise source.error(None, str(error)) from None
    if num_states <= 0:
        raise source.error(None, "The graph has no states.")


def numbered_nodes(count: int) -> list[Node]:
    return [Node(0, str(number), {}) for number in range(1, count + 1)]


def assemble(source: InputFile, nodes: Sequence[Node], edges: Sequence[Edge]) -> World:
    """The graph under its states' names. `World` merges its loops, repeats and arcs."""
    nodes = _without_groups(source, nodes, edges)
    check_size(source, len(nodes), len(edges))
    names: dict[str, str] = {}
    for node, name in zip(nodes, _names(source, nodes), strict=True):
        if node.id in names:
            raise source.error(node.where, f"Two nodes have the id {shown(node.id)}. Change one.")
        names[node.id] = name
    _convert_numerals(source, edges)
    is_directed, arcs = any(edge.directed for edge in edges), []
    for edge in edges:
        for end in (end for end in (edge.source, edge.target) if end not in names):
            raise source.error(edge.where, f"The edge ends at {shown(end)}, which is no node's id.")
        start, end, attributes = names[edge.source], names[edge.target], _kept(edge.attributes)
        arcs.append((start, end, attributes))
        if is_directed and not edge.directed and start != end:
            arcs.append((end, start, attributes))
    graph = nx.DiGraph() if is_directed else nx.Graph()
    if len({arc[:2] if is_directed else frozenset(arc[:2]) for arc in arcs}) < len(arcs):
        graph = nx.MultiDiGraph() if is_directed else nx.MultiGraph()
    graph.add_nodes_from((names[node.id], _with_position(node.attributes)) for node in nodes)
    graph.add_edges_from(arcs)
    world = World(graph)
    _warn_of_attributes(source, (attributes for *_, attributes in arcs))
    return world


def _without_groups(source: InputFile, nodes: Sequence[Node], edges: Sequence[Edge]) -> list[Node]:
    """A box that an editor drew around some nodes is not a state, unless an edge ends at it."""
    boxes = {node.id for node in nodes if node.is_group}
    if boxes:
        boxes.difference_update(end for edge in edges for end in (edge.source, edge.target))
    source.warn(len(boxes), "Dropped {} group node{} and kept the members.")
    return [node for node in nodes if node.id not in boxes]


def _names(source: InputFile, nodes: Sequence[Node]) -> list[str]:
    """Names for people, if every node has its own, and otherwise the ids."""
    unusable = 0
    for key in _NAME_KEYS:
        values = [_get(node.attributes, key) for node in nodes]
        names = [str(value) for value in values if type(value) in (str, int) and value != ""]
        if len(set(names)) == len(nodes):
            return names
        if names:
            unusable = len(nodes) - len(set(names))
    source.warn(unusable, "States are named by id, because of {} missing or repeated name{}.")
    return [node.id for node in nodes]


def _get(attributes: Attributes, key: str) -> Any:
    return next((value for name, value in attributes.items() if name.lower() == key), None)


def _with_position(attributes: Attributes) -> Attributes:
    if not attributes:
        return attributes
    kept = {key: value for key, value in attributes.items() if key != "pos"}
    given = attributes.get("pos")
    points = [re.findall(r"[^\s,()\[\]!]+", given) if isinstance(given, str) else given]
    for holder in (attributes, attributes.get("graphics")):
        if isinstance(holder, dict):
            points += [[_get(holder, key) for key in keys] for keys in _COORDINATE_KEYS]
    for point in points:
        if isinstance(point, list) and len(point) >= 2:
            x, y = map(_as_float, point[:2])
            if x is not None and y is not None:
                return kept | {"pos": (x, y)}
    return kept


def _as_float(value: Any) -> float | None:
    if isinstance(value, str):
        return parse_number(value.strip())
    return float(value) if type(value) in (int, float) and abs(value) < LARGEST else None


def _convert_numerals(source: InputFile, edges: Sequence[Edge]) -> None:
    """Text becomes numbers where at least half of an attribute is. OSMnx types all as strings."""
    keys = (key for edge in edges for key, value in edge.attributes.items() if type(value) is str)
    for key in (key for key in dict.fromkeys(keys) if key.lower() not in BOOKKEEPING):
        held = [edge for edge in edges if str(edge.attributes.get(key)).lower() not in MISSING]
        texts = {value for edge in held if type(value := edge.attributes[key]) is str}
        numbers = {text: None if _CODE.match(text) else _as_float(text) for text in texts}
        read = [numbers.get(v) if type(v := e.attributes[key]) is str else v for e in held]
        faults = [edge for edge, number in zip(held, read, strict=True) if number is None]
        if 2 * len(faults) > len(held):
            continue
        if faults:
            where, text = faults[0].where, shown(faults[0].attributes[key])
            place = f"line {where}" if isinstance(where, int) else where
            detail = f"{shown(key)}, such as {text} at {place}."
            source.warn(len(faults), "Kept {} value{} as text among the numbers of ", detail)
        for edge, number in zip(held, read, strict=True):
            if number is not None:
                edge.attributes[key] = number


def _kept(attributes: Attributes) -> Attributes:
    """Numbers become floats. Blanks and a format's own keys go."""
    values = {k: _as_float(v) if type(v) in (int, float) else v for k, v in attributes.items()}
    return {k: v for k, v in values.items() if v not in (None, "") and k.lower() not in BOOKKEEPING}


def _warn_of_attributes(source: InputFile, edges: Iterable[Attributes]) -> None:
    kinds = {(key, type(value)) for attributes in edges for key, value in attributes.items()}
    keys = sorted({key for key, _ in kinds})
    costs = sorted(key for key, kind in kinds if kind is float)
    detail = f"{', '.join(keys)}."
    if costs:
        detail += f" The planner can use {' or '.join(costs)} as a cost."
    source.warn(len(keys), "Inference ignores {} edge attribute{}: ", detail)
