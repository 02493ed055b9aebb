"""Imports point one way and a class name means one thing, judged from the source text alone."""

import ast
import math
import re
from collections import defaultdict
from pathlib import Path

import networkx as nx

ROOT = Path(__file__).parent.parent
PACKAGE = "hierarchy_ppl"
FOLDERS = {PACKAGE: PACKAGE, "inference": f"{PACKAGE}.inference", "models": f"{PACKAGE}.models"}
MAP = (ROOT / "docs" / "architecture.md").read_text("utf-8")

# Every call that goes up through doors.pyi: the module that makes it, and the names that it calls.
DOORS = {
    "posterior.posterior": {
        "Explorer",
        "as_html",
        "as_text",
        "hidden_edge_chances",
        "log_likelihoods",
        "rerun",
        "rewards_over_time",
    },
    "comparing.comparison": {"plot_evidence"},
    "comparing.predictive": {"plot_statistics"},
    "fitting.results.fits": {"methods", "write_fit"},
    "report.fit_people": {"Explorer"},
    "design.recovery_results": {"plot_recovery"},
    "design.studies": {"find_published"},
}


def parsed(pattern):
    return {
        ".".join([package, *path.relative_to(ROOT / folder).with_suffix("").parts]).removesuffix(
            ".__init__"
        ): ast.parse(path.read_bytes())
        for folder, package in FOLDERS.items()
        for path in (ROOT / folder).rglob(pattern)
    }


TREES, STUBS = parsed("*.py"), parsed("*.pyi")
BEHIND_DOORS = {node.names[0].name for node in STUBS.pop(f"{PACKAGE}.doors").body}
# A name that a package loads on first use counts as an import of the module that it comes from.
LAZY = {
    f"{package}.{node.names[0].name}": f"{package}.{node.module}"
    for package, stub in STUBS.items()
    for node in stub.body
    if isinstance(node, ast.ImportFrom)
}


def imported(tree):
    """Anywhere: at the top, inside functions, and for type checking."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, "imports are absolute"
            for name in (f"{node.module}.{alias.name}" for alias in node.names):
                yield name if name in TREES else LAZY.get(name, node.module)


IMPORTS = nx.DiGraph(
    (name, other) for name, tree in TREES.items() for other in imported(tree) if other in TREES
)
IMPORTS.add_edges_from((name.rpartition(".")[0], home) for name, home in LAZY.items())
IMPORTS.remove_node(PACKAGE)  # it has only the version, and the lazy names that were followed above


def room_of(module):
    return module.split(".")[1]


def floors():
    """The floor of each room, from the picture in the manual, which has the top floor first."""
    rows = re.findall(r"^ *(\d+) │ (.*?) +│", MAP, re.MULTILINE)
    return {room: int(floor) for floor, rooms in rows for room in rooms.split()}


def test_no_modules_import_each_other_in_a_circle():
    assert IMPORTS.has_edge(f"{PACKAGE}.plots.fits", f"{PACKAGE}.fitting.results.fits")  # for types
    assert IMPORTS.has_edge(f"{PACKAGE}.cli.commands.infer", f"{PACKAGE}.inference.run")  # lazily
    pieces = [piece for piece in nx.strongly_connected_components(IMPORTS) if len(piece) > 1]
    assert [nx.find_cycle(IMPORTS.subgraph(piece)) for piece in pieces] == []


def test_a_room_imports_only_from_lower_floors():
    floor = floors() | {"__main__": math.inf}
    assert floor.keys() == {room_of(name) for name in TREES if name != PACKAGE}
    between = [edge for edge in IMPORTS.edges if room_of(edge[0]) != room_of(edge[1])]
    assert [(a, b) for a, b in between if floor[room_of(a)] <= floor[room_of(b)]] == []


def test_the_doors_are_the_listed_ones():
    used = defaultdict(set)
    for name, tree in TREES.items():
        for node in ast.walk(tree):
            if isinstance(node, ast.Attribute) and getattr(node.value, "id", None) == "doors":
                used[name.removeprefix(f"{PACKAGE}.")].add(node.attr)
    assert used == DOORS
    assert set().union(*DOORS.values()) == BEHIND_DOORS


def test_the_map_names_only_files_and_definitions_that_exist():
    def exists(path, name):
        file = ROOT / path if (ROOT / path).exists() else ROOT / PACKAGE / path
        defined = rf"^(def|class) {name}\b"
        return file.exists() and (not name or re.search(defined, file.read_text("utf-8"), re.M))

    places = re.findall(r"`([\w/]+(?:/|\.pyi?))(?::(\w+))?`", MAP)
    assert len(places) > 40 and [place for place in places if not exists(*place)] == []


def test_no_class_name_is_defined_twice():
    homes = defaultdict(list)
    for name, tree in TREES.items():
        for node in ast.walk(tree):
            if isinstance(node, ast.ClassDef):
                homes[node.name].append(name)
    assert {name: modules for name, modules in homes.items() if len(modules) > 1} == {}
