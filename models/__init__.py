"""The built-in models. Each file has a NumPyro function `model`: copy one and edit it.

`numpyro.infer.Predictive` runs a model forwards on `World.unobserved(n)`, and that world's
`observe` turns a draw into a world. `Predictive` ignores every factor, so clusters can then be in
pieces. `predictive_check` draws graphs with connected ones.
"""

from hierarchy_ppl.models import (
    any_partition,
    block_model,
    informative,
    learned_alpha,
    pitman_yor,
    tomov,
    tomov_adjacent,
    tomov_combined,
    tomov_drift,
    tomov_features,
    tomov_nested,
    tomov_sparse,
    tomov_walks,
)

__all__ = [
    "any_partition",
    "block_model",
    "informative",
    "learned_alpha",
    "pitman_yor",
    "tomov",
    "tomov_adjacent",
    "tomov_combined",
    "tomov_drift",
    "tomov_features",
    "tomov_nested",
    "tomov_sparse",
    "tomov_walks",
]
