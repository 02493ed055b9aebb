"""The optimal behavioural hierarchy of Solway et al. (2014, PLoS Comput Biol 10(8): e1003779).

A hierarchy divides the states into connected regions. A region's *exits* are the states outside it
that have a neighbour in it, and it has an *option* for each, which all tasks share. Each task also
has a *root policy*, which picks a single move or an option. The *evidence* is the probability that
an agent who guesses all these takes a given shortest path on every task.

Cut a path into *runs*, each inside one region. The agent walks the last run by single moves, and
every other by an option. The evidence is one over the product of these numbers of choices, at each
state before the goal:

- At the first state of any run, the root policy has the state's degree plus its region's exits.
- Later in the last run, the root policy has the state's degree.
- In any other run, the option has the state's degree, unless a task has already used it there.

Ties between paths are broken by edge costs, so that an option never needs two actions in one state.
The number of options differs between partitions, so rank them by evidence and not by `attempts`.
"""

from hierarchy_ppl.solway.model import Evidence, SolwayModel
from hierarchy_ppl.solway.optimal import OptimalHierarchy, optimal_hierarchy
from hierarchy_ppl.solway.regions import Region, regions_of

__all__ = [
    "Evidence",
    "OptimalHierarchy",
    "Region",
    "SolwayModel",
    "optimal_hierarchy",
    "regions_of",
]
