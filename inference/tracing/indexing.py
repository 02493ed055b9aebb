"""Steps for indexing by values that only the moves know, as in `phi[cluster]` or `segment_sum`."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from jax.lax import GatherScatterMode

from hierarchy_ppl.inference.moves import formula as op
from hierarchy_ppl.inference.moves.target import Array
from hierarchy_ppl.inference.tracing.recorder import NoFormulaError, Recorder, Registers


def _locate(
    recorder: Recorder,
    shape: tuple[int, ...],
    window: Sequence[int],
    starts: dict[int, Registers],
    clips: bool,
) -> tuple[Registers, Registers | None]:
    """Each window's offset into an array, and whether it fits. `starts` is by the array's axis."""
    do, strides = recorder.apply, _strides(shape)
    offset, fits = recorder.place(0.0), None
    for axis, start in starts.items():
        clipped = do(op.MIN, do(op.MAX, start, 0.0), shape[axis] - window[axis])
        offset = do(op.ADD, offset, do(op.MULTIPLY, clipped, strides[axis]))
        if not clips:
            is_same = do(op.EQUAL, clipped, start)
            fits = is_same if fits is None else do(op.MIN, fits, is_same)
    return offset, fits


def _strides(shape: tuple[int, ...]) -> Array:
    return np.append(np.cumprod(shape[:0:-1])[::-1], 1).astype(int)


def _windows(
    recorder: Recorder,
    shape: tuple[int, ...],
    indices: Any,
    windows_shape: tuple[int, ...],
    numbers: Sequence[Sequence[int]],
    mode: Any,
) -> tuple[Array, Registers, Registers | None]:
    """For each element of a gather's result or a scatter's update, its place in the array.

    That is a fixed offset plus one that the moves work out. XLA's two sets of dimension numbers
    have the same order and meaning.
    """
    window_axes, collapsed, indexed, array_batches, index_batches = numbers
    batch_axes = [axis for axis in range(len(windows_shape)) if axis not in window_axes]
    spanned = [axis for axis in range(len(shape)) if axis not in (*collapsed, *array_batches)]
    along = dict(zip(spanned, window_axes, strict=True))
    window = [windows_shape[along[axis]] if axis in along else 1 for axis in range(len(shape))]
    along |= {axis: batch_axes[at] for axis, at in zip(array_batches, index_batches, strict=True)}
    grid, strides = np.indices(windows_shape, sparse=True), _strides(shape)
    fixed = sum((grid[at] * strides[axis] for axis, at in along.items()), np.zeros((), int))
    placed = recorder.place(indices)
    starts = {
        axis: Registers(np.expand_dims(placed.at[..., column], tuple(window_axes)), placed.part)
        for column, axis in enumerate(indexed)
    }
    clips = mode != GatherScatterMode.FILL_OR_DROP
    return np.broadcast_to(fixed, windows_shape), *_locate(recorder, shape, window, starts, clips)


def _load(recorder: Recorder, array: Registers, fixed: Array, offset: Registers) -> Registers:
    result = recorder.allocate(fixed.shape, max(array.part, offset.part))
    first = array.at.flat[0] if array.at.size else 0
    recorder.add(result.part, op.LOAD, result.at, first + fixed, offset.at, array.at.size - fixed)
    return result


def _gather(recorder: Recorder, operands: list[Any], equation: Any) -> Registers:
    array, options, shape = recorder.in_order(operands[0]), equation.params, _shape_of(equation)
    fixed, offset, fits = _windows(
        recorder, array.at.shape, operands[1], shape, options["dimension_numbers"], options["mode"]
    )
    found = _load(recorder, array, fixed, offset)
    return found if fits is None else recorder.apply(op.SELECT, fits, found, options["fill_value"])


def _dynamic_slice(recorder: Recorder, operands: list[Any], equation: Any) -> Registers:
    array, window = recorder.in_order(operands[0]), _shape_of(equation)
    starts = dict(enumerate(map(recorder.place, operands[1:])))
    fixed = (array.at - array.at.flat[0])[tuple(map(slice, window))]
    return _load(recorder, array, fixed, _locate(recorder, array.at.shape, window, starts, True)[0])


def _scatter(recorder: Recorder, operands: list[Any], equation: Any) -> Registers:
    array, indices, updates = map(recorder.place, operands)
    if equation.outvars[0].aval.dtype == bool and equation.primitive.name != "scatter":
        raise NoFormulaError("it adds truth values")
    result = recorder.copy(array, max(indices.part, updates.part))
    numbers, mode = equation.params["dimension_numbers"], equation.params["mode"]
    if mode == GatherScatterMode.PROMISE_IN_BOUNDS:
        mode = GatherScatterMode.FILL_OR_DROP
    if result.at.size:
        fixed, offset, fits = _windows(
            recorder, array.at.shape, indices, updates.at.shape, numbers, mode
        )
        offset = offset if fits is None else recorder.apply(op.SELECT, fits, offset, -1.0)
        operation = op.SET_AT if equation.primitive.name == "scatter" else op.ADD_AT
        places, room = result.at.flat[0] + fixed, result.at.size - fixed
        recorder.add(result.part, operation, places, updates.at, offset.at, room)
    return result


def _shape_of(equation: Any) -> tuple[int, ...]:
    return tuple(equation.outvars[0].aval.shape)


RULES: dict[str, Callable[[Recorder, list[Any], Any], Registers]] = {
    "gather": _gather,
    "dynamic_slice": _dynamic_slice,
    "scatter": _scatter,
    "scatter-add": _scatter,
}
