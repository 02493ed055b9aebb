"""Time `predict` beyond rings, beside an earlier release, and compare their answers."""

import argparse
import time
from pathlib import Path
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd
from released import side_by_side
from scipy.special import softmax

import hierarchy_ppl as hp
from hierarchy_ppl.fitting import predict

SIDE, TASKS, PEOPLE, SOCIAL_TRIALS = 5, 20, 6, 30
COLUMNS = ["start", "goal"]


def timed(world: hp.World, people: list[pd.DataFrame]) -> dict[str, Any]:
    """Each person's CPU seconds and probabilities. The first also pays for setting up the world."""
    # This compiles. Another number of particles keeps the timed calls from reusing its tables.
    widest = people[0]["start"].map(world.graph.degree).idxmax()
    predict(world, people[0].loc[[widest] * len(people[0])], epsilon=1, particles=201)
    seconds, chances = [], []
    for tasks in people:
        began = time.process_time()
        chances += predict(world, tasks, epsilon=1)["probability"].tolist()
        seconds.append(time.process_time() - began)
    return {"seconds": seconds, "chances": chances}


def social(folder: str) -> dict[str, Any]:
    edges, trials = (pd.read_csv(Path(folder, f"{name}.csv")) for name in ("learned", "trials"))
    return timed(hp.World(nx.from_pandas_edgelist(edges)), [trials[COLUMNS][:SOCIAL_TRIALS]])


def grid_study() -> tuple[hp.World, list[pd.DataFrame]]:
    rng, graph = np.random.default_rng(0), nx.grid_2d_graph(SIDE, SIDE)
    people = [[rng.choice(SIDE**2, 2, replace=False) for _ in range(TASKS)] for _ in range(PEOPLE)]
    world = hp.World(nx.convert_node_labels_to_integers(graph))
    return world, [pd.DataFrame(tasks, columns=COLUMNS) for tasks in people]


def grid() -> dict[str, Any]:
    return timed(*grid_study())


def grid_truth() -> tuple[np.ndarray, float]:
    """From one long run of MCMC, weighted by the tasks, with its least effective size."""
    # Release 0.1.0, which imports this file too, lacks these.
    from hierarchy_ppl.inference.exact.trials import task_log_likelihoods_by_trial
    from hierarchy_ppl.inference.tracing.program import closed_target
    from hierarchy_ppl.planning.batch import first_step_table

    (world, people), chances, sizes = grid_study(), [], []
    drawn = hp.infer(world, method="mcmc", draws=5_000, thinning=4).samples["cluster"]
    labels, target = np.concatenate(drawn), closed_target("tomov", world, {})
    for tasks in (person.to_numpy() for person in people):
        weights = softmax(task_log_likelihoods_by_trial(target, labels, tasks)[:-1], axis=1)
        sizes.append(1 / np.sum(weights**2, axis=1))
        for task, shares in zip(tasks.tolist(), weights, strict=True):
            chances.append(shares @ first_step_table(world, labels, *task))
    return np.concatenate(chances), np.min(sizes)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--released", help="a Python that has an earlier release")
    parser.add_argument("--social", help="a folder with Son et al.'s learned.csv and trials.csv")
    arguments = parser.parse_args()
    if arguments.social:
        runs = side_by_side(arguments.released, social, arguments.social)
        for name, run in runs.items():
            gap = np.abs(np.subtract(run["chances"], runs["now"]["chances"])).max()
            print(f"social network, {name}: {run['seconds'][0]:.2f} s, largest gap {gap:.0e}")
    runs, (truth, size) = side_by_side(arguments.released, grid), grid_truth()
    print(f"grid: the reference has at least {size:,.0f} effective draws")
    for name, run in runs.items():
        first, *others = run["seconds"]
        error = np.sqrt(np.mean((run["chances"] - truth) ** 2))
        print(
            f"grid, {name}: {first:.2f} s for the first person and {np.mean(others):.2f} s for "
            f"each further one, root mean square error {error:.4f}"
        )


if __name__ == "__main__":
    main()
