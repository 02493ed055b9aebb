"""Lapses: with probability epsilon a response is the model's, and otherwise it is uniform."""

from collections.abc import Iterable, Mapping
from typing import Any, TypeVar

from hierarchy_ppl.errors import InputError, require_number

EPSILON = 0.6
Option = TypeVar("Option")


def with_lapse(
    probabilities: Mapping[Option, float], options: Iterable[Option], epsilon: float = EPSILON
) -> dict[Option, float]:
    """The probability of each of `options`, from the model's own, which may leave some out.

    Examples
    --------
    >>> with_lapse({5: 1.0}, [5, 7], epsilon=0.5)
    {5: 0.75, 7: 0.25}
    """
    epsilon, allowed = require_number("epsilon", epsilon, 0, 1), dict.fromkeys(options)
    for option in probabilities:
        if option not in allowed:
            raise InputError(f"The model chooses {option!r}, which is not one of the options.")
    return {
        option: lapsed(probabilities.get(option, 0.0), 1 / len(allowed), epsilon)
        for option in allowed
    }


def lapsed(chance: Any, by_chance: Any, epsilon: float) -> Any:
    return epsilon * chance + (1 - epsilon) * by_chance
