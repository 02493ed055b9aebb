"""`screen`: each participant's completeness and accuracy, and who is excluded by them."""

import operator
import re
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from os import PathLike
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from hierarchy_ppl.errors import InputError
from hierarchy_ppl.planning import moves_of
from hierarchy_ppl.readers import read_trials
from hierarchy_ppl.readers.numerals import parse_number
from hierarchy_ppl.readers.trial_sources import JUDGEMENTS, NAMED_STATES
from hierarchy_ppl.schedules.tasks import PROBE, TEST
from hierarchy_ppl.worlds.several import UNNAMED, Worlds, by_name
from hierarchy_ppl.worlds.topology import State

Rules = str | Iterable[str]

# What each measure is, as the report and the methods paragraph say it.
MEANINGS = {
    "trials": "the number of trials",
    "answered": "the number of trials with a response",
    "completeness": "the share of the condition's usual number of trials that were answered",
    "accuracy": "the share of first moves along a shortest path, outside tests",
    "chance": "the accuracy of random moves on the same trials",
    "reached": "the share of routes that reached their goal",
    "rt_ms": "the median response time in milliseconds",
    "press_rate": "the share of steps with a press",
}
_COMPARISONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_RULE = re.compile(r"\s*(\w+)\s*(<=|>=|<|>|==?)\s*(\S.*?)\s*", re.DOTALL)
_HOW = "Write a rule such as 'accuracy < 0.6', 'completeness < 0.9' or 'participant = p7'."
_SHARES = ("completeness", "accuracy", "chance", "reached", "press_rate")


def screen(
    trials: pd.DataFrame | str | PathLike[str], world: Worlds, *, exclude: Rules = ()
) -> pd.DataFrame:
    """Each participant's completeness and accuracy, to look at before any model is fitted.

    Parameters
    ----------
    trials, world
        As for `fit`.
    exclude
        Rules such as "accuracy < 0.6", on any column of numbers below, or "participant = p7". A
        person who meets any of them is excluded. A measure that is missing meets none.

    Returns
    -------
    DataFrame
        By participant: their `condition`, if any; the numbers of `trials` and of `answered` ones;
        and `completeness`, the answered share of the most common number of trials in the condition.
        `accuracy` is the share of first moves that lie on a shortest path, and `chance` is that of
        random moves. Both leave out the phases test and probe, where a longer route may be the
        very effect under study. `reached` is the share of routes that came to their goal, `rt_ms`
        the median response time, and `press_rate` the share of steps with a press, where the
        trials have those. `excluded` lists the rules that the person meets.

    Examples
    --------
    >>> from hierarchy_ppl.worlds import builtin
    >>> rows = {"participant": ["a", "a", "b"], "goal": 3, "path": ["1 2 3", "4 3", "1 10 9"]}
    >>> table = screen(pd.DataFrame(rows), builtin("subway10"), exclude="accuracy < 0.6")
    >>> table[["completeness", "accuracy", "excluded"]].to_numpy().tolist()
    [[1.0, 1.0, ''], [0.5, 0.0, 'accuracy < 0.6']]
    """
    table = measures_of(read_trials(trials, world)[0], world)
    return with_reasons(table, _reasons(table, exclude))


def exclusions(
    trials: pd.DataFrame, world: Worlds, exclude: Rules
) -> tuple[NDArray[Any], dict[str, Any]]:
    """Which rows are of participants who stay, and the record of that for a fit's settings."""
    rules = [" ".join(_parts(rule)) for rule in _listed(exclude)]
    reasons = _reasons(measures_of(trials, world), rules) if rules else {}
    is_kept = ~trials["participant"].isin(list(reasons)).to_numpy()
    if not is_kept.any():
        raise InputError(f"Everyone is excluded by {' or '.join(rules)}. Use screen to see why.")
    return is_kept, {"exclude": rules, "excluded": reasons}


def in_words(table: pd.DataFrame) -> str:
    """What the columns mean that do not explain themselves."""
    return " ".join(f"{name} is {MEANINGS[name]}." for name in [*MEANINGS][2:] if name in table)


def with_reasons(table: pd.DataFrame, reasons: Mapping[str, list[str]]) -> pd.DataFrame:
    return table.assign(excluded=["; ".join(reasons.get(person, ())) for person in table.index])


def measures_of(trials: pd.DataFrame, world: Worlds) -> pd.DataFrame:
    """`trials` is in the form that `read_trials` returns."""
    people = trials["participant"]
    counts = trials["count"].fillna(1) if "count" in trials else pd.Series(1, trials.index)
    # `screen` does not read rows that only pose another response's question, so `fit` skips them.
    is_judgement, is_judged = _judgements(trials)
    counts = counts * (
        is_judgement | trials.reindex(columns=["start", *NAMED_STATES]).notna().any(axis=1)
    )

    def total(values: Any) -> pd.Series:
        return (counts * values).groupby(people, sort=False).sum()

    rows = pd.DataFrame(_marks(trials, world), trials.index, ["answered", *_SHARES[1:4]], float)
    others = trials[~is_judgement]
    if others["goal"].isna().all() and others["path"].map(len).max() <= 2:
        rows["answered"] *= _answered_steps(others)
    rows["answered"] = rows["answered"].mask(is_judgement, is_judged.astype(float))
    if "press" in trials:
        rows["press_rate"] = trials["press"].astype(float)
    table = pd.DataFrame({"trials": total(1), "answered": total(rows.pop("answered"))}).astype(int)
    groups = pd.Series("", table.index)
    if "condition" in trials:
        labels = trials["condition"].groupby(people, sort=False)
        groups = labels.agg(lambda own: ", ".join(map(str, own.dropna().unique())))
        table.insert(0, "condition", groups)
    usual = table["trials"].groupby(groups).transform(lambda sizes: sizes.mode().max())
    table["completeness"] = (table["answered"] / usual).clip(upper=1.0)
    for name, marks in rows.items():
        table[name] = total(marks) / total(marks.notna())
    for name in ("rt_total_ms", "rt_first_ms"):  # the second, if there are both
        if name in trials and trials[name].notna().any():
            table["rt_ms"] = trials[name].where(trials[name] > 0).groupby(people).median()
    return table


