"""Exact probabilities of what `plan` does, over its ties, bridges and fallbacks."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise

from hierarchy_ppl.errors import InputError
from hierarchy_ppl.planning.hierarchy import Hierarchy, stack_of
from hierarchy_ppl.planning.levels import USUAL_RULES, Rules, Stack
from hierarchy_ppl.planning.planner import no_route, own_states
from hierarchy_ppl.planning.process import Ahead, Place, Process
from hierarchy_ppl.planning.search import Search
from hierarchy_ppl.worlds.topology import Pair, State

# Up to this size a hierarchy keeps its searches between calls; they take memory quadratic in N.
_KEEP_SEARCHES_UP_TO = 64
ROUNDING = 1e-12


def first_step_probabilities(
    hierarchy: Hierarchy,
    start: State,
    goal: State,
    *,
    cost: str | None = None,
    one_way: bool = True,
    sampled_links: bool = False,
    best_bridge: bool = False,
) -> dict[State, float]:
    """The probability of each first move of `plan`, whose options these are.

    Moves that are never made are left out, so the result is empty when the start is the goal.
    `Hierarchy.flat(world)` gives the probabilities of flat search.

    Examples
    --------
    >>> import networkx as nx
    >>> ring = nx.cycle_graph(6)
    >>> first_step_probabilities(Hierarchy(ring, [{0, 1, 2, 3}, {4, 5}]), 0, 3)
    {1: 1.0}
    >>> sorted(first_step_probabilities(Hierarchy.flat(ring), 0, 3).items())
    [(1, 0.5), (5, 0.5)]
    """
    stack = stack_of(hierarchy, Rules(cost, one_way, sampled_links, best_bridge))
    start, goal = own_states(hierarchy.world, start, goal)
    if start == goal:
        return {}
    process = _exact_process(stack, start, goal)
    legs, fallback = _first_legs(stack, process, start)
    chances: defaultdict[State, float] = defaultdict(float)
    for (near, far), chance in legs:
        for step, share in [(far, 1.0)] if near == start else process.steps(0, start, near):
            chances[step] += chance * share
    if fallback:
        for step, share in _flat_search(stack, start, goal).steps(start):
            chances[step] += fallback * share
    return dict(chances)


def subgoal_probabilities(
    hierarchy: Hierarchy,
    start: State,
    goal: State,
    *,
    cost: str | None = None,
    one_way: bool = True,
    sampled_links: bool = False,
    best_bridge: bool = False,
) -> dict[State | None, float]:
    """The distribution of the first of `plan(...).subgoals` that is neither start nor goal.

    None stands for a plan with no such state: it stays in one cluster, is a single bridge, or fell
    back to flat search.

    Examples
    --------
    >>> import networkx as nx
    >>> rooms = Hierarchy(nx.path_graph(6), [{0, 1, 2}, {3, 4, 5}])
    >>> subgoal_probabilities(rooms, 2, 5), subgoal_probabilities(rooms, 0, 1)
    ({3: 1.0}, {None: 1.0})
    """
    stack = stack_of(hierarchy, Rules(cost, one_way, sampled_links, best_bridge))
    start, goal = own_states(hierarchy.world, start, goal)
    legs, fallback = _first_legs(stack, _exact_process(stack, start, goal), start)
    chances: defaultdict[State | None, float] = defaultdict(float)
    for bridge, chance in legs:
        chances[next((end for end in bridge if end not in (start, goal)), None)] += chance
    if fallback:
        _flat_search(stack, start, goal)
        chances[None] += fallback
    return dict(chances)


def route_probability(
    hierarchy: Hierarchy,
    path: Iterable[State],
    *,
    cost: str | None = None,
    one_way: bool = True,
    sampled_links: bool = False,
    best_bridge: bool = False,
) -> float:
    """The probability that `plan`, from the first state of `path` to its last, gives `path`.

    It is 0 for a path that cannot be walked.

    Examples
    --------
    >>> import networkx as nx
    >>> route_probability(Hierarchy.flat(nx.cycle_graph(4)), [0, 1, 2])
    0.5
    """
    stack = stack_of(hierarchy, Rules(cost, one_way, sampled_links, best_bridge))
    states = own_states(hierarchy.world, *path)
    if not states:
        raise InputError("The path is empty; give at least its start.")
    start, goal = states[0], states[-1]
    if goal in states[:-1] or any(b not in stack.flat.out[a] for a, b in pairwise(states)):
        return 0.0
    return 1.0 if start == goal else _opening_probability(stack, states, goal)


def opening_probability(
    hierarchy: Hierarchy, opening: Sequence[State], goal: State, rules: Rules = USUAL_RULES
) -> float:
    """The probability that a plan for `goal` begins with `opening`, which stops short of it."""
    return _opening_probability(stack_of(hierarchy, rules), opening, goal)


def fallback_probability(hierarchy: Hierarchy, start: State, goal: State, rules: Rules) -> float:
    """The probability that the hierarchy gives no route, so that flat search makes the plan."""
    stack = stack_of(hierarchy, rules)
    return _first_legs(stack, _exact_process(stack, start, goal), start)[1]


def first_search_size(hierarchy: Hierarchy, start: State, goal: State) -> float:
    """The mean number of states and clusters that are expanded to plan as far as one bridge."""
    stack = stack_of(hierarchy, Rules(sampled_links=hierarchy.sampled_links))
    process = Process(stack.levels, start, goal)
    legs, fallback = _first_legs(stack, _exact_process(stack, start, goal), start)
    process.legs(0, start, process.outset)
    total = process.expanded + (fallback and fallback * _flat_search(stack, start, goal).expanded)
    for (near, _), chance in legs:
        if near != start and (search := process.towards(0, near)).reaches(start):
            total += chance * search.expanded
    return total


def passing_probabilities(
    hierarchy: Hierarchy, start: State, goal: State, target: State
) -> tuple[float, float]:
    """The probabilities that `target` is on the plan's path, and that it is among its subgoals."""
    if start == goal:
        return float(target == start), 0.0
    stack = stack_of(hierarchy, Rules(sampled_links=hierarchy.sampled_links))
    process = _exact_process(stack, start, goal)
    passes, is_subgoal = _passing(process, start, goal, target, stack.levels[0].cluster_of)
    if fallback := _first_legs(stack, process, start)[1]:
        _flat_search(stack, start, goal)
        passes += fallback * _passing(Process([stack.flat], start, goal), start, goal, target)[0]
    return min(passes, 1.0), min(is_subgoal, 1.0)


