"""Read worlds and their tables from files as people and programs save them.

An edge list's header may also be `from,to`, `src,dst`, `origin,destination`, `node1,node2` or
`state1,state2`, and Gephi's column `Type` gives directions. With no header, a file is refused if it
could as well be a matrix or an adjacency list, or if its first line could be a title or counts.
pandas writes `0,1` above unnamed columns, which looks like an edge, so name your columns.

A table's `count` may be headed `n` or `frequency`. Other columns are ignored, but one that may be a
count or a time, such as `weight` or `date`, is refused. Where a column does not settle what `1,234`
means, the comma is decimal in a file with semicolons, and is refused in any other.

In a maze, a character other than a wall, a dot or a space is kept as the cell's `mark`. In Tomov et
al.'s format, a task with an end of 0 or less stands for a random one, and is dropped.
"""

from hierarchy_ppl.readers.load import load_world
from hierarchy_ppl.readers.many_worlds import load_worlds
from hierarchy_ppl.readers.observations import read_hidden, read_partition, read_rewards, read_tasks
from hierarchy_ppl.readers.states import find_state
from hierarchy_ppl.readers.trial_report import TrialReport
from hierarchy_ppl.readers.trials import read_trials, write_trials

__all__ = [
    "TrialReport",
    "find_state",
    "load_world",
    "load_worlds",
    "read_hidden",
    "read_partition",
    "read_rewards",
    "read_tasks",
    "read_trials",
    "write_trials",
]
