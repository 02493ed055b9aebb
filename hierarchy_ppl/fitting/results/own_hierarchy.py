"""One person's hierarchy on one trial, and how much of it comes from their answers."""

import math
from typing import Any, NamedTuple

import numpy as np
from scipy.special import rel_entr

from hierarchy_ppl.posterior import Posterior
from hierarchy_ppl.posterior.diagnostics import Diagnostics, as_table
from hierarchy_ppl.posterior.exact import ExactResult
from hierarchy_ppl.posterior.hierarchies import edges_of
from hierarchy_ppl.posterior.partitions import Array, Partitions
from hierarchy_ppl.worlds.world import World

LEAST_INFORMATION = 1.0  # bits; with less, a person's posterior is mostly their prior
_DRAWS = 4_000


class OwnHierarchy(NamedTuple):
    """Three distributions over the same hierarchies, each averaged over the fitted parameters."""

    world: str
    levels: Array  # (hierarchies, levels, states)
    answered: Array  # given all the person's answers
    unanswered: Array  # given none. With inertia, it lags the ideal observer
    ideal: Array

    def measures(self, world: World) -> dict[str, float]:
        labels, ends = self.levels[:, 0], edges_of(world).T
        shifts = (self.answered - self.ideal) @ (labels[:, ends[0]] != labels[:, ends[1]])
        nats = rel_entr(self.answered, self.unanswered.clip(1e-300)).sum()
        bits = max(float(nats) / math.log(2), 0.0)
        return {
            "clusters": float(self.answered @ (labels.max(axis=1) + 1.0)),
            "information": bits,
            "mostly_prior": bits < LEAST_INFORMATION,
            "from_ideal": float(np.abs(shifts).max(initial=0.0)),
        }

    def in_words(self, world: World) -> str:
        measures = self.measures(world)
        is_weak = bool(measures["mostly_prior"])
        return (
            f"The answers carry {measures['information']:.2f} bits about this hierarchy"
            f"{', so it is mostly the prior' * is_weak}. The probability of a boundary differs "
            f"from the ideal observer's by up to {measures['from_ideal']:.2f}."
        )

    def posterior(
        self, world: World, weights: Array, is_exact: bool, doubt: str, **settings: Any
    ) -> Posterior:
        """`doubt` is what keeps it from being relied on, if anything."""
        rng, levels = np.random.default_rng(settings["seed"]), self.levels.astype(np.int32)
        totals = np.cumsum(weights)
        picks = np.searchsorted(totals, (np.arange(_DRAWS) + 0.5) / _DRAWS * totals[-1])
        drawn, exact = levels[rng.permutation(picks)][None], None
        if is_exact:
            listed = Partitions.merged([levels[weights > 0, 0]], [weights[weights > 0]])
            exact = ExactResult(listed.labels, listed.weights, math.nan, 0.0, {})
        opening = f"Not converged: {doubt}" if doubt else "Converged."
        verdict = f"{opening} {self.in_words(world)}" if weights is self.answered else opening
        return Posterior(
            world,
            {"cluster": drawn[:, :, 0]},
            upper=drawn[:, :, 1:],
            exact=exact,
            diagnostics=Diagnostics(math.nan, math.nan, not doubt, verdict, as_table([])),
            parameters={},
            seconds={},
            **settings,
        )
