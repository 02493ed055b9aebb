"""The time taken to respond to a step of a sequence."""

from collections.abc import Mapping
from typing import Any

from hierarchy_ppl.learning.mind import Mind
from hierarchy_ppl.learning.theory import NoPredictionError, Theory
from hierarchy_ppl.planning import Hierarchy, moves_of
from hierarchy_ppl.posterior.partitions import Array
from hierarchy_ppl.responses.press import ToStep
from hierarchy_ppl.responses.response import Row, Source, Timed, it_or_other


class ResponseTime(Timed, ToStep):
    """A theory gives the probability of the step."""

    name, answer = "rt", "rt_first_ms"
    noun, choice_model, reads_belief = "response time", "response_time", True

    def probabilities(self, hierarchy: Hierarchy, trial: Row) -> Mapping[Any, float]:
        """Whoever knows the graph expects any neighbour."""
        chance = 1 / max(len(moves_of(hierarchy.world)[trial["path"][0]]), 1)
        return {self.name: chance, None: 1 - chance}

    def source(self, theory: Theory) -> Source:
        expects = type(theory).next_state_probabilities is not Theory.next_state_probabilities
        if not expects and "boundary_score" not in theory.predictions:
            raise NoPredictionError(f"{theory.name} sees no boundaries, so it cannot predict a rt.")
        return Source.THEORY

    def of_theory(self, mind: Mind, trial: Row) -> Array:
        assert mind.step is not None
        return it_or_other(mind.step.probability)
