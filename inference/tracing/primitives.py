"""Translate a `jax.numpy` function into steps, one JAX primitive at a time."""

from collections.abc import Callable, Sequence
from functools import partial
from math import prod
from typing import Any

import jax
import numpy as np
from jax.extend.core import Literal

from hierarchy_ppl.inference.moves import formula as op
from hierarchy_ppl.inference.moves.target import Array
from hierarchy_ppl.inference.tracing import indexing, matrices
from hierarchy_ppl.inference.tracing.recorder import NoFormulaError, Recorder, Registers
from hierarchy_ppl.inference.tracing.rewrites import find_rewrite

_CALLS = ("jit", "closed_call", "custom_jvp_call", "custom_vjp_call", "checkpoint")
_ELEMENTWISE = {
    **{"add": op.ADD, "add_any": op.ADD, "sub": op.SUBTRACT, "mul": op.MULTIPLY, "pow": op.POWER},
    **{"max": op.MAX, "min": op.MIN, "rem": op.REMAINDER, "atan2": op.ATAN2},
    **{"lt": op.LESS, "le": op.AT_MOST, "eq": op.EQUAL, "ne": op.UNEQUAL},
    **{"log": op.LOG, "log1p": op.LOG1P, "exp": op.EXP, "expm1": op.EXPM1, "lgamma": op.LGAMMA},
    **{"sqrt": op.SQRT, "abs": op.ABS, "sign": op.SIGN, "floor": op.FLOOR, "tanh": op.TANH},
    **{"sin": op.SIN, "cos": op.COS, "erf": op.ERF, "erfc": op.ERFC},
    **{"and": op.MIN, "or": op.MAX, "xor": op.UNEQUAL},  # of truth values; bits are rewritten
}
# The operation, and its result on no elements.
_REDUCTIONS = {
    **{"sum": (op.ADD, 0.0), "prod": (op.MULTIPLY, 1.0), "and": (op.MIN, 1.0), "or": (op.MAX, 0.0)},
    **{"max": (op.MAX, -np.inf), "min": (op.MIN, np.inf)},
}
_REARRANGEMENTS = ("rev", "pad", "split", "stack", "unstack", "tile")
_RULES = indexing.RULES | matrices.RULES
_LONGEST_SCAN = 5_000


def translate(recorder: Recorder, function: Callable[..., Any], inputs: Any, like: Any) -> Any:
    """`function(*inputs)`, where `inputs` is a tree of `Registers` typed as the tree `like`.

    A result that depends on no input is worked out by JAX, and comes back as an array.
    """
    closed, shapes = jax.make_jaxpr(function, return_shape=True)(*like)
    results = _evaluate(recorder, closed, jax.tree.leaves(inputs))
    return jax.tree.unflatten(jax.tree.structure(shapes), results)


def _evaluate(recorder: Recorder, closed: Any, arguments: Sequence[Any]) -> list[Any]:
    jaxpr = getattr(closed, "jaxpr", closed)
    values = dict(zip(jaxpr.constvars, getattr(closed, "consts", ()), strict=True))
    values |= zip(jaxpr.invars, arguments, strict=True)

    def read(variable: Any) -> Any:
        return variable.val if isinstance(variable, Literal) else values[variable]

    for equation in _needed(jaxpr):
        operands, primitive = [read(variable) for variable in equation.invars], equation.primitive
        is_known = not any(isinstance(operand, Registers) for operand in operands)
        if not is_known and (rewrite := find_rewrite(equation, operands)):
            placed = list(map(recorder.place, operands))
            like = [jax.ShapeDtypeStruct(each.at.shape, np.float64) for each in placed]
            results = [translate(recorder, rewrite, placed, like)]
        elif primitive.name in _CALLS:
            inner = equation.params.get("jaxpr") or equation.params["call_jaxpr"]
            results = _evaluate(recorder, inner, operands)
        elif None in (platforms := equation.params.get("branches_platforms") or ()):
            # Branches for particular hardware, as in `jnp.diagonal`, equal the default one.
            default = equation.params["branches"][platforms.index(None)]
            results = _evaluate(recorder, default, operands[1:])
        else:
            if is_known:
                result = primitive.bind(*operands, **equation.params)
            else:
                result = _record(recorder, equation, operands)
            results = result if primitive.multiple_results else [result]
        values |= zip(equation.outvars, results, strict=True)
    return [read(variable) for variable in jaxpr.outvars]


