"""A model's own arithmetic as a list of scalar steps, and the one function that runs any list.

So nothing is compiled for a new model. `tracing/recorder.py` makes the lists from `jax.numpy` code.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hierarchy_ppl.compiled import compiled, inner

ADD, SUBTRACT, MULTIPLY, DIVIDE, LOG, LGAMMA, EXP, SELECT, COPY, LOAD, ADD_AT, SET_AT = range(12)
MAX, MIN, LESS, AT_MOST, EQUAL, UNEQUAL, POWER, REMAINDER, ATAN2 = range(12, 21)
LOG1P, EXPM1, SQRT, ABS, SIGN, FLOOR, TRUNCATE, TANH, SIN, COS, ERF, ERFC = range(21, 33)
CHOLESKY = 33  # of the matrix that starts at the result; the last operand is its size

# The first registers. The sums over states, and then over edges, start with the rewards' two.
THETA_MEAN, THETA_VARIANCE, SIZE, SUMS = range(4)
REWARD_COLUMNS = 2
# The fields of a `Target` that its scalars can change.
WRITTEN = (
    *("size_weights", "count_weights", "densities", "priors", "penalty"),
    *("state_table", "edge_table"),
)
SIZE_WEIGHTS, COUNT_WEIGHTS, DENSITY_VALUES, PRIORS, PENALTY, STATE_TABLE, EDGE_TABLE = range(7)


class Layout(NamedTuple):
    """Where a formula's parts end among its steps, and which registers they read and write.

    The steps have four parts. The first follows from the scalars alone. The second is not run: its
    rows are (field, register, row, column, 0), and say where in a `Target` those results belong.
    The third scores a whole partition, and the last one cluster.
    """

    scalars_end: int
    writes_end: int
    partition_end: int
    rewards_end: int  # the cluster's part starts with the steps of the rewards
    scalars_at: int
    labels_at: int
    values_at: int  # the scalars as the model sees them, where `scalars_at` has them unconstrained
    num_values: int  # a simplex has one more of these
    scalars_score: int
    partition_score: int
    reward_score: int
    cluster_score: int
    has_partition_score: bool
    has_cluster_score: bool


class Formula(NamedTuple):
    steps: NDArray[Any]  # (steps, 5) uint32: the operation, its result and up to three operands
    registers: NDArray[Any]  # the constants, and room for the rest
    ranges: NDArray[Any]  # (scalars, 2): a discrete one's least and greatest value; else NaN
    layout: Layout


@inner
def run_steps(steps: NDArray[Any], first: int, last: int, registers: NDArray[Any]) -> None:
    for index in range(first, last):
        operation, result = steps[index, 0], steps[index, 1]
        a, b = registers[steps[index, 2]], registers[steps[index, 3]]
        if operation == ADD:
            value = a + b
        elif operation == SUBTRACT:
            value = a - b
        elif operation == MULTIPLY:
            value = a * b
        elif operation == DIVIDE:
            value = a / b
        elif operation == LOG:
            value = math.log(a)
        elif operation == LGAMMA:
            value = math.lgamma(a)
        elif operation == EXP:
            value = math.exp(a)
        elif operation == SELECT:
            value = b if a != 0 else registers[steps[index, 4]]
        elif operation == COPY:
            value = a
        elif operation <= SET_AT:
            # `b` is an offset into an array, and the last operand is the room that there is.
            is_inside = 0 <= b < steps[index, 4]
            if operation != LOAD:
                if is_inside:
                    place = result + int(b)
                    registers[place] = a + registers[place] if operation == ADD_AT else a
                continue
            value = registers[steps[index, 2] + int(b)] if is_inside else np.nan
        elif operation == CHOLESKY:
            _factor_in_place(registers, np.uint64(result), np.uint64(steps[index, 4]))
            continue
        else:
            value = _rarer(operation, a, b)
        registers[result] = value


@inner
def _factor_in_place(registers: NDArray[Any], first: Any, size: Any) -> None:
    """The upper triangle becomes U, with U'U the matrix. Unsigned indices let this vectorise."""
    for pivot in range(size):
        row = first + pivot * size
        root = math.sqrt(registers[row + pivot])
        for column in range(pivot, size):
            registers[row + column] /= root
        for later in range(pivot + np.uint64(1), size):
            weight, other = registers[row + later], first + later * size
            if weight != 0:
                for column in range(later, size):
                    registers[other + column] -= weight * registers[row + column]


@inner
def _rarer(operation: int, a: float, b: float) -> float:
    if operation == MAX:
        return a if a > b or a != a else b
    if operation == MIN:
        return a if a < b or a != a else b
    if operation == LESS:
        return 1.0 * (a < b)
    if operation == AT_MOST:
        return 1.0 * (a <= b)
    if operation == EQUAL:
        return 1.0 * (a == b)
    if operation == UNEQUAL:
        return 1.0 * (a != b)
    if operation == POWER:
        return math.pow(a, b)
    if operation == REMAINDER:
        return np.fmod(a, b)
    if operation == ATAN2:
        return math.atan2(a, b)
    if operation == LOG1P:
        return math.log1p(a)
    if operation == EXPM1:
        return math.expm1(a)
    if operation == SQRT:
        return math.sqrt(a)
    if operation == ABS:
        return abs(a)
    if operation == SIGN:
        return np.sign(a)
    if operation == FLOOR:
        return np.floor(a)
    if operation == TRUNCATE:
        return np.trunc(a)
    if operation == TANH:
        return math.tanh(a)
    if operation == SIN:
        return math.sin(a)
    if operation == COS:
        return math.cos(a)
    return math.erf(a) if operation == ERF else math.erfc(a)


@compiled
def tabulate(
    formula: Formula, inputs: NDArray[Any], values: NDArray[Any], outputs: NDArray[Any]
) -> NDArray[Any]:
    """The registers `outputs`, for each row of `values` in the registers `inputs`.

    The steps that score a whole partition are left out.
    """
    steps, registers, layout = formula.steps, formula.registers.copy(), formula.layout
    results = np.empty((len(values), len(outputs)))
    for row in range(len(values)):
        for column in range(len(inputs)):
            registers[inputs[column]] = values[row, column]
        run_steps(steps, 0, layout.scalars_end, registers)
        run_steps(steps, layout.partition_end, len(steps), registers)
        for column in range(len(outputs)):
            results[row, column] = registers[outputs[column]]
    return results
