"""How well, and how soon, planted or known groups are found, beside other tools."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from maps import leiden, louvain
from sklearn.metrics import adjusted_rand_score

import hierarchy_ppl as hp

COMMAND = (sys.executable, "-m", "hierarchy_ppl")
SEEDS = range(3)


def measure(command: Sequence[Any]) -> tuple[str, float, float]:
    """A command's output, CPU seconds and peak memory in GB."""
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout is not None
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{command} failed")
    unit = 1 if sys.platform == "darwin" else 1024
    return output, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * unit / 1e9


def graph_tool(python: str, world: hp.World, kind: str, seed: int = 0) -> dict[str, Any] | None:
    if subprocess.run([python, "-c", "import graph_tool"], capture_output=True).returncode:
        print("graph-tool is skipped: install it from conda-forge, and pass --graph-tool PYTHON.")
        return None
    with tempfile.TemporaryDirectory() as folder:
        np.save(edges := Path(folder, "edges.npy"), world.pairs)
        script = Path(__file__).with_name("graph_tool_baseline.py")
        return dict(json.loads(measure([python, script, edges, kind, seed])[0]))


def _attribute(world: hp.World, name: str) -> list[Any]:
    return [value for _, value in world.graph.nodes(data=name)]


def rooms() -> pd.DataFrame:
    """The whole command, from reading a CSV file to writing the report."""
    world = hp.load_world("rooms100000")
    with tempfile.TemporaryDirectory() as folder:
        edges = Path(folder, "edges.csv")
        pd.DataFrame(world.edges, columns=["source", "target"]).to_csv(edges, index=False)
        options = "--chains", 2, "--warmup", 30, "--draws", 30, "--json", "--out", folder
        output, seconds, memory = measure([*COMMAND, "infer", edges, *options])
    partition = json.loads(output)["partition"]
    score = adjusted_rand_score(_attribute(world, "community"), [*map(partition.get, world.names)])
    return pd.DataFrame([{"ARI": score, "CPU s": seconds, "peak GB": memory}])


def race(python: str) -> pd.DataFrame:
    """From a graph of 10,000 states in memory to a partition, with the libraries loaded."""
    world, rows = hp.load_world("rooms10000"), []
    truth = _attribute(world, "community")
    hp.infer(hp.load_world("rooms2000"), chains=2, warmup=10, draws=4).point_estimate()
    for seed in SEEDS:
        for warmup, draws in ((10, 4), (30, 30)):
            began = time.process_time()
            posterior = hp.infer(world, chains=2, warmup=warmup, draws=draws, seed=seed)
            labels = list(posterior.point_estimate().partition.values())
            seconds = time.process_time() - began
            rows.append((f"infer, {warmup} + {draws}", adjusted_rand_score(truth, labels), seconds))
        if fit := graph_tool(python, world, "PPBlockState", seed):
            rows.append(("graph-tool", adjusted_rand_score(truth, fit["labels"]), fit["seconds"]))
    table = pd.DataFrame(rows, columns=["tool", "ARI", "seconds"])
    return table.groupby("tool", as_index=False).agg({"ARI": "min", "seconds": "median"})


def football(python: str, path: Path) -> pd.DataFrame:
    world = hp.load_world(path)
    found = {"infer": list(hp.infer(world).point_estimate().partition.values())}
    for tool, find in (("Louvain", louvain), ("Leiden", leiden)):
        found[tool] = list(find(world, 0).partition.values())
    for kind in ("PPBlockState", "BlockState"):
        if fit := graph_tool(python, world, kind):
            found[f"graph-tool {kind}"] = fit["labels"]
    truth = _attribute(world, "value")
    rows = [(tool, len(set(x)), adjusted_rand_score(truth, x)) for tool, x in found.items()]
    return pd.DataFrame(rows, columns=["tool", "clusters", "ARI"])


def evidence(source: str | Path) -> pd.DataFrame:
    rows = []
    for seed in (0, 1):
        began = time.process_time()
        run = hp.infer(hp.load_world(source), seed=seed, evidence=True)
        rows.append(
            (seed, f"{run.log_evidence:.2f}", run.log_evidence_error, time.process_time() - began)
        )
    return pd.DataFrame(rows, columns=["seed", "log evidence", "standard error", "CPU seconds"])