def _needed(jaxpr: Any) -> list[Any]:
    """The equations that the results depend on."""
    wanted, kept = set(map(id, jaxpr.outvars)), []
    for equation in reversed(jaxpr.eqns):
        if wanted.intersection(map(id, equation.outvars)):
            wanted.update(map(id, equation.invars))
            kept.append(equation)
    return kept[::-1]


def _record(recorder: Recorder, equation: Any, operands: list[Any]) -> Any:
    name, options, do = equation.primitive.name, equation.params, recorder.apply
    if name == "scan":
        return _unroll(recorder, equation, operands)
    given, result = equation.invars[0].aval, equation.outvars[0].aval
    if result.dtype.kind not in "biuf":
        raise NoFormulaError(f"it has values of the type {result.dtype}")
    if name in _ELEMENTWISE:
        return do(_ELEMENTWISE[name], *operands)
    if name == "not":
        return do(op.EQUAL, operands[0], 0.0)
    if name == "div":
        quotient = do(op.DIVIDE, *operands)
        return quotient if result.dtype.kind == "f" else do(op.TRUNCATE, quotient)
    if name == "integer_pow":
        [base], power = operands, options["y"]
        return do(op.MULTIPLY, base, base) if power == 2 else do(op.POWER, base, power)
    if name == "select_n" and len(operands) == 3:
        return do(op.SELECT, operands[0], operands[2], operands[1])
    if name == "convert_element_type":
        if result.dtype == bool:
            return do(op.UNEQUAL, operands[0], 0.0)
        is_cut = given.dtype.kind == "f" and result.dtype.kind != "f"
        return do(op.TRUNCATE, operands[0]) if is_cut else operands[0]
    if name in ("reduce_and", "reduce_or") and given.dtype != bool:
        raise NoFormulaError("it reduces the bits of whole numbers")
    if name.removeprefix("reduce_") in _REDUCTIONS:
        operation, empty = _REDUCTIONS[name.removeprefix("reduce_")]
        return _reduce(recorder, operation, empty, operands[0], options["axes"])
    if name.removeprefix("cum") in _REDUCTIONS:
        operation, order = _REDUCTIONS[name[3:]][0], -1 if options["reverse"] else 1
        lined_up = np.moveaxis(operands[0].at, options["axis"], -1)[..., ::order]
        running = _accumulate(recorder, operation, Registers(lined_up, operands[0].part))
        return Registers(np.moveaxis(running.at[..., ::order], -1, options["axis"]), running.part)
    if name == "dot_general":
        return _contract(recorder, operands, options["dimension_numbers"])
    if name in _RULES:
        return _RULES[name](recorder, operands, equation)
    placed = [recorder.place(operand) for operand in operands]
    arranged = _rearrange(equation, [operand.at for operand in placed])
    return jax.tree.map(partial(Registers, part=max(each.part for each in placed)), arranged)