def _passing(
    process: Process,
    start: State,
    goal: State,
    target: State,
    cluster_of: Mapping[State, State] | None = None,
) -> tuple[float, float]:
    """Of the plans that arrive. Each place carries whether either has happened so far."""
    places: dict[tuple[Place, bool, bool], float] = {
        ((start, None, process.outset), start == target, False): 1.0
    }
    passes = is_subgoal = 0.0
    while places:
        earlier, places = places, defaultdict(float)
        for (place, has_passed, has_crossed), chance in earlier.items():
            for following, share in process.moves(0, place):
                here, there = place[0], following[0]
                is_bridge = cluster_of is not None and cluster_of[here] != cluster_of[there]
                passed = has_passed or there == target
                crossed = has_crossed or (is_bridge and target in (here, there))
                if there == goal:
                    passes += passed * chance * share
                    is_subgoal += crossed * chance * share
                else:
                    places[following, passed, crossed] += chance * share
    return passes, is_subgoal


def _exact_process(stack: Stack, start: State, goal: State) -> Process:
    is_small = len(stack.flat.out) <= _KEEP_SEARCHES_UP_TO
    return Process(stack.levels, start, goal, searches=stack.searches if is_small else None)


def _first_legs(
    stack: Stack, process: Process, start: State
) -> tuple[list[tuple[Pair, float]], float]:
    """The chance of arriving by way of each first bridge, and the chance of a fallback."""
    legs = []
    fallback = 1.0
    for bridge, ahead, chance in process.legs(0, start, process.outset):
        if not stack.is_whole:
            chance *= _arrival(process, start, bridge, ahead)
        if chance:
            legs.append((bridge, chance))
            fallback -= chance
    return legs, fallback if fallback > ROUNDING else 0.0


def _arrival(process: Process, start: State, first_bridge: Pair, beyond: Ahead) -> float:
    """The chance that no search fails, from this leg on."""
    arrived = 0.0
    pending = {(start, first_bridge, beyond): 1.0}
    while pending:
        current, pending = pending, defaultdict(float)
        for (entry, (near, far), ahead), chance in current.items():
            if not process.towards(0, near).reaches(entry):
                continue
            if near == far:
                arrived += chance
            else:
                for bridge, further, share in process.legs(0, far, ahead):
                    pending[far, bridge, further] += chance * share
    return arrived


def _opening_probability(stack: Stack, opening: Sequence[State], goal: State) -> float:
    process = _exact_process(stack, opening[0], goal)
    _, fallback = _first_legs(stack, process, opening[0])
    if fallback:
        fallback *= _arrival_after(Process([stack.flat], opening[0], goal), opening, goal)
    return _arrival_after(process, opening, goal) + fallback


def _arrival_after(process: Process, opening: Sequence[State], goal: State) -> float:
    """The chance of walking `opening` and then reaching the goal, with no search failing."""
    places: dict[Place, float] = {(opening[0], None, process.outset): 1.0}
    arrived, step = 0.0, 0
    while places:
        earlier, places, step = places, defaultdict(float), step + 1
        for place, chance in earlier.items():
            for following, share in process.moves(0, place):
                if step < len(opening) and following[0] != opening[step]:
                    continue
                if following[0] == goal:
                    arrived += chance * share
                else:
                    places[following] += chance * share
    return arrived


def _flat_search(stack: Stack, start: State, goal: State) -> Search:
    search = Search(stack.flat.into, {goal: 0.0}, None)
    if not search.reaches(start):
        raise no_route(stack.flat, start, goal)
    return search
