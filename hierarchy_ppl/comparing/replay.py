"""Run a posterior's model again, at its draws."""

from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from numpy.typing import NDArray
from numpyro.ops.provenance import eval_provenance

from hierarchy_ppl.errors import ModelError
from hierarchy_ppl.inference.hidden_pairs import edge_chances
from hierarchy_ppl.inference.tracing import terms
from hierarchy_ppl.inference.tracing.definitions import ModelLike, model_of
from hierarchy_ppl.inference.tracing.program import Program, program_for
from hierarchy_ppl.inference.tracing.terms import Sites
from hierarchy_ppl.posterior import Posterior


def program_of(posterior: Posterior, model: ModelLike | None) -> Program:
    with jax.enable_x64():
        return program_for(model_of(posterior, model), posterior.world, posterior.parameters)


def hidden_edge_chances(posterior: Posterior, model: ModelLike | None) -> NDArray[np.float64]:
    return edge_chances(program_of(posterior, model), posterior).mean(axis=0)


class Replay:
    """Use it inside `jax.enable_x64()`.

    Attributes
    ----------
    draws
        Of each latent site, with the chains end to end.
    sites
        The trace at the first draw.
    roles
        The sites that are wired as in `tomov`, by the names that they have there.
    """

    def __init__(self, posterior: Posterior, model: ModelLike | None = None) -> None:
        self.world, self.name = posterior.world, posterior.model
        program = program_of(posterior, model)
        self.model, self.roles = program.bind(self.world), program.structure.roles
        self.draws = {}
        for name, latent in program.structure.latents.items():
            if name not in posterior.samples or posterior.samples[name].shape[2:] != latent.shape:
                raise ModelError(f"The posterior has no draws that fit the model's site {name!r}.")
            self.draws[name] = np.concatenate(posterior.samples[name]).astype(latent.dtype)
        self._first = {name: values[0] for name, values in self.draws.items()}
        self.sites = terms.run(self.model, self._first)

    @property
    def observed(self) -> Sites:
        return {name: site for name, site in self.sites.items() if site.get("is_observed")}

    def map(self, function: Callable[[Sites], Any]) -> Any:
        """`function` of the trace at each draw, stacked."""

        def at_draw(values: dict[str, NDArray[Any]]) -> Any:
            return function(terms.run(self.model, values))

        return jax.device_get(jax.lax.map(at_draw, self.draws))

    def require_plain_graph(self) -> None:
        """Refuse a model whose graph does not follow from `cluster`, `p`, `q` and `p_high`."""
        if "edges" not in self.roles:
            raise ModelError(f"{self.name} has no Edges site that scores the seen graph.")
        if self.roles.keys() & {"groups", "graph"}:
            raise ModelError(
                f"{self.name} has latent edges or groups of clusters, which this check does not "
                "cover. Compare it by its evidence."
            )

        def scores(**values: Any) -> dict[str, Any]:
            sites = terms.run(self.model, values)
            return {name: terms.log_prob(s) for name, s in sites.items() if s["type"] == "sample"}

        summed = {self.roles[role] for role in ("links", "bridges") if role in self.roles}
        for name, needs in eval_provenance(scores, **self._first).items():
            if needs & summed and name not in {*summed, self.roles["edges"]}:
                raise ModelError(
                    f"The site {name!r} of {self.name} depends on the links or the bridges, so "
                    "the model gives no probability to a graph before it is seen."
                )

    def link_density(self, sites: Sites) -> Any:
        """`p_high`, or 0 in a model with no links."""
        return sites[self.roles["links"]]["fn"].p_high if "links" in self.roles else 0.0
