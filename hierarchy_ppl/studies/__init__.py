"""The parts of a study: schedules, sequences, learners, response rules, measures and tests.

A simulated participant holds one draw from the posterior, so an expected value is a mean over that
posterior. It is exact where the world can be enumerated in under 5 seconds and has up to 20,000
partitions. Otherwise, and with sampled links, 16 sets of draws or MCMC chains stand for it.
Expected values also average over draws of the schedule, and `error` is the bootstrap standard
deviation over the schedules, sets or chains.

There are 10,000 runs by default, of which a slope uses 400 and a permutation test 1,000. Where
simulating every participant afresh would be slow, runs are resampled from a pool. `Slope` leaves
out its random effects if one of their parameters reaches 4 in log odds, since the approximate
likelihood then keeps rising. With two probes they are barely identified.

Each answer lapses independently. A theory with only scores names a state by their softmax, picks
the state with the higher reward estimate, and reacts to a step by its boundary score, stretched
from 0 to 1. One that learns from paths walks scheduled tasks by shortest routes.
"""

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
