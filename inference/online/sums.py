"""The compiled loops behind `scores`. A row of labels may skip some, but stays below its length."""

from math import exp, log

import numpy as np

from hierarchy_ppl.compiled import compiled, inner
from hierarchy_ppl.inference.moves.target import ADJACENT_LINKS, NO_LINKS, Array, Target

# Functions of one value of the densities. Those of edges, gaps and links are log probabilities.
_FIELDS = (
    *("inside_edge", "inside_gap", "across_edge", "across_gap", "unlinked"),
    *("edge_odds", "hidden_odds", "p_task", "log_p_task", "graph_weight", "task_weight"),
)
NODE = np.dtype([(name, "f8") for name in _FIELDS])
_CLUSTER = np.dtype(
    [(name, "f8") for name in ("size", "starts", "edges", "hidden")] + [("last_pair", "i8")]
)


@compiled
def pieces_of(target: Target, labels: Array) -> Array:
    """For each row and state, the lowest state that seen edges inside its cluster lead to."""
    roots = np.empty(labels.shape, np.int32)
    for row in range(len(labels)):
        _find_pieces(target, labels[row], roots[row])
    return roots


@compiled
def sum_over_nodes(
    target: Target,
    labels: Array,
    table: Array,
    owners: Array,
    runs: Array,
    width: int,
    uniforms: Array,
) -> tuple[Array, Array]:
    """Each row's log mean weight, and a node drawn for the graph and one for the tasks."""
    count, size = labels.shape
    log_joint, picks = np.empty(count), np.empty((count, 2), np.int64)
    clusters, nodes = np.zeros(size, _CLUSTER), np.zeros(width, NODE)
    scratch, chained = np.empty((2, size), np.int32), np.empty(len(target.pairs), np.int64)
    terms = np.empty((4, width))
    for row in range(count):
        for place in range(width):
            nodes[place] = table[runs[row] + place if place else owners[row]]
        score = _fill_clusters(target, labels[row], clusters)
        score -= _penalty(target, labels[row], clusters, scratch)
        _score_graph(target, labels[row], clusters, chained, nodes, terms)
        _score_tasks(target, labels[row], clusters, nodes, terms[1])
        for part in range(2):
            log_mean, place = _log_mean(terms[part], uniforms[row, part])
            picks[row, part] = runs[row] + place if place else owners[row]
            score += log_mean
        log_joint[row] = score
    return log_joint, picks


@inner
def _find_pieces(target: Target, labels: Array, roots: Array) -> None:
    for state in range(len(labels)):
        roots[state] = state
    for edge in range(target.num_edges):
        first, second = target.pairs[edge, 0], target.pairs[edge, 1]
        if labels[first] == labels[second]:
            first, second = _root(roots, first), _root(roots, second)
            roots[max(first, second)] = min(first, second)
    for state in range(len(labels)):
        roots[state] = roots[roots[state]]


@inner
def _root(roots: Array, state: int) -> int:
    while roots[state] != state:
        roots[state] = roots[roots[state]]
        state = roots[state]
    return state


@inner
def _fill_clusters(target: Target, labels: Array, clusters: Array) -> float:
    """Return the partition's prior."""
    for cluster in clusters:
        cluster.size = cluster.starts = 0.0
        cluster.last_pair = -1
    for state in range(len(labels)):
        clusters[labels[state]].size += 1
    score, used = 0.0, 0
    for cluster in clusters:
        if cluster.size > 0:
            used += 1
            score += target.size_weights[int(cluster.size)]
    return score + target.count_weights[used]


@inner
def _penalty(target: Target, labels: Array, clusters: Array, scratch: Array) -> float:
    roots, members, broken = scratch[0], scratch[1], 0.0
    _find_pieces(target, labels, roots)
    for state in range(len(labels)):
        members[state] = 0
        broken += 0.5 * (clusters[labels[state]].size - 1) - members[roots[state]]
        members[roots[state]] += 1
    return target.penalty * broken


