"""The one reader of tables: separators, headers, titles, quotes and numbers.

Cells are split by `csv`. `pandas.read_csv` gives no line for a row, and silently takes the first
column for an index when the rows are too long.
"""

import csv
import io
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice, product
from typing import Any

from hierarchy_ppl.errors import InputError
from hierarchy_ppl.readers.numerals import parse_number
from hierarchy_ppl.readers.source import MAX_BYTES, FilePath, InputFile, read_source, shown
from hierarchy_ppl.tables import unguard

Row = tuple[int, list[str]]
Aliases = Mapping[str, Sequence[str]]

SPACES = " "
SEPARATORS = (",", ";", "\t", "|")
MAX_TITLE_LINES = 100
MISSING = frozenset({"", "na", "n/a", "#n/a", "nan", "null", "none"})
YES, NO = frozenset({"1", "true", "yes", "y"}), frozenset({"0", "false", "no", "n"})

_SEPARATOR_LINE = re.compile(r'\A"?sep=(.)"?[,;\t ]*$', re.IGNORECASE | re.MULTILINE)
_WORD = re.compile(r'"((?:[^"]|"")*)"(?!\S)|(\([^()]*\)(?!\S)|\{.*\}|\S+)')
_COMMENT = re.compile(r"\s*[#%]")
_PLAIN_COMMENT = re.compile(r"\s*[#%]+(\s|$)")
_SPACED = re.compile(r"\s*([0-9]+\s+[0-9]+(\s|$)|\([^()]*\) \(|\S+ \S+ \{)")
_TRAILING_COMMENT = re.compile(r'\s#\s[^"]*$')


class LoneSpace(str):
    """A cell that held one space. It is empty, except where it names a key."""


@dataclass(frozen=True)
class Table:
    """Columns of text, found by name in any letter case and spacing, and each row's line."""

    source: InputFile
    separator: str
    header: list[str]
    lines: Sequence[int | str]
    rows: list[list[str]]
    own_header: Sequence[str] = ()  # as in the file, if columns have been renamed

    def __len__(self) -> int:
        return len(self.rows)

    def __contains__(self, name: str) -> bool:
        return column_key(name) in map(column_key, self.header)

    def error(self, row: int, message: str) -> InputError:
        return self.source.error(self.lines[row], message)

    def select(self, rows: Sequence[int]) -> "Table":
        """The same table with only these rows."""
        lines = [self.lines[row] for row in rows]
        return replace(self, lines=lines, rows=[self.rows[row] for row in rows])

    def other_columns(self, *used: str) -> list[str]:
        keys = {"", *map(column_key, used)}
        return [name for name in self.header if column_key(name) not in keys]

    def column(self, name: str, *, allow_empty: bool = False) -> list[str]:
        places = [i for i, found in enumerate(self.header) if column_key(found) == column_key(name)]
        if len(places) != 1:
            message = f"The header has {len(places)} columns named {shown(name)}; it needs one."
            raise self.source.error(None, message)
        place = places[0]
        cells = [row[place] for row in self.rows]
        if not allow_empty and "" in cells:
            raise self.error(cells.index(""), f"The {name} is missing. Add it or remove the row.")
        return cells

    def numbers(self, name: str) -> list[float]:
        """A column in which every cell is a number."""
        return self._parse(name, self.column(name))

    def optional_numbers(self, name: str) -> list[float | None]:
        """A column of numbers, with None for a cell that is empty, NA, null or the like."""
        cells = self.column(name, allow_empty=True)
        filled = [row for row, cell in enumerate(cells) if cell.lower() not in MISSING]
        values = self.select(filled)._parse(name, [cells[row] for row in filled])
        by_row = dict(zip(filled, values, strict=True))
        return [by_row.get(row) for row in range(len(cells))]

    def _parse(self, name: str, cells: list[str]) -> list[float]:
        """The whole column tells which mark is the decimal one; failing that, the separator."""
        texts = dict.fromkeys(cells)
        point, comma = ({text: parse_number(text, mark) for text in texts} for mark in ".,")
        readings = [
            {text: value for text, value in reading.items() if value is not None}
            for reading in (point, comma)
            if None not in reading.values()
        ]
        if not readings:
            unread = [text for text in texts if point[text] is None]
            text = next((text for text in unread if comma[text] is None), unread[0])
            fault = "is not a finite number" if comma[text] is None else "has another decimal mark"
            message = f"The {name} {shown(text)} {fault}. Write it like 12 or -0.5."
            raise self.error(cells.index(text), message)
        usual_mark = "," if self.separator == ";" else "."
        for text in texts:
            if readings[0][text] != readings[-1][text] and usual_mark not in text:
                raise self.error(
                    cells.index(text),
                    f"The {name} {shown(text)} could be {point[text]:g} or {comma[text]:g}. "
                    "Remove the thousands separator, or add a fourth decimal.",
                )
        values = readings[-1 if usual_mark == "," else 0]
        return [values[cell] for cell in cells]


