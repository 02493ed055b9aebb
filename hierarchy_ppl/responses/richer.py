"""Which of two states has the higher reward (Tomov et al.'s Exp 6)."""

from typing import Any

import numpy as np
from scipy.special import ndtr

from hierarchy_ppl.errors import InputError
from hierarchy_ppl.inference.moves.target import Target
from hierarchy_ppl.inference.repeated import Inference, partition_posterior
from hierarchy_ppl.learning.belief import Belief
from hierarchy_ppl.learning.mind import Mind
from hierarchy_ppl.learning.theory import NoPredictionError, Theory
from hierarchy_ppl.posterior.partitions import Array
from hierarchy_ppl.responses.response import Response, Row, Source, it_or_other
from hierarchy_ppl.worlds.world import World


class Richer(Response):
    """A model compares the sampled means (theta) of the two states' clusters.

    If they share one, it chooses the first with probability `if_shared`, which the paper sets to 0.
    A rival compares its estimates.
    """

    question, answer = ("options",), "choice"
    noun, reads_links, reads_posterior = "choice", False, True
    needs_tasks = reads_belief = True
    models = ("tomov", "successor", "chance")

    def __init__(self, if_shared: float = 0.5) -> None:
        self.if_shared = if_shared

    def options(self, world: World, trial: Row) -> list[Any]:
        if not len(trial["options"]) == len(set(trial["options"])) == 2:
            raise InputError(f"The richer is one of two different states, not {trial['options']}.")
        return list(trial["options"])

    def source(self, theory: Theory) -> Source:
        if "reward_estimates" not in theory.predictions:
            raise NoPredictionError(f"{theory.name} estimates no rewards.")
        return Source.THEORY

    def of_theory(self, mind: Mind, trial: Row) -> Array:
        if (inference := mind.theory.inference) is None:
            first, second = map(mind.theory.reward_estimates().__getitem__, trial["options"])
            unit = np.ptp(mind.theory.world.reward_span)
            return it_or_other(0.5 if abs(first - second) < 1e-9 * unit else float(first > second))
        belief = mind.weighed.belief
        states = list(map(belief.world.index, trial["options"]))
        if inference.is_closed(seen := mind.theory.seen):
            higher, shared = _given_partitions(belief, inference.target(seen), states)
        else:
            higher, shared = _from_draws(inference, seen, states, mind.seed)
        return it_or_other(higher + self.if_shared * shared)


def _given_partitions(belief: Belief, target: Target, states: list[int]) -> tuple[Array, Array]:
    """Given a partition, the two clusters' thetas are independent and normal."""
    labels = belief.levels[:, 0]
    own = labels[:, states].T
    members = labels == own[:, :, None]
    variances = 1 / (target.theta_sd**-2 + members @ target.reward_precisions)
    pulls = target.reward_precisions * (target.reward_means - target.theta_mean)
    means = variances * (members @ pulls)
    is_higher = ndtr((means[0] - means[1]) / np.sqrt(variances.sum(axis=0)))
    is_shared = own[0] == own[1]
    return belief.weights @ (is_higher * ~is_shared), belief.weights @ is_shared


def _from_draws(
    inference: Inference, world: World, states: list[int], seed: int
) -> tuple[Array, Array]:
    """Under a model with sites of its own, theta need not be normal."""
    samples = partition_posterior(inference, world, seed).samples
    if "theta" not in samples or samples["theta"].shape != samples["cluster"].shape:
        name = inference.model.name
        raise NoPredictionError(f"{name} has no site theta, the clusters' mean rewards.")
    own = samples["cluster"][..., states]
    thetas = np.take_along_axis(samples["theta"], own, axis=-1)
    return (thetas[..., 0] > thetas[..., 1]).mean(), (own[..., 0] == own[..., 1]).mean()