def _judgements(trials: pd.DataFrame) -> tuple[pd.Series, pd.Series]:
    """Which rows are judgements, and which of those have an answer."""
    asked = answered = pd.Series(False, trials.index)
    for question, answer in JUDGEMENTS.values():
        if {*question, answer} <= set(trials):
            is_posed = trials[list(question)].notna().all(axis=1) & (trials["path"].map(len) == 0)
            asked, answered = asked | is_posed, answered | (is_posed & trials[answer].notna())
    return asked, answered


def _answered_steps(trials: pd.DataFrame) -> pd.Series:
    """A step needs a press, or its absence, or a time; unless nobody has one in that phase."""
    responses = trials.reindex(columns=["press", "rt_first_ms"])
    given = responses["press"].notna() | (responses["rt_first_ms"] > 0)
    phases = trials["phase"].fillna("") if "phase" in trials else np.zeros(len(trials))
    is_alone = trials["path"].map(len) < 2
    begins_walk = is_alone & ~is_alone.shift(-1, fill_value=False)  # A scrambled step does not.
    return given | ~given.groupby(phases).transform("any") | begins_walk


def _marks(trials: pd.DataFrame, world: Worlds) -> list[tuple[float, ...]]:
    """For each row: whether it was answered, then its accuracy, that of chance, and its arrival."""
    graphs = {name: moves_of(each) for name, each in by_name(world).items()}

    @cache
    def distances(name: Any, goal: State) -> Mapping[State, float]:
        return dict(nx.shortest_path_length(graphs[name], target=goal))

    @cache
    def best_moves(name: Any, start: State, goal: State, offered: Any) -> tuple[set[State], int]:
        moves = offered or list(graphs[name][start])
        away = {move: distances(name, goal).get(move, np.inf) for move in moves}
        least = min(away.values(), default=np.inf)
        return {move for move in away if away[move] == least}, len(away)

    names = ["world", "phase", "start", "goal", "path", "options", *NAMED_STATES]
    columns = trials.reindex(columns=names).astype(object)
    columns = columns.where(columns.notna(), None)
    columns = columns.assign(world=UNNAMED) if UNNAMED in graphs else columns
    marks: list[tuple[float, ...]] = []
    for name, phase, start, goal, path, offered, *named in columns.values:
        is_named = any(state is not None for state in named)
        if goal in (None, start) or len(path) < 2:
            is_answered = is_named or (goal in (None, start) and len(path) > 0)
            marks.append((is_answered, np.nan, np.nan, np.nan))
            continue
        best, size = best_moves(name, start, goal, None if is_named else offered)
        is_scored = len(best) < size and str(phase).casefold() not in (TEST, PROBE)
        scores = (path[1] in best, len(best) / size) if is_scored else (np.nan, np.nan)
        marks.append((True, *scores, goal in path))
    return marks


def _reasons(table: pd.DataFrame, exclude: Rules) -> dict[str, list[str]]:
    """Each excluded participant, and the rules that they meet."""
    reasons: dict[str, list[str]] = {}
    for parts in dict.fromkeys(map(_parts, _listed(exclude))):
        for person in _meeting(table, *parts):
            reasons.setdefault(person, []).append(" ".join(parts))
    return reasons


def _listed(exclude: Rules) -> list[Any]:
    return (
        list(exclude)
        if isinstance(exclude, Iterable) and not isinstance(exclude, str)
        else [exclude]
    )


def _parts(rule: Any) -> tuple[str, str, str]:
    """The measure, the comparison and the value. A rule is never run as code."""
    if not isinstance(rule, str) or not (found := _RULE.fullmatch(rule)):
        raise InputError(f"{rule!r} is no rule for exclusion. {_HOW}")
    return found[1].lower(), found[2].replace("==", "="), found[3]


def _meeting(table: pd.DataFrame, name: str, sign: str, text: str) -> Iterator[str]:
    rule = f"'{name} {sign} {text}'"
    if (name, sign) == ("participant", "="):
        if text not in table.index:
            some = ", ".join(table.index[:5])
            raise InputError(f"{rule} names no participant. Name one in each rule, as in: {some}.")
        return iter([text])
    known = [column for column in MEANINGS if column in table and table[column].notna().any()]
    if name not in known or sign == "=":
        raise InputError(f"{rule} must compare one of {', '.join(known)} by < or >. {_HOW}")
    if text.lower() in known:
        limit: Any = table[text.lower()]
    elif (limit := parse_number(text.removesuffix("%").strip())) is None:
        raise InputError(f"{rule} must end in one number or measure. {_HOW}")
    elif text.endswith("%") and name in _SHARES:
        limit /= 100
    elif text.endswith("%") or (name in _SHARES and not 0 <= limit <= 1):
        kind = "a share from 0 to 1, such as 0.6 or 60%" if name in _SHARES else "a plain number"
        raise InputError(f"{rule} must end in {kind}.")
    # Rounded, so that 9 of 10 trials is not below 90%.
    return iter(table.index[_COMPARISONS[sign]((table[name] - limit).round(12), 0)])
