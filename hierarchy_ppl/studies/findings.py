"""A study's design together with what was found, from which its power is judged."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from hierarchy_ppl.studies.conditions import Condition, shared_span
from hierarchy_ppl.studies.measures import Measure
from hierarchy_ppl.studies.rules import Scores
from hierarchy_ppl.studies.study import Study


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
