"""Participants who are not shown the graph, and learn it from the walks that they watch."""

from collections.abc import Callable

import numpy as np

from hierarchy_ppl.inference.mcmc.chains import derive_seed
from hierarchy_ppl.learning.belief import Belief
from hierarchy_ppl.studies import ModelLearner
from hierarchy_ppl.studies.learners import Cohort
from hierarchy_ppl.worlds.topology import State
from hierarchy_ppl.worlds.world import World

_SCHEDULES_PER_WALK = 10  # each takes a run of `infer`
_SHORT_RUN = {"chains": 2, "warmup": 500, "draws": 500}


class WalkLearner(ModelLearner):
    """Each holds one draw from the posterior of `tomov_walks`, given walks of their own."""

    def __init__(self, walks: Callable[[World, np.random.Generator], list[list[State]]]) -> None:
        super().__init__("tomov_walks")
        self._walks = walks

    def beliefs(self, cohort: Cohort) -> list[Belief]:
        world, beliefs = cohort.experiences[0].world, []
        for number in range(max(cohort.repeats // _SCHEDULES_PER_WALK, 2)):
            rng = np.random.default_rng(derive_seed(cohort.seed, number, 0))
            seen = World.from_walks(self._walks(world, rng), states=world.nodes)
            seed = derive_seed(cohort.seed, number, 1)
            posterior = self.inference(cohort).run(seen, seed, **_SHORT_RUN)
            beliefs.append(Belief.of(world, np.concatenate(posterior.samples["cluster"])))
        return beliefs
