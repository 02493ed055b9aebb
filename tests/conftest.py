import contextlib
import gc
import os
import signal
import subprocess
import sys
from pathlib import Path

import matplotlib
import pytest
from hypothesis import settings

gc.set_threshold(50_000)  # tracing and compiling make many long-lived objects
matplotlib.use("Agg")
settings.register_profile("quick", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("quick")
# These halve XLA's compile times, which dominate.
QUICK_XLA = "--xla_cpu_use_fusion_emitters=false --xla_backend_optimization_level=0"


def pytest_configure(config):
    """Workers, and the commands that tests run, inherit these. JAX is not imported yet."""
    if "XLA_FLAGS" not in os.environ:  # a jaxlib that lacks a flag aborts
        line, flags = [sys.executable, "-c", "import jax; jax.devices()"], {"XLA_FLAGS": QUICK_XLA}
        is_refused = subprocess.run(line, env=os.environ | flags, capture_output=True).returncode
        os.environ["XLA_FLAGS"] = "" if is_refused else QUICK_XLA
    # All processes share what JAX compiles. The key holds the version and the flags. An entry that
    # is read while it is being written is only compiled again.
    shared = {
        "JAX_COMPILATION_CACHE_DIR": str(config.rootpath / "build" / "jax-cache"),
        "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0",
        "PYTHONWARNINGS": "ignore:Error reading persistent compilation cache",
        "OPENBLAS_NUM_THREADS": "1",  # the cores are all in use already
        "OMP_NUM_THREADS": "1",
    }
    os.environ.update(shared | dict(os.environ))


@pytest.fixture(scope="session")
def reference_data():
    """Other people's data, which is not ours to distribute."""
    if not (folder := os.environ.get("HIERARCHY_PPL_DATA")):
        pytest.skip("HIERARCHY_PPL_DATA does not name the reference data")
    assert Path(folder).is_dir(), f"HIERARCHY_PPL_DATA names {folder}, which is not a folder"
    return Path(folder).resolve()


@pytest.fixture
def rough_evidence(monkeypatch):
    """Twice the usual standard error, in a quarter of the time."""
    monkeypatch.setattr("hierarchy_ppl.inference.mcmc.evidence.WANTED_ERRORS", (0.05, 0.25))


@pytest.fixture
def interruptible():
    """A shell's background job, as the tests may be, starts with Ctrl-C ignored."""
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, inherited)


@pytest.fixture
def largest_file(monkeypatch):
    """As `ulimit -f` does, in bytes. To a writer this is much like a full disk."""
    resource = pytest.importorskip("resource")
    monkeypatch.setattr("sys.dont_write_bytecode", True)  # Python would keep a cut .pyc file

    @contextlib.contextmanager
    def limited(size):
        before = resource.getrlimit(resource.RLIMIT_FSIZE)
        resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
        try:
            yield
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, before)

    return limited
