"""Reinforcement learning: worlds from transitions, and options from hierarchies.

A reset can get into a log in three ways. A row that leads from an episode's last state to the next
start is dropped, and up to 256 environments may take turns. A log whose episodes end with the next
start as their next state is refused, since it has lost the last state: log ``info["final_obs"]``
there. A move into a starting state that costs more than any two-way move is a fall, as in
CliffWalking, and is no edge.

A terminal state is a "goal" if entering it is rewarded or, where every move has a cost, if it has
the least. A log with no rewards may have only one, its goal. Set
``world.graph.nodes[state]["terminal"]`` to overrule that.
"""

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
