"""The curved ridge of a model such as exp(gain) × weights, made straight.

Raising everyone's gain while shrinking the weights changes no prediction, so only the prior says
where they lie. With thousands of trials from a few people that ridge is thin, long and curved.
"""

from typing import Any, NamedTuple

import numpy as np

from hierarchy_ppl.fitting.data.sessions import Array


class Ridge(NamedTuple):
    """Points are moved from its tangent at `origin` onto it. All zeros move nothing."""

    origin: Any  # (size of a point,): 0 but for the coefficients that shrink
    is_shrunk: Any
    gauge: Any  # gauge · point is the weights' size, as a share of that at `origin`

    @classmethod
    def none(cls, size: int) -> "Ridge":
        return cls(*np.zeros((3, size)))

    def bent(self, points: Any, xp: Any = np) -> tuple[Any, Any]:
        """The true points, and the log Jacobian of each."""
        growth = ((points - self.origin) @ self.gauge)[..., None]
        bent = (points - self.origin * growth) * xp.exp(self.is_shrunk * growth)
        return bent, growth[..., 0] * self.is_shrunk.sum()

    def straightened(self, points: Array) -> Array:
        """The inverse. Weights of the opposite sign have none, and go to the ridge's far end."""
        growth = np.log(np.maximum(1 + (points - self.origin) @ self.gauge, 1e-4))[..., None]
        return points * np.exp(-self.is_shrunk * growth) + self.origin * growth

    def reaches(self, points: Array) -> Array:
        return (points - self.origin) @ self.gauge > 1e-4 - 1


def shrunk_with(place: int, values: Array, gradients: Array) -> Array:
    """Which parameters the one at `place` multiplies by its exponential, and does nothing else.

    Its gradient is then the sum of theirs times their values, in every row.
    """
    others = np.arange(values.shape[1]) != place
    features = values * gradients * others
    powers = np.linalg.lstsq(features, gradients[:, place])[0].round().clip(0, 1)
    is_exact = np.allclose(features @ powers, gradients[:, place], rtol=1e-6, atol=1e-6)
    return powers * is_exact
