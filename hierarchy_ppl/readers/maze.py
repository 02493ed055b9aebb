"""Text mazes, in which # is a wall, and the grid maps of the Moving AI benchmarks."""

import re
import textwrap
from itertools import islice

from hierarchy_ppl.readers.assembly import check_size
from hierarchy_ppl.readers.source import InputFile, shown
from hierarchy_ppl.worlds.generated import WALL, maze_graph
from hierarchy_ppl.worlds.world import World

_FLOOR = " ."
_PLAIN_ROW = re.compile(r"[#. SG]+")
_MOST_TITLE_LINES = 3
_WALLED_ROW = re.compile(r"#.*#")
_ONE_WORD = re.compile(r"[^\s,;|]+")
_MAP_HEADER = re.compile(
    r"\s*type\s+\w+\s+(?=(?:width\s+\S+\s+)?height\s+(?P<height>[0-9]{1,9})\s)"
    r"(?:height\s+\S+\s+)?width\s+(?P<width>[0-9]{1,9})\s+(?:height\s+\S+\s+)?map[ \t]*\n",
    re.IGNORECASE,
)
_MAP_WALLS = "@OTW#"  # Out of bounds, trees and water. Swamp, S, can be walked.


def is_maze(source: InputFile) -> bool:
    """Tell a maze from an edge list with comments: none of its lines can be an edge."""
    lines = [
        line.strip() for line in _without_title(source)[0][:100_000].split("\n") if line.strip()
    ]
    if not any(WALL in line for line in lines):
        return False
    if _PLAIN_ROW.fullmatch(lines[0]) and all(WALL in line for line in lines):
        return True
    return all(_PLAIN_ROW.fullmatch(line) or _ONE_WORD.fullmatch(line) for line in lines)


def read_maze(source: InputFile) -> World:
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
    if not source.format_is_given and (doubt := _doubt(rows)):
        raise source.error(None, f"{doubt} To read all but # as floor, give --format maze.")
    return _grid(source, rows)


def read_moving_ai(source: InputFile) -> World:
    header = _MAP_HEADER.match(source.text)
    if header is None:
        raise source.error(1, "A Moving AI map begins with the lines type, height, width and map.")
    height, width = int(header["height"]), int(header["width"])
    rows = [row.rstrip() for row in source.text[header.end() :].rstrip().split("\n")]
    for line, row in enumerate(rows, start=header[0].count("\n") + 1):
        if len(row) != width or len(rows) != height or row.strip(".GS" + _MAP_WALLS):
            message = f"Expected {height} rows of {width} cells, each one of .GS{_MAP_WALLS}"
            raise source.error(line, f"{message}, but found {len(rows)} rows and {shown(row)}.")
    as_walls = str.maketrans(dict.fromkeys(_MAP_WALLS, WALL))
    return _grid(source, [row.translate(as_walls) for row in rows])


def _doubt(rows: list[str]) -> str:
    """Why the maze may have lost its walls, or nothing."""
    if WALL not in (text := "".join(rows)):
        marks = "".join(sorted(set(text).difference(_FLOOR, "SG")))
        return marks and f"The maze has no # wall. If any of {shown(marks)} is one, write it as #."
    for step in (2, 3):
        between = "".join(row[at::step] for row in rows for at in range(1, step))
        if len(rows[0]) > 2 * step and not between.strip(" ,;"):
            return "The maze seems to have spaces or separators between its cells. Remove them."
    return ""


def _grid(source: InputFile, rows: list[str]) -> World:
    check_size(source, sum(len(row) - row.count(WALL) for row in rows))
    graph = maze_graph(rows)
    for (row, column), attributes in graph.nodes(data=True):
        if rows[row][column] not in _FLOOR:
            attributes["mark"] = rows[row][column]
    return World(graph)


def _without_title(source: InputFile) -> tuple[str, int]:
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
