"""The parts of a study: schedules, sequences, learners, response rules, measures and tests."""

from hierarchy_ppl.schedules.tasks import Schedule, Stage, Task, random_tasks
from hierarchy_ppl.schedules.walks import hamiltonian_paths, random_walks
from hierarchy_ppl.studies.boundaries import BoundaryPress, JumpCost
from hierarchy_ppl.studies.choices import (
    Ask,
    CustomChoice,
    FirstMove,
    PairToReveal,
    RicherState,
    RouteChoice,
)
from hierarchy_ppl.studies.conditions import Condition
from hierarchy_ppl.studies.lapses import with_lapse
from hierarchy_ppl.studies.learners import ModelLearner, PaperLearner, TheoryLearner
from hierarchy_ppl.studies.measures import Correlation, Difference, Rate, Slope
from hierarchy_ppl.studies.study import Prediction, Study, prediction_table
from hierarchy_ppl.studies.subgoals import BusStop, FirstSubgoal

__all__ = [
    "Ask",
    "BoundaryPress",
    "BusStop",
    "Condition",
    "Correlation",
    "CustomChoice",
    "Difference",
    "FirstMove",
    "FirstSubgoal",
    "JumpCost",
    "ModelLearner",
    "PairToReveal",
    "PaperLearner",
    "Prediction",
    "Rate",
    "RicherState",
    "RouteChoice",
    "Schedule",
    "Slope",
    "Stage",
    "Study",
    "Task",
    "TheoryLearner",
    "hamiltonian_paths",
    "prediction_table",
    "random_tasks",
    "random_walks",
    "with_lapse",
]
