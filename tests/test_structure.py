"""Imports point one way and a class name means one thing, judged from the source text alone."""

import ast
from collections import defaultdict
from pathlib import Path

import networkx as nx

ROOT = Path(__file__).parent.parent
FOLDERS = {
    "hierarchy_ppl": "hierarchy_ppl",
    "inference": "hierarchy_ppl.inference",
    "models": "hierarchy_ppl.models",
}
TREES = {
    ".".join([package, *path.relative_to(ROOT / folder).with_suffix("").parts]).removesuffix(
        ".__init__"
    ): ast.parse(path.read_bytes())
    for folder, package in FOLDERS.items()
    for path in (ROOT / folder).rglob("*.py")
}


def imported(node):
    """The modules that are imported anywhere under `node`, unless only for type checking."""
    if isinstance(node, ast.Import):
        yield from (alias.name for alias in node.names)
    elif isinstance(node, ast.ImportFrom):
        for name in (f"{node.module}.{alias.name}" for alias in node.names):
            yield name if name in TREES else node.module
    elif not (isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING"):
        for child in ast.iter_child_nodes(node):
            yield from imported(child)


def test_no_modules_import_each_other_in_a_circle():
    imports = nx.DiGraph((name, other) for name, tree in TREES.items() for other in imported(tree))
    assert imports.has_edge("hierarchy_ppl.inference.active", "hierarchy_ppl.errors")
    pieces = [piece for piece in nx.strongly_connected_components(imports) if len(piece) > 1]
    assert [nx.find_cycle(imports.subgraph(piece)) for piece in pieces] == []


def test_no_class_name_is_defined_twice():
    homes = defaultdict(list)
    for name, tree in TREES.items():
        for node in ast.walk(tree):
            if isinstance(node, ast.ClassDef):
                homes[node.name].append(name)
    assert {name: modules for name, modules in homes.items() if len(modules) > 1} == {}
