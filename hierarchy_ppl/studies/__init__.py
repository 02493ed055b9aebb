"""The parts of a study: schedules, sequences, lapses, response rules and tests."""

from hierarchy_ppl.studies.lapses import with_lapse
from hierarchy_ppl.studies.schedules import Schedule, Stage, Task, random_tasks
from hierarchy_ppl.studies.walks import hamiltonian_paths, random_walks

__all__ = [
    "Schedule",
    "Stage",
    "Task",
    "hamiltonian_paths",
    "random_tasks",
    "random_walks",
    "with_lapse",
]
