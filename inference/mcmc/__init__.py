"""Chains: their starts, warm-up and rounds, and the NumPyro kernel."""
