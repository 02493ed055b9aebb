"""GraphML. NetworkX's own reader refuses mixed directions, and invents nodes for stray edges."""

from typing import Any
from xml.etree import ElementTree
from xml.etree.ElementTree import Element
from xml.parsers.expat import ErrorString, ParserCreate

import networkx as nx

from hierarchy_ppl.readers.assembly import Attributes, Edge, Node, assemble
from hierarchy_ppl.readers.source import Source, shown

_TRUE = ("true", "1")
_TYPES: dict[str, Any] = {
    "int": int,
    "integer": int,
    "long": int,
    "float": float,
    "double": float,
    "boolean": lambda text: text.strip().lower() in _TRUE,
}


def read_graphml(source: Source) -> nx.Graph:
    root = _parse(source)
    if len(root.findall("{*}graph")) != 1:
        raise source.error(None, "A GraphML file needs exactly one <graph>.")
    elements: dict[str, Element] = {}
    text = source.text
    source = source._replace(locate=lambda where: _line_of(text, root, elements[where]))
    if (hyperedge := root.find(".//{*}hyperedge")) is not None:
        message = "Hyperedges cannot be read. Replace them with plain edges."
        raise source.error(_line_of(text, root, hyperedge), message)
    if not root.tag.endswith("graphml"):
        raise source.error(None, "This XML is not GraphML. Export the graph as GraphML or GML.")
    keys = {key.get("id"): key for key in root.iterfind("{*}key")}
    nodes: list[Node] = []
    for number, element in enumerate(root.iterfind(".//{*}graph/{*}node"), start=1):
        where = f"node {number}"
        elements[where] = element
        name = _required(source, where, element, "id")
        is_group = element.find("{*}graph") is not None
        attributes = _attributes(source, where, element, keys) | _yed_drawing(element)
        nodes.append(Node(where, name, attributes, is_group))
    edges: list[Edge] = []
    for graph in root.iterfind(".//{*}graph"):
        default = str(graph.get("edgedefault") == "directed")
        for element in graph.iterfind("{*}edge"):
            where = f"edge {len(edges) + 1}"
            elements[where] = element
            start, end = (_required(source, where, element, key) for key in ("source", "target"))
            directed = element.get("directed", default).lower() in _TRUE
            attributes = _attributes(source, where, element, keys)
            edges.append(Edge(where, start, end, attributes, directed))
    return assemble(source, nodes, edges)


def _parse(source: Source) -> Element:
    text = source.text.lstrip()
    try:
        return ElementTree.fromstring(text)
    except ElementTree.ParseError as error:
        line = error.position[0] + source.text.count("\n", 0, len(source.text) - len(text))
        raise source.error(line, f"This is not valid XML: {ErrorString(error.code)}.") from None


def _line_of(text: str, root: Element, element: Element) -> int:
    """ElementTree keeps no lines, so a refusal parses the text once more."""
    content = text.lstrip()
    lines: list[int] = []
    parser = ParserCreate()
    parser.StartElementHandler = lambda *_: lines.append(parser.CurrentLineNumber)
    parser.Parse(content, True)
    return lines[list(root.iter()).index(element)] + text.count("\n", 0, len(text) - len(content))


def _required(source: Source, where: str, element: Element, key: str) -> str:
    if not (value := element.get(key)):
        raise source.error(where, f"It has no {key}. Add one.")
    return value


def _attributes(
    source: Source, where: str, element: Element, keys: dict[str | None, Element]
) -> Attributes:
    kinds = (element.tag.rpartition("}")[2], "all")
    texts = {
        name: key[0].text
        for name, key in keys.items()
        if len(key) and key[0].tag.endswith("default") and key.get("for", "all") in kinds
    }
    texts |= {data.get("key"): data.text for data in element.iterfind("{*}data") if not len(data)}
    attributes = {}
    for name, text in texts.items():
        if text and not text.isspace():
            # Old versions of Gephi use keys that they never declare.
            key = keys[name].attrib if name in keys else {}
            label, kind = key.get("attr.name", str(name)), key.get("attr.type", "string")
            try:
                attributes[label] = _TYPES.get(kind, str)(text)
            except ValueError:
                raise source.error(
                    where, f"Its {label} {shown(text)} is not of type {kind}."
                ) from None
    return attributes


def _yed_drawing(node: Element) -> Attributes:
    """yEd keeps a node's label and position among its drawing instructions."""
    drawing: Attributes = {}
    if not any(map(len, node)):
        return drawing
    if label := node.findtext("{*}data//{*}NodeLabel", "").strip():
        drawing["label"] = label
    if (geometry := node.find("{*}data//{*}Geometry")) is not None:
        drawing["graphics"] = dict(geometry.attrib)
    return drawing
