"""Node-link JSON, as NetworkX (any version), D3 and vis.js write it.

`networkx.node_link_graph` takes links that give positions, and mistyped ends, for new nodes.
"""

import json
import re
from functools import partial
from typing import Any

from hierarchy_ppl.readers.assembly import Attributes, Edge, Node, assemble, check_size
from hierarchy_ppl.readers.edge_list import ENDS, PAIR_ALIASES
from hierarchy_ppl.readers.source import InputFile, shown
from hierarchy_ppl.worlds.world import World

_LISTS = {"node": ("nodes", "vertices"), "edge": ("edges", "links", "arcs")}
_BETWEEN_VALUES = re.compile(r"[\s,:]*")


def read_node_link(source: InputFile) -> World:
    document = _parse(source)
    lists = {kind: _list_name(source, document, kind) for kind in _LISTS}
    source.locate = partial(_line_of, source.text, lists)
    check_size(source, len(document[lists["node"]]))
    node_records = [_node_record(item) for item in document[lists["node"]]]
    edge_records = [_edge_record(item) for item in document[lists["edge"]]]
    has_ids = any("id" in record for record in node_records)
    by_name = not has_ids and not _all_positions(edge_records, len(node_records))
    nodes = []
    for position, record in enumerate(node_records):
        where = f"node {position + 1}"
        name = _identifier(source, where, record, "id") if has_ids else str(position)
        attributes = {key: value for key, value in record.items() if key != "id"}
        if by_name and "name" in record:
            name = _identifier(source, where, record, "name")
        nodes.append(Node(where, name, attributes))

    by_position = (
        has_ids and lists["edge"] == "links" and _counts_from_zero(document, nodes, edge_records)
    )
    if by_position and all(type(record["id"]) is int for record in node_records):
        source.warn(len(edge_records), "Read the ends of {} link{} as positions in the node list.")
    directed = document.get("directed") in (True, "true")
    edges = []
    for number, record in enumerate(edge_records, start=1):
        where = f"edge {number}"
        start, end = (
            nodes[record[key]].id if by_position else _identifier(source, where, record, key)
            for key in ENDS
        )
        attributes = {key: value for key, value in record.items() if key not in ENDS}
        edges.append(Edge(where, start, end, attributes, directed))
    return assemble(source, nodes, edges)


def _parse(source: InputFile) -> Attributes:
    with source.reading_json():
        document = json.loads(source.text)
        # A lone surrogate escape is valid JSON, but cannot be printed or saved.
        if "\\ud" in source.text.lower():
            json.dumps(document, ensure_ascii=False).encode()
    return document if isinstance(document, dict) else {}


def _line_of(text: str, lists: dict[str, str], where: str) -> int:
    """The line on which "node 3" or "edge 3" begins, in text known to be a valid object."""
    decoder = json.JSONDecoder()

    def next_value(position: int) -> int:
        gap = _BETWEEN_VALUES.match(text, position)
        return gap.end() if gap else position

    kind, number = where.split()
    position = items = next_value(text.index("{") + 1)
    while text[position] != "}":
        key, end = decoder.raw_decode(text, position)
        position = next_value(end)
        if key == lists[kind]:
            items = position
        position = next_value(decoder.raw_decode(text, position)[1])
    position = next_value(items + 1)
    for _ in range(int(number) - 1):
        position = next_value(decoder.raw_decode(text, position)[1])
    return text.count("\n", 0, position) + 1


def _list_name(source: InputFile, document: Attributes, kind: str) -> str:
    for name in _LISTS[kind]:
        if isinstance(document.get(name), list):
            return name
    raise source.error(
        None,
        'Expected node-link JSON: an object with the lists "nodes" and "edges" (or "links"). '
        "Save any other JSON graph, such as Cytoscape's, as GraphML.",
    )


def _node_record(item: Any) -> Attributes:
    """Files typed by hand often give a node as its name, and an edge as a pair."""
    return item if isinstance(item, dict) else {"id": item}


def _edge_record(item: Any) -> Attributes:
    if not isinstance(item, dict):
        is_pair = isinstance(item, list) and len(item) == 2
        return dict(zip(ENDS, item, strict=True)) if is_pair else {}
    for end in ENDS:
        key = next((key for key in (end, *PAIR_ALIASES[end]) if key in item), end)
        item[end] = item.pop(key, None)
    return item


def _identifier(source: InputFile, where: str, record: Attributes, key: str) -> str:
    value = record.get(key)
    if isinstance(value, dict):  # D3 replaces the ends of a link with the nodes themselves.
        value = value.get("id")
    if value is None or value == "":
        raise source.error(where, f'{shown(record)} has no "{key}". Add one.')
    return str(tuple(value) if isinstance(value, list) else value)


def _all_positions(edges: list[Attributes], num_nodes: int) -> bool:
    ends = (edge.get(key) for edge in edges for key in ENDS)
    return all(type(end) is int and 0 <= end < num_nodes for end in ends)


def _counts_from_zero(document: Attributes, nodes: list[Node], links: list[Attributes]) -> bool:
    """NetworkX 1 gave links by position. Its early versions also wrote "graph" as a list."""
    if not _all_positions(links, len(nodes)):
        return False
    ends = {str(link[key]) for link in links for key in ENDS}
    return isinstance(document.get("graph"), list) or not ends <= {node.id for node in nodes}
