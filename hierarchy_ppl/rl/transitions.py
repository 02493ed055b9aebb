"""Worlds from an agent's log, or from the model of a tabular environment."""

import warnings
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence, Set
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd

from hierarchy_ppl.errors import InputError, InputWarning, require_number
from hierarchy_ppl.rl.resets import LoggedStep, penalised_resets, without_resets
from hierarchy_ppl.worlds.terminal import FAILURE, GOAL, TERMINAL
from hierarchy_ppl.worlds.topology import Pair, State
from hierarchy_ppl.worlds.world import World

_COLUMNS = {
    2: ("state", "next_state"),
    3: ("state", "action", "next_state"),
    4: ("state", "action", "reward", "next_state"),
    5: ("state", "action", "reward", "next_state", "terminated"),
    6: ("state", "action", "reward", "next_state", "terminated", "truncated"),
}
# Their headings in replay buffers and textbooks. The first that a table has is taken.
_HEADINGS = {
    "state": "states s obs observation observations",
    "action": "actions act",
    "reward": "rewards rew",
    "next_state": "next_states new_state s' s’ s′ s_prime s_next next_s next_obs obs_next "
    "next_observation next_observations",
    "terminated": "terminations terminal terminals done dones",
    "truncated": "truncations timeout timeouts",
}


def world_from_transitions(transitions: pd.DataFrame | Iterable[Sequence[Any]]) -> World:
    """Build the world that a log of transitions has explored.

    Every move between two different states is an edge, one-way if it was never made in reverse.
    A reward belongs to the state that was entered. If actions were logged, options on this world
    name the action that most reliably made each move. A reset is no move: the row that a vector
    environment spends on one is dropped, and so is a fall that leads back to the start.

    Parameters
    ----------
    transitions
        Rows of (state, next_state), (state, action, next_state) or (state, action, reward,
        next_state), the last perhaps followed by done, or by terminated and truncated. Or a
        DataFrame with such columns, or with s, a, r, s' and done, in any order and letter case.
        States that are arrays or lists become tuples.

    Examples
    --------
    >>> world_from_transitions([("a", "east", "b"), ("b", "east", "b"), ("b", "west", "a")])
    World(2 states, 1 edge)
    """
    log = [_transition(row, number) for number, row in enumerate(_named_rows(transitions), 1)]
    if not log:
        raise InputError("The log has no transitions.")
    steps, starts = without_resets(log)
    falls = penalised_resets(steps, starts)
    rewarded = (step for step in steps if step.reward is not None and step.move not in falls)
    return World(_graph(steps, falls), rewards=[(step.reached, step.reward) for step in rewarded])


def world_from_gymnasium(environment: Any) -> World:
    """Build the graph of a tabular Gymnasium environment, such as Taxi or FrozenLake.

    The states are those that an episode can reach, labelled by their observations. Rewards are
    left out; add them with `World.replace` if they should shape the hierarchy. A state in which
    episodes end has the attribute `terminal`: "goal", or "failure" for such as a hole. A fall
    that leads back to the start, as in CliffWalking, is no edge.

    Parameters
    ----------
    environment
        An environment with a transition table `P`, or the name of one, which needs the
        `gymnasium` extra.
    """
    environment = as_environment(environment)
    model = getattr(environment, "unwrapped", environment)
    if not hasattr(model, "P"):
        raise InputError(
            f"{model} has no transition table P. Log its steps and use world_from_transitions."
        )
    initial = getattr(model, "initial_state_distrib", None)
    queue: list[Any] = list(model.P) if initial is None else np.flatnonzero(initial).tolist()
    starts, queued, steps = set() if initial is None else set(queue), set(queue), []
    for state in queue:
        for action, results in model.P[state].items():
            for chance, reached, reward, ends_episode in results:
                if chance > 0:
                    reached = as_label(reached, "A state")
                    steps.append(
                        LoggedStep(state, action, reward, reached, ends_episode, weight=chance)
                    )
                    if not ends_episode and reached not in queued:
                        queued.add(reached)
                        queue.append(reached)
    return World(_graph(steps, penalised_resets(steps, starts)))


def as_environment(environment: Any) -> Any:
    """Make it, if it is a name."""
    if not isinstance(environment, str):
        return environment
    try:
        import gymnasium
    except ImportError:
        raise InputError("Install Gymnasium: pip install 'hierarchy-ppl[gymnasium]'.") from None
    try:
        return gymnasium.make(environment)
    except gymnasium.error.Error as error:
        raise InputError(f"Gymnasium cannot make {environment!r}: {error}") from None


