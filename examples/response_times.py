"""Do people take longer when hierarchical planning has more to do?

It regresses the log time of a trial's first key press on the planner's work, the cluster
boundaries ahead, the distance to the goal and practice, with an intercept for each participant.
The first two are expectations under the posterior given that participant's earlier trials.
"""

import argparse

import jax
import numpy as np
import numpyro
import numpyro.distributions as dist
import pandas as pd
from numpyro.infer import MCMC, NUTS

import hierarchy_ppl as hp
from hierarchy_ppl.fitting import regressors
from hierarchy_ppl.readers import read_trials

PREDICTORS = ["planning_cost", "boundaries_ahead", "distance", "log_trial"]
FASTEST_MS, SLOWEST_MS = 100, 20_000


def add_predictors(trials: pd.DataFrame, world: hp.World) -> pd.DataFrame:
    """The trials that have somewhere to go, with a column for each predictor."""
    table = regressors(trials, world)
    table["log_trial"] = np.log(table.groupby("participant").cumcount() + 1)
    return table[table["distance"] > 0]


def model(predictors: np.ndarray, people: np.ndarray, log_seconds: np.ndarray) -> None:
    slopes = numpyro.sample("slopes", dist.Normal(0.0, 1.0).expand([len(PREDICTORS)]).to_event())
    typical = numpyro.sample("typical", dist.Normal(0.0, 2.0))
    spread = numpyro.sample("spread", dist.HalfNormal(1.0))
    noise = numpyro.sample("noise", dist.HalfNormal(1.0))
    with numpyro.plate("participants", int(people.max()) + 1):
        intercepts = numpyro.sample("intercepts", dist.Normal(typical, spread))
    # Heavy tails, for the trials on which someone looked away.
    expected = intercepts[people] + predictors @ slopes
    numpyro.sample("times", dist.StudentT(5.0, expected, noise), obs=log_seconds)


def regress(trials: pd.DataFrame, draws: int = 1_000) -> pd.DataFrame:
    """The change in log time for one unit of each predictor, with its 90% interval."""
    kept = trials[trials["rt_first_ms"].between(FASTEST_MS, SLOWEST_MS)]
    predictors = (kept[PREDICTORS] - kept[PREDICTORS].mean()).to_numpy()
    people, log_seconds = pd.factorize(kept["participant"])[0], np.log(kept["rt_first_ms"] / 1000)
    kernel = NUTS(model, dense_mass=[("slopes",)])
    mcmc = MCMC(
        kernel,
        num_warmup=draws // 2,
        num_samples=draws,
        num_chains=2,
        chain_method="vectorized",
        progress_bar=False,
    )
    mcmc.run(jax.random.key(0), predictors, people, log_seconds.to_numpy())
    slopes = np.asarray(mcmc.get_samples(group_by_chain=True)["slopes"])
    low, high = np.quantile(slopes, [0.05, 0.95], axis=(0, 1))
    columns = {"mean": slopes.mean(axis=(0, 1)), "low": low, "high": high}
    return pd.DataFrame(
        columns | {"r_hat": numpyro.diagnostics.split_gelman_rubin(slopes)}, PREDICTORS
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trials", help="a table of trials with the column rt_first_ms")
    parser.add_argument("--world", default="subway10")
    arguments = parser.parse_args()
    world = hp.load_world(arguments.world)
    trials, _ = read_trials(arguments.trials, world)
    if "rt_first_ms" not in trials:
        parser.error("the trials have no column rt_first_ms")
    print(regress(add_predictors(trials, world)).round(3))


if __name__ == "__main__":
    main()
