"""The neural model: a circuit that plans by waves, its activity, plasticity and updates.

A spike turns on a lasting current through each of the unit's synapses, equal to its weight. A unit
adds up its current with no leak, fires on reaching 1, and cannot fire again in that wave. So a lone
synapse of weight w takes ⌈1/w⌉ steps, and weights below 0.01 carry no wave. The route follows back
from the goal the synapse that gave each unit the most charge. Costs and sampled bridges play no
part.

The levels of activity in `navigate`, and its five steps to a move, are read from the paper's
drawing. The order of the preplay and the cut into chunks then follow from the waves. The Hebbian
rule is not Bayesian inference: it opens no new cluster, and need not settle on the posterior's
partition. A circuit may have 5,000 units, and `bayesian_updates` takes 100 states.
"""

from hierarchy_ppl.neural.circuit import Circuit, Unit, Wave
from hierarchy_ppl.neural.figures import (
    plot_activity,
    plot_circuit,
    plot_dissimilarity,
    plot_membership,
    plot_output,
    plot_updates,
)
from hierarchy_ppl.neural.navigation import Recording, navigate
from hierarchy_ppl.neural.plasticity import graded_synapses, hebbian_learning
from hierarchy_ppl.neural.updates import Updates, bayesian_updates

__all__ = [
    "Circuit",
    "Recording",
    "Unit",
    "Updates",
    "Wave",
    "bayesian_updates",
    "graded_synapses",
    "hebbian_learning",
    "navigate",
    "plot_activity",
    "plot_circuit",
    "plot_dissimilarity",
    "plot_membership",
    "plot_output",
    "plot_updates",
]
