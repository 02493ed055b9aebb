"""The log joint density of many partitions, at given densities or with them integrated out."""

from typing import NamedTuple

import numpy as np
from scipy.special import betaln, log_expit

from hierarchy_ppl.inference.mcmc.advance import with_held
from hierarchy_ppl.inference.moves.densities import LOGIT_LIMIT
from hierarchy_ppl.inference.moves.scoring import factor_scores
from hierarchy_ppl.inference.moves.target import (
    IMPOSSIBLE,
    NO_LINKS,
    P_HIGH,
    P_TASK,
    Array,
    P,
    Q,
    Target,
)
from hierarchy_ppl.inference.online.sums import NODE, sum_over_nodes

_NODES_EACH = 128
_POOL_FOR_EACH, _LARGEST_POOL = 16, 65_536


class NodeScores(NamedTuple):
    log_joint: Array  # (partitions,)
    logits: Array  # (partitions, 4): a node, drawn in proportion to its share of the sum


class Nodes:
    """For each particle, the values of the densities over which its partition is scored.

    Row i of `logits` belongs to particle i. Its other nodes are `width − 1` rows in a run.
    """

    def __init__(
        self, target: Target, logits: Array, log_weights: Array, runs: Array, width: int
    ) -> None:
        self._logits, self._runs, self._width = logits, runs, width
        self._table = table = np.zeros(len(logits), NODE)
        values, rests = log_expit(logits), log_expit(-logits)
        if target.has_edges:
            table["inside_edge"], table["inside_gap"] = values[:, P], rests[:, P]
            table["across_edge"] = values[:, P] + values[:, Q]
            table["across_gap"] = np.logaddexp(rests[:, P], values[:, P] + rests[:, Q])
        if target.link_rule != NO_LINKS:
            table["unlinked"] = rests[:, P_HIGH]
            table["hidden_odds"] = np.exp(logits[:, P_HIGH])
            table["edge_odds"] = np.exp(logits[:, P_HIGH] - table["across_edge"])
        table["log_p_task"], table["p_task"] = values[:, P_TASK], np.exp(values[:, P_TASK])
        table["graph_weight"] = log_weights[:, :P_TASK].sum(axis=1)
        table["task_weight"] = log_weights[:, P_TASK]

    @classmethod
    def around(cls, target: Target, logits: Array, rng: np.random.Generator) -> "Nodes":
        """Nodes that integrate the densities out, by importance sampling.

        A particle's own densities are among its nodes. That makes the ratio of two such sums an
        exact importance weight, however few the nodes (conditional importance sampling).
        """
        # Nearly twice as wide as the particles: a merged partition can favour other densities.
        centre, scale = logits.mean(axis=0), logits.std(axis=0) + 0.01 + 2 / len(logits)
        pool = min(_POOL_FOR_EACH * len(logits), _LARGEST_POOL)
        nodes = np.vstack([logits, rng.logistic(centre, scale, (pool + _NODES_EACH, 4))])
        standard = (nodes - centre) / scale
        log_proposal = log_expit(standard) + log_expit(-standard) - np.log(scale)
        log_weights = _log_prior(target, nodes, 0.0) - log_proposal * _is_free(target)
        log_weights[(abs(nodes) > LOGIT_LIMIT) & _is_free(target)] = -np.inf
        runs = len(logits) + rng.integers(pool, size=len(logits))
        return cls(target, with_held(target, nodes), log_weights, runs, _NODES_EACH)

    @classmethod
    def at(cls, target: Target, logits: Array) -> "Nodes":
        """Only each particle's own densities: the score is then the density of p, q and so on."""
        runs = np.zeros(len(logits), np.int64)
        return cls(target, with_held(target, logits), _log_prior(target, logits, 1.0), runs, 1)

    def score(
        self,
        target: Target,
        labels: Array,
        owners: Array | None = None,
        rng: np.random.Generator | None = None,
    ) -> NodeScores:
        """Score each row of `labels` on the nodes of its owner. The draws need `rng`."""
        owners = np.arange(len(labels)) if owners is None else owners
        uniforms = np.zeros((len(labels), 2)) if rng is None else rng.random((len(labels), 2))
        log_joint, picks = sum_over_nodes(
            target, labels, self._table, owners, self._runs[owners], self._width, uniforms
        )
        logits = self._logits[picks[:, 0]]
        logits[:, P_TASK] = self._logits[picks[:, 1], P_TASK]
        log_joint += np.maximum(factor_scores(target, labels), [-np.inf, *[IMPOSSIBLE] * 2]).sum(1)
        return NodeScores(log_joint + target.log_constant, logits)


def _is_free(target: Target) -> Array:
    return target.priors[:, 0] > 0


def _log_prior(target: Target, logits: Array, less: float) -> Array:
    """The Beta densities of the logits if `less` is 0, and of the values if it is 1."""
    a, b = np.where(_is_free(target), target.priors.T, 1.0)
    log_prior = (a - less) * log_expit(logits) + (b - less) * log_expit(-logits) - betaln(a, b)
    return log_prior * _is_free(target)
