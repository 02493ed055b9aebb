"""The NumPyro distributions that model files are written with."""

from hierarchy_ppl.distributions.cluster_factor import ClusterFactor
from hierarchy_ppl.distributions.cluster_likelihood import ClusterLikelihood
from hierarchy_ppl.distributions.connectivity import Connectivity, GroupConnectivity
from hierarchy_ppl.distributions.drift import DriftingRewards
from hierarchy_ppl.distributions.edges import Edges
from hierarchy_ppl.distributions.links import AdjacentLinks, Bridges, Links
from hierarchy_ppl.distributions.nested import Groups, NestedLinks
from hierarchy_ppl.distributions.partition import (
    ChineseRestaurant,
    PartitionPrior,
    PitmanYor,
    partitions,
)
from hierarchy_ppl.distributions.rewards import Rewards, StateMeans, reward_priors
from hierarchy_ppl.distributions.swap import swap_priors
from hierarchy_ppl.distributions.tasks import Tasks
from hierarchy_ppl.distributions.walks import HiddenEdges, Walks

__all__ = [
    "AdjacentLinks",
    "Bridges",
    "ChineseRestaurant",
    "ClusterFactor",
    "ClusterLikelihood",
    "Connectivity",
    "DriftingRewards",
    "Edges",
    "GroupConnectivity",
    "Groups",
    "HiddenEdges",
    "Links",
    "NestedLinks",
    "PartitionPrior",
    "PitmanYor",
    "Rewards",
    "StateMeans",
    "Tasks",
    "Walks",
    "partitions",
    "reward_priors",
    "swap_priors",
]
