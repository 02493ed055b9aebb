"""Reinforcement learning: worlds from transitions, and options from hierarchies."""

from hierarchy_ppl.rl.environments import with_options
from hierarchy_ppl.rl.options import Option, options_from_hierarchy, options_from_subgoals
from hierarchy_ppl.rl.transitions import world_from_gymnasium, world_from_transitions

__all__ = [
    "Option",
    "options_from_hierarchy",
    "options_from_subgoals",
    "with_options",
    "world_from_gymnasium",
    "world_from_transitions",
]
