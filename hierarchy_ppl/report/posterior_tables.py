"""The tables of a posterior's report. Long ones are cut."""

from collections.abc import Callable, Sequence
from contextlib import suppress

import numpy as np
import pandas as pd

from hierarchy_ppl.errors import InputError
from hierarchy_ppl.planning import Hierarchy
from hierarchy_ppl.posterior import Posterior
from hierarchy_ppl.posterior.diagnostics import FORMATS, MAX_RHAT, MIN_ESS
from hierarchy_ppl.posterior.display import member_names, untouched_sites
from hierarchy_ppl.posterior.hierarchies import labels_of
from hierarchy_ppl.posterior.partitions import Array
from hierarchy_ppl.report.page import TextTable
from hierarchy_ppl.words import percent, shortened

_MOST_ROWS, _MOST_CLUSTERS, _MOST_MEMBERS = 12, 20, 30


def tables(posterior: Posterior, estimate: Hierarchy) -> dict[str, TextTable]:
    world = posterior.world
    pairs, seen = np.asarray(world.pairs), len(world.edges)
    boundary = posterior.boundary_probabilities().to_numpy()
    bridge = posterior.bridge_probabilities().to_numpy()
    subgoal = posterior.subgoal_probabilities().to_numpy()
    reward = posterior.state_rewards().to_numpy()
    hidden = {"Bridge": bridge[seen:]}
    with suppress(InputError):  # the model's code is not at hand
        if np.isfinite(edge := posterior.edge_probabilities().to_numpy()).all():
            hidden = {"Edge": edge} | hidden

    def names(*states: int) -> list[str]:
        return [shortened(world.names[state]) for state in states]

    def ranked(
        caption: str,
        headings: list[str],
        scores: Array,
        row: Callable[[int], list[str]],
        first: int,
    ) -> TextTable:
        order = np.argsort(-scores.round(9), kind="stable")[: np.isfinite(scores).sum()]
        rows = [row(item) for item in order[:_MOST_ROWS]]
        return _table(caption, headings, rows, range(first, len(headings)), len(order))

    return {
        "clusters": _clusters(estimate),
        "modes": _modes(posterior),
        "diagnostics": _diagnostics(posterior),
        "boundaries": ranked(
            "The likeliest boundaries",
            ["From", "To", "Boundary", "Bridge"],
            boundary,
            lambda edge: [*names(*pairs[edge]), percent(boundary[edge]), percent(bridge[edge])],
            first=2,
        ),
        "subgoals": ranked(
            "The likeliest subgoals",
            ["State", "An end of a bridge"],
            subgoal,
            lambda state: [*names(state), percent(subgoal[state])],
            first=1,
        ),
        "hidden": ranked(
            "Hidden pairs",
            ["From", "To", *hidden],
            next(iter(hidden.values())),
            lambda pair: [
                *names(*pairs[seen + pair]),
                *(percent(x[pair]) for x in hidden.values()),
            ],
            first=2,
        ),
        "rewards": ranked(
            "The highest expected rewards",
            ["State", "Rewards seen", "Posterior mean"],
            reward if world.rewards else reward[:0],
            lambda state: [
                *names(state),
                f"{world.reward_counts[state]:,}",
                f"{reward[state]:.4g}",
            ],
            first=1,
        ),
    }


def _table(
    caption: str, headings: list[str], rows: list[list[str]], numbers: Sequence[int], total: int
) -> TextTable:
    note = f"The first {len(rows)} of {total:,}." if total > len(rows) else ""
    return TextTable(caption, headings, rows, numbers, note=note)


def _clusters(estimate: Hierarchy) -> TextTable:
    labels, names = labels_of(estimate), estimate.world.names
    sizes = np.bincount(labels)
    rows = [
        [f"{sizes[label]:,}", member_names(names, np.flatnonzero(labels == label), _MOST_MEMBERS)]
        for label in np.argsort(-sizes, kind="stable")[:_MOST_CLUSTERS]
    ]
    return _table("Clusters, largest first", ["Size", "States"], rows, [0], len(sizes))


def _modes(posterior: Posterior) -> TextTable:
    rows = [
        [
            str(number),
            percent(mode.mass),
            f"{len(mode.typical.clusters):,}",
            ", ".join(f"{chain} ({percent(share)})" for chain, share in mode.chains.items()),
        ]
        for number, mode in enumerate(posterior.modes(), start=1)
    ]
    headings = ["Mode", "Mass", "Typical clusters", "Chains (share of their draws)"]
    if posterior.exact is not None:
        headings, rows = headings[:-1], [row[:-1] for row in rows]
    is_shown = len(rows) > 1 or not posterior.diagnostics.converged
    return _table("Families of like partitions", headings, rows if is_shown else [], range(3), 0)


def diagnostics_shown(posterior: Posterior) -> pd.DataFrame:
    """The diagnostics without the sites that no data touched, unless one fails worst of all."""
    table = posterior.diagnostics.table
    sites = [str(name).partition("[")[0] for name in table.index]
    is_worst = (table["r_hat"] == table["r_hat"].max()) | (
        table["ess_bulk"] == table["ess_bulk"].min()
    )
    return table[~np.isin(sites, untouched_sites(posterior)) | is_worst & _falls_short(table)]


def _falls_short(table: pd.DataFrame) -> pd.Series:
    return (table["r_hat"] >= MAX_RHAT) | (table["ess_bulk"] < MIN_ESS) | table["mean"].isna()


def _diagnostics(posterior: Posterior) -> TextTable:
    table = diagnostics_shown(posterior)
    rows = [
        [
            shortened(str(name), 90),
            *("–" if np.isnan(row[key]) else FORMATS[key](row[key]) for key in FORMATS),
        ]
        for name, row in table.iterrows()
    ]
    headings = ["Quantity", "Mean", "SD", "R-hat", "Effective draws"]
    without = "A quantity that never varies has no R-hat."
    if posterior.condition is not None:
        without = "R-hat was judged on the whole run. The plots join the chains' kept draws."
    note = (
        f"Each needs R-hat below {MAX_RHAT} and {MIN_ESS} effective draws; any in bold fall short. "
        "“a with b” is 1 when states a and b share a cluster, and the pairs listed are those that "
        f"mix worst. {without}"
    )
    caption, flagged = "Quantities that ignore cluster labels", np.flatnonzero(_falls_short(table))
    return TextTable(caption, headings, rows, range(1, 5), flagged.tolist(), note)
