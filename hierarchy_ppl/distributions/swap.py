"""Reuse a model with other priors."""

from typing import Any

from numpyro.distributions import Distribution
from numpyro.primitives import Messenger

from hierarchy_ppl.errors import ModelError


class swap_priors(Messenger):
    """Inside this context, each named site is drawn from the given distribution instead.

    Examples
    --------
    >>> from numpyro.distributions import Beta
    >>> from hierarchy_ppl.models import tomov
    >>> def model(world):
    ...     with swap_priors(p=Beta(8.0, 2.0)):
    ...         return tomov.model(world)
    """

    def __init__(self, **priors: Distribution) -> None:
        self._priors = priors
        self._swapped: set[str] = set()
        super().__init__()

    def process_message(self, message: Any) -> None:
        if message["type"] == "sample" and message["name"] in self._priors:
            message["fn"] = self._priors[message["name"]]
            self._swapped.add(message["name"])

    def __exit__(self, exception_type: Any, exception: Any, traceback: Any) -> None:
        super().__exit__(exception_type, exception, traceback)
        missing = sorted(set(self._priors) - self._swapped)
        if exception_type is None and missing:
            raise ModelError(f"swap_priors names {missing[0]!r}, which is no site of the model.")
