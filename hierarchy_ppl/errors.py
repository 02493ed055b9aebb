"""What the package raises, and warns of, when the cause is the user's to mend."""

import math
from numbers import Integral, Real


class InputError(ValueError):
    """A file, state, parameter or model that cannot be used. The message names the remedy."""


class ModelError(InputError):
    """A model function that the chosen method cannot treat correctly."""


class InputWarning(UserWarning):
    """Part of the input was dropped, merged or ignored."""


class ConvergenceWarning(UserWarning):
    """A run or a fit did not converge, so its numbers are not to be relied on."""


def require_count(name: str, value: object, least: int = 1, most: int | None = None) -> int:
    """Return `value` if it is a whole number in range, and refuse it otherwise."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{name} must be a whole number of at least {least}, not {value!r}.")
    if most is not None and int(value) > most:
        raise InputError(f"{name} is limited to {most:,}, and {int(value):,} is too many.")
    return int(value)


def require_number(
    name: str, value: object, least: float = -math.inf, most: float = math.inf
) -> float:
    """Return `value` if it is a finite number in range, and refuse it otherwise."""
    if not isinstance(value, Real) or not math.isfinite(value):
        raise InputError(f"{name} must be a finite number, not {value!r}.")
    if not least <= float(value) <= most:
        bounds = f"at least {least:g}" if most == math.inf else f"from {least:g} to {most:g}"
        raise InputError(f"{name} must be {bounds}, not {value!r}.")
    return float(value)
