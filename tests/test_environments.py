"""Read-only installs, full disks and forked processes."""

import _thread
import multiprocessing
import os
import runpy
import subprocess
import sys

import jax
import pytest

import hierarchy_ppl as hp
from hierarchy_ppl import compiled
from hierarchy_ppl.inference.mcmc.threads import on_all_cores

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


@pytest.mark.slow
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


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="other systems do not fork by default")
@pytest.mark.parametrize(
    ("parent", "expected"),
    [
        ("import hierarchy_ppl.forks; jax.numpy.ones(2).sum()", "refused"),
        ("jax.numpy.ones(2).sum()", "refused"),
        ("import hierarchy_ppl.forks", "2.0"),
    ],
)
def test_a_fork_is_refused_if_the_parent_has_used_jax(parent, expected):
    program = f"""
import multiprocessing, jax
{parent}

def child():
    import hierarchy_ppl as hp
    from hierarchy_ppl.forks import refuse_if_forked
    try:
        refuse_if_forked()
        return float(jax.numpy.ones(2).sum())
    except hp.InputError:
        return "refused"

with multiprocessing.get_context("fork").Pool(1) as pool:
    print(pool.apply_async(child).get(timeout=60))
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.stdout.strip() == expected, done.stderr


@pytest.mark.skipif(sys.platform != "linux", reason="other systems do not fork by default")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_infer_in_a_forked_pool_is_refused_and_does_not_hang():
    world = hp.load_world("hourglass")
    jax.numpy.ones(2).sum()
    with (
        multiprocessing.get_context("fork").Pool(1) as pool,
        pytest.raises(hp.InputError, match="spawn"),
    ):
        pool.apply_async(hp.infer, [world]).get(timeout=60)


def test_ctrl_c_stops_threads_where_it_does_not_end_a_wait(interruptible):
    """`interrupt_main` wakes no thread that waits for a lock, just as Ctrl-C on Windows."""
    was_stopped = []

    def work(_, stop):
        stop.wait(0.2)  # so that the caller is waiting
        _thread.interrupt_main()
        was_stopped.append(stop.wait(30))

    with pytest.raises(KeyboardInterrupt):
        on_all_cores(work, 1)
    assert was_stopped == [True]
