"""The choice models that `fit` and `simulate` use. Copy one, edit it, and pass it as `--model`.

Each `model(choices)` describes one participant. Its `sample` sites are the parameters, and it
returns the probability of each option on each trial. Pooling over participants is added by `fit`.
"""

from hierarchy_ppl.models.choice import (
    chance,
    combined,
    habit,
    habit_tomov,
    hierarchical,
    lapse,
    lapse_or_softmax,
    mixture,
    press,
    press_and_time,
    response_time,
    softmax,
)

__all__ = [
    "chance",
    "combined",
    "habit",
    "habit_tomov",
    "hierarchical",
    "lapse",
    "lapse_or_softmax",
    "mixture",
    "press",
    "press_and_time",
    "response_time",
    "softmax",
]
