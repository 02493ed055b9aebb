"""Exact inference on small worlds, by a sum over partitions. Nothing here knows of NumPyro."""

from hierarchy_ppl.inference.exact.cost import MAX_PARTITIONS, MAX_STATES, estimated_seconds
from hierarchy_ppl.inference.exact.enumeration import Enumeration, enumerate_posterior
from hierarchy_ppl.inference.exact.topology import WeighedPartitions, topology_partitions
from hierarchy_ppl.inference.exact.trials import task_log_likelihoods_by_trial

__all__ = [
    "MAX_PARTITIONS",
    "MAX_STATES",
    "Enumeration",
    "WeighedPartitions",
    "enumerate_posterior",
    "estimated_seconds",
    "task_log_likelihoods_by_trial",
    "topology_partitions",
]
