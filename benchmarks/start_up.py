"""What a user waits for: whole commands in new processes, with empty caches and with full ones."""

import os
import re
import resource
import subprocess
import tempfile
from pathlib import Path

import pandas as pd
from released import pythons


def _timed(python: str, line: str, folder: str) -> tuple[float, str]:
    """CPU seconds and the output. Numba's cache is in `folder`, and JAX has none, as by default."""
    kept = {key: x for key, x in os.environ.items() if not key.startswith(("NUMBA", "JAX", "XLA"))}
    words = ["-c", line] if line.startswith("import") else ["-m", "hierarchy_ppl", *line.split()]
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    variables = kept | {"NUMBA_CACHE_DIR": folder}
    output = subprocess.check_output([python, *words], cwd=folder, env=variables, text=True)
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before, output


def commands(released: str | None, turns: int = 2) -> pd.DataFrame:
    """The releases take turns at each command. Once it has compiled, the quickest turn counts."""
    rows = []
    with tempfile.TemporaryDirectory() as now, tempfile.TemporaryDirectory() as old:

        def run(line: str, caches: str) -> None:
            for (name, python), folder in zip(pythons(released).items(), (now, old), strict=False):
                rows.append((line, caches, name, _timed(python, line, folder)[0]))

        run("infer schapiro", "empty")
        run("infer schapiro --out saved", "full")
        run("plan saved 1 9", "empty")
        for _ in range(turns):
            for line in ("import numpyro, arviz", "infer schapiro", "plan saved 1 9", "--help"):
                run(line, "full")
    table = pd.DataFrame(rows, columns=["command", "caches", "release", "seconds"])
    return table.pivot_table("seconds", ["command", "caches"], "release", "min").reset_index()


def fit_of_habits(released: str | None, trials: Path) -> pd.DataFrame:
    """`habit` and `habit_tomov` on Exp 1 of Tomov et al. (2020), with each model's least ESS."""
    line = "fit exp1.csv --world subway10 --model habit --model habit_tomov --processes 1"
    rows = []
    for name, python in pythons(released).items():
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "exp1.csv").write_bytes(trials.read_bytes())
            for caches in ("empty", "full"):
                seconds, output = _timed(python, line, folder)
                sizes = " and ".join(re.findall(r"ESS at least ([\d,]*\d)", output))
                rows.append((name, caches, seconds, sizes))
    return pd.DataFrame(rows, columns=["release", "caches", "CPU s", "least ESS"])