def _terminal_states(steps: Sequence[LoggedStep]) -> dict[State, str]:
    """An end is a goal if it pays. Where every move costs, the least costly ends are."""
    ending: dict[State, float] = {}
    going_on: dict[State, float] = {}
    for step in steps:
        # `done` is also set when time runs out, which says nothing of the state.
        is_known = step.terminated is not None and not (step.terminated and step.truncated)
        if is_known and step.reached != step.state:
            best, reward = ending if step.terminated else going_on, step.reward or 0.0
            best[step.reached] = max(reward, best.get(step.reached, reward))
    ends = {state: reward for state, reward in ending.items() if state not in going_on}
    if all(step.reward is None for step in steps):
        if len(ends) > 1:
            raise InputError(
                f"Episodes end in {len(ends):,} states, and the log has no rewards to tell goals "
                "from failures. Add the column reward, or leave out done."
            )
        return dict.fromkeys(ends, GOAL)
    highest, all_cost = max(ends.values(), default=0.0), max(going_on.values(), default=0.0) < 0
    return {
        state: GOAL if reward > 0 or (all_cost and reward == highest) else FAILURE
        for state, reward in ends.items()
    }


def _graph(steps: Sequence[LoggedStep], falls: Set[Pair]) -> nx.DiGraph:
    """The moves, with each state's best action for each neighbour as its `actions_to`.

    That is the most reliable action, and among equals the least likely to fall or end in failure.
    """
    terminal = _terminal_states(steps)
    outcomes: defaultdict[tuple[State, Hashable], Any] = defaultdict(Counter)
    for step in steps:
        outcomes[step.state, step.action][step.reached] += step.weight
    graph = nx.DiGraph()
    best: dict[tuple[State, State], tuple[tuple[float, float], Hashable]] = {}
    for (state, action), counts in outcomes.items():
        graph.add_nodes_from([state, *counts])
        bad = (end for end in counts if terminal.get(end) == FAILURE or (state, end) in falls)
        risk = sum(counts[end] for end in bad)
        for reached, count in counts.items():
            if reached != state and (state, reached) not in falls:
                graph.add_edge(state, reached)
                merit = round(count / counts.total(), 12), -risk / counts.total()
                to_beat, _ = best.get((state, reached), ((0.0, 0.0), None))
                if action is not None and merit > to_beat:
                    best[state, reached] = merit, action
    for (state, reached), (_, action) in best.items():
        graph.nodes[state].setdefault("actions_to", []).append((reached, action))
    nx.set_node_attributes(graph, terminal, TERMINAL)
    return graph


def _named_rows(transitions: Any) -> Iterable[dict[str, Any]]:
    if isinstance(transitions, pd.DataFrame):
        table = transitions.rename(columns=lambda name: str(name).strip().lower().replace(" ", "_"))
        if "s" in table:  # elsewhere, r could as well be a row
            table = table.rename(columns={"a": "action", "r": "reward"})
        for name, others in _HEADINGS.items():
            present = [heading for heading in (name, *others.split()) if heading in table]
            table = table.rename(columns=dict.fromkeys(present[:1], name))
        if not set(_COLUMNS[2]) <= set(table.columns) or table.columns.has_duplicates:
            raise InputError(
                "The log needs one column each of state and next_state, and no two that mean the "
                f"same; it has {[*transitions]}."
            )
        filled = table.dropna(how="all")
        if empty := len(table) - len(filled):
            warnings.warn(f"Dropped {empty} empty row(s) of the log.", InputWarning, stacklevel=3)
        yield from filled.filter(_COLUMNS[6]).to_dict("records")
        return
    for number, row in enumerate(transitions, start=1):
        if isinstance(row, str) or not hasattr(row, "__len__") or len(row) not in _COLUMNS:
            raise InputError(
                f"Transition {number} is {row!r}; give (state, next_state), (state, action, "
                "next_state) or (state, action, reward, next_state), perhaps with done last."
            )
        yield dict(zip(_COLUMNS[len(row)], row, strict=True))


def _transition(row: dict[str, Any], number: int) -> LoggedStep:
    where = f"Transition {number}:"
    state, reached = (as_label(row[name], f"{where} {name}") for name in _COLUMNS[2])
    action, reward = row.get("action"), row.get("reward")
    action = None if _is_blank(action) else as_label(action, f"{where} action")
    reward = (
        None if _is_blank(reward) else require_number(f"{where} reward", as_label(reward, where))
    )
    terminated, truncated = (_flag(row, name, number) for name in _COLUMNS[6][4:])
    return LoggedStep(state, action, reward, reached, terminated, truncated)


def _flag(row: dict[str, Any], name: str, number: int) -> bool | None:
    value: Any = row.get(name)
    if _is_blank(value):
        return None
    if np.ndim(value) or value not in (True, False):
        raise InputError(f"Transition {number}: {name} is {value!r}, not True or False.")
    return bool(value)


def _is_blank(value: Any) -> bool:
    return pd.isna(value) is True


def as_label(value: Any, role: str) -> Hashable:
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, list | tuple):
        return tuple(as_label(part, role) for part in value)
    if _is_blank(value) or not isinstance(value, Hashable):
        raise InputError(f"{role} is {value!r}; give a number, a string or a tuple.")
    return value
