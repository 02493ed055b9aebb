"""Theories of how an agent represents a graph, ours and its rivals, behind one interface.

Subgoal scores follow Correa et al. (2023). For `tomov`, forty people each pick three ends of their
own hierarchy's bridges, and a state's score is the log of its expected picks plus 1, normalised.
For `solway`, it is the share of the best partitions in which the state is an exit. For the `rrtd`
theories, it is minus the mean cost of searching for a task's route by way of the state. Their rule
for moves is ours: head for the best subgoal if that is cheaper than searching for the goal. So is
the subgoal score of `schapiro`, which is a state's largest boundary.

Unless they are set, the reward learners' `prior_mean` is the middle of the world's reward span,
`prior_sd` is a third of it, and `reward_sd` is a sixth. In a sequence, a theory gets each step in
`update`, as a trial with no goal. It needs `boundary_score` for presses, which is read just before
the step is learned, and `next_state_probabilities` for response times.
"""

from hierarchy_ppl.learning.partitioned import PartitionTheory
from hierarchy_ppl.learning.theory import NoPredictionError, Theory
from hierarchy_ppl.learning.trial import Trial
from hierarchy_ppl.rivals.choices import ChoiceFit, fit_subgoal_choices
from hierarchy_ppl.rivals.resolver import load_theory, theory_names

__all__ = [
    "ChoiceFit",
    "NoPredictionError",
    "PartitionTheory",
    "Theory",
    "Trial",
    "fit_subgoal_choices",
    "load_theory",
    "theory_names",
]
