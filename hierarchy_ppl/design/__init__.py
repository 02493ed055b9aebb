"""Plan an experiment: effects and power, telling tasks, trial lists, and recovery."""

from hierarchy_ppl.design.effects import design
from hierarchy_ppl.design.lists import counterbalance_names, trial_lists, write_trial_lists
from hierarchy_ppl.design.power import binomial_power, participants_needed
from hierarchy_ppl.design.recovery import recover
from hierarchy_ppl.design.recovery_results import Recovery
from hierarchy_ppl.design.search import rank_tests, search_schedules
from hierarchy_ppl.design.studies import design_of_study
from hierarchy_ppl.jobs.running import Workers

__all__ = [
    "Recovery",
    "Workers",
    "binomial_power",
    "counterbalance_names",
    "design",
    "design_of_study",
    "participants_needed",
    "rank_tests",
    "recover",
    "search_schedules",
    "trial_lists",
    "write_trial_lists",
]
