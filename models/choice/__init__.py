"""The choice models that `fit` and `simulate` use. Copy one, edit it, and pass it as `--model`.

Each `model(choices)` describes one participant. Its `sample` sites are the parameters, and it
returns the probability of each option on each trial. Pooling over participants is added by `fit`.

A file may also set these constants:

- `THEORY`: whose predictions the model is given, by name or by a path from the file's folder. By
  default it is "tomov".
- `FREE`: parameters of that theory to estimate, such as ``["retention"]``.
- `VARYING`: the parameters that differ between people under partial pooling. By default, all.
- `CENTRED`: those whose group value is fixed at 0 on the unconstrained scale.
- `SPREAD_SCALES`: the scale of the prior on each one's spread, such as ``{"epsilon": 0.5}``.
- `BASELINE` and `ADDITION`: a simpler model, and words for what this one adds to it.
- `DEFAULTS`: the values that `predict`, `simulate` and `design` use unless others are set.

A value that the user sets goes to the choice model if that samples a parameter of the name.
Otherwise it goes to the generative model if its function names it, and otherwise to the learner.
Where the posterior cannot be reweighted for `alpha`, the generative model gets that too.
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
    lapse_or_softmax,
    mixture,
    model_free_tomov,
    pace,
    planning_time,
    press,
    press_and_time,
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
    "lapse_or_softmax",
    "mixture",
    "model_free_tomov",
    "pace",
    "planning_time",
    "press",
    "press_and_time",
    "recency",
    "response_time",
    "softmax",
    "waypoint_time",
]
