"""How often "converged" is false, on seeded worlds whose data pull far-apart states together.

The pull ranges from too weak to decisive. Rival partitions are built by hand, with each pulled set
left alone, joined by a corridor, or merged with the clusters on its way. A run
missed a mode if a rival scores 3 nats above its best draws, and under 1% of its draws are of that
rival's kind. The kind says which sets lie in one cluster.
"""

import time
from collections.abc import Hashable, Iterator
from itertools import product
from typing import Any, NamedTuple

import networkx as nx
import numpy as np
import numpyro
import pandas as pd
import plain_score
from plain_score import Clusters

import hierarchy_ppl as hp
from hierarchy_ppl import distributions as hd
from hierarchy_ppl.models import tomov

GRAPHS = ("cliques", "barbell", "rooms", "grid", "small world")
SOURCES = ("commute", "commutes", "errands", "rewards", "cluster factor", "plain factor")


class Case(NamedTuple):
    graph: nx.Graph
    source: str
    pulled: list[list[int]]
    tasks: list[tuple[Hashable, Hashable, int]]
    rewards: dict[Hashable, float]
    strength: float  # of a factor, in nats for each pulled set that lies in one cluster


def make_case(seed: int) -> Case:
    rng, source = np.random.default_rng(seed), SOURCES[seed % len(SOURCES)]
    a, b = rng.integers(5, 9, 2).tolist()
    graph = {
        "cliques": lambda: nx.ring_of_cliques(a, b),
        "barbell": lambda: nx.barbell_graph(2 * a, b - 2),
        "rooms": lambda: hp.load_world(f"rooms{12 * a}").graph,
        "grid": lambda: nx.grid_2d_graph(a - 1, b + 1),
        "small world": lambda: nx.connected_watts_strogatz_graph(6 * a, 4, 0.05, seed=seed),
    }[GRAPHS[seed % len(GRAPHS)]]()
    graph = nx.Graph(nx.convert_node_labels_to_integers(graph).edges)
    graph = nx.compose(nx.empty_graph(len(graph)), graph)
    shape = {"commutes": (3, 2), "errands": (1, 3)}.get(source, (1, 2))
    pulled = [[0, 0]]
    while min(nx.shortest_path_length(graph, *states[:2]) for states in pulled) < 3:
        pulled = rng.choice(len(graph), shape, replace=False).tolist()
    nats = float(np.exp(rng.uniform(np.log(30), np.log(1_000))))
    count = int(nats / np.log(len(graph) / 2))
    tasks = [(states[0], goal, count) for states in pulled for goal in states[1:]]
    tasks = tasks if source in SOURCES[:3] else []
    tasks += [
        (*pair, 1) for pair in rng.integers(len(graph), size=(rng.choice([0, 20]), 2)).tolist()
    ]
    rewards = dict.fromkeys(pulled[0] if source == "rewards" else (), 15 + 27 * nats**0.5)
    return Case(graph, source, pulled, tasks, rewards, nats * source.endswith("factor"))


def model_of(case: Case) -> Any:
    first, second = case.pulled[0][:2]

    def both(size: Any, state_sums: Any, edge_sums: Any) -> Any:
        return case.strength * (state_sums[0] == 2)

    def model(world: hp.World) -> None:
        cluster, marks = tomov.model(world), np.isin(world.nodes, [first, second])
        if case.source == "plain factor":
            numpyro.factor("pull", case.strength * (cluster[first] == cluster[second]))
        else:
            numpyro.sample("pull", hd.ClusterFactor(world, cluster, both, states=marks), obs=True)

    return model if case.strength else "tomov"


def kind(case: Case, clusters: Clusters) -> tuple[bool, ...]:
    return tuple(any(part.issuperset(states) for part in clusters) for states in case.pulled)


def rivals(case: Case, base: Clusters) -> Iterator[Clusters]:
    graph, ways = case.graph, []
    for states in case.pulled:
        corridor = {step for goal in states for step in nx.shortest_path(graph, states[0], goal)}
        merged = set().union(*(part for part in base if part & corridor))
        ways.append([set(), corridor, merged])
    for chosen in product(*ways):
        taken = set().union(*chosen)
        if len(taken) == sum(map(len, chosen)):
            rest = [nx.connected_components(graph.subgraph(part - taken)) for part in base]
            yield [part for part in chosen if part] + [part for parts in rest for part in parts]


def _clusters(labels: np.ndarray) -> Clusters:
    return [set(np.flatnonzero(labels == label).tolist()) for label in np.unique(labels)]


def judge(seed: int) -> dict[str, Any]:
    case, began = make_case(seed), time.process_time()
    # At a span of their own, the rewards would pull no states together.
    world = hp.World(case.graph, case.tasks, case.rewards, reward_span=(0, 30))
    posterior = hp.infer(world, model=model_of(case), method="mcmc", seed=seed)
    seconds = time.process_time() - began

    def score(clusters: Clusters) -> float:
        pull = case.strength * kind(case, clusters)[0]
        return pull + plain_score.score(case.graph, clusters, case.tasks, case.rewards)

    draws = posterior.samples["cluster"].reshape(-1, len(case.graph))
    kinds = [kind(case, _clusters(labels)) for labels in draws[::10]]
    best = max(map(_clusters, draws[np.argsort(-posterior.log_density.ravel())[:5]]), key=score)
    bases = [best, nx.community.louvain_communities(case.graph, seed=0), [set(case.graph)]]
    unseen = [
        score(rival)
        for base in bases
        for rival in rivals(case, base)
        if kinds.count(kind(case, rival)) < 0.01 * len(kinds)
    ]
    lead = max(unseen, default=-np.inf) - score(best)
    return {
        "source": case.source,
        "converged": posterior.diagnostics.converged,
        "missed": bool(lead > 3),
        "lead": lead,
        "seconds": seconds,
    }


def false_verdicts(worlds: int = 210) -> pd.DataFrame:
    runs = pd.DataFrame(map(judge, range(worlds))).assign(worlds=1)
    runs['false "converged"'] = runs["converged"] & runs["missed"]
    runs["converged, and right"] = runs["converged"] & ~runs["missed"]
    table = runs.groupby("source")[
        ["worlds", 'false "converged"', "converged, and right", "seconds"]
    ]
    return pd.concat([table.sum(), table.sum().sum().to_frame("all").T]).reset_index(names="source")
