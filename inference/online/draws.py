"""Draw partitions from a `Target`, move them by MCMC, and estimate the evidence from them."""

import threading
import warnings
from math import ceil, inf
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp

from hierarchy_ppl import limits
from hierarchy_ppl.errors import ConvergenceWarning, ModelError, require_count
from hierarchy_ppl.inference.convergence import until_converged
from hierarchy_ppl.inference.exact import enumerate_posterior
from hierarchy_ppl.inference.exact_or_sampled import FOR_A_POSTERIOR, if_exact
from hierarchy_ppl.inference.mcmc import advance
from hierarchy_ppl.inference.mcmc.block import NO_STATE
from hierarchy_ppl.inference.mcmc.chains import derive_seed
from hierarchy_ppl.inference.mcmc.starts import connected
from hierarchy_ppl.inference.mcmc.threads import on_all_cores
from hierarchy_ppl.inference.mcmc.warm_up import warm_up
from hierarchy_ppl.inference.moves.sweep import Draws
from hierarchy_ppl.inference.moves.target import Array, Target
from hierarchy_ppl.inference.undefined import refuse_undefined
from hierarchy_ppl.posterior.arviz_versions import rank_rhat
from hierarchy_ppl.posterior.partitions import distinct_rows

MAX_LABELS = 50_000_000  # draws × states
CHAINS = 8

_SWEEPS = 1_000  # of a chain in the first round, for its warm-up and again for its draws
_LANDMARKS = 1_000
_LEAST_FOR_RHAT = 20  # draws a chain
_MOST_WORK = 5e7  # states and pairs swept for the draws of one round
_BLOCK_WORK = 25_000  # states and pairs swept in one call of the compiled moves
_LEAST_RECAPTURED = 50


class Sample(NamedTuple):
    labels: Array  # (draws, states); from MCMC, chain after chain
    logits: Array  # (draws, columns)
    log_evidence: float | None  # known if the draws are exact


class _Chains(NamedTuple):
    drawn: Draws  # with leading axes (chain, draw)
    sweeps: int
    rhat: float
    shortfall: float


