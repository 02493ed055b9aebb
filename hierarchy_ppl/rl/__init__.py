"""Reinforcement learning: options from hierarchies, and worlds from transitions."""

from hierarchy_ppl.rl.options import Option, options_from_hierarchy, options_from_subgoals
from hierarchy_ppl.rl.transitions import world_from_gymnasium, world_from_transitions

__all__ = [
    "Option",
    "options_from_hierarchy",
    "options_from_subgoals",
    "world_from_gymnasium",
    "world_from_transitions",
]
