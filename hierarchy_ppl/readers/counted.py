"""The text format of Tomov et al.: a name, then blocks that each begin with their length."""

import re
from collections.abc import Iterator

from hierarchy_ppl.readers.assembly import Edge, assemble, check_size, numbered_nodes
from hierarchy_ppl.readers.numerals import parse_number
from hierarchy_ppl.readers.source import InputFile, shown
from hierarchy_ppl.readers.table import Row
from hierarchy_ppl.worlds.world import World

# A name that is neither an edge nor a comment, then `N M`, then a line of numbers or nothing.
_OPENING = re.compile(
    r"\s*(?![\s#%]|[0-9]+[ \t]+[0-9]+\s)[^\n]+\n"
    r"\s*[0-9]+[ \t]+[0-9]+[ \t]*(\n\s*[0-9]|\s*\Z)"
)
_INTEGER = re.compile(r"-?[0-9]{1,18}")
_IF_EDGE_LIST = "If this is a plain edge list, start it with the header source target."


def is_counted(source: InputFile) -> bool:
    return _OPENING.match(source.text) is not None


def read_counted(source: InputFile) -> World:
    lines = enumerate(map(str.split, source.text.split("\n")), start=1)
    rows = ((line, words) for line, words in lines if words)
    next(rows)
    opening = next(rows, (1, []))
    if len(opening[1]) != 2:
        raise source.error(opening[0], "Expected a name, then the numbers of states and edges.")
    num_states, num_edges = (_integer(source, opening[0], word) for word in opening[1])
    check_size(source, num_states, max(num_edges, 0))

    def state(line: int, word: str) -> str:
        if not 1 <= _integer(source, line, word) <= num_states:
            message = f"State {word} is not among the 1 to {num_states} of line {opening[0]}."
            raise source.error(line, f"{message} {_IF_EDGE_LIST}")
        return str(int(word))

    edges = [
        Edge(line, state(line, first), state(line, second), {})
        for line, (first, second) in _block(source, rows, "edges", (opening[0], opening[1][1:]))
    ]
    graph = assemble(source, numbered_nodes(num_states), edges).graph

    listed = _block(source, rows, "tasks", next(rows, None))
    fixed = [
        (line, ends) for line, ends in listed if min(_integer(source, line, e) for e in ends) > 0
    ]
    tasks = [(state(line, start), state(line, goal)) for line, (start, goal) in fixed]
    source.warn(len(listed) - len(fixed), "Dropped {} task{} with a random start or goal.")
    rewards = []
    for line, (word, text) in _block(source, rows, "rewards", next(rows, None)):
        if (value := parse_number(text)) is None or "," in text:
            raise source.error(line, f"The reward {shown(text)} is not a number like 12 or -0.5.")
        rewards.append((state(line, word), value))
    hidden = []
    for line, (first, second) in _block(source, rows, "hidden pairs", next(rows, None)):
        hidden.append((state(line, first), state(line, second)))
        if int(first) == int(second) or graph.has_edge(*hidden[-1]):
            raise source.error(line, "A hidden pair needs two states that no edge joins.")
    if extra := next(rows, None):
        raise source.error(extra[0], "Nothing may follow the hidden pairs. Check their count.")
    return World(graph, tasks, rewards, hidden)


def _integer(source: InputFile, line: int, word: str) -> int:
    if not _INTEGER.fullmatch(word):
        raise source.error(line, f"Expected a whole number, but found {shown(word)}.")
    return int(word)


def _block(source: InputFile, rows: Iterator[Row], noun: str, heading: Row | None) -> list[Row]:
    """The pairs that `heading` announces. A file may stop between blocks."""
    if heading is None:
        return []
    line, words = heading
    if len(words) != 1 or _integer(source, line, words[0]) < 0:
        message = f"Expected the number of {noun}; is the count before it too low?"
        raise source.error(line, f"{message} {_IF_EDGE_LIST}")
    block = []
    for found in range(int(words[0])):
        row = next(rows, None)
        if row is None or len(row[1]) != 2:
            message = f"Line {line} announces {words[0]} {noun}, two numbers each; found {found}."
            raise source.error(row[0] if row else line, message)
        block.append(row)
    return block
