"""GraphML and GEXF, which both list nodes, edges and typed values.

NetworkX's readers invent a node for a stray edge, merge nodes that share an id, refuse mixed
directions, skip most nested graphs, and give no lines.
"""

import codecs
from collections.abc import Iterable, Iterator
from typing import Any
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers.expat import ErrorString, ExpatError, ParserCreate

from hierarchy_ppl.readers.assembly import Attributes, Edge, Node, assemble
from hierarchy_ppl.readers.source import InputFile, shown
from hierarchy_ppl.worlds.world import World

_LINE = " line"  # No attribute of the file's can have this name.
_TYPES: dict[str, Any] = {"int": int, "integer": int, "long": int, "float": float, "double": float}
_TYPES["boolean"] = lambda text: text.lower() in ("true", "1")


def read_graphml(source: InputFile) -> World:
    root = _parse(source, "GraphML")
    for hyperedge in root.iter("hyperedge"):
        message = "Hyperedges cannot be read. Replace them with plain edges."
        raise source.error(int(hyperedge.attrib[_LINE]), message)

    def attributes(where: str, element: Element) -> Attributes:
        texts = ((data.get("key", ""), data.text) for data in element.iterfind("data"))
        found = _typed(source, where, keys[element.tag], texts)
        for shape in element.iterfind("data//Geometry"):  # yEd draws its nodes.
            found |= {"x": shape.get("x"), "y": shape.get("y")}
        label = element.findtext(f"data//{element.tag.title()}Label", "").strip()
        return found | {"label": label} if label else found

    keys = {
        tag: {key.get("id"): key for key in root.iter("key") if key.get("for", tag) in (tag, "all")}
        for tag in ("node", "edge")
    }
    nodes = [
        Node(where, node.attrib["id"], attributes(where, node), node.find("graph") is not None)
        for where, node in _listed(source, root.iter("node"), "id")
    ]
    usual = {
        e: graph.get("edgedefault") == "directed" for graph in root.iter("graph") for e in graph
    }
    edges = []
    for where, edge in _listed(source, root.iter("edge"), "source", "target"):
        is_arc = _TYPES["boolean"](edge.get("directed", str(usual.get(edge))))
        ends = edge.attrib["source"], edge.attrib["target"]
        edges.append(Edge(where, *ends, attributes(where, edge), is_arc))
    return assemble(source, nodes, edges)


def read_gexf(source: InputFile) -> World:
    (graph,) = _parse(source, "GEXF").iterfind("graph")

    def attributes(where: str, element: Element) -> Attributes:
        values = element.iterfind("attvalues/attvalue")
        texts = ((value.get("for", value.get("id", "")), value.get("value")) for value in values)
        own = {name: text for name, text in element.items() if name in ("label", "weight")}
        for position in element.iterfind("position"):
            own |= {axis: position.get(axis, "") for axis in "xy"}
        return own | _typed(source, where, keys[element.tag], texts)

    keys = {
        tag: {key.get("id"): key for key in graph.iterfind(f"attributes[@class='{tag}']/attribute")}
        for tag in ("node", "edge")
    }
    nodes = [
        Node(where, node.attrib["id"], attributes(where, node), node.find("nodes") is not None)
        for where, node in _listed(source, graph.iter("node"), "id")
    ]
    edges = []
    for where, edge in _listed(source, graph.iter("edge"), "source", "target"):
        is_arc = edge.get("type", graph.get("defaultedgetype")) == "directed"
        ends = edge.attrib["source"], edge.attrib["target"]
        edges.append(Edge(where, *ends, attributes(where, edge), is_arc))
    return assemble(source, nodes, edges)


def _parse(source: InputFile, kind: str) -> Element:
    """The tree, with each element's line, and without namespaces, in which writers differ."""
    # XML declares its own encoding, unless the user has named one.
    is_default = codecs.lookup(source.encoding).name == "utf-8"
    whole = source.content.removeprefix(codecs.BOM_UTF8) if is_default else source.text
    above = len(whole[: len(whole) - len(whole.lstrip()) + 1].splitlines()) - 1
    builder, parser = TreeBuilder(), ParserCreate()
    parser.StartElementHandler = lambda tag, found: builder.start(
        tag.rpartition(":")[2], found | {_LINE: str(parser.CurrentLineNumber + above)}
    )
    parser.EndElementHandler, parser.CharacterDataHandler = builder.end, builder.data
    try:
        parser.Parse(whole.lstrip(), True)
    except ExpatError as error:
        if is_default:
            source.text  # noqa: B018 - refuses an empty file, or one in another encoding.
        message = f"This is not valid XML: {ErrorString(error.code)}."
        raise source.error(error.lineno + above, message) from None
    except (ValueError, LookupError):
        message = "The XML parser lacks the declared encoding. Name it with --encoding."
        raise source.error(1, message) from None
    if (root := builder.close()).tag != kind.lower():
        raise source.error(None, f"This XML is {shown(root.tag)}, not {kind}. Export it as {kind}.")
    if len(root.findall("graph")) != 1:
        raise source.error(None, f"A {kind} file needs exactly one <graph>.")
    return root


def _listed(
    source: InputFile, found: Iterable[Element], *needed: str
) -> Iterator[tuple[str, Element]]:
    for number, element in enumerate(found, start=1):
        where = f"line {element.attrib[_LINE]}, {element.tag} {number}"
        for key in (key for key in needed if not element.get(key)):
            raise source.error(where, f"It has no {key}. Add one.")
        yield where, element


def _typed(
    source: InputFile, where: str, keys: dict[Any, Element], texts: Iterable[tuple[str, str | None]]
) -> Attributes:
    """Values by their declared names and types, with the defaults. Old Gephi declares none."""
    given = {name: text for name, text in texts if text and not text.isspace()}
    values = {}
    for name, text in ({n: key.findtext("default", "") for n, key in keys.items()} | given).items():
        key = keys[name].attrib if name in keys else {}
        convert = _TYPES.get(key.get("attr.type", key.get("type", "")), str)
        try:
            if text.strip():
                values[key.get("attr.name", key.get("title", name))] = convert(text)
        except ValueError:
            raise source.error(where, f"{shown(text)} does not fit its declared type.") from None
    return values
