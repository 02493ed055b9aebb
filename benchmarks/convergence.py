"""Default runs with two seeds: the verdicts, and how far the two answers are apart."""

import time
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd

import hierarchy_ppl as hp

_BATCHES = 5  # in a chain


def two_seeds(sources: Iterable[str | Path]) -> pd.DataFrame:
    rows = []
    for source in sources:
        world, began = hp.load_world(source), time.perf_counter()
        runs = [hp.infer(world, method="mcmc", seed=seed) for seed in (0, 1)]
        seconds = (time.perf_counter() - began) / 2
        means, variances = zip(*map(_boundaries, runs), strict=True)
        gaps = np.abs(np.subtract(*means))
        checks = [run.diagnostics for run in runs]
        rows.append(
            {
                "world": Path(source).stem,
                "converged": sum(check.converged for check in checks),
                "max R-hat": max(check.max_rhat for check in checks),
                "min ESS": min(check.min_ess for check in checks),
                "largest gap": gaps.max(),
                "in standard errors": np.max(gaps / np.sqrt(sum(variances))),
                "seconds": seconds,
            }
        )
    return pd.DataFrame(rows)


def evidence(source: str | Path) -> pd.DataFrame:
    rows = []
    for seed in (0, 1):
        began = time.process_time()
        run = hp.infer(hp.load_world(source), seed=seed, evidence=True)
        rows.append(
            (seed, f"{run.log_evidence:.2f}", run.log_evidence_error, time.process_time() - began)
        )
    return pd.DataFrame(rows, columns=["seed", "log evidence", "standard error", "CPU seconds"])


def _boundaries(posterior: hp.Posterior) -> tuple[np.ndarray, np.ndarray]:
    """Each edge's boundary probability, and its Monte Carlo variance from batch means."""
    cluster, (first, second) = posterior.samples["cluster"], posterior.world.pairs.T
    is_cut = cluster[..., first] != cluster[..., second]
    batches = is_cut.reshape(len(cluster) * _BATCHES, -1, len(first)).mean(axis=1)
    # An event too rare to be seen has no spread.
    unseen = (2 / is_cut[..., 0].size) ** 2
    return batches.mean(axis=0), batches.var(axis=0, ddof=1) / len(batches) + unseen
