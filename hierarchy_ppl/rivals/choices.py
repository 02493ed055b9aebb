"""From subgoal scores to choices, as in Correa et al. (2023)."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import brentq

from hierarchy_ppl.errors import InputError

_LARGEST_BETA = 1e4


class ChoiceFit(NamedTuple):
    """How well scores explain choices.

    Attributes
    ----------
    beta
        The weight on the standardised score. It is infinite if every choice was a best one.
    chi_squared
        Twice the gain in log likelihood over chance, with one degree of freedom.
    log_likelihood, chance_log_likelihood
    """

    beta: float
    chi_squared: float
    log_likelihood: float
    chance_log_likelihood: float


def fit_subgoal_choices(
    questions: Iterable[tuple[Mapping[Any, float], Mapping[Any, float]]],
) -> ChoiceFit:
    """Fit P(choose v) ∝ exp(beta·z(v)) by maximum likelihood.

    z is the score, standardised over every (choice, allowed state) of all questions together.

    Parameters
    ----------
    questions
        Pairs of mappings: the score of each allowed state, and how often each was chosen.

    Examples
    --------
    >>> fit = fit_subgoal_choices([({"door": 1.0, "wall": 0.0}, {"door": 30, "wall": 10})])
    >>> round(fit.beta, 3), round(fit.chi_squared, 1)
    (0.549, 10.5)
    """
    rows = []
    for number, (scored, chosen) in enumerate(questions):
        allowed, answers = dict(scored.items()), dict(chosen.items())
        for state in answers.keys() - allowed.keys():
            if answers[state]:
                raise InputError(f"Question {number + 1}: {state!r} was chosen but has no score.")
        rows += [(number, score, answers.get(state, 0)) for state, score in allowed.items()]
    table = np.array(rows, dtype=float).reshape(-1, 3)
    _, firsts, question = np.unique(table[:, 0], return_index=True, return_inverse=True)
    scores, counts = table[:, 1], table[:, 2]
    if not np.isfinite(table).all() or not counts.any() or counts.min() < 0:
        raise InputError("Give finite scores, counts of 0 or more, and at least one choice.")
    choices = np.bincount(question, counts)[question]
    centred = scores - np.average(scores, weights=choices)
    spread = np.sqrt(np.average(centred**2, weights=choices))
    # Scores that differ by rounding error alone carry no information.
    standard = centred / spread if spread > 1e-12 * (1 + np.abs(scores).max()) else 0 * centred

    def log_probabilities(beta: float) -> Any:
        return beta * standard - np.logaddexp.reduceat(beta * standard, firsts)[question]

    def slope(beta: float) -> float:
        return float((counts - choices * np.exp(log_probabilities(beta))) @ standard)

    tolerance = 1e-9 * counts.sum()
    beta = reported = 0.0
    if abs(slope(0.0)) > tolerance:
        beta = np.sign(slope(0.0)) * _LARGEST_BETA
        reported = beta * np.inf
        if np.sign(beta) * slope(beta) < -tolerance:
            beta = reported = brentq(slope, 0.0, beta)
    fitted, chance = (float(counts @ log_probabilities(value)) for value in (beta, 0.0))
    return ChoiceFit(float(reported), 2 * (fitted - chance), fitted, chance)
