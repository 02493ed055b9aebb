"""Options in the sense of Sutton, Precup and Singh (1999)."""

import warnings
from collections.abc import Hashable, Iterable, Mapping, Set
from dataclasses import dataclass, field

from hierarchy_ppl.errors import InputError, InputWarning, require_count
from hierarchy_ppl.planning import Hierarchy
from hierarchy_ppl.worlds.terminal import FAILURE, terminal_states
from hierarchy_ppl.worlds.topology import Pair, State
from hierarchy_ppl.worlds.world import World

MAX_POLICY_ENTRIES = 20_000_000


@dataclass(frozen=True, eq=False)
class Option:
    """A way to reach one subgoal from the states around it.

    Attributes
    ----------
    subgoal
    policy
        The next state, for every state in which the option can run.
    actions
        The action that makes each of those moves, where the world knows one. Worlds from
        `world_from_gymnasium`, and from logs with actions, do.
    """

    subgoal: State
    policy: Mapping[State, State] = field(repr=False)
    actions: Mapping[State, Hashable] = field(repr=False)

    @property
    def initiation(self) -> Set[State]:
        """The states in which the option can begin."""
        return self.policy.keys()

    def terminates(self, state: State) -> bool:
        """Whether the option ends in `state`: at its subgoal, or wherever else it strays out."""
        return state not in self.policy


def options_from_hierarchy(hierarchy: Hierarchy, *, level: int = 1) -> list[Option]:
    """One option for each exit of each cluster, as in Solway et al. (2014).

    An exit is a state outside the cluster that one move from inside reaches. The policy takes a
    shortest route to it within the cluster, and goes along one-way arcs only in their direction.
    No option leads through a terminal state, or into one that is not a goal.

    Parameters
    ----------
    level
        1 for the clusters, 2 for the first of `hierarchy.upper`, and so on. The states are level 0,
        as in `neural`. `plot_hierarchy` and `Posterior.given` count the clusters as 0.

    Examples
    --------
    >>> import networkx as nx
    >>> east, west = options_from_hierarchy(Hierarchy(nx.path_graph("abcd"), [0, 0, 1, 1]))
    >>> east.subgoal, sorted(east.initiation), east.policy["a"], east.terminates("c")
    ('c', ['a', 'b'], 'b', True)
    """
    if not isinstance(hierarchy, Hierarchy):
        raise InputError(
            f"Options come from a Hierarchy, not a {type(hierarchy).__name__}. "
            "Use posterior.point_estimate(), or Hierarchy(world, partition)."
        )
    partitions = (hierarchy.partition, *hierarchy.upper)
    labels = partitions[require_count("level", level, most=len(partitions)) - 1]
    world = hierarchy.world
    blocked, failures = _impossible_moves(world), terminal_states(world, (FAILURE,))
    members: dict[Hashable, set[State]] = {}
    exits: dict[tuple[Hashable, State], None] = {}
    for state, neighbours in world.graph.adjacency():
        members.setdefault(labels[state], set()).add(state)
        for other in neighbours:
            is_open = (state, other) not in blocked and other not in failures
            if labels[other] != labels[state] and is_open:
                exits[labels[state], other] = None
    _check_size(sum(len(members[cluster]) for cluster, _ in exits))
    return [
        _option(world, blocked, subgoal, members[cluster], len(members[cluster]))
        for cluster, subgoal in exits
    ]


def options_from_subgoals(
    world: World, subgoals: Iterable[State], *, reach: int | None = None
) -> list[Option]:
    """One option for each subgoal, such as the states that a theory scores highest.

    No option leads through a terminal state. A subgoal that is one, and no goal, gives a warning.

    Parameters
    ----------
    reach
        The number of states, nearest first, in which each option can begin. By default, all.

    Examples
    --------
    >>> import networkx as nx
    >>> (option,) = options_from_subgoals(World(nx.path_graph("abcd")), ["d"], reach=2)
    >>> option.policy
    {'c': 'd', 'b': 'c'}
    """
    if not isinstance(world, World):
        raise InputError(f"Options need a World, not a {type(world).__name__}; use World(graph).")
    targets = dict.fromkeys(world.nodes[world.index(state)] for state in subgoals)
    most = world.num_states if reach is None else require_count("reach", reach)
    _check_size(len(targets) * min(most, world.num_states))
    if failures := [*filter(terminal_states(world, (FAILURE,)).__contains__, targets)]:
        message = (
            f"{len(failures)} subgoal(s), such as {failures[0]!r}, end the episode in failure."
        )
        warnings.warn(message, InputWarning, stacklevel=2)
    blocked, everywhere = _impossible_moves(world), set(world.nodes)
    return [_option(world, blocked, subgoal, everywhere, most) for subgoal in targets]


def _impossible_moves(world: World) -> set[Pair]:
    """Against a one-way arc, or onward from the end of an episode."""
    ends = terminal_states(world)
    onward = {(state, other) for state in ends for other in world.graph[state]}
    return onward | {(target, source) for source, target in world.one_way}


def _check_size(entries: int) -> None:
    require_count("The number of states in all policies", entries, 0, MAX_POLICY_ENTRIES)


def _option(
    world: World, blocked: set[Pair], subgoal: State, allowed: set[State], most: int
) -> Option:
    """Search backwards from the subgoal, through at most `most` of the allowed states."""
    policy: dict[State, State] = {}
    queue = [subgoal]
    for state in queue:
        for earlier in world.graph[state]:
            is_new = earlier in allowed and earlier != subgoal and earlier not in policy
            if is_new and (earlier, state) not in blocked and len(policy) < most:
                policy[earlier] = state
                queue.append(earlier)
    actions = {
        state: action
        for state, following in policy.items()
        for reached, action in world.graph.nodes[state].get("actions_to", ())
        if reached == following
    }
    return Option(subgoal, policy, actions)
