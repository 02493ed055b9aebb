"""Judgements of which states belong together. They teach the learner nothing."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from hierarchy_ppl.errors import InputError
from hierarchy_ppl.learning.mind import Mind
from hierarchy_ppl.learning.theory import NoPredictionError, Theory
from hierarchy_ppl.planning import Hierarchy
from hierarchy_ppl.posterior.partitions import Array
from hierarchy_ppl.readers.trial_sources import JUDGEMENTS, yes_or_no
from hierarchy_ppl.responses.response import Response, Row, Source, it_or_other
from hierarchy_ppl.worlds.world import World


class Judgement(Response):
    """A theory with no partitions answers by a softmax of its standardised similarities."""

    noun, reads_links, is_known_to_reader = "judgement", False, True
    models: tuple[str, ...] = ("tomov", "successor", "chance")
    fits = ("discount",)

    def source(self, theory: Theory) -> Source:
        if "partitions" in theory.predictions:
            return Source.HIERARCHIES
        has_own = type(theory).similarity is not Theory.similarity
        if not has_own and "boundary_score" not in theory.predictions:
            raise NoPredictionError(f"{theory.name} has no similarity, which {self.name} needs.")
        return Source.SCORES


class Match(Judgement):
    """Which option goes with the cue? One in its cluster, or any if there is none."""

    question, answer = JUDGEMENTS["match"]

    def options(self, world: World, trial: Row) -> list[Any]:
        if len(set(options := list(trial["options"]))) < len(options):
            raise InputError(f"The options {options} must all differ.")
        return options

    def probabilities(self, hierarchy: Hierarchy, trial: Row) -> Mapping[Any, float]:
        cluster, options = hierarchy.partition, trial["options"]
        mates = [each for each in options if cluster[each] == cluster[trial["cue"]]] or options
        return dict.fromkeys(mates, 1 / len(mates))

    def batch(self, world: World, levels: Array, bridges: Array | None, trial: Row) -> Array:
        options = levels[:, 0, list(map(world.index, trial["options"]))]
        is_mate = options == levels[:, 0, world.index(trial["cue"]), None]
        is_mate |= ~is_mate.any(axis=1, keepdims=True)
        return is_mate / is_mate.sum(axis=1, keepdims=True)

    def of_theory(self, mind: Mind, trial: Row) -> Array:
        return np.array([mind.similarities(trial["cue"])[each] for each in trial["options"]])


class YesOrNo(Judgement):
    def options(self, world: World, trial: Row) -> list[Any]:
        return ["yes", "no"]

    def read(self, world: World, row: Row) -> tuple[Row, Any] | None:
        found = super().read(world, row)
        return found and (found[0], yes_or_no(found[1]))


class Same(YesOrNo):
    """Do the cue and the target belong together? Yes, if they share a cluster."""

    question, answer = JUDGEMENTS["same"]

    def probabilities(self, hierarchy: Hierarchy, trial: Row) -> Mapping[Any, float]:
        cluster = hierarchy.partition
        return {"yes" if cluster[trial["cue"]] == cluster[trial["target"]] else "no": 1.0}

    def batch(self, world: World, levels: Array, bridges: Array | None, trial: Row) -> Array:
        cue, target = (levels[:, 0, world.index(trial[name])] for name in self.question)
        return it_or_other(1.0 * (cue == target))

    def of_theory(self, mind: Mind, trial: Row) -> Array:
        return np.array([mind.similarities(trial["cue"])[trial["target"]], 0.0])
