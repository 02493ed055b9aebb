"""The NumPyro distributions that model files are written with."""

from hierarchy_ppl.distributions.cluster_factor import ClusterFactor
from hierarchy_ppl.distributions.connectivity import Connectivity
from hierarchy_ppl.distributions.drift import DriftingRewards
from hierarchy_ppl.distributions.edges import Edges
from hierarchy_ppl.distributions.links import AdjacentLinks, Bridges, Links
from hierarchy_ppl.distributions.partition import (
    ChineseRestaurant,
    PartitionPrior,
    PitmanYor,
    partitions,
)
from hierarchy_ppl.distributions.rewards import Rewards, StateMeans
from hierarchy_ppl.distributions.swap import swap_priors
from hierarchy_ppl.distributions.tasks import Tasks

__all__ = [
    "AdjacentLinks",
    "Bridges",
    "ChineseRestaurant",
    "ClusterFactor",
    "Connectivity",
    "DriftingRewards",
    "Edges",
    "Links",
    "PartitionPrior",
    "PitmanYor",
    "Rewards",
    "StateMeans",
    "Tasks",
    "partitions",
    "swap_priors",
]
