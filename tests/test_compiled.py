"""Numba's cache gives the code that the sources describe, and compiles no more than it must."""

import importlib
import sys
from collections import namedtuple

import numba
import numpy as np
import pytest

from hierarchy_ppl import compiled

SOURCES = {
    "top/caller.py": """
from hierarchy_ppl.compiled import compiled
from tiny.far import constants
from tiny.far.helper import scaled

@compiled
def answer(pair):
    return scaled(pair.first) + constants.OFFSETS[1]
""",
    "top/neighbour.py": "UNUSED = 1",
    "far/helper.py": """
from hierarchy_ppl.compiled import inner
from tiny.far.constants import FACTOR

@inner
def scaled(x, power=1):
    return FACTOR * x**power

def unused():
    return 1
""",
    "far/constants.py": "import numpy\nFACTOR = 10\nOFFSETS = numpy.array([0, 100])",
    "far/records.py": "import collections\nPair = collections.namedtuple('Pair', 'first second')",
}


@pytest.fixture
def package(tmp_path, monkeypatch):
    monkeypatch.setattr("numba.config.CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr("numba.config.CACHE_LOCATOR_CLASSES", "", raising=False)
    monkeypatch.setattr("sys.dont_write_bytecode", True)
    monkeypatch.syspath_prepend(tmp_path)
    for name, source in SOURCES.items():
        (tmp_path / "tiny" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "tiny" / name).write_text(source)
    return tmp_path / "tiny"


def run(after_import=lambda: None):
    """Import afresh, and return the answer and whether its code came from the cache."""
    try:
        answer = importlib.import_module("tiny.top.caller").answer
        pair = importlib.import_module("tiny.far.records").Pair(first=2, second=3)
        after_import()
        return answer(pair), bool(answer.stats.cache_hits)
    finally:
        for name in [name for name in sys.modules if name.partition(".")[0] == "tiny"]:
            del sys.modules[name]


def edit(path, old, new):
    path.write_text(path.read_text().replace(old, new))


@pytest.mark.parametrize(
    ("name", "old", "new", "expected"),
    [
        ("far/helper.py", "FACTOR * x", "FACTOR + x", (112, False)),
        ("far/helper.py", "power=1", "power=2", (140, False)),
        ("far/helper.py", "inner", "inlined", (120, False)),
        ("far/constants.py", "= 10", "= 20", (140, False)),
        ("far/constants.py", "100", "200", (220, False)),
        ("far/records.py", "first second", "second first", (120, False)),
        ("far/helper.py", "return 1", "return 2", (120, True)),
        ("top/neighbour.py", "1", "2", (120, True)),
    ],
)
def test_only_an_edit_that_the_code_reaches_compiles_it_again(package, name, old, new, expected):
    assert run() == (120, False)
    edit(package / name, old, new)
    assert run() == expected


def test_an_edit_during_a_run_does_not_file_old_code_as_new(package):
    assert run(lambda: edit(package / "far/constants.py", "= 10", "= 20")) == (120, False)
    assert run() == (140, False)


@pytest.mark.parametrize("suffix", ["nbc", "nbi"])
@pytest.mark.parametrize("bytes_left", [0, 40])
def test_a_damaged_file_is_compiled_again_and_kept(package, suffix, bytes_left):
    run()
    (path,) = package.parent.rglob(f"*.{suffix}")
    path.write_bytes(path.read_bytes()[:bytes_left])
    assert [run(), run()] == [(120, False), (120, True)]


Long = namedtuple("Long", "flag small counts pair scale table extra")


def test_a_long_tuple_is_read_in_place_and_optional_code_is_left_out():
    @compiled.optional
    def rare(long) -> float:
        return long.extra + 0.5  # this cannot be compiled for None

    @compiled.inner
    def total(long, times):
        long.counts[0] += 1
        return times * (long.flag + long.small + long.pair[1] * long.scale + long.table[1, 0])

    @numba.njit
    def both(long):
        return total(long, 1) + total(long, np.int32(2)), rare(long)

    long = Long(True, np.int16(2), np.zeros(1, np.int32), (0, 3), 0.5, np.eye(2)[::-1], None)
    assert both(long) == (16.5, 0.0) and both(long._replace(extra=1)) == (16.5, 1.5)
    assert long.counts[0] == 4


def test_a_terminal_is_told_of_compiling(package, monkeypatch, capsys):
    monkeypatch.setattr(compiled, "_SECONDS_UNANNOUNCED", 0.0)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    run()
    assert "compiling answer" in capsys.readouterr().err
