"""What the sampler can add to a verdict, which the draws alone cannot tell."""

import threading
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from hierarchy_ppl.inference.mcmc import advance
from hierarchy_ppl.inference.mcmc.chains import derive_seed
from hierarchy_ppl.inference.mcmc.landmarks import Landmarks, visits
from hierarchy_ppl.inference.mcmc.samplers import LOG_DENSITY, Record, Sampler, walk_of
from hierarchy_ppl.inference.mcmc.search import Scout, search
from hierarchy_ppl.inference.mcmc.threads import on_all_cores
from hierarchy_ppl.inference.moves.target import Array
from hierarchy_ppl.posterior.diagnostics import APART, Diagnostics, disagreement
from hierarchy_ppl.posterior.partitions import distinct_rows, pieces
from hierarchy_ppl.worlds.world import World

_CLEAR_LEAD = 2.0  # nats, of a scout's typical draw over the chains' very best
_MOST_UNSEEN = 10.0  # times that a partition should have been drawn, if it never was
_MOST_NAMED = 6


class Missed(NamedTuple):
    scouts: list[Scout]  # the best first
    landmarks: list[Landmarks]


def missed_modes(
    sampler: Sampler, states: list[Any], record: Record, seed: int, searches: int
) -> Missed | None:
    """Search afresh, from the chain that ended highest, for what the chains should have drawn.

    That is a mode above every draw, or one partition about as high as their most frequent.
    """
    log_density = record[LOG_DENSITY]
    chain = int(np.argmax(log_density[:, -1]))
    if (target := sampler.target_at(states[chain])) is None:
        return None
    walk, rows = walk_of(states[chain]), np.concatenate(record["cluster"])
    # What the target leaves out of the model's density does not depend on the partition.
    rest = log_density[chain, -1] - advance.as_draw(target, walk).log_density[0]
    which = distinct_rows(rows)[1]
    at_commonest = log_density.ravel()[which == np.bincount(which).argmax()]
    # The heights are noisy, so one standard deviation is allowed for.
    due = np.median(at_commonest) + at_commonest.std() + np.log(_MOST_UNSEEN / len(at_commonest))
    is_sharp = len(at_commonest) > _MOST_UNSEEN

    def is_missed(scout: Scout) -> bool:
        if scout.height + rest > log_density.max() + _CLEAR_LEAD:
            return True
        labels = scout.resting_place if is_sharp and scout.height + rest > due else None
        return labels is not None and not (rows == labels).all(axis=1).any()

    def search_once(number: int, _: threading.Event) -> list[Scout]:
        own = derive_seed(seed, number)
        return search(target, advance.with_groups(target, walk, own), own)

    # In threads, so that an interrupt stops the moves.
    scouts = [x for found in on_all_cores(search_once, searches if is_sharp else 1) for x in found]
    missed = sorted(filter(is_missed, scouts), key=lambda scout: -scout.height)
    return Missed(missed, [visits(target, scout.drawn) for scout in missed]) if missed else None


def with_missed(diagnostics: Diagnostics) -> Diagnostics:
    verdict = (
        "Not converged: a search found probable partitions that the chains never drew, so they "
        "missed a mode. Do not rely on these probabilities. Run again with ten times the warm-up."
    )
    return replace(diagnostics, converged=False, verdict=verdict)


def with_divergences(diagnostics: Diagnostics, diverging: Array) -> Diagnostics:
    opening = "Not converged:" if diagnostics.converged else f"{diagnostics.verdict} Also,"
    verdict = (
        f"{opening} NUTS diverged in {diverging.sum():,} of {diverging.size:,} draws, so the "
        "model's own continuous sites may be biased. Rescale them, or tighten their priors."
    )
    return replace(diagnostics, converged=False, verdict=verdict)


def with_blame(diagnostics: Diagnostics, sites: tuple[str, ...]) -> Diagnostics:
    """Name the sites that hold the partition in place, which more draws seldom make up for."""
    names = " and ".join(f'"{name}"' for name in sites)
    advice = (
        f"The likely cause is {names}: with a value for each cluster or state, that stays fixed "
        "while the partition moves, so clusters can hardly split or merge. Sum it out, with a "
        "ClusterFactor that scores each cluster's data (see Write your own model)."
    )
    if diagnostics.max_rhat >= APART:
        return replace(diagnostics, verdict=f"{disagreement(diagnostics.table['r_hat'])} {advice}")
    return replace(diagnostics, verdict=f"{diagnostics.verdict} {advice}")


def note_on_pieces(world: World, labels: Array) -> str:
    """Words on a cluster that no path inside it joins, if this partition has one."""
    parts = pieces(labels, np.asarray(world.pairs)[: len(world.edges)])
    counts = np.bincount(labels[np.unique(parts, return_index=True)[1]])
    if counts.max() == 1:
        return ""
    members = np.flatnonzero(labels == counts.argmax())
    names = [world.names[state] for state in members[:_MOST_NAMED]]
    shown = ", ".join(names + ["…"] * (len(members) > _MOST_NAMED))
    return (
        f" The best partition has a cluster in {counts.max():,} pieces, {{{shown}}}, that no path "
        "inside it joins: the evidence outweighs `penalty`. The default, which is infinite, "
        "keeps clusters connected."
    )
