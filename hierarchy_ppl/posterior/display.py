"""A posterior in a terminal and in a notebook."""

import html

import numpy as np

from hierarchy_ppl.posterior.condition import pins_in_words
from hierarchy_ppl.posterior.hierarchies import labels_of
from hierarchy_ppl.posterior.likeness import even_sample, state_overlaps
from hierarchy_ppl.posterior.partitions import Array, Partitions
from hierarchy_ppl.posterior.posterior import Posterior
from hierarchy_ppl.words import counted, in_notebook, percent, shortened, with_error
from hierarchy_ppl.worlds.world import World

_MOST_CLUSTERS, _MOST_NAMES, _MOST_COUNTS = 10, 12, 5
_UNSURE = 0.6
_MODES = "Families of like partitions, and the share of each chain's draws in them:"


def member_names(names: tuple[str, ...], members: Array, most: int = _MOST_NAMES) -> str:
    listed = ", ".join(shortened(names[state]) for state in members[:most])
    return listed + (f" and {len(members) - most:,} more" if len(members) > most else "")


def facts(posterior: Posterior) -> dict[str, str]:
    """What was inferred and how, and the headline numbers."""
    chains, draws = posterior.samples["cluster"].shape[:2]
    settings = ", ".join(
        f"{key} = {shortened(str(value))}" for key, value in posterior.parameters.items()
    )
    means = posterior.means()
    for site in untouched_sites(posterior):
        means.pop(site, None)
    run, given = f"{counted(chains, 'chain')} of {counted(draws, 'draw')}", ""
    if (condition := posterior.condition) is not None:
        given = pins_in_words(posterior.world, condition.pins)
        if condition.probability is not None:
            given += f" (probability {condition.probability:.3g})"
        run = counted(draws, "draw") + ("" if condition.kept is None else " kept")
    found = {
        "World": repr(posterior.world).removeprefix("World(").removesuffix(")"),
        "Model": posterior.model + (f" ({settings})" if settings else ""),
        "Reward span": _span_in_words(posterior.world),
        "Given": given,
        "Method": f"{posterior.method}, {run}, seed {posterior.seed}",
        "Cluster count": _likeliest_counts(posterior._partitions),
        "Group count": _likeliest_counts(posterior._upper_partitions),
        "Means": ", ".join(f"{site} = {mean:.3g}" for site, mean in means.items()),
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


def _span_in_words(world: World) -> str:
    return "{:g} to {:g}".format(*world.reward_span) if world.rewards else ""


def _likeliest_counts(partitions: Partitions | None) -> str:
    if partitions is None:
        return ""
    ranked = sorted(zip(*partitions.count_shares(), strict=True), key=lambda row: -row[1])
    return ", ".join(f"{n:,} ({percent(x)})" for n, x in ranked[:_MOST_COUNTS] if x >= 0.0005)


def untouched_sites(posterior: Posterior) -> list[str]:
    """The built-in sites that keep their priors, because the world has none of their data."""
    world, samples = posterior.world, posterior.samples
    shapes: dict[str, tuple[int, ...]] = {} if world.tasks else {"p_task": ()}
    shapes |= {} if world.rewards else dict.fromkeys(("mu", "theta"), (world.num_states,))
    return [site for site in shapes if site in samples and samples[site].shape[2:] == shapes[site]]


def doubts(posterior: Posterior, loss: str) -> list[str]:
    """How far the point estimate can be trusted, in a sentence or three."""
    labels, counts = labels_of(posterior.point_estimate(loss)), posterior.num_clusters()
    count, found = int(labels.max()) + 1, []
    if (share := counts.get(count, 0.0)) < counts.max() - 1e-9:
        found.append(
            f"It has {counted(count, 'cluster')} (probability {percent(share)}), but the likeliest "
            f"number is {counts.idxmax():,} ({percent(counts.max())})."
        )
    rows, weights = posterior.partitions()
    share = weights[(rows == labels).all(axis=1)].sum()
    source = "the posterior" if posterior.exact else "the draws"
    overlaps = state_overlaps(even_sample(posterior._partitions), labels)
    found.append(
        f"This very partition is {percent(share)} of {source}. On average, a state's cluster here "
        f"and in a draw have {overlaps.mean():.0%} of their states in common."
    )
    unsure = np.argsort(overlaps.round(9), kind="stable")[: np.sum(overlaps < _UNSURE)]
    if len(unsure):
        names = member_names(posterior.world.names, unsure, _MOST_COUNTS)
        found.append(f"That is under {_UNSURE:.0%} for {names}.")
    return found


def as_text(posterior: Posterior, loss: str = "binder") -> str:
    lines = [posterior.diagnostics.verdict, ""]
    lines += [f"{name + ':':<15}{text}" for name, text in facts(posterior).items()]
    if not posterior.diagnostics.converged:
        lines += ["", _MODES, *(f"  {line}" for line in repr(posterior.modes()).splitlines())]
    heading, clusters = _estimate(posterior, loss)
    lines += ["", heading, *(f"  {cluster}" for cluster in clusters)]
    return "\n".join([*lines, *doubts(posterior, loss)])


def as_html(posterior: Posterior) -> str:
    rows = "".join(
        f'<tr><th>{name}</th><td style="text-align: left">{html.escape(text)}</td></tr>'
        for name, text in facts(posterior).items()
    )
    markup = f"<table>{rows}</table>"
    if not posterior.diagnostics.converged:
        markup += f"<p>{_MODES}</p>{posterior._modes._repr_html_()}"
    heading, clusters = _estimate(posterior, "binder")
    items = "".join(f"<li>{html.escape(cluster)}</li>" for cluster in clusters)
    caveat = html.escape(" ".join(doubts(posterior, "binder")))
    markup += f"<p>{heading}</p><ul>{items}</ul><p>{caveat}</p>"
    return in_notebook(posterior.diagnostics.verdict, markup)


def _estimate(posterior: Posterior, loss: str) -> tuple[str, list[str]]:
    estimate = posterior.point_estimate(loss)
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
    which = "" if loss == "binder" else f" ({loss})"
    return f"Point estimate{which}, {nesting}:", clusters
