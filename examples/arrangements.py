"""Does each person's inferred hierarchy predict how they later arranged the objects?

The fit saw their triads and presses, and never the arrangements (Pudhiyidath et al. 2022).
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.spatial.distance import pdist, squareform
from scipy.stats import zscore

from hierarchy_ppl.fitting import load_fit

_SHUFFLES = 10_000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("fit", type=Path, help="of any_partition, with inertia=1")
    parser.add_argument("arrangements", type=Path, help="a table of participant,state,row,column")
    arguments = parser.parse_args()
    model = load_fit(arguments.fit)["any_partition"]
    table = pd.read_csv(arguments.arrangements, dtype={"state": str}).dropna()
    places = table.set_index(["participant", "state"])[["row", "column"]]
    together, closeness = [], []
    for person in model.participants.index:
        shares = model.posterior_of(person).coclustering()
        together.append(squareform(shares.to_numpy(), checks=False))
        closeness.append(-zscore(pdist(places.loc[person].loc[shares.index.map(str)])))
    own, close = np.array(together), np.array(closeness)
    scores = pd.DataFrame(
        {"own": _correlations(own, close), "group": _correlations(_of_others(own), close)}
    )
    scores["own less group"] = scores["own"] - scores["group"]
    print("The correlation, over pairs of objects, of sharing a cluster with lying close:")
    print(scores.agg(["mean", "sem"]).round(3))
    print(f"Their own is better for {(scores['own less group'] > 0).sum()} of {len(own)} people.")

    unusual, rest = _beyond_group(own), _beyond_group(close)
    found, rng = _correlations(unusual, rest), np.random.default_rng(0)
    shuffled = [_correlations(rng.permutation(unusual), rest).mean() for _ in range(_SHUFFLES)]
    chance = (1 + np.sum(shuffled >= found.mean())) / (1 + _SHUFFLES)
    print(f"With the group's pattern taken out of both: {found.mean():.3f}, p = {chance:.4f}.")


def _of_others(rows: np.ndarray) -> np.ndarray:
    return (rows.sum(axis=0) - rows) / (len(rows) - 1)


def _beyond_group(rows: np.ndarray) -> np.ndarray:
    """Each row, less its regression on the mean of the others."""
    rows, others = zscore(rows, axis=1), zscore(_of_others(rows), axis=1)
    return rows - _correlations(rows, others)[:, None] * others


def _correlations(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.mean(zscore(first, axis=1) * zscore(second, axis=1), axis=1)


if __name__ == "__main__":
    main()
