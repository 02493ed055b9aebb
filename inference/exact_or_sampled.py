"""The one choice between summing over partitions and sampling them.

It rests on an estimate from counts, and not on the clock, so every machine chooses alike.
"""

from collections.abc import Callable, Iterable
from itertools import accumulate
from typing import TypeVar

from hierarchy_ppl.errors import InputError
from hierarchy_ppl.inference.exact_method import exact_seconds
from hierarchy_ppl.inference.moves.target import Target

# The seconds that "auto" allows for the sums. The first is what a default run of MCMC costs.
FOR_A_POSTERIOR = 1.0  # of `infer`, or for the filter's first particles
FOR_A_LEARNER = 5.0  # more, since noise in a belief would pass for a difference between people
FOR_A_TRIAL = FOR_A_LEARNER / 80  # of a usual session, which allows about 30,000 partitions
FOR_A_PROBE = 10.0  # for both outcomes of all the hidden pairs

Result = TypeVar("Result")


def is_exact(method: str, targets: Iterable[Target], seconds: float) -> bool:
    """Whether `method` sums over all these targets, if "auto" allows so many `seconds`."""
    if method != "auto":
        return method == "exact"
    return all(total <= seconds for total in accumulate(map(exact_seconds, targets)))


def if_exact(
    method: str, targets: Iterable[Target], seconds: float, summing: Callable[[], Result]
) -> Result | None:
    """The result of `summing`, or None if the caller should sample."""
    try:
        return summing() if is_exact(method, targets, seconds) else None
    except InputError:
        # Only enumerating shows whether the mass left out can be made small enough.
        if method == "exact":
            raise
        return None
