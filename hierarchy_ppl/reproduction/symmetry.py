"""Average a theory's partitions over the symmetries of the graph."""

from functools import lru_cache
from itertools import islice

import networkx as nx
import numpy as np

from hierarchy_ppl.inference.moves.target import Array
from hierarchy_ppl.learning.belief import Belief
from hierarchy_ppl.learning.partitioned import SearchingTheory
from hierarchy_ppl.studies import TheoryLearner
from hierarchy_ppl.studies.learners import Cohort
from hierarchy_ppl.worlds.world import World

_MOST_SYMMETRIES = 2_000


class SymmetricLearner(TheoryLearner):
    """Averages a `SearchingTheory` that has seen only the graph, and leaves others as they are.

    Solway's optimum puts the centre of `solway2` on either side, and Sim 3 crosses it one way.
    """

    def beliefs(self, cohort: Cohort) -> list[Belief]:
        beliefs, (world, trials) = super().beliefs(cohort), cohort.experiences[0]
        has_data = not cohort.is_lone or trials or world.tasks or world.rewards
        if has_data or not isinstance(self.first(cohort), SearchingTheory):
            return beliefs
        levels, log_weights, maps = beliefs[0].levels, beliefs[0].log_weights, _symmetries(world)
        images = np.concatenate([levels[:, :, positions] for positions in maps])
        return [Belief(world, images, np.tile(log_weights, len(maps)))]


@lru_cache(maxsize=8)
def _symmetries(world: World) -> Array:
    found = islice(nx.vf2pp_all_isomorphisms(world.graph, world.graph), _MOST_SYMMETRIES)
    return np.array([[world.index(image[state]) for state in world.nodes] for image in found])
