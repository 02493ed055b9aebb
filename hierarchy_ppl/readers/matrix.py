"""Adjacency matrices: as a table, and in the MatrixMarket format."""

import io
from collections.abc import Iterable
from typing import NamedTuple

from hierarchy_ppl.errors import InputError
from hierarchy_ppl.readers.assembly import Edge, Node, assemble, check_size, numbered_nodes
from hierarchy_ppl.readers.numerals import is_number, parse_number
from hierarchy_ppl.readers.source import InputFile, shown
from hierarchy_ppl.readers.table import MISSING, Row, Table, are_row_numbers, bare_rows, column_key
from hierarchy_ppl.words import counted
from hierarchy_ppl.worlds.world import World

Entries = dict[tuple[int, int], float]

_TRUTHS = {"true": "1", "false": "0"}


class Matrix(NamedTuple):
    headings: list[str]
    row_names: list[str]
    rows: list[Row]


def split_matrix(rows: list[Row]) -> Matrix | None:
    """The names and entries of a square table, or None if it is not square with or without them."""
    if not rows or len(rows) > len(rows[-1][1]) + 1:
        return None
    if len(rows[-1][1]) > 1 and not any(cells[-1] for _, cells in rows):  # Trailing separators.
        rows = [(line, cells[:-1]) for line, cells in rows]
    first, width = rows[0][1], len(rows[-1][1])
    if len(rows) == width:
        has_headings = has_names = len(first) < width or not _are_entries(first)
    else:
        has_headings, has_names = len(rows) == width + 1, len(rows) == width - 1
    body = [(line, cells[has_names:]) for line, cells in rows[has_headings:]]
    if not body or any(len(cells) != len(body) for _, cells in body):
        return None
    headings = first[-len(body) :] if has_headings else []
    names = [cells[0] for _, cells in rows[has_headings:]] if has_names else []
    if any(found and len(set(found) - {""}) != len(body) for found in (headings, names)):
        return None
    return Matrix(headings, names, body)


def _are_entries(first: list[str]) -> bool:
    """In a square table, the first row is names if its corner is a word, or blank before names."""
    cells = [cell.lower() for cell in first]
    if not cells[0]:
        return len(set(cells)) < len(cells)
    return cells[0] in _TRUTHS or cells[0] in MISSING or is_number(cells[0])


def read_matrix(source: InputFile) -> World:
    separator, rows = bare_rows(source)
    matrix = split_matrix(rows)
    if matrix is None:
        widths = sorted({len(cells) for _, cells in rows} or {0})
        found = f"{counted(len(rows), 'row')} of {' or '.join(map(str, widths[:4]))} cells"
        raise source.error(
            None,
            "A matrix must be square, apart from a row or column of distinct names. "
            f"This one has {found}.",
        )
    check_size(source, len(matrix.rows))
    names, place_of_row = _state_names(source, matrix)
    lines = {cell: line for line, cells in reversed(matrix.rows) for cell in cells}
    cells = [[_TRUTHS.get(cell.lower(), cell)] for cell in lines]
    distinct = Table(source, separator, ["entry"], list(lines.values()), cells)
    values = dict(zip(lines, distinct.optional_numbers("entry"), strict=True))
    entries = {
        (row, column): value
        for row, (_, cells) in zip(place_of_row, matrix.rows, strict=True)
        for column, cell in enumerate(cells)
        if (value := values[cell])
    }
    return _graph(source, [Node(0, name, {}) for name in names], entries)


def _state_names(source: InputFile, matrix: Matrix) -> tuple[list[str], Iterable[int]]:
    """The states in the order of the columns, and each row's place among them."""
    headings, names, places = matrix.headings, matrix.row_names, range(len(matrix.rows))
    made_up_by_r = [[f"{letter}{place + 1}" for place in places] for letter in "VX"]
    if headings in made_up_by_r and set(names) != set(headings):
        headings = []
    if not headings or not names:
        # A matrix that lacks a row or a column has this shape too.
        diagonal = (parse_number(cells[at]) for at, (_, cells) in enumerate(matrix.rows))
        only = headings or names
        if only and all(map(is_number, only)) and not are_row_numbers(only) and any(diagonal):
            message = "The matrix is square only if its first row or column holds names."
            raise source.error(
                None, f"{message} Give the names on both sides, or add what it lacks."
            )
        return headings or names or [str(place + 1) for place in places], places
    if set(names) == set(headings):
        columns = {name: place for place, name in enumerate(headings)}
        return headings, [columns[name] for name in names]
    # R turns the heading "Old Mill" into Old.Mill, and 7 into X7.
    keys = zip(map(column_key, names), map(column_key, headings), strict=True)
    if are_row_numbers(headings) or all(heading in (name, f"x{name}") for name, heading in keys):
        return names, places
    if are_row_numbers(names):
        return headings, places
    row = next(row for row in places if names[row] not in headings)
    message = f"The row {shown(names[row])} has no column of that name. Name both alike."
    raise source.error(matrix.rows[row][0], message)


def read_matrix_market(source: InputFile) -> World:
    from scipy.io import mminfo, mmread
    from scipy.sparse import coo_array

    content = source.text.strip().encode() + b"\n"
    try:
        rows, columns, count, _, field, _ = mminfo(io.BytesIO(content))
        if rows != columns or field == "complex":
            message = f"Expected a square matrix of real numbers, not {rows} by {columns} {field}."
            raise source.error(None, message)
        check_size(source, rows, count // 2)
        matrix = coo_array(mmread(io.BytesIO(content), spmatrix=False))
    except InputError:
        raise
    except (ValueError, OverflowError) as error:
        raise source.error(None, f"This is not valid MatrixMarket. {error}") from None
    ends = zip(matrix.row.tolist(), matrix.col.tolist(), strict=True)
    listed = dict(zip(ends, matrix.data.tolist(), strict=True))
    entries = {pair: value for pair, value in listed.items() if abs(value) > 0}
    source.warn(matrix.nnz - len(listed), "Merged {} repeated value{}.")
    source.warn(len(listed) - len(entries), "Took {} listed value{} of 0 or NaN for no edge.")
    return _graph(source, numbered_nodes(rows), entries)


def _graph(source: InputFile, nodes: list[Node], entries: Entries) -> World:
    """An entry is an arc from its row to its column, with a weight unless all entries are 1."""
    is_weighted = any(value != 1 for value in entries.values())
    directed = any(entries.get((end, start)) != value for (start, end), value in entries.items())
    edges = [
        Edge(0, nodes[start].id, nodes[end].id, {"weight": value} if is_weighted else {}, directed)
        for (start, end), value in sorted(entries.items())
        if directed or start <= end
    ]
    return assemble(source, nodes, edges)
