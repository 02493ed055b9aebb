"""The cost of a run on graphs of awkward shapes and sizes, and how soon it can be interrupted."""

import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd
from released import side_by_side

import hierarchy_ppl as hp

SHAPES = {
    "path": nx.path_graph,
    "star": lambda size: nx.star_graph(size - 1),
    "hubs": lambda size: nx.barabasi_albert_graph(size, 1, seed=0),
    "sparse": lambda size: nx.fast_gnp_random_graph(size, 10 / size, seed=0),
    "dense": lambda size: nx.fast_gnp_random_graph(size, 100 / size, seed=0),
}
CASES = {1_000: [*SHAPES], 3_000: ["path", "star", "hubs"], 30_000: ["path", "star"]}


def _timed(world: hp.World, **settings: Any) -> tuple[hp.Posterior, float]:
    began = time.process_time()
    posterior = hp.infer(world, method="mcmc", **settings)
    return posterior, time.process_time() - began


def _start_up() -> None:
    hp.infer(hp.load_world("subway10"), method="mcmc")


def shape_seconds(size: int) -> dict[str, float]:
    _start_up()
    worlds = {shape: hp.World(SHAPES[shape](size)) for shape in CASES[size]}
    return {name: _timed(x, chains=2, warmup=200, draws=200)[1] for name, x in worlds.items()}


def sweep_costs(released: str | None) -> pd.DataFrame:
    """CPU seconds of 2 chains of 200 + 200 sweeps. An earlier release skips the largest size."""
    tables = {}
    for size, other in zip(CASES, (released, released, None), strict=True):
        table = pd.DataFrame(side_by_side(other, shape_seconds, size))
        tables[size] = table.assign(**{"× path": table["now"] / table["now"]["path"]})
    return pd.concat(tables, names=["states", "graph"]).reset_index()


def sampling_seconds(states: int) -> float:
    _start_up()
    world = hp.load_world(f"rooms{states}")
    runs = [hp.infer(world, chains=1, warmup=30, draws=30, seed=seed) for seed in range(2)]
    return min(run.seconds["sampling"] for run in runs)


def scaling(released: str | None) -> pd.DataFrame:
    table = pd.DataFrame({n: side_by_side(released, sampling_seconds, n) for n in (10**4, 10**5)})
    return table.assign(ratio=table[10**5] / table[10**4]).reset_index(names="version")


def default_runs(sources: list[str], seeds: int) -> dict[str, Any]:
    _start_up()
    found = {}
    for source in sources:
        runs = [_timed(hp.load_world(source), seed=seed) for seed in range(seeds)]
        found[source] = {
            "seconds": [seconds for _, seconds in runs],
            "converged": sum(run.diagnostics.converged for run, _ in runs),
            "cuts": np.mean([run.boundary_probabilities() for run, _ in runs], axis=0).tolist(),
        }
    return found


def time_to_verdict(
    released: str | None, sources: list[Any], seeds: int = 10, turns: int = 1
) -> pd.DataFrame:
    """Mean CPU seconds of a default run, and the largest gap in an edge's P(boundary).

    A machine's speed drifts, so the releases can take several `turns`, and the quickest counts.
    """
    names, rows = list(map(str, sources)), []
    taken = [side_by_side(released, default_runs, names, seeds) for _ in range(turns)]
    for source in names:
        runs = {name: version[source] for name, version in taken[0].items()}
        for name, run in runs.items():
            run["seconds"] = np.min([turn[name][source]["seconds"] for turn in taken], axis=0)
        row = {name: np.mean(run["seconds"]) for name, run in runs.items()}
        row["ratio"] = row["now"] / row.get("released", np.nan)
        row["converged"] = runs["now"]["converged"]
        row["gap"] = np.ptp([run["cuts"] for run in runs.values()], axis=0).max()
        row["by seed"] = [np.round(run["seconds"], 1).tolist() for run in runs.values()]
        rows.append({"world": Path(source).stem} | row)
    return pd.DataFrame(rows)


def interrupts(sources: list[Any], after_seconds: float = 20.0) -> pd.DataFrame:
    """From Ctrl-C to the command's end, and whether it left progress to resume from."""
    rows = []
    for source in sources:
        with tempfile.TemporaryDirectory() as folder:
            if source in SHAPES:
                path = Path(folder, "edges.txt")
                nx.write_edgelist(SHAPES[source](1_000), path, data=False)
            line = ["infer", path if source in SHAPES else source, "--thinning=20", "--out", folder]
            with subprocess.Popen([sys.executable, "-m", "hierarchy_ppl", *line]) as process:
                time.sleep(after_seconds)
                began = time.perf_counter()
                process.send_signal(signal.SIGINT)
            saves = len(list(Path(folder).rglob("*.npz")))
            rows.append((Path(source).stem, time.perf_counter() - began, saves))
    return pd.DataFrame(rows, columns=["world", "seconds", "saves"])
