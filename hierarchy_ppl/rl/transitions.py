"""Worlds from an agent's log, or from the model of a tabular environment."""

import warnings
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd

from hierarchy_ppl.errors import InputError, InputWarning
from hierarchy_ppl.worlds.topology import State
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
# The attribute of a state in which episodes end, and its two values.
TERMINAL, GOAL, FAILURE = "terminal", "goal", "failure"

# How often, or with what probability, each (state, action) led to each next state.
_Outcomes = dict[tuple[State, Hashable], Counter[State]]


class _Arrivals:
    """The best reward for entering each state from another, by whether the episode ended."""

    def __init__(self) -> None:
        self._ending: dict[State, float] = {}
        self._going_on: dict[State, float] = {}

    def note(self, state: State, reached: State, reward: float, ends_episode: bool) -> None:
        if reached != state:
            best = self._ending if ends_episode else self._going_on
            best[reached] = max(reward, best.get(reached, reward))

    def terminal_states(self) -> dict[State, str]:
        """An end is a goal if it pays. Where every move costs, the least costly ends are."""
        ends = {s: reward for s, reward in self._ending.items() if s not in self._going_on}
        best = max(ends.values(), default=0.0)
        all_cost = max(self._going_on.values(), default=0.0) < 0
        return {
            state: GOAL if reward > 0 or (all_cost and reward == best) else FAILURE
            for state, reward in ends.items()
        }


def world_from_transitions(transitions: pd.DataFrame | Iterable[Sequence[Any]]) -> World:
    """Build the world that a log of transitions has explored.

    Every move between two different states is an edge, one-way if it was never made in reverse.
    A reward belongs to the state that was entered. If actions were logged, options on this world
    name the action that most reliably made each move.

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
    outcomes: _Outcomes = defaultdict(Counter)
    rewards, arrivals = [], _Arrivals()
    for number, row in enumerate(_named_rows(transitions), start=1):
        state, reached = (
            as_label(row[name], f"Transition {number}: {name}") for name in _COLUMNS[2]
        )
        action = row.get("action")
        if not _is_blank(action):
            action = as_label(action, f"Transition {number}: action")
        outcomes[state, None if _is_blank(action) else action][reached] += 1
        if not _is_blank(row.get("reward")):
            rewards.append((reached, row["reward"]))
        ended, is_cut = (_flag(row, name, number) for name in _COLUMNS[6][4:])
        # `done` is also set when time runs out, which says nothing of the state.
        if ended is not None and not (ended and is_cut):
            # `World` refuses a reward that is no number.
            reward = pd.to_numeric(row.get("reward", 0), errors="coerce")
            arrivals.note(state, reached, float(np.nan_to_num(reward)), ended)
    if not outcomes:
        raise InputError("The log has no transitions.")
    return World(_graph(outcomes, arrivals.terminal_states()), rewards=rewards)


def world_from_gymnasium(environment: Any) -> World:
    """Build the graph of a tabular Gymnasium environment, such as Taxi or FrozenLake.

    The states are those that an episode can reach, labelled by their observations. Rewards are
    left out; add them with `World.replace` if they should shape the hierarchy. A state in which
    episodes end has the attribute `terminal`: "goal", or "failure" for such as a hole.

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
    queued, arrivals = set(queue), _Arrivals()
    outcomes: _Outcomes = defaultdict(Counter)
    for state in queue:
        for action, results in model.P[state].items():
            for chance, reached, reward, ends_episode in results:
                if chance > 0:
                    reached = as_label(reached, "A state")
                    outcomes[state, action][reached] += chance
                    arrivals.note(state, reached, reward, ends_episode)
                    if not ends_episode and reached not in queued:
                        queued.add(reached)
                        queue.append(reached)
    return World(_graph(outcomes, arrivals.terminal_states()))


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


def _graph(outcomes: _Outcomes, terminal: dict[State, str]) -> nx.DiGraph:
    """The moves, with each state's best action for each neighbour as its `actions_to`.

    That is the most reliable action, and among equals the least likely to end in failure.
    """
    graph = nx.DiGraph()
    best: dict[tuple[State, State], tuple[tuple[float, float], Hashable]] = {}
    for (state, action), counts in outcomes.items():
        graph.add_nodes_from([state, *counts])
        risk = sum(count for end, count in counts.items() if terminal.get(end) == FAILURE)
        for reached, count in counts.items():
            if reached != state:
                graph.add_edge(state, reached)
                merit = round(count / counts.total(), 12), -risk / counts.total()
                if action is not None and merit > best.get((state, reached), ((0.0, 0.0),))[0]:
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
