"""What a run of inference found, as plain data. `Posterior` adds the summaries."""

import platform
from collections.abc import Callable, Mapping
from functools import cache, cached_property
from importlib.metadata import version
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hierarchy_ppl import __version__
from hierarchy_ppl.errors import InputError
from hierarchy_ppl.planning import Hierarchy
from hierarchy_ppl.posterior.condition import Conditioning
from hierarchy_ppl.posterior.diagnostics import Diagnostics, diagnose, independent
from hierarchy_ppl.posterior.exact import ExactResult
from hierarchy_ppl.posterior.hierarchies import edges_of
from hierarchy_ppl.posterior.partitions import Partitions
from hierarchy_ppl.worlds.world import World


class PosteriorDraws:
    def __init__(
        self,
        world: World,
        samples: Mapping[str, ArrayLike],
        *,
        method: str,
        model: str,
        parameters: Mapping[str, Any],
        seed: int,
        seconds: Mapping[str, float],
        log_density: ArrayLike | None = None,
        exact: ExactResult | None = None,
        upper: ArrayLike | None = None,
        diagnostics: Diagnostics | None = None,
        versions: Mapping[str, str] | None = None,
        evidence: tuple[float, float] | None = None,
        sample_stats: Mapping[str, ArrayLike] | None = None,
        model_function: Callable[..., Any] | None = None,
        condition: Conditioning | None = None,
    ) -> None:
        self.model_function, self.condition = model_function, condition
        self._estimates: dict[str, Hierarchy] = {}
        self.world, self.method, self.model, self.seed = world, method, model, seed
        self.parameters, self.seconds = dict(parameters), dict(seconds)
        self.samples = {site: np.asarray(values) for site, values in samples.items()}
        self.log_density = None if log_density is None else np.asarray(log_density)
        self.upper = None if upper is None or not np.size(upper) else np.asarray(upper)
        self.exact = exact
        self.sample_stats = {name: np.asarray(stat) for name, stat in (sample_stats or {}).items()}
        if (
            evidence is None
            and exact is not None
            and condition is None
            and not np.isnan(exact.log_evidence)
        ):
            evidence = exact.log_evidence, 0.0
        self.log_evidence = None if evidence is None else float(evidence[0])
        self.log_evidence_error = None if evidence is None else float(evidence[1])
        self.left_out = None if exact is None else float(exact.left_out)
        self.versions = dict(versions or installed_versions())
        self._diagnostics, self._edges = diagnostics, edges_of(world)
        shape = np.shape(self.samples.get("cluster", ()))
        if shape[2:] != (world.num_states,) or 0 in shape:
            raise InputError(f"cluster needs the shape (chains, draws, {world.num_states}).")
        for site, values in self.samples.items():
            if values.shape[:2] != shape[:2]:
                raise InputError(f"The shape of {site} must start with {shape[:2]}, as cluster's.")
        for name, values in self.sample_stats.items():
            if values.shape != shape[:2]:
                raise InputError(f"The statistic {name} needs the shape {shape[:2]}.")

    @property
    def diagnostics(self) -> Diagnostics:
        """R-hat, effective sample size and a verdict in words."""
        if self._diagnostics is None and self.exact is not None:
            self._diagnostics = independent(self.samples["cluster"][..., 0].size)
        if self._diagnostics is None:
            self._diagnostics = diagnose(self.world, self.samples, self.log_density)
        return self._diagnostics

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"model_function": None}  # a model file's cannot be pickled

    @cached_property
    def _partitions(self) -> Partitions:
        if self.exact is None:
            return Partitions.of_draws(self.samples["cluster"])
        return Partitions(np.asarray(self.exact.labels), np.asarray(self.exact.probabilities))

    @cached_property
    def _upper_partitions(self) -> Partitions | None:
        if self.exact is not None and self.exact.upper_labels is not None:
            return Partitions(self.exact.upper_labels, np.asarray(self.exact.upper_probabilities))
        return None if self.upper is None else Partitions.of_draws(self.upper[:, :, 0])


@cache
def installed_versions() -> dict[str, str]:
    libraries = {name: version(name) for name in ("numpyro", "jax", "numba", "numpy", "arviz")}
    return {"hierarchy-ppl": __version__, "python": platform.python_version(), **libraries}
