"""The form in which a published study is written down: its design, and what was found."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from hierarchy_ppl.studies import Condition, Study
from hierarchy_ppl.studies.conditions import shared_span
from hierarchy_ppl.studies.learners import PAPER_PENALTY
from hierarchy_ppl.studies.measures import Measure
from hierarchy_ppl.studies.rules import Scores
from hierarchy_ppl.worlds import builtin
from hierarchy_ppl.worlds.world import PAPER_REWARD_SPAN, World

paper_condition = partial(Condition, sampled_links=True, penalty=PAPER_PENALTY)


@cache  # studies with one design share a world, and so the work of inference
def world_named(name: str) -> World:
    return builtin(name).replace(reward_span=PAPER_REWARD_SPAN)


class Finding(NamedTuple):
    """A measure, with the figures that do not follow from the study's counts."""

    measure: Measure
    human: float | None = None
    published: float | None = None
    is_claim: bool = False  # the paper prints a significant test of it for its model
    is_effect: bool = False  # and likewise for people


@dataclass(frozen=True)
class Published:
    """`human` and `published` hold scores by key, such as 58 of 87 moves to 5."""

    name: str
    title: str
    conditions: Mapping[str, Condition]
    findings: Mapping[str, Finding]
    human: Mapping[str, Scores] = field(default_factory=dict)
    published: Mapping[str, Scores] = field(default_factory=dict)
    human_unit: str | None = None  # where people's figures are not on the model's scale
    notes: tuple[str, ...] = ()  # what a reader of its result should know

    def __post_init__(self) -> None:
        # Fixed in the worlds, the span of the whole study stays when only a part of it is run.
        span, fixed = shared_span(self.conditions.values()), dict(self.conditions)
        for name, each in self.conditions.items():
            if not each.world._fixed_span:
                fixed[name] = replace(each, world=each.world.replace(reward_span=span))
        object.__setattr__(self, "conditions", fixed)

    @property
    def study(self) -> Study:
        return Study(self.conditions, {name: each.measure for name, each in self.findings.items()})

    def only(self, names: list[str]) -> "Published":
        """The same study with fewer measures, and the conditions that they read."""
        findings = {name: self.findings[name] for name in names}
        keys = [f"{key} " for finding in findings.values() for key in finding.measure.keys]
        conditions = {
            name: condition
            for name, condition in self.conditions.items()
            if any(key.startswith(f"{name} ") for key in keys)
        }
        return replace(self, conditions=conditions, findings=findings)


def counted(hits: int, size: int) -> Scores:
    """One run in which `hits` of `size` people gave the response that scores."""
    return of_people(np.arange(size) < hits)


def of_people(is_hit: np.ndarray) -> Scores:
    return Scores(np.asarray(is_hit, np.int64)[None], np.ones((1, len(is_hit)), np.int64))
