"""Refuse a model whose own score is NaN or +∞ for a cluster that it allows, and name the cluster.

Compiled code cannot raise. So such a score becomes `UNDEFINED`, which is so high that a chain
enters the first such cluster that it meets, and stays until it is found there. A parameter's
own moves keep away from NaN, since they also try values that its prior all but rules out.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array as JaxArray

from hierarchy_ppl.errors import ModelError
from hierarchy_ppl.inference.moves.formula import REWARD_COLUMNS, SIZE, SUMS, tabulate
from hierarchy_ppl.inference.moves.scoring import factor_scores, with_scalars
from hierarchy_ppl.inference.moves.target import IMPOSSIBLE, UNDEFINED, Array, Target
from hierarchy_ppl.posterior.partitions import pieces
from hierarchy_ppl.worlds.world import World

_MOST_NAMED = 12


class UndefinedScoreError(ModelError):
    clusters: list[Array]  # the positions of their states


def undefined_score(clusters: Iterable[Array], world: World | None = None) -> UndefinedScoreError:
    """For one cluster, or for all those of a partition."""

    def text(members: Array) -> str:
        names = [world.names[at] if world else f"world.nodes[{at}]" for at in members]
        return "{" + ", ".join(names[:_MOST_NAMED] + ["…"] * (len(names) > _MOST_NAMED)) + "}"

    clusters = list(clusters)
    noun = "cluster" if len(clusters) == 1 else "partition"
    error = UndefinedScoreError(
        f"The model's own score is NaN or +∞ for the {noun} "
        f"{' '.join(map(text, clusters[:_MOST_NAMED]))}{' …' * (len(clusters) > _MOST_NAMED)}. "
        "Give that case a number with jnp.where, or -jnp.inf to rule it out."
    )
    error.clusters = clusters
    return error


@contextmanager
def naming_states(world: World) -> Iterator[None]:
    """A `Target` knows the states only by their positions."""
    try:
        yield
    except UndefinedScoreError as error:
        raise undefined_score(error.clusters, world) from None


def marked_sum(scores: Iterable[Any]) -> JaxArray:
    """The sum of a model's own scores. One that is −∞ excuses any other."""
    first, *others = scores = list(scores)
    total = jnp.asarray(sum(others, first))
    total = jnp.where(total < jnp.inf, total, UNDEFINED)
    for score in scores if others else ():
        total = jnp.where(score == -jnp.inf, score, total)
    return total


def clusters_of(labels: Array) -> list[Array]:
    return [np.flatnonzero(labels == label) for label in np.unique(labels)]


def refuse_undefined(target: Target, labels: Array, logits: Array | None = None) -> None:
    """For rows of `labels`. A model's own scalars are in the one row of `logits`."""
    if not target.has_own_factors:
        return
    if target.num_scalars and logits is not None:
        target = with_scalars(target, logits[target.columns.scalars])[0]
    scores = factor_scores(target, labels)
    for row in np.flatnonzero(scores[:, 1:].max(axis=1) > UNDEFINED / 2):
        clusters = clusters_of(labels[row])
        if not _is_allowed(target, labels[row], clusters):
            continue
        for members in clusters:
            if _cluster_score(target, members) == UNDEFINED:
                raise undefined_score([members])
        if scores[row, 2] == UNDEFINED:
            raise undefined_score(clusters)


def refuse_undefined_sets(set_scores: Array, log_priors: Array) -> None:
    """Both are for every set of states, by its bitmask."""
    for mask in np.flatnonzero((set_scores == UNDEFINED) & (log_priors > IMPOSSIBLE))[:1]:
        raise undefined_score([np.flatnonzero(mask >> np.arange(int(mask).bit_length()) & 1)])


def _is_allowed(target: Target, labels: Array, clusters: list[Array]) -> bool:
    """A chain may start where the prior or the penalty forbids it to be."""
    sizes = list(map(len, clusters))
    lowest = min(target.size_weights[sizes].min(), target.count_weights[len(sizes)])
    edges = target.pairs[: None if target.has_latent_edges else target.num_edges]
    is_whole = not target.forbids_pieces or len(np.unique(pieces(labels, edges))) == len(sizes)
    return bool(lowest > IMPOSSIBLE and is_whole)


def _cluster_score(target: Target, members: Array) -> float:
    is_inner = np.isin(target.pairs[: target.num_edges], members).all(axis=1)
    sums = np.append(target.state_table[members].sum(0), target.edge_table[is_inner].sum(0))
    inputs = np.append(SIZE, SUMS + REWARD_COLUMNS + np.arange(len(sums)))
    output = np.array([target.formula.layout.cluster_score])
    return float(
        tabulate(target.formula, inputs, np.append(len(members), sums)[None], output)[0, 0]
    )
