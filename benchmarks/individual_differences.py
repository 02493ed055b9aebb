"""How often 90% intervals cover a share of planners, a slope on age, and a paired contrast.

People are made with plain NumPy. Each chooses between two ways round a ring, 60 times. A planner
takes the short way unless they lapse, and the others guess.
"""

import argparse
import warnings

import networkx as nx
import numpy as np
import pandas as pd
from scipy.special import expit

from hierarchy_ppl import World
from hierarchy_ppl.fitting import FitWarning, fit

RING, PEOPLE, TRIALS = World(nx.cycle_graph(5)), 40, 60
TRUTH = {"share": 0.3, "epsilon:age": 0.03, "epsilon:half[second]": 0.5}
IS_SECOND = np.arange(TRIALS) >= TRIALS // 2


def trials_with(epsilons: np.ndarray, rng: np.random.Generator) -> pd.DataFrame:
    hits = rng.random((PEOPLE, TRIALS)) < (1 + epsilons) / 2
    table = pd.DataFrame({"participant": np.repeat(range(PEOPLE), TRIALS), "start": 0, "goal": 1})
    halves = np.tile(np.where(IS_SECOND, "second", "first"), PEOPLE)
    return table.assign(path=[(0, 1) if hit else (0, 4) for hit in hits.ravel()], half=halves)


def estimates(seed: int) -> pd.DataFrame:
    rng, given = np.random.default_rng(seed), {"checks": False, "held_out": False, "seed": seed}
    own, ages = rng.normal(0.5, 0.7, (PEOPLE, 1)), rng.integers(18, 70, (PEOPLE, 1))
    plans = rng.random((PEOPLE, 1)) < TRUTH["share"]
    mixed = fit(trials_with(plans * expit(own), rng), RING, models=["flat", "chance"], **given)
    share = mixed.prevalence().loc["flat"].rename({"frequency": "mean"})
    logits = own + TRUTH["epsilon:age"] * (ages - 44) + TRUTH["epsilon:half[second]"] * IS_SECOND
    given["participants"] = pd.DataFrame({"participant": range(PEOPLE), "age": ages[:, 0]})
    trials = trials_with(expit(logits), rng)
    model = fit(trials, RING, models="flat", formulas="epsilon ~ age + half", **given)["flat"]
    table = pd.concat([share.to_frame("share").T, model.effects])
    return table.assign(converged=[not mixed.kinds.doubt, model.converged, model.converged])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--datasets", type=int, default=40)
    warnings.simplefilter("ignore", FitWarning)
    table = pd.concat(map(estimates, range(parser.parse_args().datasets)))
    table["truth"] = table.index.map(TRUTH)
    table["covered"] = table["truth"].between(table["low"], table["high"])
    table["width"] = table["high"] - table["low"]
    print(
        table.groupby(level=0)[["truth", "mean", "width", "covered", "converged"]].mean().round(3)
    )


if __name__ == "__main__":
    main()
