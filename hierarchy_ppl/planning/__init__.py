"""Planning on a hierarchy: routes, their exact probabilities and effort, and action chunks."""

from hierarchy_ppl.planning.chunks import ChunkingPlanner, Journey
from hierarchy_ppl.planning.evaluation import Evaluation, evaluate
from hierarchy_ppl.planning.hierarchy import Hierarchy
from hierarchy_ppl.planning.levels import moves_of
from hierarchy_ppl.planning.planner import NoRouteError, Plan, first_step, flat_plan, plan
from hierarchy_ppl.planning.probabilities import (
    first_step_probabilities,
    route_probability,
    subgoal_probabilities,
)

__all__ = [
    "ChunkingPlanner",
    "Evaluation",
    "Hierarchy",
    "Journey",
    "NoRouteError",
    "Plan",
    "evaluate",
    "first_step",
    "first_step_probabilities",
    "flat_plan",
    "moves_of",
    "plan",
    "route_probability",
    "subgoal_probabilities",
]
