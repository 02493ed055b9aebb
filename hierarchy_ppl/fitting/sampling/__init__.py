"""Draws of one model's parameters, and its held-out score."""
