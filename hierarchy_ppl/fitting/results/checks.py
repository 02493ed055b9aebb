"""Predictive checks: rates in the data, beside those of data drawn from the fitted model."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from hierarchy_ppl.choices import Choices
from hierarchy_ppl.fitting.data.dataset import Dataset
from hierarchy_ppl.fitting.data.sessions import Array
from hierarchy_ppl.responses.question import Question
from hierarchy_ppl.worlds.several import UNNAMED

REPLICATIONS = 200
INTERVAL = (0.05, 0.95)
_OF_TASKS = ("start", "goal", "path")
_PRACTICE_BINS = 12
_ROUNDING = 1e-11  # renormalising leaves less than this on an option that had no probability


def predictive_checks(
    data: Dataset,
    choices: Choices,
    is_real: Array,
    predictions: Iterable[Array],
    rng: np.random.Generator,
) -> dict[str, pd.DataFrame]:
    """`predictions` holds, for each posterior draw, probabilities in the layout of `choices`."""
    sessions, width = data.sessions, choices.chance.shape[-1]
    questions = data.in_cell_order([session.questions for session in sessions])
    asked = np.array([question.response.name for question in questions])
    # A row with a count is replicated that many times. Times have no options to count.
    repeats = data.counts[data.rows_in_cell_order] * [not q.response.is_timed for q in questions]
    kept = np.repeat(np.arange(len(asked)), repeats)
    if not len(kept):
        return {}
    answers = np.array(data.in_cell_order([session.answers for session in sessions]))[kept]
    trials, asked = data.trials.iloc[data.rows_in_cell_order[kept]], asked[kept]
    # Replicated responses, counted like the options of `choices`: 0 is the real one.
    drawn = np.array(
        [_draw(chances[is_real][kept], rng) for chances in predictions], np.min_scalar_type(width)
    )
    turns = [np.zeros(len(kept), int), *drawn]

    labels = {
        name: trials[column].astype(object).where(trials[column].notna(), None).tolist()
        for name, column in (("condition", data.by or "condition"), ("phase", "phase"))
        if column in trials
    }
    worlds = [UNNAMED] * len(kept) if UNNAMED in data.worlds else trials["world"].tolist()
    labels |= {} if UNNAMED in data.worlds else {"world": worlds}
    labels |= {"response": asked.tolist()} if len(set(asked)) > 1 else {}
    if any(question.offered for question in questions):
        labels["options"] = [questions[index].offered for index in kept]
    for name in dict.fromkeys(name for q in questions for name in q.trial if name not in _OF_TASKS):
        labels[name] = [
            questions[index].trial.get(name, questions[index].offered) for index in kept
        ]
    keys = list(zip(*labels.values(), worlds, (questions[index] for index in kept), strict=True))
    places = {key: place for place, key in enumerate(dict.fromkeys(keys))}
    groups = np.array([places[key] for key in keys])
    listed = [
        (place * width + index, *named, *_ends(question), option)
        for (*named, world, question), place in places.items()
        for index, option in enumerate(question.options(data.worlds[world]))
    ]
    table = pd.DataFrame(listed, columns=["slot", *labels, "start", "goal", "option"], dtype=object)
    slots, size = table.pop("slot").to_numpy(int), len(places) * width
    counts = [
        np.bincount(groups * width + (answers + turn) % width, None, size)[slots] for turn in turns
    ]
    checks = {"choices": _summary(table, np.bincount(groups)[slots // width], counts)}
    if not (is_move := np.array([questions[index].response.travels for index in kept])).any():
        return checks

    kept, trials = kept[is_move], trials[is_move]
    is_shortest = choices.flat[is_real][kept] > _ROUNDING
    hits = [is_shortest[np.arange(len(kept)), turn[is_move]] for turn in turns]
    practice = choices.practice[is_real][kept, 0].astype(int)
    span = int(np.ptp(practice)) // _PRACTICE_BINS + 1
    bins = np.unique((practice - practice.min()) // span, return_inverse=True)[1]
    ends = pd.Series(practice + 1).groupby(bins).agg(first_trial="min", last_trial="max")
    people, names = pd.factorize(trials["participant"])
    tables = [
        ("practice", ends.reset_index(drop=True), bins),
        ("participants", pd.DataFrame({"participant": names}), people),
    ]
    named = pd.DataFrame({k: labels[k] for k in ("condition", "phase") if k in labels})
    if len(named.columns) and len(named[is_move].drop_duplicates()) > 1:
        parts = named[is_move].assign(bin=bins, trial=practice + 1)
        split = parts.groupby([*named, "bin"], sort=False, dropna=False)["trial"]
        ends = split.agg(first_trial="min", last_trial="max").reset_index().drop(columns="bin")
        tables.append(("conditions", ends, split.ngroup().to_numpy()))
    for kind, table, groups in tables:
        checks[kind] = _summary(table, np.bincount(groups), [np.bincount(groups, h) for h in hits])
    return checks


def _ends(question: Question) -> tuple[Any, Any]:
    """Of a step or a task; None for any other question."""
    trial = question.trial
    return trial.get("path") or (trial.get("start"), trial.get("goal"))


def _draw(chances: Array, rng: np.random.Generator) -> Array:
    totals = chances.cumsum(axis=1)
    return (totals <= rng.random((len(totals), 1)) * totals[:, -1:]).sum(axis=1)


def _summary(table: pd.DataFrame, sizes: Array, counts: list[Array]) -> pd.DataFrame:
    rates = np.array(counts) / sizes
    low, high = np.quantile(rates[1:], INTERVAL, axis=0, method="nearest")
    predicted = rates[1:].mean(axis=0)
    return table.assign(trials=sizes, observed=rates[0], predicted=predicted, low=low, high=high)
