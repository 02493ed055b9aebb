"""Which theory predicts where people would teleport to? An outside test on 30 eight-node graphs.

The data are from Correa, Ho, Callaway, Daw and Griffiths (2023), PLoS Comput Biol 19(6): e1011087.
The folder holds edges.csv (graph,u,v) and choices.csv (graph,probe,node,count).
"""

import argparse
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd

from hierarchy_ppl import World, infer
from hierarchy_ppl.learning.bridge_ends import pick_shares
from hierarchy_ppl.rivals import ChoiceFit, fit_subgoal_choices, load_theory

# Their beta and chi-squared. Their scores for tomov came from 40 simulated participants a graph.
PUBLISHED = {
    "betweenness": (0.58, 307.3),
    "rrtd_iddfs": (0.73, 155.7),
    "degree": (0.45, 116.0),
    "solway": (0.37, 114.3),
    "tomov": (0.41, 102.4),
    "rrtd_bfs": (1.45, 55.1),
    "rrtd_rw": (0.29, 39.9),
    "qcut": (0.04, 1.4),
}

DISCOVERY = ("tomov", "tomov_adjacent")

Questions = list[tuple[World, dict[int, int]]]


def read_questions(folder: Path) -> Questions:
    """Each graph, and how many people chose each of its states."""
    edges = pd.read_csv(folder / "edges.csv").groupby("graph")
    choices = pd.read_csv(folder / "choices.csv").query("probe == 'teleport'")
    return [
        (
            World(nx.from_pandas_edgelist(edges.get_group(graph), "u", "v")),
            rows.set_index("node")["count"].to_dict(),
        )
        for graph, rows in choices.groupby("graph")
    ]


def fit(model: str, questions: Questions, seed: int = 0) -> ChoiceFit:
    settings = {"method": "exact"} if model in DISCOVERY else {}
    return fit_subgoal_choices(
        (load_theory(model, world, seed=seed, **settings).subgoal_scores(), counts)
        for world, counts in questions
    )


def simulated_fits(questions: Questions, repeats: int, seed: int) -> np.ndarray:
    """Beta and chi-squared for tomov, each time with scores from 40 new simulated participants."""
    rng = np.random.default_rng(seed)
    scored: list[list] = [[] for _ in range(repeats)]
    for world, counts in questions:
        labels, weights = infer(world, method="exact").partitions()
        shares = np.array([pick_shares(world.pairs, row, 1, rng) for row in labels])
        for one_repeat in scored:
            people = rng.choice(shares, 40, p=weights)
            people[rng.random(40) > 0.6] = 1 / world.num_states
            scores = np.log(rng.multinomial(3, people).sum(axis=0) + 1)
            one_repeat.append((dict(zip(world.nodes, scores, strict=True)), counts))
    return np.array([fit_subgoal_choices(one_repeat)[:2] for one_repeat in scored])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds edges.csv and choices.csv")
    parser.add_argument("--model", action="append", help="a name or a file; may be repeated")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    try:
        questions = read_questions(arguments.folder)
    except OSError as error:
        parser.error(f"{error.filename}: {error.strerror}")
    models = arguments.model or [*PUBLISHED, "tomov_adjacent", "mcnamee_approx", "schapiro"]
    fits = {model: fit(model, questions, arguments.seed) for model in models}
    print(f"{'model':<16}{'beta':>8}{'chi2':>8}   published")
    for model in sorted(fits, key=lambda model: -fits[model].chi_squared):
        published = "{:.2f}, {:.1f}".format(*PUBLISHED[model]) if model in PUBLISHED else ""
        print(f"{model:<16}{fits[model].beta:>8.3f}{fits[model].chi_squared:>8.1f}   {published}")
    if "tomov" in models:
        noisy = simulated_fits(questions, 200, arguments.seed)
        (beta, chi2), (low, high) = noisy.mean(axis=0), np.percentile(noisy[:, 1], [2.5, 97.5])
        print(
            f"tomov from 40 simulated participants a graph, over 200 repeats: beta {beta:.2f}, "
            f"chi2 {chi2:.0f} (95% from {low:.0f} to {high:.0f})"
        )


if __name__ == "__main__":
    main()
