"""A score for each cluster that is the probability of its data."""

from hierarchy_ppl.distributions.cluster_factor import ClusterFactor


class ClusterLikelihood(ClusterFactor):
    """A `ClusterFactor` whose score is the log probability of a cluster's data, constants included.

    Inference treats the two alike. `compare` gives Bayes factors only for this one, since any other
    factor shifts the evidence by an arbitrary amount.
    """
