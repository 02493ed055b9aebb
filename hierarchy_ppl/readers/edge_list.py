"""Edge lists, with or without a header."""

import ast
from collections import Counter
from math import comb
from typing import Any

import networkx as nx

from hierarchy_ppl.errors import InputError
from hierarchy_ppl.readers.assembly import BOOKKEEPING, Attributes, Edge, Node, assemble, check_size
from hierarchy_ppl.readers.mistaken import refuse_matrix, refuse_other_layouts
from hierarchy_ppl.readers.numerals import NUMPY_SCALAR, is_number
from hierarchy_ppl.readers.source import Source, shown
from hierarchy_ppl.readers.states import look_alikes
from hierarchy_ppl.readers.table import (
    MISSING,
    SPACES,
    Row,
    Table,
    bare_rows,
    column_key,
    find_table,
    make_table,
)

ENDS = ("source", "target")
PAIR_ALIASES = {
    "source": ["from", "src", "origin", "state1", "node1"],
    "target": ["to", "dst", "destination", "state2", "node2"],
}

_UNNAMED_COLUMNS = (*ENDS, "weight", "column4")
_PANDAS_HEADINGS = ["0", "1", "2", "3"]
_DEFAULT_HEADINGS = (["V1", "V2", "V3", "V4"], ["X1", "X2", "X3", "X4"], _PANDAS_HEADINGS)
_NO = (0, "false", "no")
_SAYS_IF_JOINED = ("weight", "value", "edge", "link", "connected", "adjacent", "adjacency")


def find_edge_table(source: Source) -> Table | None:
    return find_table(source, ENDS, PAIR_ALIASES)


def read_edge_list(source: Source, table: Table | None = None) -> nx.Graph:
    """`table` is what `find_edge_table` gave, if the caller has looked already."""
    if table is None:
        table = find_edge_table(source)
    if table is None:
        table = _headerless_table(source)
    sources, targets = map(table.column, ENDS)
    states = dict.fromkeys(end for pair in zip(sources, targets, strict=True) for end in pair)
    check_size(source, len(states), len(table))
    attributes, directed = _edge_attributes(table)
    edges = list(map(Edge, table.lines, sources, targets, attributes, directed))
    _check_absent_edges(table, edges, len(states))
    _warn_of_slips(source, list(states))
    return assemble(source, [Node(0, state, {}) for state in states], edges)


def _warn_of_slips(source: Source, states: list[str]) -> None:
    """Any new spelling makes a new state, so point out those that may not have been meant."""
    words = [state for state in states if not state.isdecimal()]
    if twins := look_alikes(states):
        source.warn(
            len(twins), "Kept {} pair{} of look-alike names apart, such as ", f"{twins[0]}."
        )
    elif words and len(states) >= 5 * len(words):
        source.warn(
            len(words), "Kept {} name{} among numbered states, such as ", f"{shown(words[0])}."
        )


def _check_absent_edges(table: Table, edges: list[Edge], num_states: int) -> None:
    """A matrix in long form has a row for every pair, and a column that says which are edges."""
    edges = [edge for edge in edges if edge.source != edge.target]
    num_pairs = comb(num_states, 2)
    is_complete = 3 <= num_pairs <= len(edges) and num_pairs == len(
        {frozenset((edge.source, edge.target)) for edge in edges}
    )
    for name in dict.fromkeys(name for edge in edges for name in edge.attributes):
        is_telling = column_key(name) in _SAYS_IF_JOINED
        if name.lower() in BOOKKEEPING or not (is_complete or is_telling):
            continue
        cells = (edge.attributes.get(name) for edge in edges)
        values = [cell.lower() if isinstance(cell, str) else cell for cell in cells]
        zeros = sum(value in _NO for value in values)
        absent = zeros + values.count(None) * is_telling
        # One zero among many other numbers is more likely a row's number than a verdict.
        says_no = absent > 1 or (absent and (is_telling or values.count(1) == len(values) - 1))
        if is_complete and says_no and absent < len(values) and not table.source.format_is_given:
            raise table.source.error(
                None,
                f"The table lists every pair of states, and its column {shown(name)} is 0 or the "
                f"like in {absent:,} rows. If those zeros mean no edge, remove their rows. "
                "To read every row as an edge, give --format edgelist.",
            )
        if is_telling:
            detail = f"{shown(name)} is 0. Remove such rows if they mean no edge."
            table.source.warn(zeros, "Kept {} edge{} whose ", detail)