def require_room(name: str, count: object, num_states: int, least: int) -> int:
    """Refuse a world, or a number of draws from it, that is too large."""
    limits.ONLINE.check(num_states)
    require_count(name, count, least)
    return require_count(f"On {num_states:,} states, {name}", count, 1, MAX_LABELS // num_states)


def posterior_sample(target: Target, count: int, seed: int, least_sweeps: int = _SWEEPS) -> Sample:
    """Exact draws where that is cheap, and otherwise MCMC."""
    method = "mcmc" if target.has_latent_edges else "auto"  # an enumeration has no edges to draw
    found = if_exact(method, [target], FOR_A_POSTERIOR, lambda: enumerate_posterior(target))
    if found is None:
        return mcmc_sample(target, count, seed, least_sweeps)
    return Sample(*found.draw(count, np.random.default_rng(seed)), found.log_evidence)


def mcmc_sample(target: Target, count: int, seed: int, least_sweeps: int = _SWEEPS) -> Sample:
    """Draws from `CHAINS` chains, run for longer and longer until they agree."""
    each = -(-count // CHAINS)
    # Chains too short to be compared get no second round, so their first is a full one.
    warmup = min(least_sweeps, _SWEEPS) if each >= _LEAST_FOR_RHAT else _SWEEPS
    thinning = max(2, warmup // each)
    most_rhat = 1.05 + 1.25 / each  # by chance alone, short chains differ by more

    def run(warmup: int, thinning: int) -> _Chains:
        drawn, sweeps = _run_chains(target, warmup, each, thinning, seed)
        watched = (drawn.log_density, drawn.labels.max(axis=2)) if each >= _LEAST_FOR_RHAT else ()
        rhat = np.nanmax([1.0, *map(rank_rhat, watched)])  # that of a constant is NaN
        return _Chains(drawn, sweeps, rhat, 0.0 if rhat <= most_rhat else inf)

    chains = run(warmup, thinning)
    work = max(chains.sweeps, 1) * (target.num_states + len(target.pairs) + 20)
    longest = int(thinning * _MOST_WORK / work)
    chains = until_converged(chains, lambda _, longer: run(_SWEEPS, longer), thinning, longest)
    labels, logits, _ = chains.drawn
    if not advance.is_possible(target, labels[0, 0], logits[0, 0]):
        raise ModelError(NO_STATE)
    if chains.shortfall:
        message = f"The chains on this world disagree (R-hat {chains.rhat:.2f}), so the results "
        message += "may be off."
        warnings.warn(message, ConvergenceWarning, stacklevel=2)
    return Sample(np.concatenate(labels)[:count], np.concatenate(logits)[:count], None)


def _run_chains(
    target: Target, warmup: int, draws: int, thinning: int, seed: int
) -> tuple[Draws, int]:
    stretch = max(warmup, draws * thinning // 3) // 10

    def run_chain(chain: int, stop: threading.Event) -> tuple[Draws, int]:
        walk = _start(target, derive_seed(seed, chain))
        for tenth in range(10):
            if not stop.is_set():
                own = derive_seed(seed, chain, tenth)
                walk = warm_up(target, walk, own, stretch, tenth / 10)
        wanted = 0 if stop.is_set() else draws
        return advance.draw(target, walk, derive_seed(seed, chain, 10), wanted, thinning)[1:]

    runs, sweeps = zip(*on_all_cores(run_chain, CHAINS), strict=True)
    refuse_undefined(target, np.concatenate([run.labels[-1:] for run in runs]))
    return Draws(*map(np.stack, zip(*runs, strict=True))), sum(sweeps)


def _start(target: Target, seed: int) -> advance.Walk:
    """The moves are slow to mend a cluster in pieces where there are few edges, so cut it up."""
    walk = advance.start(target, seed, _LANDMARKS)
    mended = connected(target, walk.labels)
    is_better = target.penalty > 0 and advance.is_possible(target, mended)
    return walk._replace(labels=mended) if is_better else walk


def move(
    target: Target, labels: Array, logits: Array, sweeps: int, rng: np.random.Generator
) -> None:
    """Move each particle, in place, by MCMC that leaves the target's posterior as it is."""
    if not sweeps:
        return
    walk = advance.blank(labels.shape[1], 0, target.columns)
    walk = walk._replace(typical_clusters=labels.max(axis=1).mean() + 1)
    schedule = advance.schedule_for(target, walk)
    if target.has_latent_edges:  # particles differ in their clusters, but lag in single states
        split_merges = ceil(schedule.split_merges / 5)
        schedule = schedule._replace(rewires=3 * schedule.rewires, split_merges=split_merges)
    # The blocks do not depend on the number of cores, so neither do the draws.
    size = max(_BLOCK_WORK // (sweeps * (labels.shape[1] + len(target.pairs))), 1)
    seeds = rng.integers(2**32, size=-(-len(labels) // size)).tolist()

    def move_block(block: int, stop: threading.Event) -> None:
        if stop.is_set():
            return
        rows = slice(block * size, (block + 1) * size)
        starts = labels[rows], logits[rows]
        first = walk._replace(labels=starts[0][0], logits=starts[1][0])
        _, drawn, _ = advance.run(
            target, first, schedule, seeds[block], len(starts[0]), sweeps, starts=starts
        )
        labels[rows], logits[rows] = drawn.labels, drawn.logits

    if len(seeds) == 1:  # too short to need interrupting, or to be worth a thread
        move_block(0, threading.Event())
    else:
        on_all_cores(move_block, len(seeds))
    refuse_undefined(target, labels)


class Recapture(NamedTuple):
    log_evidence: float | Array
    is_reliable: bool  # if not, the figure is most likely too low


def recapture(labels: Array, weights: Array, log_joint: Array) -> Recapture:
    """Estimate the log evidence by capture and recapture.

    For any set S of partitions, evidence = Σ over S of the joint density / P(S | data). Here S is
    the partitions in one half of the draws, and P(S | data) is the share of the other half in S.
    """
    which, half = distinct_rows(labels)[1], np.searchsorted(np.cumsum(weights), 0.5)
    by_partition = np.bincount(which, log_joint) / np.bincount(which)
    halves = np.s_[: half + 1], np.s_[half + 1 :]
    found = [np.unique(which[rows]) for rows in halves]
    is_shared = np.isin(which, np.intersect1d(found[0], found[1]))
    # Each half weighs about 1/2. One more draw keeps the share above 0.
    draws = 1 / np.sum(weights**2)
    share = min(weights[is_shared].sum() + 1 / draws, 1.0)
    log_found = logsumexp(by_partition[np.concatenate(found)]) - np.log(2)
    return Recapture(float(log_found - np.log(share)), bool(share * draws > _LEAST_RECAPTURED))
