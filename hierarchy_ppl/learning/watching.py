"""Hierarchy discovery, by any generative model, in someone who watches a sequence."""

from functools import cached_property
from typing import Any

from hierarchy_ppl.learning.discovery import Discovery
from hierarchy_ppl.learning.partitioned import Partitions, PartitionTheory


class WatchingDiscovery(PartitionTheory):
    """It knows the graph, and so has nothing to learn from a step."""

    def setup(self, **keywords: Any) -> None:
        """`keywords` are those of `Discovery`."""
        self._informed = Discovery(self.world, seed=self.seed, **keywords)
        self.name = self._informed.name

    def partitions(self) -> Partitions:
        return self._partitions

    @cached_property
    def _partitions(self) -> Partitions:
        return self._informed.partitions()
