"""Read worlds and their tables from files as people and programs save them."""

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
