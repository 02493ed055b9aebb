"""Simulated responses to a sequence: presses at its boundaries, and response times."""

from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import Any

import jax
import numpy as np
import pandas as pd

from hierarchy_ppl.errors import InputError, require_count
from hierarchy_ppl.fitting.data.choices import Choices
from hierarchy_ppl.fitting.data.sessions import ANSWER_COLUMNS, MAX_PARTICIPANTS, Array, Session
from hierarchy_ppl.fitting.data.terms import LOG_TIME
from hierarchy_ppl.fitting.likelihood import rules
from hierarchy_ppl.fitting.prediction import as_trials
from hierarchy_ppl.learning.questions import PRESS, RT
from hierarchy_ppl.learning.trial import MAX_TRIALS, Trial, check_trials
from hierarchy_ppl.studies.walks import random_walks
from hierarchy_ppl.worlds.several import Worlds
from hierarchy_ppl.worlds.world import World

_LOG_TIMES, _SPACING = np.linspace(np.log(10), np.log(100_000), 922, retstep=True)  # 1% apart


def blank_steps(
    world: Worlds, walks: Any, participants: int | None, rng: np.random.Generator
) -> pd.DataFrame:
    """A row for each step, from a number of steps, each participant's walk, or such a table."""
    if isinstance(walks, pd.DataFrame) and participants is None:
        stale = [name for name in walks.columns if str(name).startswith("true_")]
        stale += [ANSWER_COLUMNS[PRESS], ANSWER_COLUMNS[RT]]
        return as_trials(world, walks).drop(columns=stale, errors="ignore")
    if isinstance(walks, Integral) and isinstance(world, World):
        count = require_count("participants", participants, most=MAX_PARTICIPANTS)
        steps = require_count("The number of steps", walks, most=MAX_TRIALS - 1)
        walks, participants = random_walks(world, count, steps, seed=rng), None
    is_listed = isinstance(walks, Sequence) and all(
        isinstance(walk, list | tuple) and walk for walk in walks
    )
    if not is_listed or not walks or participants is not None or not isinstance(world, World):
        raise InputError(
            "For a sequence, give a number of steps and a number of participants; or a list with "
            "one walk for each participant; or a table of steps from read_trials."
        )
    checked = check_trials(world, [Trial(walk[0], None, walk) for walk in walks])
    rows = [
        (person, place + 1, path[0], None, path)
        for person, trial in enumerate(checked, start=1)
        for place in range(len(trial.path))
        for path in [trial.path[max(place - 1, 0) : place + 1]]
    ]
    table = pd.DataFrame(rows, columns=["participant", "trial", "start", "goal", "path"])
    return as_trials(world, table)


def respond_to_steps(
    trials: pd.DataFrame,
    sessions: Sequence[Session],
    rule: rules.Rule,
    choices: Choices,
    held: Mapping[str, Array],
    chances: Array,
    rng: np.random.Generator,
) -> None:
    """Fill in the columns of the responses that the sessions ask for."""
    drawn = {PRESS: rng.random(chances.shape[:2]) < chances[..., 0]}
    if LOG_TIME in rule.inputs.terms:
        drawn[RT] = _times(rule, choices, held, rng)
    columns: dict[str, Array] = {}
    for number, session in enumerate(sessions):
        for place, (question, row) in enumerate(zip(session.questions, session.rows, strict=True)):
            if question.response not in columns:
                columns[question.response] = np.full(len(trials), np.nan)
            columns[question.response][row] = drawn[question.response][number, place]
    for response, values in columns.items():
        trials[ANSWER_COLUMNS[response]] = values


def _times(
    rule: rules.Rule, choices: Choices, held: Mapping[str, Array], rng: np.random.Generator
) -> Array:
    """Milliseconds. A model gives only the probability of a time, so it is asked about them all.

    Each time replaces the one that is kept, with its share of the probability so far.
    """
    shape = choices.chance.shape
    kept, totals = np.zeros(shape[:2]), np.zeros(shape[:2])
    with jax.enable_x64():
        choices = jax.device_put(choices)
        for log_time in _LOG_TIMES:
            asked = choices._replace(terms=choices.terms | {LOG_TIME: np.full(shape, log_time)})
            weights = rules.unchecked_probabilities(rule, asked, held)[..., 0] * np.exp(log_time)
            totals += weights
            kept[rng.random(totals.shape) * totals < weights] = log_time
    return np.exp(kept + _SPACING * rng.uniform(-0.5, 0.5, kept.shape)).round()
