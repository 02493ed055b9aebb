"""What states look like: columns of categories or of numbers, with missing values."""

import math
import re
from collections.abc import Callable, Iterable, Mapping
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hierarchy_ppl.errors import InputError

NUMBER, CATEGORY = "number", "category"
MAX_WIDTH = 1_000  # numeric features and categories, together

_MARKED = re.compile(rf"(.*?)\s*:\s*({NUMBER}|{CATEGORY})\s*", re.IGNORECASE | re.DOTALL)


class Feature(NamedTuple):
    """By state, a number or a position in `categories`. NaN is a missing value."""

    name: str
    values: NDArray[np.float64]
    categories: tuple[str, ...] | None


def name_and_kind(heading: object) -> tuple[str, str | None]:
    """A heading may end in ":number" or ":category"."""
    marked = _MARKED.fullmatch(str(heading))
    return (marked[1], marked[2].lower()) if marked else (str(heading), None)


def make_features(given: Any, size: int, index: Callable[[Any, str], int]) -> tuple[Feature, ...]:
    """From a DataFrame, a mapping by state, or rows that start with a state."""
    columns: dict[Any, dict[int, Any]] = {}
    listed: set[int] = set()
    for number, (state, row) in enumerate(_by_state(given), start=1):
        position = index(state, f"Features, row {number}: state")
        if position in listed:
            raise InputError(f"State {state!r} has two rows of features. Keep one.")
        listed.add(position)
        for heading, value in row.items():
            columns.setdefault(heading, {})[position] = value
    features = tuple(_feature(heading, column, size) for heading, column in columns.items())
    names = [feature.name for feature in features]
    if len(set(names)) < len(names):
        raise InputError(f"Two features are named {max(names, key=names.count)!r}. Rename one.")
    if (width := sum(len(feature.categories or "1") for feature in features)) > MAX_WIDTH:
        raise InputError(
            f"The features have {width:,} categories and numeric columns in all, and the limit is "
            f"{MAX_WIDTH:,}. Leave out columns of names, and mark measurements as name:{NUMBER}."
        )
    return features


def as_frame(features: Iterable[Feature], states: Any) -> Any:
    import pandas as pd

    def column(feature: Feature) -> Any:
        if feature.categories is None:
            return feature.values.copy()
        codes = np.nan_to_num(feature.values, nan=-1).astype(int)
        return pd.Categorical.from_codes(codes, pd.Index(feature.categories))

    return pd.DataFrame({feature.name: column(feature) for feature in features}, states)


def _by_state(given: Any) -> Iterable[tuple[Any, Mapping[Any, Any]]]:
    if hasattr(given, "to_frame"):
        given = given.to_frame("feature" if given.name is None else given.name)
    if hasattr(given, "columns"):
        if not given.columns.is_unique:
            raise InputError("Two columns of the features have the same name. Rename one.")
        if "state" in given.columns and given.index.name != "state":
            given = given.set_index("state")
        headings = [
            f"{name}:{CATEGORY}" if dtype == "category" and not name_and_kind(name)[1] else name
            for name, dtype in given.dtypes.items()
        ]
        cells = given.astype(object).where(given.notna(), None).to_numpy().tolist()
        rows = (dict(zip(headings, row, strict=True)) for row in cells)
        return zip(given.index, rows, strict=True)
    if isinstance(given, Mapping):
        return ((state, _named(row)) for state, row in given.items())
    if isinstance(given, str) or not isinstance(given, Iterable):
        raise InputError(f"features is {given!r}; give a table. To read a file, use load_world.")
    return map(_split, given)


def _split(row: Any) -> tuple[Any, Mapping[Any, Any]]:
    if isinstance(row, str | Mapping) or not hasattr(row, "__len__") or len(row) < 2:
        raise InputError(f"A row of the features is {row!r}; give a state and its values.")
    return row[0], _named(row[1] if len(row) == 2 else list(row[1:]))


def _named(row: Any) -> Mapping[Any, Any]:
    if isinstance(row, Mapping):
        return row
    if isinstance(row, list | tuple | np.ndarray):
        return {f"feature {number}": value for number, value in enumerate(row, start=1)}
    return {"feature": row}


def _feature(heading: Any, column: Mapping[int, Any], size: int) -> Feature:
    name, kind = name_and_kind(heading)
    seen = {state: value for state, value in column.items() if not _is_missing(value)}
    values = np.full(size, np.nan)
    if (kind or _kind(name, list(seen.values()), len(seen) < len(column))) == NUMBER:
        for value in seen.values():
            if not isinstance(value, Real) or not math.fabs(value) < 1e100:
                raise InputError(
                    f"The feature {name!r} is numeric, and {value!r} is not a finite number. "
                    f"Correct it, or name the feature '{name}:{CATEGORY}'."
                )
        values[list(seen)] = list(seen.values())
        return Feature(name, values, None)
    texts = [str(int(value) if _is_whole_float(value) else value) for value in seen.values()]
    codes = {text: code for code, text in enumerate(sorted(set(texts)))}
    values[list(seen)] = [codes[text] for text in texts]
    return Feature(name, values, tuple(codes))


def _kind(name: str, values: list[Any], has_gaps: bool) -> str:
    """Floats are measurements, and all else is categories. Whole numbers could be either."""
    has_floats = any(isinstance(value, float | np.floating) for value in values)
    if all(isinstance(value, Integral) or _is_whole_float(value) for value in values):
        distinct = set(values)
        counts_up = distinct <= set(range(len(distinct) + 1))
        are_codes = len(distinct) <= 2 or (counts_up and not 4 < len(distinct) == len(values))
        # One gap makes pandas turn a column of codes into floats.
        if (are_codes and has_gaps) if has_floats else not are_codes:
            raise InputError(
                f"The whole numbers of the feature {name!r} could be measurements or categories. "
                f"Name it '{name}:{NUMBER}' or '{name}:{CATEGORY}'; or remove it, if it is neither."
            )
    return NUMBER if has_floats else CATEGORY


def _is_whole_float(value: Any) -> bool:
    return isinstance(value, float | np.floating) and float(value).is_integer()


def _is_missing(value: Any) -> bool:
    is_nan = isinstance(value, float | np.floating) and math.isnan(value)
    return value is None or is_nan or (isinstance(value, str) and not value.strip())
