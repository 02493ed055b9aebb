"""Solway's exhaustive search on all 11,117 connected eight-node graphs, with ten tie-break draws.

The baseline is the tests' plain-Python objective, run over every connected partition of a random
sample of the same graphs. Times are CPU seconds, and leave out compiling.
"""

import argparse
import runpy
import time
from collections import defaultdict
from itertools import combinations
from pathlib import Path

import networkx as nx
import numpy as np

from hierarchy_ppl import World
from hierarchy_ppl.solway import OptimalHierarchy, SolwayModel, optimal_hierarchy

KNOWN_COUNT = 11_117  # OEIS A001349
TIE_BREAKS = 10
PLAIN = runpy.run_path(str(Path(__file__).parents[1] / "tests" / "plain_solway.py"))


def connected_eight_node_graphs() -> list[nx.Graph]:
    """Every connected graph has a node whose removal leaves it connected, so extend the atlas."""
    alike: dict[bytes, list[nx.Graph]] = defaultdict(list)
    for smaller in nx.graph_atlas_g():
        if len(smaller) != 7 or not nx.is_connected(smaller):
            continue
        for size in range(1, 8):
            for neighbours in combinations(range(7), size):
                graph = nx.Graph(smaller.edges)
                graph.add_edges_from((7, other) for other in neighbours)
                known = alike[_invariant(graph)]
                if not any(nx.is_isomorphic(graph, other) for other in known):
                    known.append(graph)
    return [graph for known in alike.values() for graph in known]


def _invariant(graph: nx.Graph) -> bytes:
    """Sorted counts of walks, which isomorphic graphs share."""
    edges = nx.to_numpy_array(graph, dtype=np.int64)
    return np.sort(np.linalg.matrix_power(edges + np.diag(edges.sum(axis=1)), 4), None).tobytes()


def edge_costs(graph: nx.Graph, seed: int) -> np.ndarray:
    return np.random.default_rng(seed).uniform(0.99, 1.01, (TIE_BREAKS, len(graph.edges)))


def search(graph: nx.Graph, seed: int) -> OptimalHierarchy:
    model = SolwayModel(World(graph), edge_costs=edge_costs(graph, seed))
    return optimal_hierarchy(model, method="exact")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--graphs", type=int, default=KNOWN_COUNT, help="a random sample of them")
    parser.add_argument("--baseline-graphs", type=int, default=12)
    arguments = parser.parse_args()
    graphs = connected_eight_node_graphs()
    if len(graphs) != KNOWN_COUNT:
        raise SystemExit(f"Enumerated {len(graphs):,} graphs, not {KNOWN_COUNT:,}.")
    rng = np.random.default_rng(0)
    graphs = [graphs[place] for place in rng.permutation(KNOWN_COUNT)[: arguments.graphs]]
    search(graphs[0], 0)

    seconds, answers = [], []
    for seed, graph in enumerate(graphs):
        started = time.process_time()
        best = search(graph, seed)
        seconds.append(time.process_time() - started)
        answers.append((best.evidence.log_evidence, len(best.ties), len(best.clusters)))

    sample = range(min(arguments.baseline_graphs, len(graphs)))
    started = time.process_time()
    for seed in sample:
        graph = World(graphs[seed]).graph
        score, ties = PLAIN["best_partitions"](graph, edge_costs(graph, seed))
        if abs(score - answers[seed][0]) > 1e-8 or len(ties) != answers[seed][1]:
            raise SystemExit(f"The two searches disagree on graph {seed}.")
    baseline = (time.process_time() - started) / len(sample)
    ours = np.mean([seconds[seed] for seed in sample])

    print(f"{len(graphs):,} graphs in {sum(seconds):.1f} s, {1e3 * np.mean(seconds):.2f} ms each")
    print(f"The flat agent is best on {sum(answer[2] == 1 for answer in answers):,} of them")
    print(f"On {len(sample)} sampled graphs, with the same answers:")
    print(
        f"  plain Python {baseline:.2f} s each, ours {1e3 * ours:.2f} ms: {baseline / ours:,.0f}x"
    )


if __name__ == "__main__":
    main()