def column_key(name: str) -> str:
    """What is left of a heading without its letter case, spaces and punctuation."""
    return "".join(filter(str.isalnum, name.casefold()))


def cell_text(value: Any) -> str:
    """A value from JSON or a DataFrame, as a table would hold it."""
    if isinstance(value, str):
        return LoneSpace() if value == " " else value.strip()
    if value is None:
        return ""
    if isinstance(value, (list, tuple, dict)):
        return json.dumps(value, ensure_ascii=False, default=str)
    text = str(value).removesuffix(".0")
    return "" if text in ("None", "nan", "<NA>", "NaT") else text


def read_table(
    path: FilePath,
    required: Sequence[str],
    *,
    aliases: Aliases | None = None,
    encoding: str = "utf-8",
) -> Table:
    """Read the table whose header has the `required` columns; `aliases` lists other headings."""
    source = read_source(path, encoding)
    table = find_table(source, required, aliases)
    if table is None:
        raise no_header(source, required)
    return table


def no_header(source: InputFile, required: Sequence[str]) -> InputError:
    line, text = next(row for row in enumerate(io.StringIO(source.text), 1) if row[1].strip())
    message = f"Expected a header with {','.join(required)}, but found {shown(text.strip())}."
    return source.error(line, message)


def find_table(
    source: InputFile, required: Sequence[str], aliases: Aliases | None = None
) -> Table | None:
    """The header is the first line that has the required columns under some separator."""
    content, declared = without_separator_line(source.text)
    stream = io.StringIO(content)
    opening = list(islice(stream, MAX_TITLE_LINES + 1))
    wanted = set(map(column_key, required))
    # A title may use the columns' names as words, so spaces come last and must give them first.
    for separators in [declared] if declared else [SEPARATORS, (SPACES,)]:
        for (above, text), separator in product(enumerate(opening), separators):
            header = _as_header(source, text, separator, aliases or {})
            named = header[: len(wanted)] if separator == SPACES else header
            if wanted.issubset(map(column_key, named)):
                titles = sum(bool(column_key(line)) and line[0] != "#" for line in opening[:above])
                source.warn(titles, "Skipped {} line{} above the header.")
                rows = split_rows(source, chain(opening[above + 1 :], stream), separator, above + 2)
                rows = _data_rows(source, rows, text)
                if _lacks_heading_of_row_names(text, separator, header, rows):
                    source.warn(text[0] != '"', "Took the first column for row names.")
                    header = ["", *header]
                return make_table(source, separator, header, rows)
    return None


def without_separator_line(text: str) -> tuple[str, tuple[str, ...]]:
    """Blank Excel's `sep=;` line, and give the separator that it declares, if any."""
    found = _SEPARATOR_LINE.match(text)
    if found is None or found[1] == '"':
        return text, ()
    return text[found.end() :], (found[1],)


def bare_rows(source: InputFile) -> tuple[str, list[Row]]:
    """The separator and rows of a table whose header, if it has one, is not known."""
    text, declared = without_separator_line(source.text)
    lines = text.split("\n")
    unsure = 0
    for number, line in enumerate(lines):
        if _COMMENT.match(line):
            unsure += not _PLAIN_COMMENT.match(line)
            lines[number] = ""
    source.warn(unsure, "Skipped {} line{} starting with # or %, taken for comments.")
    separator = declared[0] if declared else _separator([line for line in lines if line.strip()])
    return separator, split_rows(source, (f"{line}\n" for line in lines), separator)


def _separator(lines: list[str]) -> str:
    sample = lines[:1000]
    if all(map(_SPACED.match, sample)):
        return SPACES
    if all("\t" in line.strip() for line in sample):
        return "\t"
    counts = {mark: sum(mark in line for line in sample) for mark in ";|,"}
    likeliest = max(counts, key=counts.__getitem__)
    return likeliest if 2 * counts[likeliest] >= len(sample) else SPACES


