"""The sampler that Tomov et al. (2020) describe, with correct Hastings ratios."""

from hierarchy_ppl.inference.paper.run import MAX_STATES, run_paper_chain
from hierarchy_ppl.inference.paper.state import PaperDraws

__all__ = ["MAX_STATES", "PaperDraws", "run_paper_chain"]
