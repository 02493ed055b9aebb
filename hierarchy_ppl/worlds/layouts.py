"""Where to draw the states of the built-in worlds. The y axis points up."""

import math
from collections.abc import Iterable, Sequence

Point = tuple[float, float]

_CORNERS = ((0.0, 0.0), (-0.5, -math.sqrt(0.75)), (0.5, -math.sqrt(0.75)))


def on_circle(turn: float, radius: float = 1.0, centre: Point = (0.0, 0.0)) -> Point:
    """The point that lies a fraction `turn` of the way round, clockwise from the top."""
    angle = math.tau * turn
    return centre[0] + radius * math.sin(angle), centre[1] + radius * math.cos(angle)


def ring(states: Sequence[int], centre: Point = (0.0, 0.0), turn: float = 0.0) -> dict[int, Point]:
    return {
        state: on_circle(turn + place / len(states), centre=centre)
        for place, state in enumerate(states)
    }


def ring_of_rings(*groups: Sequence[int]) -> dict[int, Point]:
    """Each group on its own circle, with its first and last states facing the middle."""
    points: dict[int, Point] = {}
    for place, group in enumerate(groups):
        turn = place / len(groups)
        points |= ring(group, on_circle(turn, 2.0), turn + 0.5 + 0.5 / len(group))
    return points


def sketch(*rows: str) -> dict[int, Point]:
    """Read positions off rows of state numbers, in which a dot is an empty place."""
    return {
        int(word): (float(column), float(-row))
        for row, words in enumerate(rows)
        for column, word in enumerate(words.split())
        if word != "."
    }


def in_triangle(corners: Iterable[int]) -> Point:
    """The point reached by taking the top (0), left (1) or right (2) of ever smaller triangles."""
    x = y = 0.0
    for corner in corners:
        x, y = 2 * x + _CORNERS[corner][0], 2 * y + _CORNERS[corner][1]
    return x, y
