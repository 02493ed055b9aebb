"""The rows of a reproduction, and how a published study becomes them."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from hierarchy_ppl.reproduction import causes, verdicts
from hierarchy_ppl.reproduction.procedures import CONVERGED
from hierarchy_ppl.studies import Correlation, Prediction, Rate
from hierarchy_ppl.studies.findings import Finding, Published
from hierarchy_ppl.studies.rules import Scores

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Row(NamedTuple):
    """One measure. These names are the keys of the JSON output and the columns of the tables."""

    measure: str
    human: float | None
    published: float | None
    ours: float
    verdict: str
    cause: str | None
    is_claim: bool
    null: float
    error: float
    low: float
    high: float
    power: float | None
    test: str | None = None
    human_count: int | None = None
    human_of: int | None = None
    human_statistic: float | None = None
    human_p: float | None = None
    human_unit: str | None = None
    tail: float | None = None
    no_route: float | None = None

    @property
    def is_marginal(self) -> bool:
        """Whether it is reproduced only at the very edge of the range."""
        is_far = self.tail is not None and self.tail < verdicts.NARROWLY
        return is_far and self.verdict == verdicts.REPRODUCED


class Drawing(NamedTuple):
    draw: Callable[[Figure], object]
    size: tuple[float, float]  # inches
    caption: str


@dataclass(frozen=True)
class StudyResult:
    """A study's rows, and what else was worked out on the way."""

    name: str
    title: str
    rows: list[Row]
    notes: list[str]
    drawing: Drawing
    details: dict[str, Any] = field(default_factory=dict)

    @property
    def verdict(self) -> str:
        return verdicts.weakest(row.verdict for row in self.rows if row.is_claim)


def judged(
    study: str,
    measure: str,
    prediction: Prediction,
    human: float | None,
    published: float | None,
    *,
    is_claim: bool = True,
    procedure: str = CONVERGED,
    **more: Any,
) -> Row:
    verdict = verdicts.verdict(prediction, published, human)
    ours, theirs = prediction.expected - prediction.null, (published or 0.0) - prediction.null
    is_stronger = None if published is None else ours * theirs > theirs**2
    cause = causes.cause_of(procedure, study, measure, is_stronger)
    return Row(
        measure,
        human,
        published,
        prediction.expected,
        verdict,
        None if verdict == verdicts.REPRODUCED else cause,
        is_claim,
        prediction.null,
        prediction.error,
        prediction.low,
        prediction.high,
        _number(prediction.power),
        tail=verdicts.tail(prediction, published),
        no_route=prediction.no_route,
        **more,
    )


def rows_of(
    study: Published, predictions: Mapping[str, Prediction], procedure: str = CONVERGED
) -> list[Row]:
    rows = []
    for name, finding in study.findings.items():
        published = finding.published
        if published is None:
            published = float(finding.measure.value(_read(finding, study.published))[0])
        human, more = people_in(study, finding)
        more |= {"is_claim": finding.is_claim, "test": finding.measure.test, "procedure": procedure}
        rows.append(judged(study.name, name, predictions[name], human, published, **more))
    return rows


def people_in(study: Published, finding: Finding) -> tuple[float | None, dict[str, Any]]:
    """People's figure, and their counts and test where the study has the scores for them."""
    if finding.human is not None or isinstance(finding.measure, Correlation):
        return finding.human, {"human_unit": study.human_unit}
    scores = _read(finding, study.human)
    outcome = finding.measure.outcome(scores, np.random.default_rng(0))
    value, statistic, p = (_number(each[0]) for each in outcome)
    more: dict[str, Any] = {"human_statistic": statistic, "human_p": p}
    if isinstance(finding.measure, Rate):
        more |= {"human_count": int(scores[0].total.sum()), "human_of": int(scores[0].trials.sum())}
    return value, more


def _read(finding: Finding, scores: Mapping[str, Scores]) -> list[Scores]:
    return [scores[key] for key in finding.measure.keys]


def _number(value: float) -> float | None:
    return None if math.isnan(value) else float(value)
