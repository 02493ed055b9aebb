"""The choice models that `fit` and `simulate` use. Copy one, edit it, and pass it as `--model`.

Each `model(choices)` describes one participant. Its `sample` sites are the parameters, and it
returns the probability of each option on each trial. Pooling over participants is added by `fit`.
"""

from hierarchy_ppl.models.choice import (
    chance,
    combined,
    distance,
    habit,
    habit_tomov,
    hierarchical,
    history,
    history_tomov,
    lapse,
    mixture,
    model_free_tomov,
    pace,
    planning_time,
    press,
    recency,
    response_time,
    softmax,
    waypoint_time,
)

__all__ = [
    "chance",
    "combined",
    "distance",
    "habit",
    "habit_tomov",
    "hierarchical",
    "history",
    "history_tomov",
    "lapse",
    "mixture",
    "model_free_tomov",
    "pace",
    "planning_time",
    "press",
    "recency",
    "response_time",
    "softmax",
    "waypoint_time",
]
