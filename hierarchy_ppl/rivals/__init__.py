"""Theories of how an agent represents a graph, ours and its rivals, behind one interface."""

from hierarchy_ppl.rivals.choices import ChoiceFit, fit_subgoal_choices
from hierarchy_ppl.rivals.lookup import load_theory, theory_names
from hierarchy_ppl.rivals.partitioned import PartitionTheory
from hierarchy_ppl.rivals.theory import NoPredictionError, Theory
from hierarchy_ppl.rivals.trial import Trial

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
