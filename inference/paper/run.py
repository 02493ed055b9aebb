"""Run a chain in segments, between which Python can act on Ctrl-C."""

from math import log
from threading import Event

import numpy as np

from hierarchy_ppl import limits
from hierarchy_ppl.compiled import compiled, inner
from hierarchy_ppl.errors import ModelError, require_count
from hierarchy_ppl.inference.moves.densities import LOGIT_LIMIT
from hierarchy_ppl.inference.moves.target import IMPOSSIBLE, Array, Target
from hierarchy_ppl.inference.paper.likelihood import edge_logs
from hierarchy_ppl.inference.paper.metropolis import flip_links, walk_density, walk_rewards
from hierarchy_ppl.inference.paper.reassign import draw_theta, reassign
from hierarchy_ppl.inference.paper.state import PaperChain, PaperDraws, start_chain

MAX_STATES = limits.PAPER.max_states
_MAX_BYTES = 2_000_000_000
_SEGMENT_STEPS = 20_000_000


def run_paper_chain(
    target: Target,
    seed: int,
    warmup: int,
    draws: int,
    stop: Event | None = None,
    start: PaperDraws | None = None,
) -> PaperDraws:
    """Metropolis within Gibbs from the prior, with one sweep for each draw.

    A sweep updates each state's cluster, each density, the links, theta and mu. Only the bridges
    are summed out. The GIL is released, so chains can run in threads; setting `stop` abandons one.
    Given `start`, the chain goes on from its last draw, under this target's data.

    Raises
    ------
    InputError
        If the world has over `MAX_STATES` states, or the draws would take over 2 GB.
    ModelError
        If the prior rules out some partitions, which moves of one state might not get past.
    """
    rng = np.random.default_rng(require_count("seed", seed, least=0))
    warmup, draws = require_count("warmup", warmup, least=0), require_count("draws", draws)
    _require_feasible(target, draws)
    chain, pairs = start_chain(target, rng, start), np.array(target.pairs, np.int32, order="C")
    num_states = len(chain.states)
    # At worst, each state's move searches the whole graph.
    segment = max(1, _SEGMENT_STEPS // (num_states * (num_states + len(chain.neighbours)) + 100))
    drawn = _room_for(target, draws)
    for first in range(-warmup, draws, segment):
        if stop is not None and stop.is_set():
            break
        last = min(first + segment, draws)
        run_segment(chain, pairs, int(rng.integers(2**32)), first, last, drawn)
    return drawn


def prior_particles(target: Target, count: int, rng: np.random.Generator) -> PaperDraws:
    """Independent starts of a chain, before any sweep."""
    drawn, pairs = _room_for(target, count), np.array(target.pairs, np.int32, order="C")
    for row in range(count):
        _record_start(start_chain(target, rng), pairs, int(rng.integers(2**32)), drawn, row)
    return drawn


def advance_particles(
    target: Target, particles: PaperDraws, sweeps: int, rng: np.random.Generator
) -> PaperDraws:
    """Each draw, after so many sweeps of a chain of its own."""
    moved = []
    for row in range(len(particles.labels)):
        start = PaperDraws(*(values[row : row + 1] for values in particles))
        moved.append(run_paper_chain(target, int(rng.integers(2**32)), sweeps - 1, 1, None, start))
    return PaperDraws(*map(np.concatenate, zip(*moved, strict=True)))


def _room_for(target: Target, draws: int) -> PaperDraws:
    by_state = draws, target.num_states
    return PaperDraws(
        np.empty(by_state, np.int32),
        np.empty((draws, 4)),
        np.empty((draws, len(target.pairs)), bool),
        np.empty(by_state),
        np.empty(by_state),
    )


def _require_feasible(target: Target, draws: int) -> None:
    num_states = target.num_states
    limits.PAPER.check(num_states)
    if target.has_own_factors or (target.tasks % 1).any():
        raise ModelError(
            "The paper's sampler takes only the built-in terms, and whole counts of tasks. The "
            "method mcmc can sample this model."
        )
    if target.forbids_pieces:
        raise ModelError(
            "The paper's sampler starts from clusters in pieces, so it needs a finite penalty, "
            "such as the paper's 100. The method mcmc can sample this model."
        )
    most_draws = _MAX_BYTES // (20 * num_states + len(target.pairs) + 32)
    require_count("On this world, draws", draws, most=most_draws)
    if min(target.size_weights.min(), target.count_weights.min()) <= IMPOSSIBLE:
        raise ModelError(
            "The paper's sampler needs a prior that allows every partition. Use --method mcmc."
        )


@compiled
def run_segment(
    chain: PaperChain, pairs: Array, seed: int, first: int, last: int, drawn: PaperDraws
) -> None:
    """Make the sweeps numbered from `first` to before `last`. Those below 0 are the warm-up."""
    np.random.seed(seed)
    for draw in range(first, last):
        inside_edge, inside_gap, across_edge, across_gap = edge_logs(chain)
        for state in range(len(chain.states)):
            reassign(chain, state, inside_edge - across_edge, inside_gap - across_gap)
        for which in range(4):
            walk_density(chain, which)
        flip_links(chain)
        walk_rewards(chain)
        if draw >= 0:
            _record(chain, pairs, drawn, draw)


@compiled
def _record_start(chain: PaperChain, pairs: Array, seed: int, drawn: PaperDraws, row: int) -> None:
    np.random.seed(seed)
    _record(chain, pairs, drawn, row)


@inner
def _record(chain: PaperChain, pairs: Array, drawn: PaperDraws, draw: int) -> None:
    states, clusters, totals = chain.states, chain.clusters, chain.totals[0]
    for place in range(totals.num_clusters):
        clusters[clusters[place].roster].renamed = -1
    used = 0
    for state in range(len(states)):
        cluster = clusters[states[state].cluster]
        if cluster.renamed < 0:
            cluster.renamed, drawn.theta[draw, used] = used, cluster.theta
            used += 1
        drawn.labels[draw, state], drawn.mu[draw, state] = cluster.renamed, states[state].mu
    for label in range(used, len(states)):
        drawn.theta[draw, label] = draw_theta(chain)
    for which in range(4):
        logit = log(chain.densities[which].value / chain.densities[which].complement)
        drawn.logits[draw, which] = min(max(logit, -LOGIT_LIMIT), LOGIT_LIMIT)
    for pair in range(len(pairs)):
        first, second = states[pairs[pair, 0]].cluster, states[pairs[pair, 1]].cluster
        drawn.links[draw, pair] = chain.contacts[first, second].is_linked
