"""Read worlds and their tables from files as people and programs save them."""

from hierarchy_ppl.readers.load import load_world
from hierarchy_ppl.readers.observations import read_hidden, read_partition, read_rewards, read_tasks
from hierarchy_ppl.readers.states import find_state

__all__ = [
    "find_state",
    "load_world",
    "read_hidden",
    "read_partition",
    "read_rewards",
    "read_tasks",
]
