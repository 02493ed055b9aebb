"""The separate program behind the published model counts of Exp 8, rewritten with its faults.

The original is Wanqian Yang's, at github.com/Wanqianxn/hierarchy-edge-unveiling. It scores a pair
by the mean negative log density that is expected after seeing it, which favours the most
predictable pair. Its density is not the paper's, and is improper: see `_log_likelihood`.

This follows a description of the program, which left two details open: which way an edge is
ordered, and whether a revealed pair can be skipped. Only the readings here give its counts.
"""

from math import lgamma, log

import numpy as np

from hierarchy_ppl.compiled import compiled, inner
from hierarchy_ppl.inference.moves.target import Array
from hierarchy_ppl.inference.paper.metropolis import mass_inside
from hierarchy_ppl.learning.mind import Mind
from hierarchy_ppl.responses.reveal import Reveal
from hierarchy_ppl.studies import PairToReveal
from hierarchy_ppl.worlds.topology import Pair
from hierarchy_ppl.worlds.world import World

_BURN_IN, _SAMPLES, _EVERY = 5_000, 100, 50
_STEP = 0.1


class _ByTheProgram(Reveal):
    def entropies(self, mind: Mind) -> Array:
        return pair_scores(mind.theory.world, mind.seed)


class ProgramsChoice(PairToReveal):
    """Each participant runs one chain of that program, whoever the learner is."""

    def __init__(self, pair: Pair) -> None:
        super().__init__(pair, method="paper")
        self.response = _ByTheProgram()


def pair_scores(world: World, seed: int) -> Array:
    """For each hidden pair, from one chain. The lowest is chosen."""
    size, pairs = world.num_states, np.sort(world.pairs, axis=1).astype(np.int64)
    edges, hidden = np.split(pairs, [len(world.edges)])
    # It skips the absent edges between states with consecutive numbers.
    skipped = {(state, state + 1) for state in range(size - 1)} - set(map(tuple, edges.tolist()))
    unscored = np.array(sorted(skipped | set(map(tuple, hidden.tolist()))))
    labels, densities = _sample(edges, unscored, size, seed % 2**32)
    scores = []
    for pair in hidden:
        is_together = labels[:, pair[0]] == labels[:, pair[1]]
        chance = np.mean(densities[:, 0] * np.where(is_together, 1.0, densities[:, 1]))
        others = unscored[(unscored != pair).any(axis=1)]
        edge = _mean_log_density(labels, densities, np.vstack([edges, pair]), others)
        gap = _mean_log_density(labels, densities, edges, others)
        scores.append(-chance * edge - (1 - chance) * gap)
    return np.array(scores)


@inner
def _log_likelihood(
    labels: Array, densities: Array, edges: Array, unscored: Array, work: Array
) -> float:
    """There is no connectivity penalty, and no charge for a missing link.

    A link and its bridge are charged to each *ordered* pair of clusters that an edge joins, from
    its lower state to its higher. That includes a cluster with itself, so the density grows without
    bound as q goes to 0.
    """
    sizes, joined, count = work[0], work[1], len(labels)
    for label in range(len(sizes)):
        sizes[label] = joined[label] = 0
    inside_pairs, inside_edges, links, products = 0, 0, 0, 1.0
    for label in labels:
        inside_pairs += sizes[label]
        sizes[label] += 1
    for row in range(len(edges)):
        first, second = labels[edges[row, 0]], labels[edges[row, 1]]
        inside_edges += first == second
        if not joined[first] >> second & 1:
            joined[first] |= 1 << second
            links, products = links + 1, products * sizes[first] * sizes[second]
    inside_gaps = inside_pairs - inside_edges
    for row in range(len(unscored)):
        inside_gaps -= labels[unscored[row, 0]] == labels[unscored[row, 1]]
    gaps = count * (count - 1) // 2 - len(edges) - len(unscored)
    p, across, p_high = densities[0], densities[0] * densities[1], densities[2]
    score = inside_edges * log(p) + (len(edges) - inside_edges - links) * log(across)
    score += inside_gaps * log(1 - p) + (gaps - inside_gaps) * log(1 - across)
    return score + links * log(p_high) - log(products)


@inner
def _log_prior(sizes: Array) -> float:
    """Of the Chinese restaurant process with alpha = 1, up to a constant."""
    total = 0.0
    for size in sizes:
        total += lgamma(size) if size > 2 else 0.0
    return total


@compiled
def _mean_log_density(labels: Array, densities: Array, edges: Array, unscored: Array) -> float:
    total, work = 0.0, np.zeros((2, labels.shape[1] + 1), np.int64)
    for draw in range(len(labels)):
        total += _log_likelihood(labels[draw], densities[draw], edges, unscored, work)
        total += _log_prior(work[0])
    return total / len(labels)


@inner
def _seat(labels: Array, state: int, among: int) -> tuple[int, int, int]:
    """A label from the prior given the other first `among` states, and two prior weights.

    They are those of the state's present cluster, and of the proposed one.
    """
    other, used, staying, joining = np.random.randint(among), 0, 0, 0
    for label in labels[:among]:
        used |= 1 << label
    proposed = labels[other]
    if other == state:
        proposed = 0
        while used >> proposed & 1:
            proposed += 1
    for other in range(among):
        staying += other != state and labels[other] == labels[state]
        joining += other != state and labels[other] == proposed
    return proposed, max(staying, 1), max(joining, 1)


@compiled
def _sample(edges: Array, unscored: Array, size: int, seed: int) -> tuple[Array, Array]:
    """Labels, and the densities p, q and p_high, by Metropolis within Gibbs from the prior."""
    np.random.seed(seed)
    labels, densities = np.zeros(size, np.int64), np.random.random(3)
    for state in range(1, size):
        labels[state] = _seat(labels, state, state + 1)[0]
    work = np.zeros((2, size + 1), np.int64)
    kept = np.empty((_SAMPLES, size), np.int64), np.empty((_SAMPLES, 3))
    score = _log_likelihood(labels, densities, edges, unscored, work)
    for sweep in range(-_BURN_IN, _SAMPLES * _EVERY):
        for state in range(size):
            before = labels[state]
            labels[state], staying, joining = _seat(labels, state, size)
            if labels[state] != before:
                proposed = _log_likelihood(labels, densities, edges, unscored, work)
                # The proposal is the prior already, so this ratio counts it twice.
                if log(np.random.random() * staying / joining) < proposed - score:
                    score = proposed
                else:
                    labels[state] = before
        for which in range(3):
            value, densities[which] = densities[which], 0.0
            while not 0 < densities[which] < 1:
                densities[which] = value + _STEP * np.random.standard_normal()
            proposed = _log_likelihood(labels, densities, edges, unscored, work)
            bias = mass_inside(densities[which]) / mass_inside(value)
            if log(np.random.random() * bias) < proposed - score:
                score = proposed
            else:
                densities[which] = value
        if sweep >= 0 and sweep % _EVERY == 0:
            kept[0][sweep // _EVERY], kept[1][sweep // _EVERY] = labels, densities
    return kept
