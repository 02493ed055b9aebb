"""Text mazes, in which # is a wall."""

import re
import textwrap
from itertools import islice

import networkx as nx

from hierarchy_ppl.readers.assembly import check_size
from hierarchy_ppl.readers.source import Source
from hierarchy_ppl.worlds.generated import WALL, maze_graph

_FLOOR = " ."
_PLAIN_ROW = re.compile(r"[#. SG]+")
_MOST_TITLE_LINES = 3
_WALLED_ROW = re.compile(r"#.*#")
_ONE_WORD = re.compile(r"[^\s,;|]+")


def is_maze(source: Source) -> bool:
    """Tell a maze from an edge list with comments: none of its lines can be an edge."""
    lines = [
        line.strip() for line in _without_title(source)[0][:100_000].split("\n") if line.strip()
    ]
    if not any(WALL in line for line in lines):
        return False
    if _PLAIN_ROW.fullmatch(lines[0]) and all(WALL in line for line in lines):
        return True
    return all(_PLAIN_ROW.fullmatch(line) or _ONE_WORD.fullmatch(line) for line in lines)


def read_maze(source: Source) -> nx.Graph:
    text, titles = _without_title(source)
    source.warn(titles, "Skipped {} line{} above the maze.")
    lines = text.split("\n")
    if all(line.lstrip().startswith(WALL) for line in lines if line.strip()):
        lines = textwrap.dedent(text).split("\n")
    numbered = [(number, line) for number, line in enumerate(lines, start=1) if line.strip()]
    width = max(len(line.rstrip()) for _, line in numbered)
    for number, line in numbered:
        if "\t" in line[:width]:
            raise source.error(number, "A tab in a maze has no fixed width. Use spaces or dots.")
        if len(line) < width:
            message = f"This row of the maze has {len(line)} cells, and the longest has {width}."
            raise source.error(number, f"{message} Fill it with # for wall or . for floor.")
    # Between the first and last rows, a full row of spaces is floor.
    rows = [
        line[:width] for line in lines[numbered[0][0] - 1 : numbered[-1][0]] if line[width - 1 :]
    ]
    check_size(source, sum(width - row.count(WALL) for row in rows))
    graph = maze_graph(rows)
    for (row, column), attributes in graph.nodes(data=True):
        if rows[row][column] not in _FLOOR:
            attributes["mark"] = rows[row][column]
    return graph


def _without_title(source: Source) -> tuple[str, int]:
    """Blank the few lines of words above a maze that is walled all round, and count them."""
    lines = source.text.split("\n")
    filled = ((number, line.strip()) for number, line in enumerate(lines) if line.strip())
    for titles, (number, line) in enumerate(islice(filled, _MOST_TITLE_LINES + 1)):
        if _PLAIN_ROW.fullmatch(line) or _WALLED_ROW.fullmatch(line):
            rest = [_WALLED_ROW.fullmatch(row.strip()) for row in lines[number:] if row.strip()]
            if not line.strip(WALL) and len(rest) >= 3 and all(rest):
                return "\n".join([""] * number + lines[number:]), titles
            break
    return source.text, 0
