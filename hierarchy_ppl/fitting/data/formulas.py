"""Formulas such as "epsilon ~ age + group", as a column of numbers for each slope."""

import re
from collections.abc import Container, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.linalg import block_diag

from hierarchy_ppl.errors import InputError, require_count
from hierarchy_ppl.fitting.data.sessions import Array
from hierarchy_ppl.readers.covariates import (
    Participants,
    as_table,
    covariate,
    read_participants,
    rows_for,
)
from hierarchy_ppl.readers.source import shown
from hierarchy_ppl.readers.table import cell_text, column_key

MAX_LEVELS = 50  # of a category, and slopes of a formula
# A name in backticks, or a word that is no function, keyword, attribute or quoted text.
_VARIABLE = re.compile(
    r"""'[^']*'|"[^"]*"|`([^`]+)`|(?<![\w.])([^\W\d]\w*)(?!\w|\s*(?:[(.]|=[^=]))"""
)
_COLLINEAR = 3e-4  # of a column's standard deviation, which the others leave unexplained


class Covariates(NamedTuple):
    """`values` are centred and scaled, so that one prior suits the slope on each."""

    parameters: tuple[str, ...]  # that each slope moves
    names: list[str]  # such as "epsilon:age"
    values: Array  # (trials, slopes)
    to_units: Array  # (slopes, slopes): from the slopes on `values` to those that are named

    def of(self, parameters: Container[str]) -> "Covariates":
        own = [place for place, name in enumerate(self.parameters) if name in parameters]
        moved, names = ([each[place] for place in own] for each in self[:2])
        return Covariates((*moved,), names, self.values[:, own], self.to_units[np.ix_(own, own)])


class Formulas:
    """Each parameter's right-hand side, and the table of participants."""

    def __init__(self, texts: Iterable[str] = (), participants: Participants | None = None) -> None:
        self.sides, self._source = dict[str, str](), participants
        self.participants = None if participants is None else read_participants(participants)
        for text in texts:
            parameter, _, side = (part.strip() for part in str(text).partition("~"))
            if not parameter or not side or "~" in side:
                raise InputError(f'A formula is like "epsilon ~ age + group", not {shown(text)}.')
            if "|" in side:
                raise InputError(
                    f"{text}: Leave out the part with |. The pooling lets people vary."
                )
            if self.sides.setdefault(parameter, side) != side:
                raise InputError(f"{parameter} has two formulas. Join their terms with +.")

    @property
    def texts(self) -> list[str]:
        return [f"{parameter} ~ {side}" for parameter, side in self.sides.items()]

    def column(self, name: str, trials: pd.DataFrame, *, is_category: bool = False) -> pd.Series:
        """On each of these trials, from their own columns or from the participants'."""
        found, table = [], self.participants
        if table is not None and name in table and column_key(name) != "participant":
            codes, people = pd.factorize(trials["participant"])
            own = covariate(rows_for(table, people.tolist()), name, is_category=is_category)
            found.append(pd.Series(own.to_numpy()[codes]))
        keyed = [each for each in trials if column_key(str(each)) == column_key(name)]
        for heading in [name] if name in trials else keyed[:1]:
            pairs = zip(trials["participant"], trials["trial"], strict=True)
            places = [f"participant {who}, trial {trial}" for who, trial in pairs]
            own_table = as_table(trials[[heading]], "The trials", places)
            found.append(covariate(own_table, heading, is_category=is_category))
        if not found:
            known = [*map(str, trials), *(table.other_columns("participant") if table else ())]
            where = "trials have" if table is None else "trials and participants have"
            raise InputError(f"The {where} no column {name!r}. They have: {', '.join(known)}.")
        if found[0].tolist() != found[-1].tolist():
            raise InputError(f"The trials and the participants differ in {name}. Rename one.")
        if found[0].dtype.kind != "f":
            require_count(f"The number of values of {name}", found[0].nunique(), most=MAX_LEVELS)
        return found[0]

    def variables(self, trials: pd.DataFrame) -> pd.DataFrame:
        """All that the formulas name."""
        columns = {}
        for side in self.sides.values():
            for name in _named(side):
                is_category = bool(re.search(rf"\bC\(\s*`?{re.escape(name)}`?\s*[,)]", side))
                levels = _levels(name, [trials, self._source])
                columns[name] = self.column(name, trials, is_category=is_category or bool(levels))
                if columns[name].dtype.kind != "f":
                    ordered = columns[name].astype(pd.CategoricalDtype(levels or None))
                    columns[name] = ordered.cat.remove_unused_categories()
                if columns[name].nunique() < 2:
                    raise InputError(f"{name} is the same on every scored trial. Leave it out.")
        return pd.DataFrame(columns, range(len(trials)))

    def covariates(self, variables: pd.DataFrame, conditions: Array, weights: Array) -> Covariates:
        """`weights` are the trials' shares in the centring."""
        parameters, names = list[str](), list[str]()
        values, to_units = [np.zeros((len(variables), 0))], [np.zeros((0, 0))]
        for parameter, side in self.sides.items():
            text = f"{parameter} ~ {side}"
            matrix, labels, sources = _matrix(text, side, variables)
            _refuse_collinear(text, matrix, labels, conditions)
            to_units.append(_standardiser(matrix, sources, weights))
            values.append((matrix - weights @ matrix) @ to_units[-1])
            parameters += [parameter] * len(labels)
            names += [f"{parameter}:{label}" for label in labels]
        return Covariates((*parameters,), names, np.hstack(values), block_diag(*to_units))


