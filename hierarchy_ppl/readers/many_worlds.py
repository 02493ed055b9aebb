"""Many named worlds, from a folder of graphs or from one table of all their edges."""

from dataclasses import replace
from pathlib import Path

from hierarchy_ppl.errors import InputError, require_count
from hierarchy_ppl.limits import ANY_WORLD, SizeLimit
from hierarchy_ppl.readers.edge_list import ENDS, PAIR_ALIASES, read_edge_list
from hierarchy_ppl.readers.formats import FORMATS, find_format
from hierarchy_ppl.readers.load import read_graph
from hierarchy_ppl.readers.source import FilePath, InputFile, read_source, shown
from hierarchy_ppl.readers.states import grouped, look_alikes
from hierarchy_ppl.readers.table import Table, find_table
from hierarchy_ppl.worlds.several import MAX_WORLDS
from hierarchy_ppl.worlds.world import World

_ALIASES = {
    "world": ["graph"],
    "source": [*PAIR_ALIASES["source"], "u"],
    "target": [*PAIR_ALIASES["target"], "v"],
}
_PLAIN_SUFFIXES = (".csv", ".tsv", ".txt", ".edgelist", ".edges")
_SUFFIXES = {*_PLAIN_SUFFIXES, *(s for each in FORMATS.values() for s in each.suffixes.split())}


def load_worlds(
    source: FilePath, *, format: str | None = None, encoding: str = "utf-8"
) -> dict[str, World]:
    """Load the worlds of a study that has several, by name, as `read_trials` and `fit` take them.

    Parameters
    ----------
    source
        A folder, in which each graph file is a world that is named after the file, less its
        suffix. Or a table of edges, with the columns `world` (or `graph`), `source` and `target`.
    format, encoding
        As for `load_world`.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     file = pathlib.Path(folder, "edges.csv")
    ...     _ = file.write_text("world,source,target\\nline,a,b\\nline,b,c\\npair,a,b\\n")
    ...     load_worlds(file)
    {'line': World(3 states, 2 edges), 'pair': World(2 states, 1 edge)}
    """
    worlds = read_graphs(source, format, encoding, ANY_WORLD)
    if worlds is None:
        raise InputError(
            f"{source} is neither a folder of graphs nor a table with the columns world, source "
            "and target. For one world, use load_world."
        )
    return worlds


def read_graphs(
    source: FilePath, format: str | None, encoding: str, limit: SizeLimit
) -> dict[str, World] | None:
    """None if the source can only be one world."""
    if Path(source).is_dir():
        return _from_folder(Path(source), format, encoding, limit)
    is_table = format is not None and find_format(format) is FORMATS["edgelist"]
    if not is_table and (
        format is not None or InputFile(Path(source)).suffix not in _PLAIN_SUFFIXES
    ):
        return None
    file = replace(read_source(source, encoding), limit=limit, format_is_given=is_table)
    table = find_table(file, ("world", *ENDS), _ALIASES)
    return None if table is None else _from_table(table)


def _from_table(table: Table) -> dict[str, World]:
    rows = grouped(range(len(table)), table.column("world").__getitem__)
    require_count(f"{table.source.path}: The number of worlds", len(rows), most=MAX_WORLDS)
    if twins := look_alikes(rows):
        raise table.source.error(
            None, f"The worlds {twins[0]} look alike. Spell each name one way."
        )
    edges = replace(table, header=["" if name == "world" else name for name in table.header])
    return {name: read_edge_list(table.source, edges.select(own)) for name, own in rows.items()}


def _from_folder(
    folder: Path, format: str | None, encoding: str, limit: SizeLimit
) -> dict[str, World]:
    files: dict[str, Path] = {}
    skipped = []
    for file in sorted(file for file in folder.iterdir() if not file.name.startswith((".", "~$"))):
        name = InputFile(file).stem.strip()
        is_graph = format is not None or InputFile(file).suffix in _SUFFIXES
        if not file.is_file() or not is_graph or name.lower() == "readme":
            skipped.append(file.name)
        elif files.setdefault(name, file) != file:
            raise InputError(
                f"{folder}: {files[name].name} and {file.name} would both be the world "
                f"{shown(name)}. Rename or remove one."
            )
    if not files:
        raise InputError(
            f"{folder}: The folder has no graph file. For other suffixes, give --format."
        )
    require_count(f"{folder}: The number of worlds", len(files), most=MAX_WORLDS)
    InputFile(folder).warn(
        len(skipped), "Skipped {} file{} not read as graphs: ", f"{shown(skipped)}."
    )
    return {name: read_graph(file, format, encoding, limit) for name, file in files.items()}
