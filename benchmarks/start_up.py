"""What a user waits for: whole commands in new processes, with empty caches and with full ones."""

import os
import resource
import subprocess
import sys
import tempfile

import pandas as pd


def _cpu_seconds(python: str, line: str, folder: str) -> float:
    """Numba's cache is in `folder`, and JAX has none, as by default."""
    kept = {key: x for key, x in os.environ.items() if not key.startswith(("NUMBA", "JAX", "XLA"))}
    words = ["-c", line] if line.startswith("import") else ["-m", "hierarchy_ppl", *line.split()]
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    variables = kept | {"NUMBA_CACHE_DIR": folder}
    subprocess.run([python, *words], cwd=folder, env=variables, capture_output=True, check=True)
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def commands(released: str | None, turns: int = 2) -> pd.DataFrame:
    """The releases take turns at each command. Once it has compiled, the quickest turn counts."""
    pythons = {"now": sys.executable} | ({"released": released} if released else {})
    rows = []
    with tempfile.TemporaryDirectory() as now, tempfile.TemporaryDirectory() as old:

        def run(line: str, caches: str) -> None:
            for (name, python), folder in zip(pythons.items(), (now, old), strict=False):
                rows.append((line, caches, name, _cpu_seconds(python, line, folder)))

        run("infer schapiro", "empty")
        run("infer schapiro --out saved", "full")
        run("plan saved 1 9", "empty")
        for _ in range(turns):
            for line in ("import numpyro, arviz", "infer schapiro", "plan saved 1 9", "--help"):
                run(line, "full")
    table = pd.DataFrame(rows, columns=["command", "caches", "release", "seconds"])
    return table.pivot_table("seconds", ["command", "caches"], "release", "min").reset_index()
