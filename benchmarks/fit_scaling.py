"""The CPU time of `fit` against the number of participants, on the design of Experiment 1.

Each size is fitted twice, to different simulated people. The first fit includes compiling.
"""

import argparse
import time
import warnings

import numpy as np
import pandas as pd

from hierarchy_ppl import load_world
from hierarchy_ppl.fitting import FitWarning, fit, simulate
from hierarchy_ppl.studies import Schedule, Stage

WORLD = load_world("subway10")
TRAINING = Stage([(1, 3, 20), (4, 6, 20), (10, 7, 20)], random=20)
SCHEDULE = Schedule(TRAINING, Stage([(6, 1)], phase="test"))


def seconds_to_fit(participants: int, model: str, pooling: str, seed: int) -> tuple[float, bool]:
    # Another model makes the data, or fit would find the simulator's tables waiting for it.
    trials = simulate(
        WORLD, SCHEDULE, participants, model="tomov_adjacent", epsilon_sd=0.8, seed=seed
    )
    before = time.process_time()
    result = fit(trials, WORLD, models=model, pooling=pooling, seed=seed)
    return time.process_time() - before, result[model].converged


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--participants", type=int, nargs="+", default=[100, 300, 1_000])
    parser.add_argument("--model", default="tomov")
    parser.add_argument("--pooling", default="partial")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", FitWarning)
    seconds_to_fit(10, arguments.model, arguments.pooling, 0)  # plans on every partition, once
    rows = []
    for size in arguments.participants:
        (first, _), (second, converged) = (
            seconds_to_fit(size, arguments.model, arguments.pooling, seed)
            for seed in (2 * size, 2 * size + 1)
        )
        rows.append((size, first, second, 1000 * second / size, converged))
    names = ["participants", "first_s", "second_s", "ms_per_participant", "converged"]
    table = pd.DataFrame(rows, columns=names)
    print(table.round(1).to_string(index=False))
    if len(table) > 1:
        slope = np.polyfit(np.log(table["participants"]), np.log(table["second_s"]), 1)[0]
        print(f"Time grows as participants^{slope:.2f}")


if __name__ == "__main__":
    main()
