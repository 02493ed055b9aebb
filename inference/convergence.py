"""The one loop that lengthens a run until it converges, for `infer`, the filter and `fit`."""

from collections.abc import Callable
from math import ceil, inf
from typing import Protocol, TypeVar

# A shortfall is a noisy guess, and stopping short of it costs only another look at the draws.
_CAUTION, _LEAST_GROWTH, _MOST_GROWTH = 0.7, 1.3, 3.0


class Judged(Protocol):
    @property
    def shortfall(self) -> float:
        """How many times longer the run seems to need to be.

        It is 0 if the run has converged or no length would help, and ∞ if it must start anew.
        """


AnyRun = TypeVar("AnyRun", bound=Judged)


def until_converged(
    run: AnyRun, extend: Callable[[AnyRun, int], AnyRun], length: int, longest: int
) -> AnyRun:
    """`run` has this `length`, in any unit of work, and `extend` brings it to a greater one."""
    while run.shortfall > 0:
        growth = min(max(_CAUTION * run.shortfall, _LEAST_GROWTH), _MOST_GROWTH)
        longer = min(ceil(length * growth), longest)
        # Near the limit, a new start must double the run, and a continuation must add a tenth.
        is_worthwhile = longer >= 2 * length if run.shortfall == inf else 9 * longer > 10 * length
        if not is_worthwhile:
            break
        run, length = extend(run, longer), longer
    return run
