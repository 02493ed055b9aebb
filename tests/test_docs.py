"""Every example in the manual and in the docstrings runs, and the guides stay short."""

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
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
GUIDES = [page for page in PAGES if page.parent.name in ("tutorials", "how-to")]


def name_of(page):
    return page.relative_to(ROOT).as_posix()


def python_blocks(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)


def test_the_wheel_lists_every_package():
    assert sorted(SOURCES) == SETUP["packages"]


def test_no_guide_passes_1200_words():
    lengths = {name_of(page): len(page.read_text("utf-8").split()) for page in GUIDES}
    assert lengths and {name: words for name, words in lengths.items() if words > 1200} == {}


@pytest.mark.parametrize("name", ["README.md", "CONTRIBUTING.md"])
def test_links_lead_somewhere(name):
    """Sphinx checks the manual's own links, but does not read these pages."""
    for path, anchor in re.findall(
        r"\]\((?!http)([^)#]+)#?([^)]*)\)", (ROOT / name).read_text("utf-8")
    ):
        assert (ROOT / path).exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", (ROOT / path).read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


@pytest.mark.slow
@pytest.mark.parametrize("page", [*filter(python_blocks, PAGES)], ids=name_of)
def test_a_pages_examples_run_in_order(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "example"}
    for number, block in enumerate(python_blocks(page), start=1):
        exec(compile(block, f"{name_of(page)}, example {number}", "exec"), names)
    plt.close("all")


@pytest.mark.slow
@pytest.mark.parametrize("package", sorted(SOURCES))
def test_docstring_examples_give_what_they_show(package):
    for path in sorted(SOURCES[package].glob("*.py")):
        if ">>>" in path.read_text("utf-8"):
            module = importlib.import_module(f"{package}.{path.stem}".removesuffix(".__init__"))
            assert doctest.testmod(module, optionflags=doctest.ELLIPSIS).failed == 0
    plt.close("all")
