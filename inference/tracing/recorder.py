"""Collect the steps and constants of a `Formula`."""

from dataclasses import dataclass
from math import prod
from typing import Any

import jax.numpy as jnp
import numpy as np
from numpyro.util import not_jax_tracer

from hierarchy_ppl.inference.moves.formula import COPY
from hierarchy_ppl.inference.moves.target import Array

# What a value depends on, and so how often its steps run: after a scalar changes, for each
# partition that is proposed, or for each cluster.
SCALARS, PARTITION, CLUSTER = range(3)
MOST_STEPS = (20_000_000, 100_000, 100_000)


class NoFormulaError(Exception):
    """Some of the arithmetic cannot be written as steps, or would take too many."""


@dataclass(frozen=True)
class Registers:
    """An array that the moves work out: the register of each element."""

    at: Array
    part: int

    def __getitem__(self, index: Any) -> "Registers":
        return Registers(np.asarray(self.at[index]), self.part)


class Recorder:
    """Operands are `Registers`, or arrays that are known before the moves run, traced or not."""

    def __init__(self) -> None:
        self._used = 0
        self._constants: list[tuple[Array, Any]] = []
        self._steps: tuple[list[Array], ...] = ([], [], [])
        self._counts = [0, 0, 0]

    def allocate(self, shape: tuple[int, ...], part: int) -> Registers:
        if prod(shape) > MOST_STEPS[part]:
            raise NoFormulaError("it is too long")
        first, self._used = self._used, self._used + prod(shape)
        return Registers(np.arange(first, self._used).reshape(shape), part)

    def place(self, value: Any) -> Registers:
        if isinstance(value, Registers):
            return value
        registers = self.allocate(np.shape(value), SCALARS)
        self._constants.append((registers.at.ravel(), value))
        return registers

    def apply(self, operation: int, *operands: Any) -> Registers:
        """An elementwise operation, with broadcasting."""
        placed = [self.place(operand) for operand in operands]
        shape = np.broadcast_shapes(*(operand.at.shape for operand in placed))
        result = self.allocate(shape, max(operand.part for operand in placed))
        self.add(result.part, operation, result.at, *(operand.at for operand in placed))
        return result

    def add(self, part: int, *columns: Any) -> None:
        """Steps, which run in the order of the broadcast elements."""
        spread = np.broadcast_arrays(*columns, *[0] * (5 - len(columns)))
        self._counts[part] += spread[0].size
        if self._counts[part] > MOST_STEPS[part]:
            raise NoFormulaError("it is too long")
        self._steps[part].append(np.stack(spread, axis=-1).reshape(-1, 5))

    def copy(self, value: Any, part: int = SCALARS) -> Registers:
        """The same values in new registers, one after another."""
        source = self.place(value)
        result = self.allocate(source.at.shape, max(source.part, part))
        self.add(result.part, COPY, result.at, source.at)
        return result

    def in_order(self, value: Any) -> Registers:
        registers = self.place(value)
        is_in_order = np.all(np.diff(registers.at.ravel()) == 1)
        return registers if is_in_order else self.copy(registers)

    def steps(self, part: int) -> Array:
        return np.concatenate([np.empty((0, 5), int), *self._steps[part]])

    def registers(self) -> Any:
        """With the constants in place: a JAX value if any of them is traced."""
        registers, traced = np.zeros(self._used), []
        for places, value in self._constants:
            if not_jax_tracer(value):
                registers[places] = np.ravel(np.asarray(value))
            else:
                traced.append((places, jnp.ravel(value).astype(float)))
        if not traced:
            return registers
        where, values = zip(*traced, strict=True)
        return jnp.asarray(registers).at[np.concatenate(where)].set(jnp.concatenate(values))
