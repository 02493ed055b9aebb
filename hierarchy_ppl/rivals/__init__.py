"""Theories of how an agent represents a graph, ours and its rivals, behind one interface."""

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
