"""The neural model: a circuit that plans by waves, its activity, plasticity and updates."""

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
