"""Fit models to participants' choices, compare them on held-out people, and simulate choices."""

import lazy_loader

# Names load on first use, so that `screen` and `load_fit` do not wait for the samplers.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
