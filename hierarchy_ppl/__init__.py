"""Bayesian hierarchy discovery and hierarchical planning on graphs."""

import lazy_loader

from hierarchy_ppl import forks as forks

__version__ = "0.3.0"

# Names load on first use, so that `hierarchy-ppl --help` does not wait for JAX.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
