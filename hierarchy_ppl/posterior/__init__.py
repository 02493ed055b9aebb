"""The result of inference: label-free summaries, convergence, and the stored file."""

from hierarchy_ppl.posterior.diagnostics import Diagnostics, diagnose
from hierarchy_ppl.posterior.modes import Mode
from hierarchy_ppl.posterior.posterior import Posterior, load

__all__ = ["Diagnostics", "Mode", "Posterior", "diagnose", "load"]
