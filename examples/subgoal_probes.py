"""Score theories on all three questions of Correa et al. (2023), holding out one graph at a time.

The folder holds edges.csv (graph,u,v), choices.csv (graph,probe,node,count) and tasks.csv
(graph,phase,start,goal). Two of the questions were about a task, but their counts are summed over
tasks. So a state's probability is averaged over the graph's tasks, which `fit` does not do.
On the explicit question, naming the goal meant "no subgoal", and that answer has its own intercept.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.optimize import minimize
from scipy.special import softmax

from hierarchy_ppl.models.choice.combined import SCORES
from hierarchy_ppl.readers import load_worlds
from hierarchy_ppl.rivals import load_theory

# The ends of a task that could not be named.
PROBES = {"teleport": [], "implicit": ["start", "goal"], "explicit": ["start"]}


def is_among(ends: list[pd.DataFrame], states: list[str]) -> np.ndarray:
    """With axes (graphs, tasks, states), from each graph's table with a row for each task."""
    return (np.array(ends, object)[..., None] == np.array(states)).any(axis=2)


def log_likelihoods(
    weights: np.ndarray, scores: np.ndarray, is_allowed: np.ndarray, counts: np.ndarray
) -> np.ndarray:
    """For each graph, from scores with axes (graphs, tasks, states, weights)."""
    utilities = np.where(is_allowed, scores @ weights, -np.inf)
    chances = softmax(utilities, axis=2).mean(axis=1)
    return np.sum(counts * np.log(chances.clip(1e-300)), axis=1)


def held_out(scores: np.ndarray, is_allowed: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Each graph's log likelihood, at the weights that are best for the other graphs."""

    def loss(weights: np.ndarray, without: int) -> float:
        each = log_likelihoods(weights, scores, is_allowed, counts)
        return (each[without] - each.sum()) / counts.sum()

    start, graphs = np.zeros(scores.shape[3]), range(len(counts))
    best = [minimize(loss, start, (graph,)).x if len(start) else start for graph in graphs]
    return np.array([log_likelihoods(best[g], scores, is_allowed, counts)[g] for g in graphs])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    worlds = load_worlds(folder / "edges.csv")
    choices = pd.read_csv(folder / "choices.csv", dtype={"graph": str, "node": str})
    tasks = pd.read_csv(folder / "tasks.csv", dtype=str).set_index(["phase", "graph"]).sort_index()
    states = sorted(choices["node"].unique())
    by_theory = [
        [pd.Series(load_theory(name, world).subgoal_scores())[states] for name in SCORES]
        for world in worlds.values()
    ]
    scores = np.swapaxes(by_theory, 1, 2)
    scores = (scores - scores.mean(axis=(0, 1))) / scores.std(axis=(0, 1))
    models = {"chance": [], **{name: [n] for n, name in enumerate(SCORES)}}
    models["combined"] = list(range(len(SCORES)))
    for probe, ends in PROBES.items():
        counts = choices[choices["probe"] == probe].pivot_table("count", "graph", "node")
        counts = counts.loc[list(worlds), states].to_numpy()
        asked = [tasks.loc[probe, graph] if ends else tasks[:1] for graph in worlds]
        is_allowed = ~is_among([table[ends] for table in asked], states)
        is_goal = is_among([table[["goal"]] for table in asked], states)
        terms = np.stack(np.broadcast_arrays(*np.moveaxis(scores[:, None], 3, 0), is_goal), axis=3)
        intercept = [len(SCORES)] if ends == ["start"] else []
        each = {
            name: held_out(terms[..., own + intercept], is_allowed, counts)
            for name, own in models.items()
        }
        gaps = pd.DataFrame(each).sub(each["betweenness"], axis=0) / counts.sum()
        table = {"nats a choice": -pd.DataFrame(each).sum() / counts.sum()}
        table |= {"gain on betweenness": gaps.sum(), "s.e.": gaps.std() * np.sqrt(len(gaps))}
        print(f"{probe}: {counts.sum():,.0f} choices\n{pd.DataFrame(table).round(3)}\n")


if __name__ == "__main__":
    main()
