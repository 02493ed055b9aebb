"""Compiled, reversible moves on the collapsed posterior. Nothing here knows of NumPyro."""
