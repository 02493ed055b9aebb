"""Set up a chain from a target and a partition, and read the partition back."""

import numpy as np

from hierarchy_ppl.compiled import allocating, inner
from hierarchy_ppl.inference.moves import chain as layout
from hierarchy_ppl.inference.moves.chain import IS_TIE, NONE, TASK_COUNT, Chain, Ties
from hierarchy_ppl.inference.moves.connectivity import broken_pairs, follow_upper
from hierarchy_ppl.inference.moves.densities import LOGIT_LIMIT
from hierarchy_ppl.inference.moves.factors import fill_sums, plain_factor, read_labels
from hierarchy_ppl.inference.moves.flips import set_latent_edges
from hierarchy_ppl.inference.moves.formula import REWARD_COLUMNS
from hierarchy_ppl.inference.moves.scalars import follow_scalars
from hierarchy_ppl.inference.moves.scores import set_density, set_normaliser
from hierarchy_ppl.inference.moves.scoring import new_registers, reward_row
from hierarchy_ppl.inference.moves.target import NO_LINKS, Array, Target
from hierarchy_ppl.inference.moves.transfer import join, open_contact
from hierarchy_ppl.inference.moves.upper import read_upper, set_upper

_LINKS_IN_A_GROUP = 6.0


@allocating
def build_chain(
    target: Target, labels: Array, logits: Array, ties: Ties, has_extras: bool | None
) -> Chain:
    """`labels` are from 0 to below the number of states."""
    size, state_columns = len(labels), REWARD_COLUMNS + target.state_table.shape[1]
    edge_columns = target.edge_table.shape[1]
    identity = np.empty(size, np.int32)
    for state in range(size):
        identity[state] = state
    # Latent edges are listed as if all were present, until `set_latent_edges`.
    num_edges = len(target.pairs) if len(target.exits) else target.num_edges
    tasks_at = size + (num_edges if edge_columns else 0)
    num_rows = tasks_at + len(target.tasks) + (size if ties.strength > 0 else 0)
    rows = np.zeros((num_rows, max(state_columns, edge_columns)), np.float64)
    states, neighbours = _list_neighbours(target, num_edges, ties, identity, rows, tasks_at)
    number = _search_order(states, neighbours)
    states, neighbours = _list_neighbours(target, num_edges, ties, number, rows, tasks_at)
    chain = Chain(
        states,
        neighbours,
        np.zeros(size + 1, layout.CLUSTER),
        np.zeros(2 * len(target.pairs) + 4, layout.CONTACT),
        np.zeros(1, layout.TOTALS),
        np.zeros(4 + len(target.nesting.densities), layout.DENSITY),
        np.zeros((layout.NUMBER + 1, size + 1), np.int64),
        np.zeros((layout.EXITS + 1, size + 2), np.float64),
        np.empty(2 * num_edges + 2, np.int32),
        target.formula.steps,
        new_registers(target),
        rows,
        np.zeros((size + 1, state_columns + edge_columns), np.float64),
        np.zeros(num_edges if len(target.exits) else 0, layout.PAIR),
        np.zeros(size + 1 if len(target.nesting.densities) else 0, layout.UPPER),
        has_extras,
    )
    chain.totals[0].tie_strength = ties.strength
    _copy_constants(chain, target)
    _copy_formula(chain, target)
    _copy_structure(chain, target)
    _count_degrees(chain)
    set_state(chain, labels, logits)
    return chain


@inner
def set_state(chain: Chain, labels: Array, logits: Array) -> None:
    totals = chain.totals[0]
    rest = logits[4 + totals.num_scalars :]
    if len(chain.pairs):
        set_latent_edges(chain, rest)
    set_partition(chain, labels)
    for which in range(len(chain.densities)):
        logit = logits[which] if which < 4 else rest[which - 4]
        set_density(chain, which, min(max(logit, -LOGIT_LIMIT), LOGIT_LIMIT))
    if totals.has_upper:
        set_upper(chain, rest[2:])
    for which in range(totals.num_scalars):
        chain.registers[totals.scalars_at + which] = logits[4 + which]
    if totals.num_scalars:
        follow_scalars(chain)
    follow_upper(chain)


@inner
def set_partition(chain: Chain, labels: Array) -> None:
    """In a nested model, `set_upper` and `follow_upper` must come next."""
    totals = chain.totals[0]
    totals.num_clusters = totals.num_contacts = totals.free_contact = 0
    totals.inside_pairs = totals.inside_edges = totals.inside_hidden = totals.crossing_tasks = 0.0
    totals.broken_ties = 0.0
    _fill_clusters(chain, labels)
    _fill_contacts(chain)
    if totals.has_factors:
        fill_sums(chain)
    totals.partition_factor = plain_factor(chain)


