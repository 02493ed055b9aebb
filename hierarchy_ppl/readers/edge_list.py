"""Edge lists, with or without a header."""

import ast
import re
from collections import Counter
from typing import Any

import networkx as nx

from hierarchy_ppl.errors import InputError
from hierarchy_ppl.readers.assembly import Attributes, Edge, Node, assemble
from hierarchy_ppl.readers.numerals import is_number, parse_number
from hierarchy_ppl.readers.source import Source, shown
from hierarchy_ppl.readers.states import plain_spelling
from hierarchy_ppl.readers.table import (
    MISSING,
    SPACES,
    Row,
    Table,
    column_key,
    find_table,
    make_table,
    split_rows,
    without_separator_line,
)

ENDS = ("source", "target")
PAIR_ALIASES = {
    "source": ["from", "src", "origin", "state1", "node1"],
    "target": ["to", "dst", "destination", "state2", "node2"],
}

_UNNAMED_COLUMNS = (*ENDS, "weight", "column4")
_COMMENT = re.compile(r"\s*[#%]")
_PLAIN_COMMENT = re.compile(r"\s*[#%]+(\s|$)")
_SPACED = re.compile(r"\s*([0-9]+\s+[0-9]+(\s|$)|\([^()]*\) \(|\S+ \S+ \{)")
_ADD_HEADER = "Start the file with the header source,target."


def find_edge_table(source: Source) -> Table | None:
    return find_table(source, ENDS, PAIR_ALIASES)


def read_edge_list(source: Source, table: Table | None) -> nx.Graph:
    """Read the table that `find_edge_table` found, or else a list without a header."""
    if table is None:
        table = _headerless_table(source)
    sources, targets = map(table.column, ENDS)
    attributes, directed = _edge_attributes(table)
    edges = list(map(Edge, table.lines, sources, targets, attributes, directed))
    states = dict.fromkeys(end for pair in zip(sources, targets, strict=True) for end in pair)
    _warn_of_slips(source, list(states))
    return assemble(source, [Node(0, state, {}) for state in states], edges)


def _warn_of_slips(source: Source, states: list[str]) -> None:
    """Any new spelling makes a new state, so point out those that may not have been meant."""
    numbered = {state for state in states if state.isascii() and state.isdecimal()}
    words = [state for state in states if state not in numbered]
    seen = {state: state for state in numbered}
    twins = []
    for state in words:
        value = parse_number(state)
        spelling = plain_spelling(state).casefold().rstrip(".")
        key = spelling if value is None else repr(value).removesuffix(".0")
        first = seen.setdefault(key, state)
        if first != state:
            twins.append(f"{shown(first)} and {shown(state)}.")
    if twins:
        source.warn(len(twins), "Kept {} pair{} of look-alike names apart, such as ", twins[0])
    elif words and len(numbered) >= 4 * len(words):
        source.warn(
            len(words), "Kept {} name{} among numbered states, such as ", f"{shown(words[0])}."
        )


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
            values: list[Any] = (
                table.optional_numbers(name) if all(map(is_number, words)) else cells
            )
            for kept, value in zip(attributes, values, strict=True):
                kept[name] = value
    return attributes, directed


def _networkx_attributes(table: Table, row: int, cell: str) -> Attributes:
    if cell in ("", "{}"):
        return {}
    try:
        plain = re.sub(r"np\.\w+\(([^()]*)\)", r"\1", cell)
        return {str(key): value for key, value in ast.literal_eval(plain).items()}
    except (ValueError, SyntaxError, TypeError, AttributeError, RecursionError, MemoryError):
        raise table.error(row, f"Cannot read the attributes {shown(cell)}. Remove them.") from None


def _headerless_table(source: Source) -> Table:
    source, declared = without_separator_line(source)
    lines = source.text.split("\n")
    unsure = 0
    for number, line in enumerate(lines):
        if _COMMENT.match(line):
            unsure += not _PLAIN_COMMENT.match(line)
            lines[number] = ""
    source.warn(unsure, "Skipped {} line{} starting with # or %, taken for comments.")
    separator = declared[0] if declared else _separator([line for line in lines if line.strip()])
    rows = split_rows(source, (f"{line}\n" for line in lines), separator)
    if not rows:
        raise source.error(None, "The file lists no edges.")
    for _, cells in rows:
        while cells and not cells[-1]:
            cells.pop()
    _refuse_unknown_header(source, rows)
    width = Counter(len(cells) for _, cells in rows).most_common(1)[0][0]
    for line_number, cells in rows:
        if not 2 <= len(cells) <= len(_UNNAMED_COLUMNS) or len(cells) != width:
            raise _not_an_edge(source, line_number, lines)
        if separator == SPACES and not all(
            is_number(cell) or cell[:1] == "{" for cell in cells[2:]
        ):
            raise _not_an_edge(source, line_number, lines)
    return make_table(source, separator, list(_UNNAMED_COLUMNS[:width]), rows)


def _separator(lines: list[str]) -> str:
    sample = lines[:1000]
    if all(map(_SPACED.match, sample)):
        return SPACES
    if all("\t" in line.strip() for line in sample):
        return "\t"
    counts = {mark: sum(mark in line for line in sample) for mark in ";|,"}
    likeliest = max(counts, key=counts.__getitem__)
    return likeliest if 2 * counts[likeliest] >= len(sample) else SPACES


def _refuse_unknown_header(source: Source, rows: list[Row]) -> None:
    """Words that the rest of the file never uses are more likely headings than states."""
    line, first = rows[0]
    ends = set(first[:2])
    if len(rows) == 1 or any(map(is_number, ends)):
        return
    if all(ends.isdisjoint(cells[:2]) for _, cells in rows[1:]):
        message = f"Cannot tell whether {shown(first)} is a title, a header or an edge."
        raise source.error(line, f"{message} {_ADD_HEADER}")


def _not_an_edge(source: Source, line: int, lines: list[str]) -> InputError:
    return source.error(
        line,
        f"{shown(lines[line - 1].strip())} is not an edge. Give every line two states and perhaps "
        "a weight, with quotes around names that hold the separator, or add the header "
        "source,target.",
    )
