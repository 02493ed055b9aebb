"""A posterior in a terminal and in a notebook."""

from __future__ import annotations

import html
from typing import TYPE_CHECKING

import numpy as np

from hierarchy_ppl.posterior.hierarchies import labels_of
from hierarchy_ppl.posterior.partitions import Array
from hierarchy_ppl.words import counted

if TYPE_CHECKING:
    from hierarchy_ppl.posterior.posterior import Posterior

_MOST_CLUSTERS, _MOST_NAMES, _MOST_COUNTS, _LONGEST_NAME = 10, 12, 5, 40


def shortened(name: str, longest: int = _LONGEST_NAME) -> str:
    """A name on one line, with no control characters, cut in the middle if it is long."""
    name = "".join(mark if mark.isprintable() else " " for mark in name)
    return name if len(name) <= longest else f"{name[: longest - 7]}…{name[-6:]}"


def member_names(names: tuple[str, ...], members: Array, most: int = _MOST_NAMES) -> str:
    listed = ", ".join(shortened(names[state]) for state in members[:most])
    return listed + (f" and {len(members) - most:,} more" if len(members) > most else "")


def facts(posterior: Posterior) -> dict[str, str]:
    """What was inferred and how, and the headline numbers."""
    chains, draws = posterior.samples["cluster"].shape[:2]
    settings = ", ".join(
        f"{key} = {shortened(str(value))}" for key, value in posterior.parameters.items()
    )
    counts = posterior.num_clusters().nlargest(_MOST_COUNTS)
    found = {
        "World": repr(posterior.world).removeprefix("World(").removesuffix(")"),
        "Model": posterior.model + (f" ({settings})" if settings else ""),
        "Method": f"{posterior.method}, {counted(chains, 'chain')} of {counted(draws, 'draw')}, "
        f"seed {posterior.seed}",
        "Cluster count": ", ".join(
            f"{count:,} ({percent(share)})" for count, share in counts.items() if share >= 0.0005
        ),
        "Means": ", ".join(f"{site} = {mean:.3g}" for site, mean in posterior.means().items()),
    }
    if posterior.log_evidence is not None:
        error = posterior.log_evidence_error or 0.0
        note = " (standard error)" if error else ""
        found["Log evidence"] = with_error(posterior.log_evidence, error) + note
    if posterior.exact is not None and not posterior.exact.is_bounded and posterior.left_out:
        found["Mass left out"] = (
            f"about {posterior.left_out:.2g}, but more if the model's factor favours a partition "
            "that was not listed above all those that were. Check with the method mcmc."
        )
    elif posterior.left_out:
        found["Mass left out"] = f"at most {posterior.left_out:.2g}"
    return {name: text for name, text in found.items() if text}


def with_error(value: float, error: float) -> str:
    """To four decimals if exact, and otherwise to two digits of the error."""
    if not error:
        return f"{value:.4f}"
    decimals = int(np.clip(1 - np.floor(np.log10(error)), 0, 4)) if np.isfinite(error) else 1
    return f"{value:.{decimals}f} ± {error:.{decimals}f}"


def percent(share: float) -> str:
    return f"{share:.1%}" if share >= 0.0005 or share == 0 else "<0.1%"


def as_text(posterior: Posterior) -> str:
    lines = [posterior.diagnostics.verdict, ""]
    lines += [f"{name + ':':<15}{text}" for name, text in facts(posterior).items()]
    heading, clusters = _estimate(posterior)
    return "\n".join([*lines, "", heading, *(f"  {cluster}" for cluster in clusters)])


def as_html(posterior: Posterior) -> str:
    rows = "".join(
        f'<tr><th>{name}</th><td style="text-align: left">{html.escape(text)}</td></tr>'
        for name, text in facts(posterior).items()
    )
    heading, clusters = _estimate(posterior)
    items = "".join(f"<li>{html.escape(cluster)}</li>" for cluster in clusters)
    return in_notebook(
        posterior.diagnostics.verdict, f"<table>{rows}</table><p>{heading}</p><ul>{items}</ul>"
    )


def in_notebook(verdict: str, markup: str) -> str:
    # The classes stop Jupyter from reading names with $ as mathematics.
    return f'<div class="tex2jax_ignore mathjax_ignore"><p>{html.escape(verdict)}</p>{markup}</div>'


def _estimate(posterior: Posterior) -> tuple[str, list[str]]:
    estimate = posterior.point_estimate()
    labels = labels_of(estimate)
    count = labels.max() + 1
    clusters = [
        member_names(posterior.world.names, np.flatnonzero(labels == label))
        for label in range(min(count, _MOST_CLUSTERS))
    ]
    if count > _MOST_CLUSTERS:
        clusters.append(f"and {count - _MOST_CLUSTERS:,} more")
    levels = [estimate.partition, *estimate.upper]
    nesting = " in ".join(counted(len(set(level.values())), "cluster") for level in levels)
    return f"Point estimate, {nesting}:", clusters