@allocating
def _list_neighbours(
    target: Target, num_edges: int, ties: Ties, number: Array, rows: Array, tasks_at: int
) -> tuple[Array, Array]:
    """Adjacency lists of edges, hidden pairs, and tasks and ties, with the states renumbered."""
    pairs, tasks = target.pairs, target.tasks
    listed = len(pairs) + len(rows) - tasks_at
    cursor = np.zeros(3 * len(number) + 1, np.int64)
    neighbours = np.zeros(2 * listed, layout.NEIGHBOUR)
    states = np.zeros(len(number), layout.STATE)
    for is_filling in (False, True):
        for index in range(listed):
            task = index - len(pairs)
            if task < 0:
                first, second = pairs[index, 0], pairs[index, 1]
                row, kind = len(number) + index, 0 if index < num_edges else 1
            elif task < len(tasks):
                first, second = int(tasks[task, 0]), int(tasks[task, 1])
                row, kind = tasks_at + task, 2
                rows[row, TASK_COUNT] = tasks[task, 2]
                states[number[first]].starts += tasks[task, 2] * is_filling
            else:
                first, second = task - len(tasks), ties.partners[task - len(tasks)]
                row, kind = tasks_at + task, 2
                rows[row, IS_TIE] = 1.0
            if first == second:
                continue
            for here, there in ((number[first], number[second]), (number[second], number[first])):
                if is_filling:
                    entry = neighbours[cursor[3 * here + kind]]
                    entry.state, entry.row = there, row
                cursor[3 * here + kind + (not is_filling)] += 1
        if not is_filling:
            for index in range(1, len(cursor)):
                cursor[index] += cursor[index - 1]
            for original in range(len(number)):
                state, base = states[number[original]], 3 * number[original]
                state.edges_from, state.hidden_from = cursor[base], cursor[base + 1]
                state.tasks_from, state.tasks_to = cursor[base + 2], cursor[base + 3]
                state.original = original
    return states, neighbours


@allocating
def _search_order(states: Array, neighbours: Array) -> Array:
    """Each state's place in a breadth-first search."""
    number, queue = np.empty(len(states), np.int32), np.empty(len(states), np.int32)
    for state in range(len(states)):
        number[state] = NONE
    head = tail = 0
    for root in range(len(states)):
        if number[root] == NONE:
            number[root], queue[tail] = tail, root
            tail += 1
        while head < tail:
            for entry in range(states[queue[head]].edges_from, states[queue[head]].hidden_from):
                other = neighbours[entry].state
                if number[other] == NONE:
                    number[other], queue[tail] = tail, other
                    tail += 1
            head += 1
    return number


@inner
def _copy_constants(chain: Chain, target: Target) -> None:
    totals = chain.totals[0]
    totals.num_states, totals.num_edges = len(chain.states), target.num_edges
    totals.num_hidden = len(target.pairs) - target.num_edges
    totals.has_edges, totals.link_rule = target.has_edges, target.link_rule
    totals.penalty = target.penalty
    for index in range(len(chain.states) + 1):
        chain.tables[layout.SIZE_WEIGHT, index] = target.size_weights[index]
        chain.tables[layout.COUNT_WEIGHT, index] = target.count_weights[index]
    for which in range(4):
        density = chain.densities[which]
        density.a, density.b = target.priors[which, 0], target.priors[which, 1]
        set_normaliser(density)
    for index in range(len(chain.states)):
        state = chain.states[index]
        chain.lists[layout.NUMBER, state.original] = index
        totals.num_tasks += state.starts


@inner
def _copy_formula(chain: Chain, target: Target) -> None:
    totals, places, rows = chain.totals[0], target.formula.layout, chain.rows
    totals.scalars_end, totals.writes_end = places.scalars_end, places.writes_end
    totals.partition_end, totals.rewards_end = places.partition_end, places.rewards_end
    totals.scalars_at, totals.labels_at = places.scalars_at, places.labels_at
    totals.scalars_score, totals.partition_score = places.scalars_score, places.partition_score
    totals.reward_score, totals.cluster_score = places.reward_score, places.cluster_score
    totals.has_partition_score = places.has_partition_score
    totals.has_cluster_score = places.has_cluster_score
    totals.state_columns = REWARD_COLUMNS + target.state_table.shape[1]
    totals.edge_columns = target.edge_table.shape[1]
    for index in range(len(chain.states)):
        state = chain.states[index]
        state.factor_alone = np.nan
        rows[index, 0], rows[index, 1] = reward_row(target, state.original)
        totals.has_rewards |= rows[index, 0] > 0
        for column in range(target.state_table.shape[1]):
            rows[index, REWARD_COLUMNS + column] = target.state_table[state.original, column]
    for edge in range(target.num_edges if totals.edge_columns else 0):
        for column in range(totals.edge_columns):
            rows[len(chain.states) + edge, column] = target.edge_table[edge, column]
    totals.has_factors = totals.has_rewards or totals.has_cluster_score


