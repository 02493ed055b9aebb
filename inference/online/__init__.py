"""Online learning, and the reweighting of draws that active learning shares with it."""

from hierarchy_ppl.inference.online.filter import ParticleFilter

__all__ = ["ParticleFilter"]
