"""Do people take longer when hierarchical planning has more to do?

It regresses the log time of a trial's first key press on the planner's work, the cluster
boundaries ahead, the distance to the goal and practice, with an intercept for each participant.
The first two are expectations under the posterior given that participant's earlier trials.
"""

import argparse
from functools import cache
from itertools import pairwise

import jax
import networkx as nx
import numpy as np
import numpyro
import numpyro.distributions as dist
import pandas as pd
from numpyro.infer import MCMC, NUTS

import hierarchy_ppl as hp
from hierarchy_ppl.inference import ParticleFilter
from hierarchy_ppl.planning import first_step
from hierarchy_ppl.readers import read_trials

PREDICTORS = ["planning_cost", "boundaries", "distance", "log_trial"]
PLANS = 8  # for each partition and task, to average over ties
FASTEST_MS, SLOWEST_MS = 100, 20_000


def add_predictors(trials: pd.DataFrame, world: hp.World, particles: int = 200) -> pd.DataFrame:
    """The trials that have a goal, with a column for each predictor."""

    @cache
    def work(labels: tuple[int, ...], start: object, goal: object) -> np.ndarray:
        hierarchy = hp.Hierarchy(world, labels)
        cluster, rows = hierarchy.partition, []
        for seed in range(PLANS):
            path = hp.plan(hierarchy, start, goal, seed=seed).path
            crossings = sum(cluster[here] != cluster[there] for here, there in pairwise(path))
            rows.append((first_step(hierarchy, start, goal, seed=seed).expanded, crossings))
        return np.mean(rows, axis=0)

    tasks, rows = trials[trials["goal"].notna() & (trials["goal"] != trials["start"])], {}
    for seed, (_, own) in enumerate(tasks.groupby("participant")):
        learner = ParticleFilter(world, particles=particles, seed=seed)
        for number, trial in enumerate(own.itertuples(), start=1):
            labels, weights = learner.partitions()
            expected = weights @ [
                work(tuple(row), trial.start, trial.goal) for row in labels.tolist()
            ]
            distance = nx.shortest_path_length(world.graph, trial.start, trial.goal)
            rows[trial.Index] = (*expected, distance, np.log(number))
            learner.observe_task(trial.start, trial.goal)
    return tasks.join(pd.DataFrame.from_dict(rows, orient="index", columns=PREDICTORS))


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
