"""Finding policies by blind guessing."""

import math

import numpy as np
from numpy.typing import NDArray

from hierarchy_ppl.compiled import compiled
from hierarchy_ppl.errors import InputError, require_count

MAX_ATTEMPTS = 2_000_000_000


def mean_attempts(
    policies: list[list[int]], runs: int, seed: int
) -> tuple[list[float], list[float]]:
    """The expected and simulated waits, for policies given as the number of choices per state."""
    runs = require_count("runs", runs)
    rng = np.random.default_rng(require_count("seed", seed, least=0))
    expected = [math.prod(map(float, choices), start=1.0) for choices in policies]
    if runs * sum(expected) > MAX_ATTEMPTS:
        raise InputError(
            f"The simulation would take about {runs * sum(expected):.1e} attempts, and the limit "
            f"is {MAX_ATTEMPTS:.0e}. Use fewer runs or shorter tasks."
        )
    attempts = [_guess(np.array(choices, dtype=np.int64), runs, rng) for choices in policies]
    return expected, [total / runs for total in attempts]


@compiled
def _guess(choices: NDArray[np.int64], runs: int, rng: np.random.Generator) -> int:
    """Count attempts until `runs` of them have made the one right choice in every state."""
    attempts = successes = 0
    while successes < runs:
        attempts += 1
        for count in choices:
            if rng.random() * count >= 1:
                break
        else:
            successes += 1
    return attempts
