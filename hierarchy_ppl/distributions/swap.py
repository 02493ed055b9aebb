"""Reuse a model with other priors."""

from typing import Any

import numpy as np
from numpyro.distributions import Distribution, ExpandedDistribution, MaskedDistribution
from numpyro.primitives import Messenger

from hierarchy_ppl.errors import ModelError


class swap_priors(Messenger):
    """Inside this context, each named site is drawn from the given distribution instead.

    The site keeps its plates and masks, as if the prior had been written in its place.

    Examples
    --------
    >>> from numpyro.distributions import Beta
    >>> from hierarchy_ppl.models import tomov
    >>> def model(world):
    ...     with swap_priors(p=Beta(8.0, 2.0)):
    ...         return tomov.model(world)
    """

    def __init__(self, **priors: Distribution) -> None:
        for name, prior in priors.items():
            if not isinstance(prior, Distribution):
                raise ModelError(
                    f"swap_priors needs a distribution for {name!r}, not {prior!r}. To fix a "
                    "site's value, use numpyro.handlers.condition."
                )
        self._priors = priors
        self._swapped: set[str] = set()
        super().__init__()

    def process_message(self, message: Any) -> None:
        if message["type"] == "sample" and message["name"] in self._priors:
            message["fn"] = _in_place_of(message, self._priors[message["name"]])
            self._swapped.add(message["name"])

    def __exit__(self, exception_type: Any, exception: Any, traceback: Any) -> None:
        super().__exit__(exception_type, exception, traceback)
        missing = sorted(set(self._priors) - self._swapped)
        if exception_type is None and missing:
            raise ModelError(f"swap_priors names {missing[0]!r}, which is no site of the model.")


def _in_place_of(message: Any, prior: Distribution) -> Distribution:
    """`prior`, with what the plates and masks inside the context have done to the site."""
    plates = [(frame.size,) + (1,) * (-frame.dim - 1) for frame in message["cond_indep_stack"]]
    if plates:
        prior = prior.expand(np.broadcast_shapes(prior.batch_shape, *plates))
    replaced = message["fn"]
    while isinstance(replaced, ExpandedDistribution | MaskedDistribution):
        if isinstance(replaced, MaskedDistribution):
            prior = prior.mask(replaced._mask)
        replaced = replaced.base_dist
    return prior
