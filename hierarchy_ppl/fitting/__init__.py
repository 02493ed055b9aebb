"""Fit models to participants' choices, compare them on held-out people, and simulate choices."""

import lazy_loader

# Names load on first use, because the model files import `Choices` and `fit` imports them.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
