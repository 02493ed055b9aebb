import contextlib
import gc
import os
from pathlib import Path

import matplotlib
import pytest
from hypothesis import settings

gc.set_threshold(50_000)  # tracing and compiling make many long-lived objects
matplotlib.use("Agg")
settings.register_profile("quick", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("quick")

_BESIDE_THE_CHECKOUT = Path(__file__).resolve().parents[2] / "shared" / "data"
REFERENCE_DATA = Path(os.environ.get("HIERARCHY_PPL_DATA", _BESIDE_THE_CHECKOUT))


@pytest.fixture(scope="session")
def reference_data():
    """Other people's data, which is not ours to distribute."""
    if not REFERENCE_DATA.is_dir():
        pytest.skip("the reference data is not on this machine")
    return REFERENCE_DATA


@pytest.fixture
def largest_file():
    """As `ulimit -f` does, in bytes. To a writer this is much like a full disk."""
    resource = pytest.importorskip("resource")

    @contextlib.contextmanager
    def limited(size):
        before = resource.getrlimit(resource.RLIMIT_FSIZE)
        resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
        try:
            yield
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, before)

    return limited
