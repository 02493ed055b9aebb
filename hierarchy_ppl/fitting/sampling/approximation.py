"""Measure what sampled posteriors, and the grid of a theory's parameters, cost in accuracy."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from hierarchy_ppl.fitting import participants
from hierarchy_ppl.fitting.candidates import Candidate
from hierarchy_ppl.fitting.data.dataset import Dataset
from hierarchy_ppl.fitting.data.sessions import Array
from hierarchy_ppl.fitting.data.tables import stack
from hierarchy_ppl.fitting.likelihood import rules
from hierarchy_ppl.jobs.running import Workers

_MOST_CHECKED, _MOST_WORLDS = 8, 4  # participants, and worlds of each
NOTABLE_ERROR = 0.5  # nats, in one participant's log likelihood


class Approximation(NamedTuple):
    """Errors in one participant's log likelihood, in nats."""

    by_participant: Array | None = None  # of sampling; NaN for those who were not followed again
    of_sampling: float = 0.0  # their root mean square
    of_grid: float = 0.0  # the worst
    notes: tuple[str, ...] = ()


def approximation_errors(
    candidate: Candidate, data: Dataset, workers: Workers, values: Mapping[str, Array]
) -> Approximation:
    """At each participant's own `values`.

    A sampling error is the change in log likelihood under another seed, over √2. Worlds err
    independently, so a few of a person's stand for all.
    """
    is_sampled, notes = candidate.method != "exact", list[str]()
    if not is_sampled and not candidate.ranges:
        return Approximation()
    count = min(len(data.participants), _MOST_CHECKED)
    rows = np.linspace(0, len(data.participants) - 1, count).astype(int)
    numbers = np.flatnonzero(np.isin(data.owner_of_session, rows))
    totals = np.bincount(data.owner_of_session, [len(own.rows) for own in data.sessions])
    numbers = _in_few_worlds(data, numbers)
    checked = np.bincount(
        data.owner_of_session[numbers], [len(data.sessions[n].rows) for n in numbers]
    )
    sessions, owners = [data.sessions[n] for n in numbers], data.owner_of_session[numbers]
    each = {k: own[owners] for k, own in values.items()}

    def log_likelihoods(model: Candidate, at: Mapping[str, Array] | None) -> Array:
        choices, _ = stack(participants.tables(model, workers, sessions, data.trials, at))
        rule = candidate.rule.traced(choices)._replace(free=())
        chances = rules.probabilities(rule, choices, np.zeros((len(sessions), 0)), each)
        sums = [
            np.log(own[np.arange(len(session.answers)), session.answers].clip(1e-300))
            @ data.counts[list(session.rows)]
            for own, session in zip(chances, sessions, strict=True)
        ]
        return np.bincount(owners, sums)[rows]

    direct, errors, typical, of_grid = log_likelihoods(candidate, each), None, 0.0, 0.0
    if is_sampled:
        setting = replace(candidate.setting, seed=candidate.setting.seed + 1)
        gaps = log_likelihoods(candidate._replace(setting=setting), each) - direct
        errors = np.full(len(data.participants), np.nan)
        errors[rows] = np.abs(gaps) * np.sqrt(totals[rows] / checked[rows] / 2)
        if (typical := float(np.sqrt(np.nanmean(errors**2)))) > NOTABLE_ERROR:
            notes.append(
                f"Sampling the hierarchies leaves an error of about {typical:.1f} nats in each "
                "participant's log likelihood. Use more particles, or compare seeds."
            )
    if candidate.ranges:
        of_grid = float(np.abs(log_likelihoods(candidate, None) - direct).max())
        if of_grid > NOTABLE_ERROR:
            names = " and ".join(name for name, _, _ in candidate.ranges)
            notes.append(
                f"Interpolating in {names} leaves an error of up to {of_grid:.1f} nats in a "
                "participant's log likelihood. Narrow the range, or compare held values."
            )
    return Approximation(errors, typical, of_grid, tuple(notes))


def _in_few_worlds(data: Dataset, numbers: Array) -> Array:
    """Of these sessions, each person's in their first worlds by name, which people often share."""
    ordered = sorted(numbers.tolist(), key=lambda number: data.sessions[number].world)
    table = pd.Series(ordered).groupby(data.owner_of_session[ordered])
    return np.sort(table.head(_MOST_WORLDS).to_numpy())
