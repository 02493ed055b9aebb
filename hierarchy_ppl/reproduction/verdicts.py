"""The one rule that every measure is judged by."""

import math
from collections.abc import Iterable

import numpy as np

from hierarchy_ppl.studies import Prediction

REPRODUCED, SAME_DIRECTION, NOT_REPRODUCED = VERDICTS = (
    "reproduced",
    "same direction",
    "not reproduced",
)
_RELIABLY = 0.8
_LEAST_SHARE = 0.5  # of the published effect, to count as going its way
_ROUNDING = 1e-9
NARROWLY = 0.05  # the share of runs as extreme as the published figure, below which it is marginal

RULE = (
    "A measure is reproduced if the published model's figure lies within the central 95% of our "
    "runs at the human N, ends included. Failing that, it is in the same direction if at least 80% "
    "of our runs fall on that figure's side of no effect, and our effect is at least half as "
    "large. Otherwise it is not reproduced. Where no model "
    "figure was published, only the direction is judged. A study takes the weakest verdict among "
    "its claims, which are the measures that the paper tested and found significant for its model."
)


def verdict(prediction: Prediction, published: float | None, human: float | None = None) -> str:
    if published is not None and (
        prediction.low - _ROUNDING <= published <= prediction.high + _ROUNDING
    ):
        return REPRODUCED
    reference = human if published is None else published
    least = 0.0 if published is None else _LEAST_SHARE * abs(published - prediction.null)
    is_large = abs(prediction.expected - prediction.null) >= least
    return SAME_DIRECTION if is_large and leans_towards(prediction, reference) else NOT_REPRODUCED


def tail(prediction: Prediction, published: float | None) -> float | None:
    """The share of runs at or beyond the published figure, on its side of them."""
    if published is None or not len(prediction.runs):
        return None
    gaps = prediction.runs - published
    return float(min(np.mean(gaps >= -_ROUNDING), np.mean(gaps <= _ROUNDING)))


def leans_towards(prediction: Prediction, reference: float | None) -> bool:
    """Whether most runs are on the reference's side of no effect; with none, on the upper side."""
    side = 1.0 if reference is None else np.sign(reference - prediction.null)
    agrees = side * (prediction.runs - prediction.null) > _ROUNDING
    return len(agrees) > 0 and agrees.mean() >= _RELIABLY


def weakest(verdicts: Iterable[str]) -> str:
    return max(verdicts, key=VERDICTS.index)


def of_runs(values: Iterable[float], null: float) -> Prediction:
    """A prediction from a few runs of a simulation, or from its one certain result."""
    runs = np.array(list(values), float)
    low, high = np.quantile(runs, [0.025, 0.975], method="nearest").tolist()
    error = float(runs.std(ddof=1)) / math.sqrt(len(runs)) if len(runs) > 1 else 0.0
    return Prediction(float(runs.mean()), error, null, low, high, math.nan, runs)
