import contextlib
import gc
import os
import signal
from pathlib import Path

import matplotlib
import pytest
from hypothesis import settings

gc.set_threshold(50_000)  # tracing and compiling make many long-lived objects
matplotlib.use("Agg")
settings.register_profile("quick", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("quick")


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
