"""What the filter and `probe` need, for any model at all, from a run of `infer` on each world."""

import warnings
from math import log, nan
from typing import NamedTuple

import numpy as np
from scipy.stats import entropy

from hierarchy_ppl.errors import ConvergenceWarning
from hierarchy_ppl.inference.hidden_pairs import edge_chances
from hierarchy_ppl.inference.moves.target import Array
from hierarchy_ppl.inference.online.draws import Recapture
from hierarchy_ppl.inference.online.particles import Update
from hierarchy_ppl.inference.repeated import Inference
from hierarchy_ppl.posterior import Posterior
from hierarchy_ppl.posterior.partitions import distinct_rows
from hierarchy_ppl.worlds.world import World

_MOST_UNREPEATED = 0.2  # the share of draws whose partition was drawn only once
_MOST_UNLISTED = 1e-5  # of a posterior, on partitions that the one before it left out


class Entropy(NamedTuple):
    nats: Array  # from all chains, and then from all but each one
    is_lower_bound: bool


def partition_entropy(posterior: Posterior) -> Entropy:
    """Exact, or from the draws' frequencies by the estimator of Chao and Shen (2003)."""
    draws = posterior.samples["cluster"]
    if posterior.exact is not None:
        return Entropy(np.full(len(draws) + 1, entropy(posterior.partitions()[1])), False)
    which = distinct_rows(np.concatenate(draws))[1].reshape(len(draws), -1)
    counts = np.array([np.bincount(chain, minlength=which.max() + 1) for chain in which])
    total = counts.sum(axis=0)
    if is_lower_bound := bool(np.sum(total == 1) > _MOST_UNREPEATED * which.size):
        message = "Too few partitions were drawn twice, so entropies and their changes may be off."
        warnings.warn(message, ConvergenceWarning, stacklevel=2)
    return Entropy(np.array(list(map(chao_shen, [total, *(total - counts)]))), is_lower_bound)


def chao_shen(counts: Array, weights: Array | None = None) -> Array:
    """`weights` has rows of the partitions' shares of the draws, if those are not equal."""
    size = counts.sum()
    coverage = 1 - min(np.sum(counts == 1), size - 1) / size
    shares = coverage * (counts / size if weights is None else weights)
    shares = np.where(shares > 1e-15, shares, 1.0)  # which adds nothing
    return -np.sum(shares * np.log(shares) / (1 - (1 - shares) ** size), axis=-1)


def converged_posterior(inference: Inference, world: World, seed: int) -> Posterior:
    """Warns if it is not."""
    posterior = inference.run(world, seed)
    if not posterior.diagnostics.converged:
        warnings.warn(posterior.diagnostics.verdict, ConvergenceWarning, stacklevel=2)
    return posterior


class Afresh:
    """Stands where the filter has particles. `inference` must ask for the evidence."""

    def __init__(self, inference: Inference, world: World, rng: np.random.Generator) -> None:
        self._inference, self._rng = inference, rng
        self._infer(world)
        self.first = self._update(0.0, nan, nan)

    @property
    def world(self) -> World:
        return self._posterior.world

    def advance(self, after: World) -> Update:
        before = self._posterior
        self._infer(after)
        log_ratio = log_prediction = _log_evidence(self._posterior) - _log_evidence(before)
        is_new_edge = len(after.edges) > len(before.world.edges)
        if is_new_edge:
            # An edge can lift a penalty, so this ratio of evidences is no probability.
            hidden = set(map(frozenset, after.hidden))
            place = [frozenset(pair) in hidden for pair in before.world.hidden].index(False)
            chance = edge_chances(self._inference.program(before.world), before)[:, place].mean()
            log_prediction = log_ratio if np.isnan(chance) else log(max(chance, 1e-300))
        divergence = nan
        if before.exact is not None and self._posterior.exact is not None:
            may_join = is_new_edge and self._inference.target(after, is_closed=False).forbids_pieces
            divergence = _divergence(self._posterior, before, may_join)
        return self._update(log_ratio, log_prediction, divergence)

    def step_chances(self, state: int) -> Array:
        """The mean of [edge] / degree from `state` to each state, in a model with `Walks`."""
        world, site = self.world, self._inference.program(self.world).structure.roles["graph"]
        rows, ends = np.nonzero(world.pairs == state)
        are_edges = np.concatenate(self._posterior.samples[site])[:, rows]
        shares = (are_edges / np.maximum(are_edges.sum(axis=1, keepdims=True), 1)).mean(axis=0)
        return np.bincount(world.pairs[rows, 1 - ends], shares, world.num_states)

    def _infer(self, world: World) -> None:
        seed = int(self._rng.integers(2**31))
        self._posterior = converged_posterior(self._inference, world, seed)
        self.labels, self.weights = self._posterior.partitions()

    def _update(self, log_ratio: float, log_prediction: float, divergence: float) -> Update:
        log_evidence = _log_evidence(self._posterior)
        nats, is_lower_bound = partition_entropy(self._posterior)
        level = Recapture(log_evidence, not is_lower_bound)
        return Update(log_ratio, log_prediction, divergence, log_evidence - nats[0], level, nan)


def _log_evidence(posterior: Posterior) -> float:
    return nan if posterior.log_evidence is None else posterior.log_evidence


def _divergence(after: Posterior, before: Posterior, may_join: bool) -> float:
    """As the particles define it. NaN if the earlier list omits partitions that it allowed."""
    (new, shares), (old, earlier) = after.partitions(), before.partitions()
    which = distinct_rows(np.vstack([new, old]))[1]
    priors = np.bincount(which[len(new) :], earlier, len(which))[which[: len(new)]]
    if shares[priors == 0].sum() > _MOST_UNLISTED and not may_join:
        return nan
    kept = shares[priors > 0]
    return float(entropy(kept, priors[priors > 0]) - log(priors.sum() * kept.sum()))