def _named(side: str) -> list[str]:
    found = dict.fromkeys(quoted or bare for quoted, bare in _VARIABLE.findall(side))
    return [name for name in found if name not in ("", "True", "False", "None")]


def _levels(name: str, sources: Iterable[object]) -> list[str]:
    """Those of a pandas category, whose first is the reference."""
    for frame in (frame for frame in sources if isinstance(frame, pd.DataFrame)):
        for heading, kind in frame.dtypes.items():
            if column_key(str(heading)) == column_key(name) and kind == "category":
                return list(map(cell_text, kind.categories))
    return []


def _matrix(text: str, side: str, variables: pd.DataFrame) -> tuple[Array, list[str], list[Any]]:
    """Without the intercept: the columns, their names, and the term that each comes from."""
    import formulaic

    try:
        with np.errstate(all="ignore"):
            table = formulaic.model_matrix(side, variables, context={}, na_action="ignore")
    except (formulaic.errors.FormulaicError, SyntaxError, ValueError, TypeError) as error:
        raise InputError(f"{text}: {str(error).splitlines()[0]}") from None
    if "Intercept" not in table:
        raise InputError(f"{text}: Keep the intercept. For a value in each condition, use by.")
    terms = [term for term, places in table.model_spec.term_indices.items() for _ in places]
    labels = [label.replace("[T.", "[") for label in table.columns[1:]]
    require_count(f"The number of slopes in {text}", len(labels), least=0, most=MAX_LEVELS)
    matrix = table.to_numpy(float)[:, 1:]
    for place in np.flatnonzero(~np.isfinite(matrix).all(axis=0)):
        raise InputError(f"{text}: {labels[place]} is not a finite number on every scored trial.")
    return matrix, labels, terms[1:]


def _refuse_collinear(text: str, matrix: Array, labels: Sequence[str], conditions: Array) -> None:
    for place in np.flatnonzero(
        np.ptp(matrix, axis=0) <= 1e-12 * np.abs(matrix).max(axis=0)
    ).tolist():
        raise InputError(
            f"{text}: {labels[place]} is the same on every scored trial. Leave it out."
        )
    standard = (matrix - matrix.mean(axis=0)) / matrix.std(axis=0)
    within = standard - pd.DataFrame(standard).groupby(conditions).transform("mean").to_numpy()
    for place, label in enumerate(labels):
        shares = np.linalg.lstsq(within[:, :place], within[:, place])[0]
        if np.std(within[:, place] - within[:, :place] @ shares) < _COLLINEAR:
            others = [labels[other] for other in np.flatnonzero(np.abs(shares) > 1e-3).tolist()]
            raise InputError(
                f"{text}: {label} is collinear with {' and '.join(others) or 'the conditions'}, so "
                "their effects cannot be told apart. Leave one out."
            )


def _standardiser(matrix: Array, terms: Sequence[Any], weights: Array) -> Array:
    """A column of 0 and 1 keeps its unit, and any other gets that of its standard deviation.

    A product or a power is first made orthogonal to the earlier terms in the same variables. Or
    the prior of `group` in `age * group` would be about people aged 0.
    """
    roots, mixing = np.sqrt(weights)[:, None], np.eye(len(terms))
    centred = (matrix - weights @ matrix) * roots
    variables = [{name for each in term.factors for name in _named(each.expr)} for term in terms]
    for place, term in enumerate(terms):
        earlier = [
            at for at in range(place) if terms[at] != term and variables[at] & variables[place]
        ]
        mixing[earlier, place] = -np.linalg.lstsq(centred[:, earlier], centred[:, place])[0]
    is_indicator = np.isin(matrix, (0, 1)).all(axis=0)
    return mixing / np.where(is_indicator, 1.0, np.linalg.norm(centred @ mixing, axis=0))
