"""Where pickles made by 0.1.0 look for `Trial`."""

from hierarchy_ppl.learning.trial import Trial

__all__ = ["Trial"]
