"""Options as further actions of a Gymnasium environment."""

from collections.abc import Iterable
from typing import Any

from hierarchy_ppl.planning import Hierarchy
from hierarchy_ppl.rl.options import Option, options_from_hierarchy
from hierarchy_ppl.rl.transitions import as_environment


def with_options(
    environment: Any,
    options: Hierarchy | Iterable[Option],
    *,
    discount: float = 1.0,
    max_steps: int = 1_000,
) -> Any:
    """Wrap a Gymnasium environment of n discrete actions, so that action n + i runs option i.

    One step of the wrapper follows the option until it or the episode ends, and returns the
    discounted sum of the rewards. An option that cannot begin in the current state takes one
    random action instead, so an agent that ignores the mask never gets a step for free.

    `info` gains `action_mask`, which is 1 for each action and option that can be taken next;
    `duration`, the number of the environment's own steps; and `transitions`, their rows of
    (state, action, reward, next_state, terminated, truncated).

    Parameters
    ----------
    environment
        An environment, or the name of one. Its observations must be the world's states.
    options
        Options, or a hierarchy for `options_from_hierarchy`. Their world must know its actions.
    discount
        Of each reward within an option. Discount the next value by `discount ** info["duration"]`.
    max_steps
        After this many steps an option ends wherever it is.
    """
    environment = as_environment(environment)
    from hierarchy_ppl.rl.wrapper import OptionsWrapper  # Gymnasium is an optional extra

    chosen = options_from_hierarchy(options) if isinstance(options, Hierarchy) else options
    return OptionsWrapper(environment, chosen, discount, max_steps)
