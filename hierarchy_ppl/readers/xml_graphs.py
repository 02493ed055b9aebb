"""GraphML and GEXF, through NetworkX's readers.

Nodes and edges are listed from the tree, because NetworkX invents a node for a stray edge, merges
nodes that share an id, and in GraphML refuses mixed directions and skips most nested graphs.
"""

import codecs
import contextlib
from collections import defaultdict
from collections.abc import Iterator
from xml.etree import ElementTree
from xml.etree.ElementTree import Element
from xml.parsers.expat import ErrorString, ParserCreate

import networkx as nx
from networkx.readwrite.gexf import GEXFReader
from networkx.readwrite.graphml import GraphMLReader

from hierarchy_ppl.readers.assembly import Attributes, Edge, Node, assemble, check_size
from hierarchy_ppl.readers.source import Source, shown
from hierarchy_ppl.worlds.world import World

_ANY_NAMESPACE = "*"  # Writers differ in theirs, and some give none.


class _Document:
    """A tree with one <graph>, whose refusals give the line of a node or an edge."""

    def __init__(self, source: Source, kind: str) -> None:
        self.source, self._places = source, dict[str, Element]()
        self.root = self._parse()
        source.locate = lambda where: self.line_of(self._places[where])
        if (tag := self.root.tag.rpartition("}")[2]) != kind.lower():
            known = tag in ("graphml", "gexf")
            remedy = f"Give --format {tag}." if known else "Export the graph as GraphML or GML."
            raise source.error(None, f"This XML is {shown(tag)}, not {kind}. {remedy}")
        if len(graphs := self.root.findall("{*}graph")) != 1:
            raise source.error(None, f"A {kind} file needs exactly one <graph>.")
        self.graph = graphs[0]

    def listed(self, elements: list[Element], noun: str, *needed: str) -> dict[str, Element]:
        places = {f"{noun} {number}": found for number, found in enumerate(elements, start=1)}
        self._places |= places
        for where, element in places.items():
            for key in (key for key in needed if not element.get(key)):
                raise self.source.error(where, f"It has no {key}. Add one.")
        return places

    @contextlib.contextmanager
    def blaming(self, where: str | None) -> Iterator[None]:
        try:
            yield
        except (nx.NetworkXError, ValueError, KeyError, TypeError, RuntimeError) as error:
            message = f"A value does not fit its declared type or key ({error})."
            raise self.source.error(where, message) from None

    def line_of(self, element: Element) -> int:
        """ElementTree keeps no lines, so a refusal parses the content once more."""
        lines: list[int] = []
        parser = ParserCreate()
        parser.StartElementHandler = lambda *_: lines.append(parser.CurrentLineNumber)
        parser.Parse(self._content, True)
        return lines[self._order.index(element)] + self._lines_above

    def _parse(self) -> Element:
        source = self.source
        # XML declares its own encoding, unless the user has named one.
        is_default = codecs.lookup(source.encoding).name == "utf-8"
        whole = source.content.removeprefix(codecs.BOM_UTF8) if is_default else source.text
        self._content = whole.lstrip()
        self._lines_above = len((whole[: len(whole) - len(self._content) + 1]).splitlines()) - 1
        try:
            root = ElementTree.fromstring(self._content)
        except ElementTree.ParseError as error:
            if is_default:
                source.text  # noqa: B018 - refuses an empty file, or one in another encoding.
            line, reason = error.position[0] + self._lines_above, ErrorString(error.code)
            raise source.error(line, f"This is not valid XML: {reason}.") from None
        except (ValueError, LookupError):
            message = "The XML parser lacks the declared encoding. Name it with --encoding."
            raise source.error(1, message) from None
        self._order = list(root.iter())
        return root


