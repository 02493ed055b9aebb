"""Does the way from a start to a goal pass a target? (Solway et al.'s Exp 3)"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from hierarchy_ppl.learning.mind import Mind
from hierarchy_ppl.learning.theory import Theory
from hierarchy_ppl.planning import Hierarchy
from hierarchy_ppl.planning.probabilities import passing_probabilities
from hierarchy_ppl.posterior.partitions import Array
from hierarchy_ppl.readers.trial_sources import JUDGEMENTS
from hierarchy_ppl.responses.judgements import YesOrNo
from hierarchy_ppl.responses.response import Row, Source, Timed, it_or_other


class Waypoint(YesOrNo):
    """Yes, if the plan passes it. With no partitions: if it is similar to both ends."""

    question, answer = JUDGEMENTS["waypoint"]
    reads_links, models = True, ("tomov", "flat", "successor", "chance")

    def probabilities(self, hierarchy: Hierarchy, trial: Row) -> Mapping[Any, float]:
        chance, _ = passing_probabilities(hierarchy, *map(trial.__getitem__, self.question))
        return {"yes": chance, "no": 1 - chance}

    def of_theory(self, mind: Mind, trial: Row) -> Array:
        both = [mind.similarities(trial[end])[trial["target"]] for end in ("start", "goal")]
        return np.array([np.mean(both), 0.0])


class WaypointTime(Timed):
    """The time to that answer. The prediction is that the target is a subgoal of the plan."""

    question, answer = Waypoint.question, "rt_first_ms"
    noun, choice_model, models = "response time", "waypoint_time", Waypoint.models

    def probabilities(self, hierarchy: Hierarchy, trial: Row) -> Mapping[Any, float]:
        _, chance = passing_probabilities(hierarchy, *map(trial.__getitem__, self.question))
        return {self.name: chance, None: 1 - chance}

    def source(self, theory: Theory) -> Source:
        return Source.HIERARCHIES if "partitions" in theory.predictions else Source.THEORY

    def of_theory(self, mind: Mind, trial: Row) -> Array:
        return it_or_other(0.0)
