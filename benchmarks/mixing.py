"""Effective draws per second, and time to the right answer, on the study graphs."""

from functools import cache
from typing import Any

import contenders
import numpy as np
import pandas as pd
from contenders import Contender
from numpy.typing import NDArray

import hierarchy_ppl as hp
from hierarchy_ppl.posterior.arviz_versions import bulk_ess

# Each with a number of draws that takes it some seconds.
FIELD: dict[str, tuple[Contender, int]] = {
    "infer": (contenders.infer, 10_000),
    "single-state Gibbs": (contenders.single_state_gibbs, 20_000),
    "the paper's algorithm": (contenders.paper, 40_000),
    "DiscreteHMCGibbs": (contenders.discrete_hmc_gibbs, 1_000),
    "MixedHMC": (contenders.mixed_hmc, 1_000),
}
TOLERANCE, PATIENCE_SECONDS, SEEDS = 0.02, 4.0, 5
_world = cache(hp.load_world)  # so that the two tables share the stock kernels' compiled code


def trained_subway() -> hp.World:
    """subway10 with the 80 training tasks of Experiment 1."""
    rng = np.random.default_rng(0)
    random = [tuple(rng.choice(np.arange(1, 11), 2, replace=False).tolist()) for _ in range(20)]
    return hp.load_world("subway10").replace(tasks=[(1, 3, 20), (4, 6, 20), (10, 7, 20), *random])


def count_clusters(labels: NDArray[Any]) -> NDArray[Any]:
    return np.asarray(1 + np.count_nonzero(np.diff(np.sort(labels), axis=-1), axis=-1))


def coclustering_error(world: hp.World, labels: NDArray[Any]) -> float:
    found = (labels[..., None] == labels[..., None, :]).mean(axis=(0, 1))
    return float(np.abs(found - _truth(world)).max())


@cache
def _truth(world: hp.World) -> NDArray[Any]:
    return hp.infer(world, method="exact").coclustering().to_numpy()


def effective_draws() -> pd.DataFrame:
    """The worst bulk ESS of K and the co-clustering indicators, per CPU second."""
    rows = []
    for name in ("subway10", "schapiro"):
        world = _world(name)
        pairs = list(zip(*np.triu_indices(world.num_states, 1), strict=True))
        for sampler, (sample, draws) in FIELD.items():
            labels, seconds, compiling = sample(world, draws, 0)
            series = [count_clusters(labels), *(labels[..., a] == labels[..., b] for a, b in pairs)]
            ess = min(bulk_ess(values.astype(float)) for values in series)
            rows.append(
                (name, sampler, ess / seconds, coclustering_error(world, labels), compiling)
            )
    table = pd.DataFrame(rows, columns=["world", "sampler", "ESS/s", "error", "compile s"])
    stock = table[table["sampler"].isin(["DiscreteHMCGibbs", "MixedHMC"])]
    table["× better stock"] = table["ESS/s"] / table["world"].map(
        stock.groupby("world")["ESS/s"].max()
    )
    return table


def time_to_truth() -> pd.DataFrame:
    """CPU seconds of the shortest run, doubling, within 0.02 for every one of five seeds."""
    rows = []
    for name, world in (
        ("subway10, 80 tasks", trained_subway()),
        ("schapiro", _world("schapiro")),
    ):
        for sampler, (sample, _) in FIELD.items():
            draws = 16
            while True:
                error, seconds = 0.0, []
                for seed in range(SEEDS):
                    run = sample(world, draws, seed)
                    error = max(error, coclustering_error(world, run.labels))
                    seconds.append(run.seconds)
                    if error > TOLERANCE:
                        break
                if error <= TOLERANCE or 2 * np.mean(seconds) > PATIENCE_SECONDS:
                    break
                draws *= 2
            rows.append((name, sampler, error <= TOLERANCE, np.mean(seconds), draws, error))
    return pd.DataFrame(rows, columns=["world", "sampler", "reached", "seconds", "draws", "error"])


def hanoi() -> pd.DataFrame:
    """Crossings between nine triangles and three blocks. Gibbs runs long enough to cross too."""
    world, rows = hp.load_world("solway4"), []
    for sampler, draws in (("infer", 10_000), ("single-state Gibbs", 500_000)):
        labels, seconds, _ = FIELD[sampler][0](world, draws, 0)
        counts = labels.max(axis=2) + 1
        visits = (np.diff((counts <= 5).astype(int), axis=1) < 0).sum(axis=1)
        rate = bulk_ess(counts.astype(float)) / seconds
        rows.append((sampler, draws, visits.min(), np.mean(counts <= 5), rate))
    table = pd.DataFrame(
        rows, columns=["sampler", "draws", "fewest visits", "P(K ≤ 5)", "ESS(K)/s"]
    )
    table["× Gibbs"] = table["ESS(K)/s"] / table["ESS(K)/s"].iloc[-1]
    return table
