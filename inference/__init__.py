"""Inference: the NumPyro kernel, exact enumeration, and online learning."""

import lazy_loader

# Names load on first use, so that the compiled parts can be imported without JAX.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