def _unroll(recorder: Recorder, equation: Any, operands: list[Any]) -> list[Any]:
    """A scan, as its body's steps once for each element. What is scanned has one more axis."""
    options, placed = equation.params, list(map(recorder.place, operands))
    body, order = options["jaxpr"], -1 if options["reverse"] else 1
    if not 0 < options["length"] <= _LONGEST_SCAN:
        raise NoFormulaError("it is too long" if options["length"] else "it scans nothing")
    inner = getattr(body, "jaxpr", body)
    whole, carried = (
        sum(one.aval.ndim == other.aval.ndim for one, other in zip(*sides, strict=True))
        for sides in ((equation.invars, inner.invars), (equation.outvars, inner.outvars))
    )
    fixed, carry, rows = placed[: whole - carried], placed[whole - carried : whole], []
    for index in range(options["length"])[::order]:
        elements = [each[index] for each in placed[whole:]]
        results = list(map(recorder.place, _evaluate(recorder, body, fixed + carry + elements)))
        carry = results[:carried]
        rows.append(results[carried:])
    return carry + [
        Registers(np.stack([each.at for each in column]), max(each.part for each in column))
        for column in zip(*rows[::order], strict=True)
    ]


def _rearrange(equation: Any, arrays: list[Array]) -> Any:
    """A primitive that only moves elements is applied to their registers' numbers."""
    name, options, shape = equation.primitive.name, equation.params, equation.outvars[0].aval.shape
    if name == "squeeze" or (name == "reshape" and options["dimensions"] is None):
        return arrays[0].reshape(shape)
    if name == "transpose":
        return arrays[0].transpose(options["permutation"])
    if name == "concatenate":
        return np.concatenate(arrays, options["dimension"])
    if name == "slice":
        strides = options["strides"] or [1] * len(shape)
        bounds = map(slice, options["start_indices"], options["limit_indices"], strides)
        return np.asarray(arrays[0][tuple(bounds)])
    if name == "broadcast_in_dim":
        lengths = dict(zip(options["broadcast_dimensions"], arrays[0].shape, strict=True))
        widened = arrays[0].reshape([lengths.get(axis, 1) for axis in range(len(shape))])
        return np.broadcast_to(widened, shape)
    if name not in _REARRANGEMENTS:
        raise NoFormulaError(f"it uses the JAX operation {name!r}")
    with jax.ensure_compile_time_eval():
        return jax.tree.map(np.asarray, equation.primitive.bind(*arrays, **options))


def _accumulate(recorder: Recorder, operation: int, values: Registers) -> Registers:
    """The running results along the last axis."""
    running = recorder.allocate(values.at.shape, values.part).at
    running[..., :1] = values.at[..., :1]
    recorder.add(values.part, operation, running[..., 1:], running[..., :-1], values.at[..., 1:])
    return Registers(running, values.part)


def _reduce(
    recorder: Recorder, operation: int, empty: float, values: Registers, axes: Sequence[int]
) -> Any:
    kept = [axis for axis in range(values.at.ndim) if axis not in axes]
    shape, length = (
        [values.at.shape[axis] for axis in kept],
        prod(values.at.shape[axis] for axis in axes),
    )
    if not values.at.size:
        return recorder.place(np.full(shape, empty))
    lined_up = values.at.transpose([*kept, *axes]).reshape([*shape, length])
    return _accumulate(recorder, operation, Registers(lined_up, values.part))[..., -1]


def _contract(recorder: Recorder, operands: list[Any], numbers: Any) -> Any:
    """The product of both sides, laid out as (batch, left, right, summed), and then its sum."""
    sides, both = [], [recorder.place(operand) for operand in operands]
    for side, (placed, summed, batch) in enumerate(zip(both, *numbers, strict=True)):
        free = [axis for axis in range(placed.at.ndim) if axis not in (*summed, *batch)]
        others = both[1 - side].at.ndim - len(summed) - len(batch)
        first = len(batch) + len(free) * (1 - side)
        lined_up = placed.at.transpose([*batch, *free, *summed])
        widened = np.expand_dims(lined_up, tuple(range(first, first + others)))
        sides.append(Registers(widened, placed.part))
    products = recorder.apply(op.MULTIPLY, *sides)
    last = range(products.at.ndim - len(numbers[0][0]), products.at.ndim)
    return _reduce(recorder, op.ADD, 0.0, products, list(last))