@inner
def _score_graph(
    target: Target, labels: Array, clusters: Array, chained: Array, nodes: Array, terms: Array
) -> None:
    """Put each node's log weight for the edges and links in `terms[0]`."""
    pairs, inside_edges, inside_gaps, used = target.pairs, 0.0, 0.0, 0.0
    for cluster in clusters:
        inside_gaps += 0.5 * cluster.size * (cluster.size - 1)
        used += cluster.size > 0
    for pair in range(len(pairs)):
        first, second = labels[pairs[pair, 0]], labels[pairs[pair, 1]]
        if first == second:
            inside_gaps -= 1
            inside_edges += pair < target.num_edges
        else:
            lower = clusters[min(first, second)]
            chained[pair], lower.last_pair = lower.last_pair, pair
    across_gaps = 0.5 * len(labels) * (len(labels) - 1) - len(pairs) - inside_gaps
    for place in range(len(nodes)):
        terms[0, place], terms[1, place] = 0.0, 1.0
        terms[2, place], terms[3, place] = nodes[place].edge_odds, nodes[place].hidden_odds
    unlinked = 0.5 * used * (used - 1)
    if target.link_rule != NO_LINKS:
        unlinked -= _multiply_links(target, labels, clusters, chained, terms)
    for place in range(len(nodes)):
        node = nodes[place]
        terms[0, place] += (
            node.graph_weight
            + log(terms[1, place])
            + inside_edges * node.inside_edge
            + inside_gaps * node.inside_gap
            + (target.num_edges - inside_edges) * node.across_edge
            + across_gaps * node.across_gap
            + unlinked * node.unlinked
        )


@inner
def _multiply_links(
    target: Target, labels: Array, clusters: Array, chained: Array, terms: Array
) -> float:
    """Multiply exp(terms[0]) × terms[1] by each link's weight, relative to having no link.

    Two clusters with nothing seen between them weigh 1 in all. They are left out, and counted.
    """
    pairs, unseen = target.pairs, 0.0
    for cluster in clusters:
        for is_counted in (False, True):
            pair = cluster.last_pair
            while pair >= 0:
                other = clusters[max(labels[pairs[pair, 0]], labels[pairs[pair, 1]])]
                if not is_counted:
                    other.edges += pair < target.num_edges
                    other.hidden += pair >= target.num_edges
                elif other.edges + other.hidden > 0:
                    possible = cluster.size * other.size
                    if target.link_rule == ADJACENT_LINKS:
                        if other.edges > 0:
                            _multiply(terms, 0.0, 1 / possible, 0.0)
                    elif other.hidden == possible:
                        unseen += 1
                    else:
                        _multiply(terms, 1.0, other.edges / possible, other.hidden / possible)
                    other.edges = other.hidden = 0.0
                pair = chained[pair]
    return unseen


@inner
def _multiply(terms: Array, absent: float, on_edges: float, on_hidden: float) -> None:
    extreme = 0
    for place in range(terms.shape[1]):
        terms[1, place] *= absent + on_edges * terms[2, place] + on_hidden * terms[3, place]
        extreme += (terms[1, place] > 1e80) | (terms[1, place] < 1e-80)
    for place in range(terms.shape[1] if extreme else 0):
        terms[0, place] += log(terms[1, place])
        terms[1, place] = 1.0


@inner
def _score_tasks(
    target: Target, labels: Array, clusters: Array, nodes: Array, terms: Array
) -> None:
    tasks, crossing = target.tasks, 0.0
    for task in range(len(tasks)):
        origin, destination = labels[int(tasks[task, 0])], labels[int(tasks[task, 1])]
        clusters[origin].starts += tasks[task, 2]
        crossing += tasks[task, 2] * (origin != destination)
    for place in range(len(nodes)):
        terms[place] = nodes[place].task_weight + crossing * nodes[place].log_p_task
    for cluster in clusters:
        outside = len(labels) - cluster.size
        for place in range(len(nodes) if cluster.starts > 0 else 0):
            terms[place] -= cluster.starts * log(cluster.size + nodes[place].p_task * outside)


@inner
def _log_mean(terms: Array, uniform: float) -> tuple[float, int]:
    """The log of the mean of exp(terms), and the place at which the share `uniform` is reached."""
    peak, total, chosen = -np.inf, 0.0, 0
    for term in terms:
        peak = max(peak, term)
    for place in range(len(terms)):
        total += exp(terms[place] - peak)
        terms[place] = total
    while terms[chosen] < uniform * total:
        chosen += 1
    return peak + log(total / len(terms)), chosen