def _edge_attributes(table: Table) -> tuple[list[Attributes], list[bool]]:
    attributes: list[Attributes] = [{} for _ in table.rows]
    directed = [False] * len(table)
    for name in table.other_columns(*ENDS):
        cells = table.column(name, allow_empty=True)
        words = {cell.lower() for cell in set(cells)} - MISSING
        if column_key(name) == "type" and words <= {"directed", "undirected"}:  # As Gephi writes.
            directed = [cell.lower() == "directed" for cell in cells]
        elif table.separator == SPACES and all(word.startswith("{") for word in words):
            for row, cell in enumerate(cells):
                attributes[row] |= _networkx_attributes(table, row, cell)
        else:
            values = _values(table, name, cells, words)
            for kept, value in zip(attributes, values, strict=True):
                kept[name] = value
    return attributes, directed


def _values(table: Table, name: str, cells: list[str], words: set[str]) -> list[Any]:
    """Numbers in the table's locale, if at least half of the filled cells are; otherwise text."""
    texts = {word for word in words if not is_number(word)}
    if not texts:
        return table.optional_numbers(name)
    values: list[Any] = list(cells)
    rows = [row for row, cell in enumerate(cells) if cell.lower() not in texts]
    if sum(cells[row].lower() not in MISSING for row in rows) >= len(cells) - len(rows):
        for row, number in zip(rows, table.select(rows).optional_numbers(name), strict=True):
            values[row] = number
    return values


def _networkx_attributes(table: Table, row: int, cell: str) -> Attributes:
    if cell in ("", "{}"):
        return {}
    try:
        plain = NUMPY_SCALAR.sub(r"\1", cell)
        return {str(key): value for key, value in ast.literal_eval(plain).items()}
    except (ValueError, SyntaxError, TypeError, AttributeError, RecursionError, MemoryError):
        raise table.error(row, f"Cannot read the attributes {shown(cell)}. Remove them.") from None


def _headerless_table(source: Source) -> Table:
    separator, rows = bare_rows(source)
    if not rows:
        raise source.error(None, "The file lists no edges.")
    if not source.format_is_given:
        refuse_matrix(source, rows)
    for _, cells in rows:
        while not cells[-1] and len(cells) > 1:
            cells.pop()
    if _has_default_headings(rows):
        first = rows[0][1]
        has_row_names = first[0] not in ("V1", "X1") or len(rows[1][1]) > len(first)
        rows = [(line, cells[has_row_names:]) for line, cells in rows[1:]]
    elif not source.format_is_given:
        refuse_other_layouts(source, rows)
        if separator != SPACES or "\t" in source.text:
            _warn_of_numbered_headings(source, rows)
    width = Counter(len(cells) for _, cells in rows).most_common(1)[0][0]
    for line, cells in rows:
        has_words = not all(is_number(cell) or cell[:1] == "{" for cell in cells[2:])
        fits = len(cells) == width and 2 <= width <= len(_UNNAMED_COLUMNS)
        if not fits or (separator == SPACES and has_words):
            raise _not_an_edge(source, line)
    return make_table(source, separator, list(_UNNAMED_COLUMNS[:width]), rows)


def _has_default_headings(rows: list[Row]) -> bool:
    """What R and pandas write above columns without names, perhaps after that of the row names."""
    first, rest = rows[0][1], [cells for _, cells in rows[1:]]
    for headings in _DEFAULT_HEADINGS:
        if rest and len(first) > 2 and first[1:] == headings[: len(first) - 1]:
            names = [cells[0] for cells in rest]
            return not first[0] or (not is_number(first[0]) and all(map(str.isdecimal, names)))
        if rest and len(first) > 1 and first == headings[: len(first)]:
            ends = {cell for cells in rest for cell in cells[:2]}
            return first[0] != "0" and ends.isdisjoint(first)
    return False


def _warn_of_numbered_headings(source: Source, rows: list[Row]) -> None:
    """Above states numbered from 1, pandas' heading 0,1 reads as the one edge of a state 0."""
    (line, first), rest = rows[0], [cells for _, cells in rows[1:]]
    if rest and first == _PANDAS_HEADINGS[: len(first)] and all("0" not in c[:2] for c in rest):
        advice = "If it is pandas' header, change it to source,target. If not, add that header."
        source.warn(1, f"Read line {line} as the only edge of state 0. ", advice)


def _not_an_edge(source: Source, line: int) -> InputError:
    text = shown(source.text.split("\n")[line - 1].strip())
    return source.error(
        line,
        f"{text} is not an edge. In an edge list, every line has two states and perhaps a weight, "
        "with quotes around names that hold the separator; more columns need a header. "
        "For another kind of file, give --format.",
    )
