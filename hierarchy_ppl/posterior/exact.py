"""What exact inference knows beyond its draws."""

from typing import Any, NamedTuple

from numpy.typing import NDArray


class ExactResult(NamedTuple):
    """A posterior that was summed rather than sampled.

    Attributes
    ----------
    labels, probabilities
        Distinct partitions (partitions, states), labelled in order of first appearance, and the
        probability of each.
    log_evidence
    left_out
        A bound on the mass of the partitions that are not listed.
    means
        The posterior mean of each scalar site.
    state_rewards
        The posterior mean of `mu`, by state.
    bridge_probabilities
        In the order of `world.pairs`.
    is_bounded
        False if a plain factor reweighted the listed partitions. `left_out` then assumes that the
        factor favours no unlisted partition over the listed one that it favours most.
    edge_probabilities
        In the order of `world.hidden`.
    upper_labels, upper_probabilities
        A nested model's partitions of the states into groups, as for `labels`.
    """

    labels: NDArray[Any]
    probabilities: NDArray[Any]
    log_evidence: float
    left_out: float
    means: dict[str, float]
    state_rewards: NDArray[Any] | None = None
    bridge_probabilities: NDArray[Any] | None = None
    is_bounded: bool = True
    edge_probabilities: NDArray[Any] | None = None
    upper_labels: NDArray[Any] | None = None
    upper_probabilities: NDArray[Any] | None = None
