"""Steps for the Cholesky factor and the triangular solve, which a multivariate normal needs."""

from collections.abc import Callable
from typing import Any

import numpy as np

from hierarchy_ppl.inference.moves import formula as op
from hierarchy_ppl.inference.tracing.recorder import Recorder, Registers


def _cholesky(recorder: Recorder, operands: list[Any], equation: Any) -> Registers:
    """The lower triangle is copied column by column, and one step factors the copy in place."""
    [given], size = operands, operands[0].at.shape[-1]
    copy = recorder.allocate(given.at.shape, given.part).at
    if copy.size:
        row, column = np.tril_indices(size)
        recorder.add(given.part, op.COPY, copy[..., column, row], given.at[..., row, column])
        recorder.add(given.part, op.CHOLESKY, copy[..., 0, 0], 0, 0, size)
    return Registers(copy.swapaxes(-1, -2), given.part)


def _triangular_solve(recorder: Recorder, operands: list[Any], equation: Any) -> Registers:
    """Every case is turned into forward substitution, by transposing and reversing."""
    options, do = equation.params, recorder.apply
    matrix, sides = map(recorder.place, operands)
    is_transposed = options["transpose_a"] == options["left_side"]
    order = 1 if options["lower"] != is_transposed else -1
    lower = matrix.at.swapaxes(-1, -2) if is_transposed else matrix.at
    rows = sides.at if options["left_side"] else sides.at.swapaxes(-1, -2)
    triangle = Registers(lower[..., ::order, ::order], matrix.part)
    rest, solved = Registers(rows[..., ::order, :], sides.part), np.empty(rows.shape, int)
    for row in range(rows.shape[-2]):
        found, column = rest[..., :1, :], triangle[..., row:, row : row + 1]
        if not options["unit_diagonal"]:
            found = do(op.DIVIDE, found, column[..., :1, :])
        solved[..., row : row + 1, :] = found.at
        rest = do(op.SUBTRACT, rest[..., 1:, :], do(op.MULTIPLY, column[..., 1:, :], found))
    solved = solved[..., ::order, :]
    part = max(matrix.part, sides.part)
    return Registers(solved if options["left_side"] else solved.swapaxes(-1, -2), part)


RULES: dict[str, Callable[[Recorder, list[Any], Any], Registers]] = {
    "cholesky": _cholesky,
    "triangular_solve": _triangular_solve,
}
