"""The formats of graph files: those that are read, and those that are refused by name."""

import re
from collections.abc import Callable
from typing import NamedTuple

import networkx as nx

from hierarchy_ppl.errors import InputError
from hierarchy_ppl.readers.counted import is_counted, read_counted
from hierarchy_ppl.readers.edge_list import find_edge_table, read_edge_list
from hierarchy_ppl.readers.gml import read_gml
from hierarchy_ppl.readers.matrix import read_matrix, read_matrix_market
from hierarchy_ppl.readers.maze import is_maze, read_maze, read_moving_ai
from hierarchy_ppl.readers.node_link import read_node_link
from hierarchy_ppl.readers.pajek import read_adjacency_list, read_pajek
from hierarchy_ppl.readers.source import Source, shown
from hierarchy_ppl.readers.table import column_key
from hierarchy_ppl.readers.xml_graphs import read_gexf, read_graphml
from hierarchy_ppl.worlds.world import World


class Format(NamedTuple):
    title: str
    suffixes: str = ""
    opening: str = ""
    read: Callable[[Source], nx.Graph | World] | None = None

    def opens(self, text: str) -> bool:
        return bool(self.opening and re.match(rf"(?is)\s*(?:{self.opening})", text))


_COMMENTS = r"(?:(?:[%#]|//|c\s)[^\n]*\n\s*|/\*.*?\*/\s*)*+"
FORMATS = {
    "edgelist": Format("an edge list", read=read_edge_list),
    "matrix": Format("an adjacency matrix", read=read_matrix),
    "adjlist": Format("an adjacency list", ".adjlist", read=read_adjacency_list),
    "graphml": Format("GraphML", ".graphml .xml", r"<\?xml\b(?!.*<gexf)|<graphml\b", read_graphml),
    "gexf": Format("GEXF", ".gexf", r"(?:<\?xml.*)?<gexf\b", read_gexf),
    "gml": Format("GML", ".gml", r"(?-i:((Creator|Version)\b[^\n]*\n\s*)*graph\s*\[)", read_gml),
    "json": Format("node-link JSON", ".json", r'\{\s*"', read_node_link),
    "pajek": Format("Pajek", ".net .paj", _COMMENTS + r"\*(vertices|network)\b", read_pajek),
    "mtx": Format("MatrixMarket", ".mtx .mm", "%+MatrixMarket", read_matrix_market),
    "maze": Format("a maze", ".maze", read=read_maze),
    "movingai": Format("a Moving AI map", ".map", r"type\s+\w+\s+(height|width)\s", read_moving_ai),
    "tomov": Format("the format of Tomov et al.", read=read_counted),
}
_KNOWN_BY_OPENING = ("graphml", "json", "gml")
_COMMON_SUFFIXES = (".net", ".map")  # People also give these to edge lists and mazes.
_UNREAD = (
    Format("Graphviz DOT", ".dot .gv", _COMMENTS + r'(strict\s+)?(di)?graph\s*("[^"]*"|\w*)\s*\{'),
    Format("Cytoscape's SIF", ".sif"),
    Format("TGF, the Trivial Graph Format", ".tgf"),
    Format("UCINET's DL", ".dl", r"dl[\s,]+n\s*="),
    Format("GDF", ".gdf", "nodedef>"),
    Format("NetDraw's VNA", ".vna", r"\*(node|tie) data"),
    Format("LEDA's format", ".gw .lgr .leda", _COMMENTS + r"LEDA\.GRAPH"),
    Format("DIMACS", ".dimacs .col .gr .clq", _COMMENTS + r"p\s+[a-z]+\s+[0-9]+\s+[0-9]+\s"),
    Format("LGL", ".lgl"),
    Format("METIS", ".metis"),
    Format("Tulip's TLP", ".tlp", r"\(tlp\b"),
    Format("graph6 or sparse6", ".g6 .s6 .graph6", ">>(graph|sparse)6<<"),
    Format("Mermaid", ".mmd", r"(graph|flowchart)\s+(TB|TD|BT|LR|RL)\s.*--"),
    Format("XGMML", ".xgmml"),
    Format("a web page", ".html .htm", r"<!doctype html|<html\b"),
    Format("YAML", ".yaml .yml"),
    Format("a nested list", opening=r"(array\()?\[\s*[\[({]"),
)
_OPENING_BYTES = 65_536


def find_format(name: str) -> Format:
    """By its name, title or suffix, in any letter case."""
    for key, found in FORMATS.items():
        if column_key(str(name)) in map(column_key, (key, found.title, *found.suffixes.split())):
            return found
    raise InputError(f"--format {shown(name)} is not read. Use one of {', '.join(FORMATS)}.")


def read_file(source: Source, given: Format | None) -> World:
    source.format_is_given = given is not None
    found = given or _format_of(source)
    graph = found.read(source) if found and found.read else _read_plain_text(source)
    return graph if isinstance(graph, World) else World(graph)


def _format_of(source: Source) -> Format | None:
    """None stands for plain text, which has no suffix of its own."""
    opening = source.content[:_OPENING_BYTES].decode(source.encoding, "ignore").lstrip("\ufeff")
    opening = opening.replace("\r", "\n")
    for name in _KNOWN_BY_OPENING:
        if FORMATS[name].opens(opening) and source.suffix != ".gexf":
            return FORMATS[name]
    for found in FORMATS.values():
        if source.suffix in found.suffixes.split() and (
            source.suffix not in _COMMON_SUFFIXES or found.opens(opening)
        ):
            return found
    for name, found in FORMATS.items():
        if found.opens(opening):
            raise source.error(None, f"This looks like {found.title}. Give --format {name}.")
    for found in _UNREAD:
        if source.suffix in found.suffixes.split() or found.opens(opening):
            remedy = "Save the graph as GraphML, GML or a CSV table of its edges."
            raise source.error(None, f"This is {found.title}, which is not read. {remedy}")
    return None


def _read_plain_text(source: Source) -> nx.Graph | World:
    table = find_edge_table(source)
    if table is None and is_maze(source):
        return read_maze(source)
    if table is None and is_counted(source):
        return read_counted(source)
    return read_edge_list(source, table)
