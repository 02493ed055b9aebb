"""Read-only installs, full disks and forked processes."""

import multiprocessing
import os
import runpy
import subprocess
import sys

import pytest

import hierarchy_ppl as hp
from hierarchy_ppl import compiled

DOUBLING = """
from hierarchy_ppl.compiled import compiled

@compiled
def double(x):
    return 2 * x
"""


@pytest.fixture
def module(tmp_path, monkeypatch):
    monkeypatch.setattr("numba.config.CACHE_DIR", "")
    compiled._warn_of_no_cache.cache_clear()
    (tmp_path / "doubling.py").write_text(DOUBLING)
    return tmp_path / "doubling.py"


def test_compiled_code_runs_on_a_full_disk(module, largest_file):
    double = runpy.run_path(str(module))["double"]
    with largest_file(2_000), pytest.warns(RuntimeWarning, match="NUMBA_CACHE_DIR"):
        assert double(2) == 4


@pytest.mark.skipif(sys.platform != "linux", reason="other systems keep caches elsewhere")
def test_numba_and_arviz_run_with_no_folder_to_write_to(module):
    (module.parent / "__pycache__").touch()  # a file in the way stops even root
    homeless = os.environ | {"HOME": str(module), "NUMBA_CACHE_DIR": ""}
    homeless.pop("XDG_CACHE_HOME", None)
    program = """
import doubling, numpy
from hierarchy_ppl.posterior.arviz_versions import bulk_ess
print(doubling.double(2), bulk_ess(numpy.random.default_rng(0).random((4, 100))) > 100)
"""
    command = [sys.executable, "-c", program]
    done = subprocess.run(command, env=homeless, cwd=module.parent, capture_output=True, text=True)
    assert done.stdout == "4 True\n" and done.stderr.count("Set NUMBA_CACHE_DIR") == 1, done.stderr


@pytest.mark.skipif(sys.platform != "linux", reason="other systems do not fork by default")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_pool_is_refused_and_does_not_hang():
    world = hp.load_world("hourglass")
    hp.infer(world)
    with (
        multiprocessing.get_context("fork").Pool(1) as pool,
        pytest.raises(hp.InputError, match="spawn"),
    ):
        pool.apply_async(hp.infer, [world]).get(timeout=60)
