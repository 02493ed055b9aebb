"""What the sampler can add to a verdict, which the draws alone cannot tell."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from hierarchy_ppl.inference.mcmc import advance
from hierarchy_ppl.inference.mcmc.samplers import Sampler, walk_of
from hierarchy_ppl.inference.mcmc.search import Scout, search
from hierarchy_ppl.inference.mcmc.threads import on_all_cores
from hierarchy_ppl.inference.moves.target import Array
from hierarchy_ppl.posterior.diagnostics import APART, Diagnostics, disagreement
from hierarchy_ppl.posterior.partitions import pieces
from hierarchy_ppl.worlds.world import World

_CLEAR_LEAD = 2.0  # nats, of a scout's typical draw over the chains' very best
_MOST_NAMED = 6


class Missed(NamedTuple):
    scout: Scout
    lead: float


def missed_mode(
    sampler: Sampler, states: list[Any], log_density: Array, seed: int
) -> Missed | None:
    """Search afresh, from the chain that ended highest, for what is better than every draw."""
    chain = int(np.argmax(log_density[:, -1]))
    if (target := sampler.target_at(states[chain])) is None:
        return None
    walk = walk_of(states[chain])
    # What the target leaves out of the model's density does not depend on the partition.
    rest = log_density[chain, -1] - advance.as_draw(target, walk).log_density[0]
    # In a thread, so that an interrupt stops the moves.
    scouts = on_all_cores(lambda *_: search(target, advance.with_groups(target, walk), seed), 1)[0]
    found = [Missed(scout, scout.height + rest - log_density.max()) for scout in scouts]
    return max((x for x in found if x.lead > _CLEAR_LEAD), key=lambda x: x.lead, default=None)


def with_missed(diagnostics: Diagnostics, missed: Missed) -> Diagnostics:
    verdict = (
        f"Not converged: a search found a partition whose log density is {missed.lead:,.0f} nats "
        "above any that the chains drew, so they missed a mode. Do not rely on these "
        "probabilities. Run again with ten times the warm-up."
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
