"""Edge lists without a header, which many other files would pass for.

Nothing here chooses a reading: `--format` does, and `--format edgelist` skips the checks.
"""

from hierarchy_ppl.readers.matrix import split_matrix
from hierarchy_ppl.readers.numerals import is_number, parse_number
from hierarchy_ppl.readers.source import InputFile, shown
from hierarchy_ppl.readers.table import SPACES, Row, Table, are_row_numbers, bare_rows, make_table

_COLUMNS = ["source", "target", "weight", "column4"]
_MADE_UP_HEADINGS = (["V1", "V2", "V3", "V4"], ["X1", "X2", "X3", "X4"])
_OF_PANDAS = ["0", "1", "2", "3"]


def headerless_table(source: InputFile) -> Table:
    separator, rows = bare_rows(source)
    if not rows:
        raise source.error(None, "The file lists no edges.")
    if not source.format_is_given and _is_matrix(rows):
        otherwise = " If every line is an edge, give --format edgelist." * (len(rows[0][1]) <= 4)
        message = f"Is this an adjacency matrix? Then give --format matrix.{otherwise}"
        raise source.error(rows[0][0], message)
    if not any(cells[-1] for _, cells in rows):  # Trailing separators.
        rows = [(line, list(filter(None, cells))) for line, cells in rows]
    edges = _under_made_up_headings(rows) or rows
    width = len(edges[0][1])
    for line, cells in edges:
        has_words = any(cell and not is_number(cell) and cell[0] != "{" for cell in cells[2:])
        if (
            len(cells) != width
            or not 2 <= width <= len(_COLUMNS)
            or (has_words and separator == SPACES)
        ):
            raise source.error(
                line,
                f"{shown(separator.join(cells))} is not an edge. Each line needs two states and "
                "perhaps a weight, with quotes around names that hold the separator; other columns "
                "need a header. Give other kinds of file with --format adjlist or the like.",
            )
    if edges is rows and not source.format_is_given and (doubt := _doubt(source, rows)):
        raise source.error(rows[0][0], f"{doubt} If every line is an edge, give --format edgelist.")
    return make_table(source, separator, _COLUMNS[:width], edges)


def _under_made_up_headings(rows: list[Row]) -> list[Row]:
    """R and pandas write headings above columns without names, and perhaps row names beside."""
    first, rest = rows[0][1], rows[1:]
    states = {cell for _, cells in rest for cell in cells[:2]}
    for headings in (*_MADE_UP_HEADINGS, _OF_PANDAS):
        if first[2:] and first[1:] == headings[: len(first) - 1] and not is_number(first[0]):
            if not first[0] or all(cells[0].isdecimal() for _, cells in rest):
                return [(line, cells[1:]) for line, cells in rest]
        elif first == headings[: len(first)] and first[0] != "0" and states.isdisjoint(first):
            return [(line, cells[-len(first) :]) for line, cells in rest]
    return []


def _is_matrix(rows: list[Row]) -> bool:
    matrix = split_matrix(rows)
    if matrix is None or len(matrix.rows) < (2 if matrix.row_names and matrix.headings else 3):
        return False
    body = [[cell.lower() for cell in cells] for _, cells in matrix.rows]
    values = [[parse_number(cell.replace(",", ".")) or 0 for cell in cells] for cells in body]
    words = {cell for cells in body for cell in cells if not is_number(cell)}
    # A few weighted edges make a square too, but one whose first columns are states.
    return words <= {"", "na", "nan", "true", "false"} and (
        len(body) > 4
        or bool(matrix.headings and matrix.headings == matrix.row_names)
        or not any(row[place] for place, row in enumerate(values))
        or all(0 <= value <= 1 for row in values for value in row)
    )


def _doubt(source: InputFile, numbered: list[Row]) -> str:
    """Why rows that are well-formed edges may be something else, or nothing."""
    first, *rest = rows = [cells for _, cells in numbered]
    states = {cell for cells in rest for cell in cells[:2]}
    lists = {cells[0]: cells[1:] for cells in rows}
    listed = source.text.partition("\n#\n")[0].count("\n") + 1
    counts = [parse_number(cell) or 0 for cell in first[-2:]]
    if not rest:
        return ""
    if not all(is_number(cell) or cell[:1] in "{" for cells in rows for cell in cells[2:3]):
        return "The third column is no weight, as in SIF, which is not read, or after row names."
    if len(rest) in (counts[1], 2 * counts[1]) and len(states) <= counts[0]:
        return f"{shown(first)} looks like the counts of states and edges. If so, remove the line."
    if len(first) > 2 and len(lists) == len(rows) > 3:
        if all(state in lists.get(other, ()) for state in lists for other in lists[state]):
            return "This looks like an adjacency list. If so, give --format adjlist."
        seconds, thirds = ({cells[place] for cells in rows} for place in (1, 2))
        is_tidy = len({(c[1], c[2]) for c in rows if c[1] != c[2]}) == len(rows) and len(thirds) > 1
        if (
            are_row_numbers([*lists])
            and is_tidy
            and seconds & thirds
            and {*lists} - seconds - thirds
        ):
            return "The first column looks like row names. If so, remove it."
    nodes = dict(cells[:2] for cells in rows[:listed])
    if 1 < len(nodes) == listed < len(rows) and nodes.keys().isdisjoint(nodes.values()):
        return "This looks like TGF, which is not read. Save the graph as GraphML or GML."
    is_spaced = "\t" not in source.text and source.text.split()[:2] == first[:2]
    is_of_pandas = first == _OF_PANDAS[: len(first)] and "0" not in states
    if (is_of_pandas and not (is_spaced and "1" in states)) or (
        states.isdisjoint(first[:2]) and not any(map(is_number, first[:2]))
    ):
        return (
            f"Cannot tell whether {shown(first)} is a title, a header or an edge. Remove a title. "
            "In a header, name the two columns of states source and target."
        )
    return ""
