"""Edge lists, with or without a header."""

import ast
import re
from functools import cache
from math import comb

from hierarchy_ppl.readers.assembly import BOOKKEEPING, Attributes, Edge, Node, assemble, check_size
from hierarchy_ppl.readers.headerless import headerless_table
from hierarchy_ppl.readers.numerals import NUMPY_SCALAR, is_number, parse_number
from hierarchy_ppl.readers.source import InputFile, shown
from hierarchy_ppl.readers.states import look_alikes, loosely
from hierarchy_ppl.readers.table import MISSING, NO, SPACES, YES, Table, column_key, find_table
from hierarchy_ppl.worlds.world import World

ENDS = ("source", "target")
PAIR_ALIASES = {
    "source": ["from", "src", "origin", "state1", "node1"],
    "target": ["to", "dst", "destination", "state2", "node2"],
}

_SAYS_IF_JOINED = re.compile(
    r"(is|has|are)?(edge|link(ed)?|connect(ed|ion)|adjacen(t|cy)|neighbou?rs?|joined|exists|present)"
)


def find_edge_table(source: InputFile) -> Table | None:
    return find_table(source, ENDS, PAIR_ALIASES)


def read_edge_list(source: InputFile, table: Table | None = None) -> World:
    """`table` is what `find_edge_table` gave, if the caller has looked already."""
    if table is None:
        table = find_edge_table(source)
    table = headerless_table(source) if table is None else table
    sources, targets = map(table.column, ENDS)
    states = dict.fromkeys(end for pair in zip(sources, targets, strict=True) for end in pair)
    check_size(source, len(states), len(table))
    table = _joined_pairs(table, len(states))
    attributes, directed = _edge_attributes(table)
    edges = list(map(Edge, table.lines, *map(table.column, ENDS), attributes, directed))
    _warn_of_slips(source, list(states))
    return assemble(source, [Node(0, state, {}) for state in states], edges)


def _warn_of_slips(source: InputFile, states: list[str]) -> None:
    """Any new spelling makes a new state, so point out those that may not have been meant."""
    words = [state for state in states if not state.isdecimal()]
    if twins := look_alikes(states):
        source.warn(len(twins), "Kept {} pair{} of look-alike names apart: ", f"{twins[0]}.")
    elif words and len(states) >= 5 * len(words):
        source.warn(len(words), "Kept {} name{} among numbered states, such as ", shown(words[0]))


def _joined_pairs(table: Table, num_states: int) -> Table:
    """Less the rows that a column such as `connected` says are no edge."""
    sources, targets = map(table.column, ENDS)
    between = [row for row in range(len(table)) if sources[row] != targets[row]]
    listed = (frozenset((sources[row], targets[row])) for row in between)
    num_pairs = comb(num_states, 2)
    is_complete = 3 <= num_pairs <= len(between) and len(set(listed)) == num_pairs
    for name in (name for name in table.other_columns(*ENDS) if name.lower() not in BOOKKEEPING):
        cells = list(map(cache(loosely), table.column(name, allow_empty=True)))
        is_verdict = bool(_SAYS_IF_JOINED.fullmatch(column_key(name)))
        if is_verdict and set(cells) <= YES | NO | MISSING and not set(cells) <= MISSING:
            rows = [row for row in between if cells[row] in YES]
            table.source.warn(len(table) - len(rows), "Took {} row{} for no edge, by ", shown(name))
            return table.select(rows)
        is_weight = is_verdict or column_key(name) in ("weight", "value")
        none = {
            cell
            for cell in set(cells)
            if cell in NO or parse_number(cell, ",") == 0 or parse_number(cell) == 0
        }
        none |= MISSING if is_weight and is_complete else set()
        zeros = sum(cells[row] in none for row in between)
        # One zero among many other numbers is more likely a row's number than a verdict.
        says_no = is_weight or (is_complete and (zeros > 1 or set(cells) <= YES | NO))
        if says_no and 0 < zeros < len(between) and not table.source.format_is_given:
            raise table.source.error(
                None,
                f"The table lists {'every pair' if is_complete else 'pairs'} of states, and its "
                f"column {shown(name)} is 0 or the like in {zeros:,} rows. If that means no edge, "
                "remove those rows. To read every row as an edge, give --format edgelist.",
            )
    return table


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
            # Numbers are in the table's locale. `assemble` deals with words among them.
            rows = [row for row, cell in enumerate(cells) if is_number(cell)]
            found = table.select(rows).numbers(name) if 2 * len(rows) >= _filled(cells) else []
            numbers = dict(zip(rows, found, strict=False))
            for row, cell in enumerate(cells):
                attributes[row][name] = numbers.get(
                    row, None if found and cell.lower() in MISSING else cell
                )
    return attributes, directed


def _filled(cells: list[str]) -> int:
    return sum(cell.lower() not in MISSING for cell in cells)


def _networkx_attributes(table: Table, row: int, cell: str) -> Attributes:
    if cell in ("", "{}"):
        return {}
    try:
        plain = NUMPY_SCALAR.sub(r"\1", cell)
        return {str(key): value for key, value in ast.literal_eval(plain).items()}
    except (ValueError, SyntaxError, TypeError, AttributeError, RecursionError, MemoryError):
        raise table.error(row, f"Cannot read the attributes {shown(cell)}. Remove them.") from None