def split_rows(
    source: InputFile, lines: Iterator[str], separator: str, first_line: int = 1
) -> list[Row]:
    """The rows that are not empty, each with the line that it starts on."""
    if separator == SPACES:
        numbered = enumerate(map(_split_words, lines), start=first_line)
        return [(line, cells) for line, cells in numbered if cells]
    # Only a table without padding can have a cell of one space that is not in quotes.
    texts, padding = list(lines), rf"{re.escape(separator)} +[^\s,;|]"
    is_padded = bool(re.search(padding, separator.join(["", *texts])))
    reader = csv.reader(texts, delimiter=separator, skipinitialspace=is_padded, strict=True)
    rows, line = [], first_line
    # Experiment software puts whole images in cells.
    usual_limit = csv.field_size_limit(MAX_BYTES)
    try:
        for cells in reader:
            cells = [unguard(cell.strip()) if cell != " " else LoneSpace() for cell in cells]
            if any(cells):
                rows.append((line, cells))
            line = first_line + reader.line_num
    except csv.Error:
        message = 'A quoted cell does not end at its closing quote. Inside quotes, write " as "".'
        raise source.error(line, message) from None
    finally:
        csv.field_size_limit(usual_limit)
    return rows


def make_table(source: InputFile, separator: str, header: list[str], rows: list[Row]) -> Table:
    width = max(place for place, name in enumerate(header, start=1) if name)
    for line, cells in rows:
        if len(cells) != width:
            if any(cells[width:]):
                raise source.error(
                    line,
                    f"The row has more than the {width} cells expected. "
                    f"Put quotes around any cell that holds {separator!r}, and give every column "
                    "a heading, row names too.",
                )
            cells[:] = cells[:width] + [""] * (width - len(cells))
    lines = [line for line, _ in rows]
    return Table(source, separator, header[:width], lines, [cells for _, cells in rows])


def are_row_numbers(cells: Sequence[str]) -> bool:
    """Whether the cells count from 0 or 1, as the row names of pandas and R do."""
    counting = list(map(str, range(len(cells) + 1)))
    return list(cells) in (counting[:-1], counting[1:])


def _lacks_heading_of_row_names(
    header_text: str, separator: str, header: list[str], rows: list[Row]
) -> bool:
    """R's write.table. Under bare headings, an extra cell may come from a decimal comma instead."""
    if any(len(cells) != len(header) + 1 for _, cells in rows) or not any(c[-1] for _, c in rows):
        return False
    names = [cells[0] for _, cells in rows]
    if header_text.startswith('"'):
        return all(map(str.isdecimal, names)) and len(set(names)) == len(names)
    return separator != "," and len(names) > 2 and are_row_numbers(names)


def _split_words(text: str) -> list[str]:
    if "#" in text:
        text = "" if text.lstrip().startswith("#") else _TRAILING_COMMENT.sub("", text)
    if '"' in text or "(" in text or "{" in text:
        return [bare or quoted.replace('""', '"') for quoted, bare in _WORD.findall(text)]
    return text.split()


def _as_header(source: InputFile, text: str, separator: str, aliases: Aliases) -> list[str]:
    if separator == SPACES and any(mark in text for mark in ",;|"):
        return []
    try:
        # NumPy writes its header as a comment.
        rows = split_rows(source, iter([text.lstrip("#")]), separator)
    except InputError:
        return []
    header = rows[0][1] if rows else []
    for name, others in aliases.items():
        keys = list(map(column_key, header))
        for key in map(column_key, (name, *others)):
            if key in keys:
                header[keys.index(key)] = name
                break
    return header


def _data_rows(source: InputFile, rows: list[Row], header_text: str) -> list[Row]:
    """Leave out comments, and the headers that joining several files leaves behind."""
    key = column_key(header_text)
    starts = {cell for cell in {cells[0] for _, cells in rows} if key.startswith(column_key(cell))}
    kept = [row for row in rows if row[1][0] not in starts or column_key("".join(row[1])) != key]
    source.warn(len(rows) - len(kept), "Skipped {} repeated header{}.")
    return [row for row in kept if not row[1][0].startswith("# ") or any(row[1][1:])]
