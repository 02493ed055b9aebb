"""Commands that need no model do not wait for JAX, and a world is a pytree all the same."""

import subprocess
import sys

import pytest

import hierarchy_ppl as hp

PROGRAM = """
import sys
from hierarchy_ppl.cli.main import main

for line in ("plan . 1 4", "screen trials.csv --world subway10", "optimal solway1"):
    assert main(line.split()) == 0
    assert "jax" not in sys.modules, line

import importlib.util
import hierarchy_ppl as hp

world = hp.load_world("subway10")
assert importlib.util.find_spec("jax")  # as xarray does, with no import
import jax

assert jax.tree.map(lambda array: 2 * array, world).pairs.max() == 18
"""


@pytest.mark.slow
def test_plan_screen_and_optimal_never_load_jax(tmp_path):
    hp.infer(hp.load_world("subway10"), method="exact", draws=10).save(tmp_path / "posterior.nc")
    (tmp_path / "trials.csv").write_text("participant,goal,path\na,3,1 2 3\n")
    done = subprocess.run([sys.executable, "-c", PROGRAM], cwd=tmp_path, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
