"""People's answers on a small graph, by listing every partition and every plan.

It shares no code with the package. States are 0, 1, …, and a trial is a dict of its cells.
"""

from collections import Counter
from functools import cache
from itertools import combinations, pairwise, product
from math import factorial, log1p, prod

import networkx as nx
import numpy as np
import pandas as pd

GRAPH = nx.compose(nx.cycle_graph(6), nx.Graph([(1, 3)]))
LINE = nx.path_graph(6)
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(24)
_NODES = (_NODES + 1) / 2


@cache
def partitions(graph):
    """Those whose clusters are connected, as rows of labels."""
    found = set()
    for is_kept in product([False, True], repeat=graph.number_of_edges()):
        pieces = nx.empty_graph(len(graph))
        pieces.add_edges_from(edge for edge, kept in zip(graph.edges, is_kept, strict=True) if kept)
        clusters = enumerate(nx.connected_components(pieces))
        labels = {state: label for label, cluster in clusters for state in cluster}
        found.add(tuple(labels[state] for state in range(len(graph))))
    return sorted(found)


def restaurant(graph, alpha=1.0):
    """The Chinese restaurant process over `partitions`."""
    sizes = (Counter(labels).values() for labels in partitions(graph))
    weights = np.array([prod(alpha * factorial(n - 1) for n in own) for own in sizes])
    return weights / weights.sum()


@cache
def _edge_likelihoods(graph):
    p, q, high = np.ix_(_NODES, _NODES, _NODES)
    found = []
    for labels in partitions(graph):
        joint, sizes, between = np.ones(1), Counter(labels), Counter()
        for first, second in combinations(range(len(graph)), 2):
            chance = p if labels[first] == labels[second] else p * q
            joint = joint * (chance if graph.has_edge(first, second) else 1 - chance)
            between[frozenset([labels[first], labels[second]])] += graph.has_edge(first, second)
        for one, other in combinations(sizes, 2):
            bridges = between[frozenset([one, other])] / (p * q * sizes[one] * sizes[other])
            joint = joint * (1 - high + high * bridges)
        found.append(np.sum(joint * np.einsum("i,j,k", _WEIGHTS, _WEIGHTS, _WEIGHTS)))
    return np.array(found)


def ideal(graph, trials, alpha=1.0):
    """The posterior of Tomov et al. over `partitions`, after the tasks among these trials."""
    labels = np.array(partitions(graph))
    tasks = np.ones((len(labels), len(_NODES)))
    for trial in (trial for trial in trials if "goal" in trial and "target" not in trial):
        weights = np.where((labels == labels[:, [trial["start"]]])[..., None], 1.0, _NODES)
        tasks *= weights[:, trial["goal"]] / weights.sum(axis=1)
    weights = restaurant(graph, alpha) * _edge_likelihoods(graph) * (tasks @ _WEIGHTS)
    return weights / weights.sum()


@cache
def plans(graph, labels, start, goal):
    """The probability of each path: a shortest chain of clusters, any bridges, shortest legs."""
    upper = nx.Graph((labels[first], labels[second]) for first, second in graph.edges)
    chains, found = list(nx.all_shortest_paths(upper, labels[start], labels[goal])), Counter()
    arcs = list(graph.to_directed().edges)
    for chain in chains:
        links = [[a for a in arcs if (labels[a[0]], labels[a[1]]) == x] for x in pairwise(chain)]
        for bridges in product(*links):
            ends = [start, *(state for bridge in bridges for state in bridge), goal]
            legs = [
                list(nx.all_shortest_paths(_cluster(graph, labels, entry), entry, exit))
                for entry, exit in zip(ends[::2], ends[1::2], strict=True)
            ]
            for parts in product(*legs):
                path = tuple(state for part in parts for state in part)
                found[path] += 1 / (len(chains) * prod(map(len, [*links, *legs])))
    return found


def _cluster(graph, labels, member):
    return graph.subgraph(state for state in graph if labels[state] == labels[member])


def first_moves(graph, labels, start, goal):
    ways = plans(graph, labels, start, goal)
    return {move: sum(ways[path] for path in ways if path[1] == move) for move in graph[start]}


def judgement(graph, labels, trial):
    """The probability of each answer to a `match`, a `same` or a `waypoint`."""
    if "options" in trial:
        mates = [each for each in trial["options"] if labels[each] == labels[trial["cue"]]]
        mates = mates or trial["options"]
        return {each: (each in mates) / len(mates) for each in trial["options"]}
    if "cue" in trial:
        yes = float(labels[trial["cue"]] == labels[trial["target"]])
    else:
        ways = plans(graph, labels, trial["start"], trial["goal"])
        yes = sum(ways[path] for path in ways if trial["target"] in path)
    return {"yes": yes, "no": 1 - yes}