def read_graphml(source: Source) -> World:
    document = _Document(source, "GraphML")
    root = document.root
    if (hyperedge := root.find(".//{*}hyperedge")) is not None:
        message = "Hyperedges cannot be read. Replace them with plain edges."
        raise source.error(document.line_of(hyperedge), message)
    nodes = document.listed(root.findall(".//{*}graph/{*}node"), "node", "id")
    groups = {where for where, node in nodes.items() if node.find("{*}graph") is not None}
    usual = {
        edge: str(graph.get("edgedefault") == "directed")
        for graph in root.iterfind(".//{*}graph")
        for edge in graph.iterfind("{*}edge")
    }
    edges = document.listed(list(usual), "edge", "source", "target")
    check_size(source, len(nodes) - len(groups) or len(nodes))
    reader = GraphMLReader()
    reader.NS_GRAPHML = reader.NS_Y = _ANY_NAMESPACE
    _complete_keys(root, reader)
    with document.blaming(None):
        keys, values = reader.find_graphml_keys(root)
    defaults = {
        kind: {keys[k]["name"]: v for k, v in values.items() if keys[k]["for"] in (kind, "all")}
        for kind in ("node", "edge")
    }

    def attributes(where: str, element: Element) -> Attributes:
        with document.blaming(where):
            found = defaults[where[:4]] | reader.decode_data_elements(keys, element)
        return {name: value for name, value in found.items() if value not in ("", None)}

    def edge(where: str, element: Element) -> Edge:
        directed = element.get("directed", usual[element]).lower() in ("true", "1")
        ends = element.attrib["source"], element.attrib["target"]
        return Edge(where, *ends, attributes(where, element), directed)

    states = [Node(at, n.attrib["id"], attributes(at, n), at in groups) for at, n in nodes.items()]
    return assemble(source, states, [edge(*item) for item in edges.items()])


def _complete_keys(root: Element, reader: GraphMLReader) -> None:
    """Mend what NetworkX trips on: old Gephi's undeclared keys, and yEd's blank values."""
    declared = {key.get("id") for key in root.iterfind("{*}key")}
    for name in {data.get("key", "") for data in root.iterfind(".//{*}data")} - declared:
        ElementTree.SubElement(root, "key", id=name)
    for element in root.iter():
        if element.text and (element.text.isspace() or element.tag.endswith("NodeLabel")):
            element.text = element.text.strip() or None
    for key in root.iterfind("{*}key"):
        key.attrib = {"attr.name": key.get("id", ""), "for": "all"} | key.attrib
        if key.get("attr.type") not in reader.python_type:
            key.set("attr.type", "string")
        key[:] = [child for child in key if child.text]


class _AnyGexf(GEXFReader):
    def set_version(self, version: str) -> None:
        super().set_version(version)
        self.NS_GEXF = self.NS_VIZ = _ANY_NAMESPACE


def read_gexf(source: Source) -> World:
    document = _Document(source, "GEXF")
    root = document.graph
    nodes = document.listed(root.findall(".//{*}nodes/{*}node"), "node", "id")
    check_size(source, len(nodes))
    edges = document.listed(root.findall("{*}edges/{*}edge"), "edge", "source", "target")
    ids = {node.get("id") for node in nodes.values()}
    for where, edge in edges.items():
        for end in {edge.get("source"), edge.get("target")} - ids:
            raise source.error(where, f"The edge ends at {shown(end)}, which is not a node's id.")
    # NetworkX refuses mixed directions, but reads a mutual edge as two arcs.
    kinds = {edge: edge.get("type", root.get("defaultedgetype")) for edge in edges.values()}
    directed = "directed" in kinds.values()
    root.set("defaultedgetype", "directed" if directed else "undirected")
    for edge, kind in kinds.items():
        edge.set("type", "mutual" if directed and kind != "directed" else "")
    reader = _AnyGexf()
    reader.python_type = defaultdict(lambda: str, reader.python_type)
    with document.blaming(None):
        graph = reader.make_graph(root)
    states = []
    for where, node in nodes.items():
        found = graph.graph.get("node_default", {}) | graph.nodes[node.get("id")]
        position = found.pop("viz", {}).get("position", {})
        is_group = node.find("{*}nodes") is not None
        states.append(Node(where, node.attrib["id"], found | {"graphics": position}, is_group))
    usual = graph.graph["edge_default"]
    links = [Edge(0, u, v, usual | data, directed) for u, v, data in graph.edges(data=True)]
    return assemble(source, states, links)
