"""The wrapper that `with_options` returns. Importing this imports Gymnasium."""

import reprlib
from collections import defaultdict
from collections.abc import Iterable
from copy import deepcopy
from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Discrete

from hierarchy_ppl.errors import InputError, require_count, require_number
from hierarchy_ppl.rl.options import Option
from hierarchy_ppl.rl.transitions import as_label
from hierarchy_ppl.worlds.topology import State


class OptionsWrapper(gymnasium.Wrapper[Any, Any, Any, Any], gymnasium.utils.RecordConstructorArgs):
    def __init__(
        self, env: Any, options: Iterable[Option], discount: float, max_steps: int
    ) -> None:
        own = getattr(env, "action_space", None)
        if not isinstance(env, gymnasium.Env) or not isinstance(own, Discrete):
            raise InputError(f"Options need one environment with Discrete actions, not {env}.")
        self.options = tuple(options) if isinstance(options, Iterable) else (options,)
        self._discount = require_number("discount", discount, 0, 1)
        self._max_steps = require_count("max_steps", max_steps)
        gymnasium.utils.RecordConstructorArgs.__init__(
            self,
            options=self.options,
            discount=discount,
            max_steps=max_steps,
            _disable_deepcopy=True,
        )
        gymnasium.Wrapper.__init__(self, env)
        self._own = range(int(own.start), int(own.start + own.n))
        self.action_space = Discrete(len(self._own) + len(self.options), start=self._own.start)
        self._available: defaultdict[State, list[int]] = defaultdict(list)
        for place, option in enumerate(self.options, start=len(self._own)):
            _check_actions(option, self._own)
            for state in option.initiation:
                self._available[state].append(place)
        self._state: State | None = None
        self._check_observation(deepcopy(env.observation_space).sample())

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        observation, info = self.env.reset(seed=seed, options=options)
        self._check_observation(observation)  # a wrapper may not have declared its space
        self._state = as_label(observation, "The observation")
        return observation, self._with_mask(info)

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        if self._state is None:
            raise gymnasium.error.ResetNeeded("Call reset() before step().")
        if not self.action_space.contains(action):
            raise InputError(f"{action!r} is not an action of {self.action_space}.")
        action = int(action)
        option = None if action in self._own else self.options[action - self._own.stop]
        if option is not None and option.terminates(self._state):
            option, action = None, int(self.np_random.choice(self._own))
        total = 0.0
        rows: list[tuple[Any, ...]] = []
        while True:
            state = self._state
            action = action if option is None else option.actions[state]
            observation, reward, terminated, truncated, info = self.env.step(action)
            self._state = as_label(observation, "The observation")
            total += self._discount ** len(rows) * float(reward)
            rows.append((state, action, reward, self._state, terminated, truncated))
            is_over = terminated or truncated or len(rows) == self._max_steps
            if is_over or option is None or option.terminates(self._state):
                info = self._with_mask(info) | {"duration": len(rows), "transitions": rows}
                return observation, total, terminated, truncated, info

    def _check_observation(self, observation: Any) -> None:
        """An option that never recognises a state would always take a random action."""
        label, space = as_label(observation, "The observation"), self.env.observation_space
        for state in (option.subgoal for option in self.options):
            if _form(state) != _form(label) or (isinstance(space, Discrete) and state not in space):
                raise InputError(
                    f"The options are for states such as {state!r}, which this environment, with "
                    f"observations such as {reprlib.repr(label)}, never gives. Wrap the one "
                    "that their world came from, and encode its observations afterwards."
                )

    def _with_mask(self, info: dict[str, Any]) -> dict[str, Any]:
        mask = np.zeros(len(self._own) + len(self.options), np.int8)
        mask[: len(self._own)] = info.get("action_mask", 1)
        mask[self._available.get(self._state, [])] = 1
        return info | {"action_mask": mask}


def _form(state: State) -> object:
    return tuple(map(_form, state)) if isinstance(state, tuple) else isinstance(state, str)


def _check_actions(option: Any, own: range) -> None:
    if not isinstance(option, Option):
        raise InputError(
            f"Give a Hierarchy or a list of options, not a {type(option).__name__}. "
            "For a posterior, use its point_estimate()."
        )
    for state in option.initiation:
        if option.actions.get(state) not in own:
            raise InputError(
                f"The option to {option.subgoal!r} has no action of this environment for state "
                f"{state!r}. Make its world with world_from_gymnasium, or from a log with actions."
            )
