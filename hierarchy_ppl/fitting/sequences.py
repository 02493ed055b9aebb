"""The steps of a sequence that simulated participants watch."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from hierarchy_ppl.errors import InputError, require_count
from hierarchy_ppl.fitting.data.sessions import MAX_PARTICIPANTS
from hierarchy_ppl.fitting.prediction import as_trials
from hierarchy_ppl.learning.trial import MAX_TRIALS, Trial, check_trials
from hierarchy_ppl.responses.lookup import BUILT_IN_RESPONSES, Responses
from hierarchy_ppl.schedules.walks import random_walks
from hierarchy_ppl.worlds.several import Worlds
from hierarchy_ppl.worlds.world import World


def blank_steps(
    world: Worlds,
    walks: Any,
    participants: int | None,
    responses: Responses,
    rng: np.random.Generator,
) -> pd.DataFrame:
    """A row for each step, from a number of steps, each participant's walk, or such a table."""
    if isinstance(walks, pd.DataFrame) and participants is None:
        stale = [name for name in walks.columns if str(name).startswith("true_")]
        stale += [each.answer for each in BUILT_IN_RESPONSES.values() if each.watches]
        return as_trials(world, walks, responses).drop(columns=stale, errors="ignore")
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
