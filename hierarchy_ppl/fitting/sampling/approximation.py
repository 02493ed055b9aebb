"""Measure what sampled posteriors, and the grid of a theory's parameters, cost in accuracy."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from hierarchy_ppl.fitting import participants
from hierarchy_ppl.fitting.candidates import Candidate
from hierarchy_ppl.fitting.data.dataset import Dataset
from hierarchy_ppl.fitting.data.sessions import Array
from hierarchy_ppl.fitting.data.tables import stack
from hierarchy_ppl.fitting.likelihood import rules
from hierarchy_ppl.jobs.running import Workers

_MOST_CHECKED = 8  # participants
_NOTABLE = 0.5  # nats, in one participant's log likelihood


def approximation_errors(
    candidate: Candidate, data: Dataset, workers: Workers, values: Mapping[str, Array]
) -> tuple[Array | None, float, list[str]]:
    """In nats, at each one's own `values`: their sampling errors, the grid's worst, and warnings.

    A sampling error is the change in log likelihood under another seed, over √2. It is NaN for
    those who were not followed again, and None if no posterior was sampled.
    """
    is_sampled, notes = candidate.method != "exact", list[str]()
    if not is_sampled and not candidate.ranges:
        return None, 0.0, notes
    count = min(len(data.participants), _MOST_CHECKED)
    rows = np.linspace(0, len(data.participants) - 1, count).astype(int)
    numbers = np.flatnonzero(np.isin(data.owner_of_session, rows))
    sessions, owners = [data.sessions[n] for n in numbers], data.owner_of_session[numbers]
    each = {k: own[owners] for k, own in values.items()}

    def log_likelihoods(model: Candidate, at: Mapping[str, Array] | None) -> Array:
        choices, _ = stack(participants.tables(model, workers, sessions, data.trials, at))
        rule = candidate.rule.traced(choices)._replace(free=())
        chances = rules.probabilities(rule, choices, np.zeros((len(sessions), 0)), each)
        totals = [
            np.log(own[np.arange(len(session.answers)), session.answers].clip(1e-300))
            @ data.counts[list(session.rows)]
            for own, session in zip(chances, sessions, strict=True)
        ]
        return np.bincount(owners, totals)[rows]

    direct, errors, of_grid = log_likelihoods(candidate, each), None, 0.0
    if is_sampled:
        setting = replace(candidate.setting, seed=candidate.setting.seed + 1)
        gaps = log_likelihoods(candidate._replace(setting=setting), each) - direct
        errors = np.full(len(data.participants), np.nan)
        errors[rows] = np.abs(gaps) / np.sqrt(2)
        if (typical := np.sqrt(np.nanmean(errors**2))) > _NOTABLE:
            notes.append(
                f"Sampling the hierarchies leaves an error of about {typical:.1f} nats in each "
                "participant's log likelihood. Use more particles, or compare seeds."
            )
    if candidate.ranges:
        of_grid = float(np.abs(log_likelihoods(candidate, None) - direct).max())
        if of_grid > _NOTABLE:
            names = " and ".join(name for name, _, _ in candidate.ranges)
            notes.append(
                f"Interpolating in {names} leaves an error of up to {of_grid:.1f} nats in a "
                "participant's log likelihood. Narrow the range, or compare held values."
            )
    return errors, of_grid, notes
