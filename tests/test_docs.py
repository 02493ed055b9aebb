"""Every example in the manual and in the docstrings runs."""

import doctest
import importlib
import re
import tomllib
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

ROOT = Path(__file__).parents[1]
SETUP = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]
SOURCES = {
    ".".join([package, *path.relative_to(ROOT / folder).parent.parts]): path.parent
    for package, folder in SETUP["package-dir"].items()
    for path in (ROOT / folder).rglob("__init__.py")
}
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def python_blocks(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)


def test_the_wheel_lists_every_package():
    assert sorted(SOURCES) == SETUP["packages"]


@pytest.mark.parametrize("page", [*filter(python_blocks, PAGES)], ids=lambda page: page.name)
def test_a_pages_examples_run_in_order(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "example"}
    for number, block in enumerate(python_blocks(page), start=1):
        exec(compile(block, f"{page.name}, example {number}", "exec"), names)
    plt.close("all")


@pytest.mark.parametrize("package", sorted(SOURCES))
def test_docstring_examples_give_what_they_show(package):
    for path in sorted(SOURCES[package].glob("*.py")):
        if ">>>" in path.read_text("utf-8"):
            module = importlib.import_module(f"{package}.{path.stem}".removesuffix(".__init__"))
            assert doctest.testmod(module, optionflags=doctest.ELLIPSIS).failed == 0
    plt.close("all")
