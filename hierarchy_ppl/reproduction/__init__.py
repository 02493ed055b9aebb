"""The published studies, rerun: people, the published model and our result, side by side.

The procedure "as_published" has the paper's sampler, with correct Hastings ratios and 10,000 sweeps
from the prior. It also has `tomov_adjacent` in Sim 1, 3 and 5, one chain for each participant in
Exp 3, a rewrite of the authors' program for Exp 8, and their particles in the neural panels.

The folder `human_data` holds these tables, which may be gzipped. A missing one leaves that study's
published counts in place, with a warning.

- exp1.csv to exp5.csv, and exp7.csv: trials, with a `phase` (train, test or probe) and, in Exp 2
  and 5, a `condition`.
- exp6_counts.csv: `choice` (3 or 7) and `count`.
- exp8.csv: `graph` (1 to 7) and `choice` (A, B or C).
"""

from hierarchy_ppl.reproduction.run import Reproduction, published_study, reproduce

__all__ = ["Reproduction", "published_study", "reproduce"]
