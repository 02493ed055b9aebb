"""Every call to ArviZ, for both 0.23 and 1.x. It is imported on first use."""

import math
import os
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from tempfile import TemporaryDirectory
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import NDArray

# The user's own values of these would change, or break, what is computed here.
_SETTINGS = {"stats.ic_scale": "log", "stats.module": "base", "data.sample_dims": ("chain", "draw")}


@contextmanager
def _spare_cache_folder() -> Iterator[None]:
    usual = os.environ.get("XDG_CACHE_HOME")
    with TemporaryDirectory() as spare:
        os.environ["XDG_CACHE_HOME"] = spare
        try:
            yield
        finally:
            del os.environ["XDG_CACHE_HOME"]
            os.environ.update({} if usual is None else {"XDG_CACHE_HOME": usual})


@cache
def _arviz() -> Any:
    with warnings.catch_warnings():
        # Once a day, 0.23 announces 1.0, which this module already supports.
        warnings.filterwarnings("ignore", r"\s*ArviZ is undergoing", FutureWarning)
        try:
            import arviz
        except OSError:  # it notes that day in the user's cache folder, which may be read-only
            with _spare_cache_folder():
                import arviz
    return arviz


@contextmanager
def _fixed_settings() -> Iterator[None]:
    known = {key: value for key, value in _SETTINGS.items() if key in _arviz().rcParams}
    switch = getattr(_arviz(), "Numba", SimpleNamespace(numba_flag=False))
    # In every process, 0.23 would spend half a second on compiling its own variance.
    uses_numba, switch.numba_flag = switch.numba_flag, False
    try:
        with _arviz().rc_context(known), np.errstate(all="ignore"):
            yield
    finally:
        switch.numba_flag = uses_numba


def container(groups: Mapping[str, Any]) -> Any:
    """ArviZ's own container for xarray datasets: an `InferenceData`, or in 1.x a `DataTree`."""
    if _arviz().__version__.startswith("0."):
        return _arviz().InferenceData(**groups)
    import xarray

    return xarray.DataTree.from_dict(groups)


def _has_two_values(values: NDArray[Any]) -> bool:
    """Ranking is slow, and on two values it is a linear map, which changes no R-hat or ESS."""
    return bool(((values == values.min()) | (values == values.max())).all())


def rank_rhat(values: NDArray[Any]) -> float:
    """Rank-normalised split R-hat of (chains, draws)."""
    with _fixed_settings():
        rhat = float(_arviz().rhat(values, method="split" if _has_two_values(values) else "rank"))
        # Values that fold to a constant leave only the bulk part defined.
        return float(_arviz().rhat(values, method="z_scale")) if math.isnan(rhat) else rhat


def bulk_ess(values: NDArray[Any]) -> float:
    """Bulk effective sample size of (chains, draws)."""
    with _fixed_settings():
        return float(_arviz().ess(values, method="mean" if _has_two_values(values) else "bulk"))


def with_lowest_untied(log_likelihood: NDArray[Any]) -> NDArray[Any]:
    """Spread each observation's lowest value, over (chains, draws), by up to 1e-10.

    ArviZ cannot fit a tail of equal weights, which a stuck chain has, and so does a likelihood
    that depends on the partition alone. Spreading the other ties too would make the tail look
    heavy, and smoothing would then bias the score.
    """
    is_lowest = log_likelihood <= log_likelihood.min(axis=(0, 1)) + 1e-12
    shape = log_likelihood.shape[:2] + (1,) * (log_likelihood.ndim - 2)
    return log_likelihood - is_lowest * (1e-10 * np.random.default_rng(0).random(shape))


def mean_ess(values: NDArray[Any]) -> float:
    """The effective sample size of (chains, draws) for their mean."""
    with _fixed_settings():
        return float(_arviz().ess(values, method="mean"))


def leave_one_out(log_likelihood: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    """Pareto-smoothed held-out scores and their k, from (chains, draws, observations).

    An observation whose likelihood is the same in every draw has that score, and a k of 0.
    """
    import xarray

    scores, shapes = log_likelihood.mean(axis=(0, 1)), np.zeros(log_likelihood.shape[2])
    varies = np.ptp(log_likelihood, axis=(0, 1)) > 1e-6
    if varies.any():
        values = log_likelihood[..., varies]
        # One series stands for the chains' efficiency, which only sets the length of the tails.
        efficiency = np.nan_to_num(bulk_ess(values.sum(axis=2)) / values[..., 0].size, nan=1.0)
        values = with_lowest_untied(values)
        group = xarray.Dataset({"score": (("chain", "draw", "observation"), values)})
        with warnings.catch_warnings(action="ignore"), _fixed_settings():
            groups = container({"posterior": group, "log_likelihood": group})
            result = _arviz().loo(groups, pointwise=True, reff=float(np.clip(efficiency, 0.1, 1)))
        is_old = _arviz().__version__.startswith("0.")
        scores[varies] = result.loo_i if is_old else result.elpd_i
        shapes[varies] = result.pareto_k
    return scores, shapes
