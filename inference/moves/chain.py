"""The working state of a chain. Its size is linear in states, pairs and tasks.

Clusters keep their states, and the clusters that they touch, in doubly linked lists. Record arrays
keep what one step reads in one cache line, and keep the number of arguments small.
"""

from typing import Any, NamedTuple

import numpy as np

from hierarchy_ppl.inference.moves.formula import Layout
from hierarchy_ppl.inference.moves.target import Array

NONE = -1


def _record(**fields: str) -> np.dtype[Any]:
    return np.dtype(list(fields.items()), align=True)


STATE = _record(
    cluster="i4",
    following="i4",
    preceding="i4",
    side="i4",  # scratch for moves of many states
    visit="i8",  # scratch for searches: the number of the last one that came here
    # `neighbours[edges_from:hidden_from]` are edges, then come hidden pairs and tasks. Latent edges
    # that are absent lie before them all, where no move of the partition looks.
    edges_from="i4",
    hidden_from="i4",
    tasks_from="i4",
    tasks_to="i4",
    starts="f8",
    factor_alone="f8",  # its `factor` as a cluster of one
    loop_degree="i4",  # its degree once all dead-end branches are pruned
    crowd="i4",  # the highest degree among it and its neighbours
    original="i4",  # states are renumbered so that neighbours lie close in memory
)
NEIGHBOUR = _record(state="i4", row="i4")  # an edge's or a task's row in `rows`
TASK_COUNT, IS_TIE = range(2)  # the columns of a task's row
CLUSTER = _record(
    size="i4",
    first_state="i4",
    first_contact="i4",
    place="i4",  # in `roster`
    # Scratch: what the state under update has with this cluster.
    edges="i4",
    hidden="i4",
    tasks="f8",
    ties="f8",
    # Scratch: this cluster's contacts with the two ends of a transfer.
    source_contact="i4",
    target_contact="i4",
    broken="f8",  # pairs of its states with no path inside it; kept only if the penalty is not 0
    starts="f8",
    factor="f8",  # the score of its rewards and cluster factors; NaN until it is needed
)
# Entries 2i and 2i + 1 are the two clusters' views of the edges and hidden pairs between them.
# Only links depend on those, so a model without links keeps none.
CONTACT = _record(other="i4", following="i4", preceding="i4", edges="i4", hidden="i4")
PAIR = _record(first="i4", second="i4", is_edge="?")
UPPER = _record(
    # Of the cluster with this label. All but the first are scratch, as are those that follow.
    group="i4",
    following="i4",
    reached="i8",
    # Of the group with this label.
    size="i4",
    first_cluster="i4",
    visit="i8",
    pull="f8",
    listed="i4",  # a place in a list
)
TOTALS = _record(
    num_clusters="i8",
    inside_pairs="f8",
    inside_edges="f8",
    inside_hidden="f8",
    crossing_tasks="f8",
    broken_ties="f8",
    partition_factor="f8",
    scalars_factor="f8",
    num_contacts="i8",
    free_contact="i8",
    visits="i8",
    num_states="f8",
    num_edges="f8",
    num_hidden="f8",
    num_tasks="f8",
    has_edges="?",
    link_rule="i8",
    penalty="f8",
    tie_strength="f8",
    has_rewards="?",
    has_factors="?",  # rewards, or cluster factors
    state_columns="i8",
    edge_columns="i8",
    **{name: "?" if name.startswith("has") else "i8" for name in Layout._fields},
    bias_scale="f8",  # 0 while there is no bias
    num_scalars="i8",
    num_seen="i8",  # edges that are not latent
    has_upper="?",
    upper_visits="i8",
    alpha_2="f8",
    penalty_2="f8",
    most_links="f8",  # see `unlinked_score`
    # As `upper_score` last counted them.
    num_groups="f8",
    grouped_pairs="f8",  # of clusters
    grouped_contacts="f8",
    group_contacts="f8",
    # Functions of the densities.
    log_inside_edge="f8",
    log_inside_gap="f8",
    log_across_edge="f8",
    log_across_gap="f8",
    log_unlinked="f8",
    edge_odds="f8",
    hidden_odds="f8",
    inside_odds="f8",  # of a latent edge
    across_odds="f8",
    p_task="f8",
    log_p_task="f8",
)
DENSITY = _record(
    logit="f8",
    log_value="f8",
    log_complement="f8",
    a="f8",
    b="f8",
    log_normaliser="f8",
    # Scratch for joint moves.
    saved="f8",
    offset="f8",
)
MEMBERS, QUEUE, MOVERS, LABELS, HOMES, ROSTER, NUMBER = range(7)
SIZE_WEIGHT, COUNT_WEIGHT, BIAS, CHOICE_WEIGHT, EXITS = range(5)


class Ties(NamedTuple):
    """A pull towards one partition, for the evidence: see `mcmc/evidence.py`.

    The density is multiplied by exp(−strength × (2 × ties across clusters − clusters)).
    """

    partners: Array  # (states,): the state that each is tied to, or itself
    strength: float


class Chain(NamedTuple):
    states: Array
    neighbours: Array
    clusters: Array
    contacts: Array
    totals: Array  # one record
    densities: Array
    # Int rows: five of scratch, ROSTER (labels in use first) and NUMBER (each state's new number).
    lists: Array
    tables: Array  # float rows SIZE_WEIGHT, COUNT_WEIGHT, BIAS, CHOICE_WEIGHT (scratch), EXITS
    offers: Array  # scratch for split–merge, one entry per end of an edge
    steps: Array  # of the formula
    registers: Array
    rows: Array  # the table of states, then that of edges, then a row for each task and tie
    sums: Array  # by cluster: of its states' rows, then of its inner edges'
    pairs: Array  # the edges and then the hidden pairs, if those are latent edges; else empty
    upper: Array  # empty unless the model is nested
    # None if there are no scalars, latent edges or groups. Their `optional` code is then left out.
    has_extras: bool | None
