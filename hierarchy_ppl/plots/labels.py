"""Keep the names on a map from overprinting. Importing this imports Matplotlib."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.artist import Artist
from matplotlib.text import Annotation

from hierarchy_ppl.posterior.partitions import Array

_TURNS = np.pi / 6 * np.array([0, 1, -1, 2, -2, 3, -3, 4, -4, 5, -5, 6])
_SCALES = (1.0, 0.85, 0.7)
_GAP = 2.0  # points between a disc and its name


class MapName(NamedTuple):
    """A name, its full size, and the best direction from its state, or None if it is on it."""

    text: Annotation
    size: float
    angle: float | None


class NameSpacer(Artist):
    """Places names just before they are drawn, since only then is the size of the axes known.

    Each takes the first spot around its state that is clear of the names before it and, if it can
    be, of the discs. Failing that it shrinks, and failing that it is left out.
    """

    def __init__(self, names: Sequence[MapName], discs: Array, diameter: float) -> None:
        super().__init__()
        self._names, self._discs, self._radius = names, discs, diameter / 2
        self._placed_for: Any = None
        self.set_in_layout(False)

    def draw(self, renderer: Any) -> None:
        assert self.axes is not None
        to_pixels, point = self.axes.transData.transform, renderer.points_to_pixels(1.0)
        discs = to_pixels(self._discs) / point
        if np.array_equal(discs, self._placed_for):
            return
        self._placed_for = discs
        frame = self.axes.bbox.get_points() / point
        written = np.empty((0, 4))
        for text, size, angle in self._names:
            text.set_visible(True)
            origin, best = to_pixels(text.xy) / point, None
            for scale in (1.0,) if angle is None else _SCALES:
                text.set(size=size * scale)
                # The box of white behind a name reaches a little past it.
                half = text.get_window_extent(renderer).size / point / 2 + 0.5 * (angle is not None)
                middles = origin + self._offsets(half, angle)
                strays = ((middles - half < frame[0]) | (middles + half > frame[1])).any(axis=1)
                faults = 2.0 * strays + _meet(middles, half, discs, 0.8 * self._radius)
                faults[_meet(middles, half, written[:, :2], written[:, 2:])] = np.inf
                if faults.min() < (np.inf if best is None else best[0]):
                    best = faults.min(), scale, middles[faults.argmin()], half
                if not faults.min():
                    break
            if best is None:
                text.set_visible(False)
            else:
                _, scale, middle, half = best
                text.set(position=tuple(middle - origin), size=size * scale)
                written = np.vstack([written, [*middle, *half]])

    def _offsets(self, half: Array, angle: float | None) -> Array:
        """From a state to the places for the middle of its name, in points, the best first."""
        if angle is None:
            return np.zeros((1, 2))
        directions = np.column_stack([np.cos(angle + _TURNS), np.sin(angle + _TURNS)])
        sides = np.sign(directions) * (np.abs(directions) > (0.3, 0.45))
        return directions * (self._radius + _GAP) + sides * half


def _meet(middles: Array, half: Array, others: Array, their_halves: Array | float) -> Array:
    """Whether each box overlaps any of the others."""
    return (np.abs(middles[:, None] - others) < half + their_halves).all(2).any(1)