@inner
def _copy_structure(chain: Chain, target: Target) -> None:
    totals, nesting, number = chain.totals[0], target.nesting, chain.lists[layout.NUMBER]
    totals.num_scalars, totals.num_seen = len(target.formula.ranges), target.num_edges
    for row in range(len(chain.pairs)):
        pair = chain.pairs[row]
        pair.first, pair.second = number[target.pairs[row, 0]], number[target.pairs[row, 1]]
        pair.is_edge, totals.num_hidden = True, 0.0
    for state in range(len(target.exits)):
        chain.tables[layout.EXITS, number[state]] = target.exits[state]
    totals.has_upper = len(chain.upper) > 0 and target.link_rule != NO_LINKS
    totals.alpha_2, totals.penalty_2 = nesting.alpha_2, nesting.penalty_2
    totals.most_links = _LINKS_IN_A_GROUP if totals.has_upper else np.inf
    for which in range(len(nesting.priors) if totals.has_upper else 0):
        density = chain.densities[4 + which]
        density.a, density.b = nesting.priors[which, 0], nesting.priors[which, 1]
        set_normaliser(density)


@inner
def _count_degrees(chain: Chain) -> None:
    states = chain.states
    for index in range(len(states)):
        state = states[index]
        state.loop_degree = state.hidden_from - state.edges_from
        state.crowd = max(state.crowd, state.loop_degree)
        for entry in range(state.edges_from, state.hidden_from):
            other = states[chain.neighbours[entry].state]
            other.crowd = max(other.crowd, state.loop_degree)
    for index in range(len(states)):
        tip = index
        while states[tip].loop_degree == 1:
            states[tip].loop_degree = 0
            entry = states[tip].edges_from
            while states[chain.neighbours[entry].state].loop_degree == 0:
                entry += 1
            tip = chain.neighbours[entry].state
            states[tip].loop_degree -= 1


@inner
def _fill_clusters(chain: Chain, labels: Array) -> None:
    states, clusters, totals = chain.states, chain.clusters, chain.totals[0]
    renamed = chain.lists[layout.QUEUE]
    for label in range(len(clusters)):
        cluster = clusters[label]
        cluster.size = 0
        cluster.broken, cluster.starts, cluster.factor = 0.0, 0.0, np.nan
        cluster.first_state = cluster.first_contact = NONE
        cluster.source_contact = cluster.target_contact = renamed[label] = NONE
        cluster.place = chain.lists[layout.ROSTER, label] = label
    for index in range(len(states)):
        given = labels[states[index].original]
        if renamed[given] == NONE:
            renamed[given] = totals.num_clusters
            totals.num_clusters += 1
        totals.inside_pairs += clusters[renamed[given]].size
        join(states, clusters, index, renamed[given])
    for label in range(totals.num_clusters if totals.penalty > 0 else 0):
        clusters[label].broken = broken_pairs(chain, label)


@inner
def _fill_contacts(chain: Chain) -> None:
    states, clusters, contacts = chain.states, chain.clusters, chain.contacts
    totals, latest = chain.totals[0], chain.lists[layout.QUEUE]
    for entry in range(len(contacts)):
        contacts[entry].following = entry + 2
        contacts[entry].edges = contacts[entry].hidden = 0
    for label in range(totals.num_clusters):
        latest[label] = NONE
    for label in range(totals.num_clusters):
        member = clusters[label].first_state
        while member != NONE:
            state = states[member]
            for entry in range(state.edges_from, state.tasks_to):
                other = states[chain.neighbours[entry].state].cluster
                edges = 1 if entry < state.hidden_from else 0
                if entry >= state.tasks_from:
                    row = chain.neighbours[entry].row
                    totals.crossing_tasks += chain.rows[row, TASK_COUNT] * (other > label)
                    totals.broken_ties += chain.rows[row, IS_TIE] * (other > label)
                elif other == label:
                    totals.inside_edges += 0.5 * edges
                    totals.inside_hidden += 0.5 * (1 - edges)
                elif other > label and totals.link_rule != NO_LINKS:
                    if latest[other] == NONE or contacts[latest[other] ^ 1].other != label:
                        latest[other] = open_contact(clusters, contacts, chain.totals, label, other)
                    for view in (latest[other], latest[other] ^ 1):
                        contacts[view].edges += edges
                        contacts[view].hidden += 1 - edges
            member = state.following


@inner
def read_state(chain: Chain, labels: Array, logits: Array) -> None:
    totals = chain.totals[0]
    rest = logits[4 + totals.num_scalars :]
    read_labels(chain, labels)
    for which in range(4):
        logits[which] = chain.densities[which].logit
    for which in range(totals.num_scalars):
        logits[4 + which] = chain.registers[totals.scalars_at + which]
    for row in range(totals.num_seen, len(chain.pairs)):
        rest[row - totals.num_seen] = chain.pairs[row].is_edge
    if len(chain.upper):
        rest[0], rest[1] = chain.densities[4].logit, chain.densities[5].logit
        read_upper(chain, rest[2:])
