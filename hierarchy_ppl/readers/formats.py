"""The formats of graph files, and how a file's is found: by its opening, or else its suffix."""

import re
from collections.abc import Callable
from typing import NamedTuple

from hierarchy_ppl.errors import InputError
from hierarchy_ppl.readers.counted import is_counted, read_counted
from hierarchy_ppl.readers.edge_list import find_edge_table, read_edge_list
from hierarchy_ppl.readers.gml import read_gml
from hierarchy_ppl.readers.matrix import read_matrix, read_matrix_market
from hierarchy_ppl.readers.maze import is_maze, read_maze, read_moving_ai
from hierarchy_ppl.readers.node_link import read_node_link
from hierarchy_ppl.readers.pajek import read_adjacency_list, read_pajek
from hierarchy_ppl.readers.source import InputFile, shown
from hierarchy_ppl.readers.table import column_key
from hierarchy_ppl.readers.xml_graphs import read_gexf, read_graphml
from hierarchy_ppl.worlds.world import World


class Format(NamedTuple):
    read: Callable[[InputFile], World]
    suffixes: str = ""
    opening: str = ""


FORMATS = {
    "edgelist": Format(read_edge_list),
    "matrix": Format(read_matrix),
    "adjlist": Format(read_adjacency_list, ".adjlist"),
    "gexf": Format(read_gexf, ".gexf", r"(?:<\?xml.*)?<gexf\b"),
    "graphml": Format(read_graphml, ".graphml .xml", r"<\?xml\b|<graphml\b"),
    "gml": Format(read_gml, ".gml", r"(?-i:((Creator|Version)\b[^\n]*\n\s*)*graph\s*\[)"),
    "json": Format(read_node_link, ".json", r'\{\s*"'),
    "pajek": Format(read_pajek, ".paj .net", r"(?:[%#][^\n]*\n\s*)*+\*(vertices|network)\b"),
    "mtx": Format(read_matrix_market, ".mtx .mm", "%+MatrixMarket"),
    "maze": Format(read_maze, ".maze"),
    "movingai": Format(read_moving_ai, ".map", r"type\s+\w+\s+(height|width)\s"),
    "tomov": Format(read_counted),
}
_COMMON_SUFFIXES = (".net", ".map")  # People also give these to edge lists and mazes.
_UNREAD = (
    ".dot .gv .sif .tgf .dl .gdf .vna .gw .dimacs .col .lgl .metis .tlp .g6 .xgmml .html .yaml"
)


def find_format(name: str) -> Format:
    """By its name or suffix, in any letter case."""
    for key, found in FORMATS.items():
        if column_key(str(name)) in map(column_key, (key, *found.suffixes.split())):
            return found
    raise InputError(f"--format {shown(name)} is not read. Use one of {', '.join(FORMATS)}.")


def read_file(source: InputFile, given: Format | None) -> World:
    source.format_is_given = given is not None
    return (given or _format_of(source)).read(source)


def _format_of(source: InputFile) -> Format:
    opening = source.content[:65_536].decode(source.encoding, "ignore").lstrip("\ufeff")
    for found in FORMATS.values():
        if found.opening and re.match(rf"(?is)\s*(?:{found.opening})", opening.replace("\r", "\n")):
            return found
    for found in FORMATS.values():
        if source.suffix in found.suffixes.split() and source.suffix not in _COMMON_SUFFIXES:
            return found
    if source.suffix in _UNREAD.split():
        name = source.suffix[1:].upper().replace("GV", "DOT")
        remedy = "Save the graph as GraphML, GML or a CSV table of its edges."
        raise source.error(None, f"The format {name} is not read. {remedy}")
    return Format(_read_plain_text)


def _read_plain_text(source: InputFile) -> World:
    table = find_edge_table(source)
    if table is None and is_maze(source):
        return read_maze(source)
    if table is None and is_counted(source):
        return read_counted(source)
    return read_edge_list(source, table)
