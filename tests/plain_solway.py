"""Solway's evidence in plain Python, step by step along every path. It shares no package code."""

import math
from itertools import groupby, permutations

import networkx as nx


def cheapest_paths(graph, edge_costs, tasks=None):
    weighted = nx.Graph()
    weighted.add_nodes_from(graph)
    for edge, cost in zip(graph.edges, edge_costs, strict=True):
        weighted.add_edge(*edge, weight=float(cost))
    paths = dict(nx.all_pairs_dijkstra_path(weighted))
    return [paths[start][goal] for start, goal in tasks or permutations(graph, 2)]


def log_evidence(neighbours, paths, region):
    exits = {label: set() for label in region.values()}
    for state, around in neighbours.items():
        exits[region[state]].update(other for other in around if region[other] != region[state])
    total = 0.0
    learned = set()
    for path in paths:
        runs = [list(run) for _, run in groupby(path, key=region.get)]
        for number, run in enumerate(runs):
            if run[0] != path[-1]:
                total += math.log(len(neighbours[run[0]]) + len(exits[region[run[0]]]))
            if run is runs[-1]:
                total += sum(math.log(len(neighbours[state])) for state in run[1:-1])
            else:
                learned.update((state, runs[number + 1][0]) for state in run)
    return -total - sum(math.log(len(neighbours[state])) for state, _ in learned)


def connected_partitions(graph):
    def divide(states):
        if not states:
            yield []
            return
        for blocks in divide(states[1:]):
            yield [[states[0]], *blocks]
            for number, block in enumerate(blocks):
                yield [*blocks[:number], [states[0], *block], *blocks[number + 1 :]]

    connected = {}
    for blocks in divide(list(graph)):
        for block in map(tuple, blocks):
            if block not in connected:
                connected[block] = nx.is_connected(graph.subgraph(block))
        if all(connected[tuple(block)] for block in blocks):
            yield {state: number for number, block in enumerate(blocks) for state in block}


def best_partitions(graph, cost_draws, tasks=None, keep=lambda region: True):
    """The highest mean log evidence, and the partitions that have it, as sets of sets."""
    neighbours = nx.to_dict_of_lists(graph)
    draws = [cheapest_paths(graph, costs, tasks) for costs in cost_draws]
    scored = [
        (sum(log_evidence(neighbours, paths, region) for paths in draws) / len(draws), region)
        for region in connected_partitions(graph)
        if keep(region)
    ]
    best = max((score for score, _ in scored), default=-math.inf)
    return best, {as_sets(region) for score, region in scored if score > best - 1e-9}


def as_sets(region):
    return frozenset(map(frozenset, nx.utils.groups(region).values()))
