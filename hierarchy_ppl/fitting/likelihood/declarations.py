"""The constants that a choice model's file may set, beside its function."""

import inspect
from collections.abc import Callable, Mapping
from math import inf, isfinite
from numbers import Real
from pathlib import Path
from typing import Any, NamedTuple

from hierarchy_ppl.errors import ModelError
from hierarchy_ppl.user_files import constants_of


class Declarations(NamedTuple):
    """Each is set by the constant of the same name in capitals."""

    varying: tuple[str, ...] | None  # under partial pooling only these vary by person; None is all
    centred: tuple[str, ...]  # their group value is 0 on the raw scale, and is not fitted
    spread_scales: Mapping[str, float]
    defaults: Mapping[str, float]  # for predict, simulate and design
    free: tuple[str, ...]  # the theory's own parameters that are fitted too
    baseline: str | None  # the model that this one extends
    addition: str | None  # what it adds to that, in words


def declarations(function: Callable[..., Any], label: str) -> Declarations:
    constants = constants_of(function)

    def names(key: str) -> tuple[str, ...] | None:
        given = constants.get(key)
        if given is None:
            return None
        if not isinstance(given, list | tuple | set) or not all(isinstance(n, str) for n in given):
            raise ModelError(f'{label}: {key} must be a list of names, such as ["gain"].')
        return tuple(sorted(given))

    def numbers(key: str, kind: str, above: float) -> Mapping[str, float]:
        given = constants.get(key, {})
        if not isinstance(given, Mapping) or not all(
            isinstance(value, Real) and isfinite(value) and float(value) > above
            for value in given.values()
        ):
            raise ModelError(f"{label}: {key} must hold {kind} numbers, by name.")
        return given

    def text(key: str) -> str | None:
        given = constants.get(key)
        return given if isinstance(given, str) else None

    return Declarations(
        names("VARYING"),
        names("CENTRED") or (),
        numbers("SPREAD_SCALES", "positive", 0.0),
        numbers("DEFAULTS", "finite", -inf),
        names("FREE") or (),
        text("BASELINE"),
        text("ADDITION"),
    )


def file_stem(function: Callable[..., Any]) -> str:
    """The name of the file that defines a model, which is what BASELINE refers to."""
    code = getattr(inspect.unwrap(function), "__code__", None)
    return "" if code is None else Path(code.co_filename).stem