def as_subgoal(graph, trial):
    """Each partition's probability that the target is an end of a bridge on the plan."""

    def is_end(labels, path):
        return any(trial["target"] in (a, b) and labels[a] != labels[b] for a, b in pairwise(path))

    ways = ((each, plans(graph, each, trial["start"], trial["goal"])) for each in partitions(graph))
    return np.array([sum(own[path] for path in own if is_end(each, path)) for each, own in ways])


def searches(before, here):
    """Each partition's, on the way to the end of `LINE`, as a share of searching every state."""
    shares = []
    for labels in partitions(LINE):
        # Back from the goal's cluster, and then back from this cluster's last state.
        last = max(state for state in LINE if labels[state] == labels[here])
        size = (labels[5] - labels[here] + 1) * (last < 5) + (last - here + 1) * (last > here)
        is_new = before is None or labels[before] != labels[here]
        shares.append(is_new * log1p(min(size, 6)) / log1p(6))
    return np.array(shares)


def answers(graph, trial):
    """For each move or judgement of a trial: each partition's chances, and the answer's place."""
    if "path" in trial:
        asked = [
            ([first_moves(graph, each, here, trial["goal"]) for each in partitions(graph)], move)
            for here, move in pairwise(trial["path"])
        ]
    else:
        given = trial.get("choice", trial.get("answer"))
        asked = [([judgement(graph, each, trial) for each in partitions(graph)], given)]
    return [
        (np.array([[*each.values()] for each in chances]), list(chances[0]).index(given))
        for chances, given in asked
    ]


def lapsing(chances, epsilon):
    return epsilon * chances + (1 - epsilon) / chances.shape[-1]


def chain(priors, likelihoods, inertia):
    """Each answer's probability given the earlier ones, and each trial's hierarchy given all.

    For each trial, `priors` has the ideal observer's belief and `likelihoods` a list of answers'.
    """
    steps = [inertia * np.eye(len(prior)) + (1 - inertia) * prior for prior in priors]
    belief, chances, forward = priors[0], [], []
    for step, own in zip(steps, likelihoods, strict=True):
        belief = belief @ step
        for likelihood in own:
            chances.append(belief @ likelihood)
            belief = belief * likelihood / chances[-1]
        forward.append(belief)
    later, smoothed = np.ones(len(belief)), []
    for step, own, belief in reversed(list(zip(steps, likelihoods, forward, strict=True))):
        smoothed.insert(0, belief * later / (belief @ later))
        later = step @ (later * np.prod(own, axis=0))
    return np.array(chances), np.array(smoothed)


def coclustering(graph, weights):
    labels = np.array(partitions(graph))
    return np.tensordot(weights, labels[:, :, None] == labels[:, None], 1)


def draw(chances, rng):
    """A key of the mapping, with its probability."""
    return list(chances)[rng.choice(len(chances), p=list(chances.values()))]


def judged(graph, labels, count, epsilon, rng):
    """Random `same` and `match` trials, as answered by one who holds this partition."""
    trials = []
    for number in range(count):
        cue, *others = rng.permutation(len(graph))[:3].tolist()
        trial = {"cue": cue} | ({"options": (*others,)} if number % 2 else {"target": others[0]})
        chances = judgement(graph, labels, trial)
        answer = draw(chances, rng) if rng.random() < epsilon else rng.choice(list(chances)).item()
        trials.append(trial | {"choice" if number % 2 else "answer": answer})
    return trials


def table(*people):
    """From each one's list of trials. They are named p0, p1, …"""
    rows = [
        {"participant": f"p{person}", "trial": number} | trial
        for person, trials in enumerate(people)
        for number, trial in enumerate(trials, start=1)
    ]
    return pd.DataFrame(rows, dtype=object).astype({"trial": int})


def chosen(predicted):
    return predicted["probability"][predicted["chosen"]].to_numpy()


def task(*path, goal=None):
    return {"start": path[0], "goal": path[-1] if goal is None else goal, "path": path}


MIXED = [
    task(0, 1, 3),
    {"cue": 1, "options": (2, 5), "choice": 2},
    task(2, 3, 4, 5),
    task(4, 3, 4, 5, 0, 1),
    {"cue": 0, "target": 5, "answer": "no"},
    {"start": 5, "goal": 2, "target": 3, "answer": "yes"},
    task(1, 2, 3, goal=4),
    {"cue": 4, "options": (0, 3, 5), "choice": 5},
    {"cue": 3, "target": 2, "answer": "yes"},
    task(5, 0, 1, 2),
    {"start": 0, "goal": 4, "target": 1, "answer": "no"},
]


def kind(trial):
    names = {"path": "moves", "options": "match", "cue": "same", "target": "waypoint"}
    return next(name for column, name in names.items() if column in trial)
