"""CPU time for each effective draw of a fit, beside NumPyro's plain NUTS on the same model.

The data are simulated, on the design of Experiment 1. Compiling is left out.
"""

import argparse
import time
import warnings
from collections.abc import Callable
from functools import partial
from unittest import mock

import jax
import numpy as np
import pandas as pd
from fit_scaling import SCHEDULE, WORLD
from numpyro.handlers import reparam
from numpyro.infer import MCMC, NUTS
from numpyro.infer.reparam import LocScaleReparam

from hierarchy_ppl.fitting import FitWarning, fit, simulate
from hierarchy_ppl.fitting.likelihood.population import model
from hierarchy_ppl.fitting.likelihood.surfaces import Surface
from hierarchy_ppl.fitting.sampling.estimation import Estimation
from hierarchy_ppl.fitting.sampling.rounds import WARMUP, Effort
from hierarchy_ppl.posterior.arviz_versions import bulk_ess, rank_rhat

CHAINS, DRAWS = 4, 500
# From a seed to the group's means and spreads, as (chain, draw, value).
Sampler = Callable[[int], np.ndarray]


def estimation_of(trials: pd.DataFrame, pooling: str) -> Estimation:
    """That of a short fit, which also compiles."""
    with mock.patch.object(
        Estimation, "sample", autospec=True, side_effect=Estimation.sample
    ) as sample:
        fit(trials, WORLD, models="tomov", pooling=pooling, draws=50, held_out=False, checks=False)
    return sample.call_args.args[0]


def ours(estimation: Estimation, seed: int) -> np.ndarray:
    """With the making of the spline, the starts and the diagnostics."""
    estimation.sample(Effort(CHAINS, WARMUP, DRAWS, lambda _: None), np.random.default_rng(seed))
    draws = estimation.run.draws
    return np.concatenate([draws.means[:, :, 0], draws.spreads], axis=-1)


def plain(estimation: Estimation, surface: Surface, is_centred: bool) -> Sampler:
    population = estimation.population._replace(surface=jax.device_put(surface))
    population = jax.device_put(population)
    forms = {} if is_centred else {"deviations": LocScaleReparam(0)}

    def chain(key: jax.Array) -> jax.Array:
        kernel = NUTS(reparam(partial(model, estimation.layout, population), forms))
        mcmc = MCMC(kernel, num_warmup=WARMUP, num_samples=DRAWS, progress_bar=False)
        mcmc.run(key)
        drawn = mcmc.get_samples()
        return jax.numpy.hstack([drawn["means"][:, 0], drawn.get("spreads", np.empty((DRAWS, 0)))])

    compiled = jax.jit(chain).lower(jax.random.key(0)).compile()
    return lambda seed: np.stack(
        [compiled(key) for key in jax.random.split(jax.random.key(seed), CHAINS)]
    )


def measure(name: str, sampler: Sampler, seeds: int) -> None:
    rows = []
    for seed in range(seeds):
        before = time.process_time()
        values = np.moveaxis(sampler(seed), -1, 0)
        seconds = time.process_time() - before
        rows.append((seconds, min(map(bulk_ess, values)), max(map(rank_rhat, values))))
    seconds, size, _ = np.mean(rows, axis=0)
    print(
        f"{name}: {seconds:.2f} s, ESS {size:,.0f}, {1000 * seconds / size:.2f} ms for each; "
        f"R-hat up to {np.max(rows, axis=0)[2]:.3f}",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--participants", type=int, default=30)
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", FitWarning)
    trials = simulate(WORLD, SCHEDULE, arguments.participants, epsilon_sd=0.8, seed=0)
    for pooling in ("pooled", "partial"):
        estimation = estimation_of(trials, pooling)
        with jax.enable_x64():
            measure(f"{pooling}, fit", partial(ours, estimation), arguments.seeds)
            spline, direct = estimation.population.surface, estimation.direct
            for is_centred in (False, True) if pooling == "partial" else (False,):
                name = f"{pooling}, NumPyro on the spline{', centred' * is_centred}"
                measure(name, plain(estimation, spline, is_centred), arguments.seeds)
            measure(f"{pooling}, NumPyro on the trials", plain(estimation, direct, False), 1)


if __name__ == "__main__":
    main()
