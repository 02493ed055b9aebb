"""Every call to ArviZ, for both 0.23 and 1.x. It is imported on first use."""

import math
import warnings
from collections.abc import Mapping
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray


@cache
def _arviz() -> Any:
    with warnings.catch_warnings():
        # Once a day, 0.23 announces 1.0, which this module already supports.
        warnings.filterwarnings("ignore", r"\s*ArviZ is undergoing", FutureWarning)
        import arviz
    return arviz


def container(groups: Mapping[str, Any]) -> Any:
    """ArviZ's own container for xarray datasets: an `InferenceData`, or in 1.x a `DataTree`."""
    if _arviz().__version__.startswith("0."):
        return _arviz().InferenceData(**groups)
    import xarray

    return xarray.DataTree.from_dict(groups)


def rank_rhat(values: NDArray[Any]) -> float:
    """Rank-normalised split R-hat of (chains, draws)."""
    with np.errstate(all="ignore"):
        rhat = float(_arviz().rhat(values, method="rank"))
        # Two equally common values fold to a constant, which leaves only the bulk part defined.
        return float(_arviz().rhat(values, method="z_scale")) if math.isnan(rhat) else rhat


def bulk_ess(values: NDArray[Any]) -> float:
    """Bulk effective sample size of (chains, draws)."""
    with np.errstate(all="ignore"):
        return float(_arviz().ess(values, method="bulk"))
