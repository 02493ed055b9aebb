"""The neural model: a circuit that plans by waves, its activity, and its plasticity."""

from hierarchy_ppl.neural.circuit import Circuit, Unit, Wave
from hierarchy_ppl.neural.navigation import Recording, navigate
from hierarchy_ppl.neural.plasticity import graded_synapses, hebbian_learning

__all__ = [
    "Circuit",
    "Recording",
    "Unit",
    "Wave",
    "graded_synapses",
    "hebbian_learning",
    "navigate",
]
