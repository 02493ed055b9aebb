"""The built-in models. Each file has a NumPyro function `model`: copy one and edit it."""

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
