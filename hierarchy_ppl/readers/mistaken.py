"""Refuse a file without a header that would pass for an edge list, and name what it looks like.

Nothing here chooses a reading: `--format` does, and `--format edgelist` skips these checks.
"""

from collections.abc import Callable

from hierarchy_ppl.readers.matrix import split_matrix
from hierarchy_ppl.readers.numerals import is_number, parse_number
from hierarchy_ppl.readers.source import Source, shown
from hierarchy_ppl.readers.table import Row, are_row_numbers

Cells = list[list[str]]

_OTHERWISE = "If every line is an edge, give --format edgelist."


def refuse_matrix(source: Source, rows: list[Row]) -> None:
    if _is_matrix(rows):
        message = "Is this an adjacency matrix? Then give --format matrix."
        raise source.error(rows[0][0], message + f" {_OTHERWISE}" * (len(rows[0][1]) <= 4))


def refuse_other_layouts(source: Source, rows: list[Row]) -> None:
    line, cells = rows[0][0], [cells for _, cells in rows]
    if _is_trivial_graph_format(source, rows):
        message = "This looks like TGF, which is not read. Save the graph as GraphML or GML."
        raise source.error(line, f"{message} {_OTHERWISE}")
    for fits, message in _LAYOUTS:
        if len(rows) > 1 and fits(cells):
            could_be_edges = all(len(row) == len(cells[0]) and 2 <= len(row) <= 4 for row in cells)
            advice = f" {_OTHERWISE}" if could_be_edges else ""
            raise source.error(line, message.format(shown(cells[0])) + advice)


def _is_matrix(rows: list[Row]) -> bool:
    matrix = split_matrix(rows)
    if matrix is None or len(matrix.rows) < (2 if matrix.row_names and matrix.headings else 3):
        return False
    body = [cells for _, cells in matrix.rows]
    entries = {cell.lower() for cells in body for cell in cells}
    if entries <= {"true", "false"}:
        return True
    if not all(is_number(entry) for entry in entries - {"", "na", "nan"}):
        return False
    if len(body) > 4 or (matrix.headings and matrix.headings == matrix.row_names):
        return True
    # A few weighted edges make a square of numbers too.
    values = [[parse_number(cell) or parse_number(cell, ",") or 0 for cell in row] for row in body]
    found = {value for row in values for value in row}
    return (
        found <= {0, 1}
        or not any(row[place] for place, row in enumerate(values))
        or (0 in found and values == list(map(list, zip(*values, strict=True))))
        or all(abs(sum(row) - 1) < 0.02 for row in values)
    )


def _is_trivial_graph_format(source: Source, rows: list[Row]) -> bool:
    """Nodes with their labels, a line #, and edges between those nodes."""
    above, mark, _ = source.text.partition("\n#\n")
    last = above.count("\n") + 1 if mark else 0
    nodes = [cells for line, cells in rows if line <= last]
    ids = {cells[0] for cells in nodes}
    return (
        1 < len(ids) == len(nodes) < len(rows)
        and all(len(cells) == 1 or cells[1] == cells[0] or cells[1] not in ids for cells in nodes)
        and all(ids.issuperset(cells[:2]) for _, cells in rows[len(nodes) :])
    )


def _has_counts_first(rows: Cells) -> bool:
    first = rows[0][1:] if len(rows[0]) == 3 and rows[0][0] == rows[0][1] else rows[0]
    if len(first) != 2 or not all(cell.isdecimal() and len(cell) < 10 for cell in first):
        return False
    num_states, num_edges = map(int, first)
    if len(rows) - 1 not in (num_edges, 2 * num_edges):
        return False
    states = {cell for cells in rows[1:] for cell in cells[:2]}
    numbers = [parse_number(state) for state in states]
    return len(states) == num_states or (
        len(states) < num_states and all(n is not None and n <= num_states for n in numbers)
    )


def _is_adjacency_list(rows: Cells) -> bool:
    lists = {cells[0].rstrip(":"): cells[1:] for cells in rows}
    lengths = set(map(len, rows))
    if len(lists) < len(rows) or max(lengths) < 3 or (lengths == {3} and len(rows) == 3):
        return False
    if not all(other in lists for others in lists.values() for other in others):
        return False
    return len(lengths) > 1 or all(
        state != other and state in lists[other] for state in lists for other in lists[state]
    )


def _has_relations(rows: Cells) -> bool:
    """A few words in the second column, between states."""
    rows = [cells for cells in rows if len(cells) > 2]
    words, thirds = {cells[1] for cells in rows}, {cells[2] for cells in rows}
    if not 2 * len(words) <= len(rows) or len(thirds) < 2 or any(map(is_number, words)):
        return False
    firsts = {cells[0] for cells in rows}
    return words.isdisjoint(firsts | thirds) and not firsts.isdisjoint(thirds)


def _has_row_names(rows: Cells) -> bool:
    """The first column counts the rows, and the next two would make a tidy graph without it."""
    if len(rows) < 4 or min(map(len, rows)) < 3 or not are_row_numbers([c[0] for c in rows]):
        return False
    seconds, thirds = {cells[1] for cells in rows}, {cells[2] for cells in rows}
    pairs = {(cells[1], cells[2]) for cells in rows if cells[1] != cells[2]}
    is_unused = any(cells[0] not in seconds and cells[0] not in thirds for cells in rows)
    return is_unused and len(pairs) == len(rows) and len(thirds) > 1 and bool(seconds & thirds)


def _is_grid(rows: Cells) -> bool:
    return all(len(cells) == 1 and len(cells[0]) == len(rows[0][0]) > 2 for cells in rows)


def _has_unknown_header(rows: Cells) -> bool:
    """Words that the rest of the file never uses are more likely headings than states."""
    ends = set(rows[0][:2])
    if not all(ends.isdisjoint(cells[:2]) for cells in rows[1:]) or len(rows[1]) < 2:
        return False
    # pandas heads columns without names 0 and 1.
    return rows[0][:2] == ["0", "1"] or not any(map(is_number, ends))


_LAYOUTS: tuple[tuple[Callable[[Cells], bool], str], ...] = (
    (_has_counts_first, "{} looks like the counts of states and edges. If so, remove the line."),
    (_is_adjacency_list, "This looks like an adjacency list. If so, give --format adjlist."),
    (
        _has_relations,
        "This looks like SIF, with a relation between the states, which is not read. "
        "Export the network as GraphML, or remove the second column.",
    ),
    (_has_row_names, "The first column looks like row names. If so, remove it."),
    (_is_grid, "This looks like a maze with no # wall. If so, write its walls as #."),
    (
        _has_unknown_header,
        "Cannot tell whether {} is a title, a header or an edge. Remove a title. In a header, "
        "name the two columns of states source and target.",
    ),
)
