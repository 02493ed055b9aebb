"""Choose how a model's posterior is carried from one trial to the next."""

from typing import Any

import jax
import numpy as np

from hierarchy_ppl.errors import InputError, ModelError
from hierarchy_ppl.inference.moves.target import Target
from hierarchy_ppl.inference.repeated import (
    CHANGING,
    OWN_SITES,
    Inference,
    is_enumerable,
    warn_slow,
)
from hierarchy_ppl.learning.afresh import AfreshFollower
from hierarchy_ppl.learning.exact import ExactFollower, probe_world
from hierarchy_ppl.learning.particles import ParticleFollower
from hierarchy_ppl.worlds.world import World

_USUAL_TRIALS = 80  # so that following is exact up to about 30,000 partitions

# Each has its `method`, and `has_alpha` if it leaves alpha open, with a column for each count.
Follower = ExactFollower | ParticleFollower | AfreshFollower


def choose_follower(inference: Inference, world: World, method: str, particles: int) -> Follower:
    """The exact and particle forms where the model allows them, and otherwise the slow one."""
    if method not in ("auto", "exact", "particles"):
        return AfreshFollower(world, inference)
    if (obstacle := _obstacle(inference, world)) is not None:
        if method == "particles":
            raise ModelError(f"The method particles cannot follow a model that {obstacle}.")
        warn_slow(inference, obstacle, "before every trial")
        return AfreshFollower(world, inference)
    probe = _probe_at_unit_alpha(inference, world)
    has_alpha, probe = probe is not None, probe or inference.target(probe_world(world))
    if method == "exact" or (method == "auto" and is_enumerable(probe, _USUAL_TRIALS)):
        return ExactFollower(world, probe, has_alpha)
    return ParticleFollower(world, inference, has_alpha, particles)


def _obstacle(inference: Inference, world: World) -> str | None:
    """Why a trial cannot simply be added to the model's `Target`, if it cannot."""
    if inference.settings.levels != 2:
        return "has more than two levels"
    if not inference.is_closed(probe_world(world)):
        return OWN_SITES
    first, last = world.nodes[0], world.nodes[-1]
    other = world.replace(tasks=[(first, last, 2), (last, first)], rewards=[(last, 1.5)])
    one, two = inference.target(probe_world(world)), inference.target(other)
    counts = np.asarray(two.tasks)[:, 2]
    takes_tasks = not counts.any() or sorted(counts[counts > 0]) == sorted(
        t[2] for t in other.tasks
    )
    takes_rewards = not two.reward_precisions.any() or np.allclose(
        [two.reward_means[-1], two.reward_precisions[-1]], [1.5, one.reward_precisions[0]]
    )
    is_steady = _are_alike(one, two, "tasks", "reward_means", "reward_precisions")
    return None if takes_tasks and takes_rewards and is_steady else CHANGING


def _probe_at_unit_alpha(inference: Inference, world: World) -> Target | None:
    """None unless alpha is left open, and doubling it does nothing but weigh K clusters by 2^K."""
    if "alpha" in inference.parameters:
        return None
    try:
        one, two = (
            Inference(inference.model, inference.keywords | {"alpha": a}).target(probe_world(world))
            for a in (1.0, 2.0)
        )
    except InputError:  # the model has no alpha
        return None
    gains = np.diff(np.subtract(two.count_weights, one.count_weights)[1:])
    return one if np.allclose(gains, np.log(2)) and _are_alike(one, two, "count_weights") else None


def _are_alike(one: Target, two: Target, *ignored: str) -> bool:
    blank: dict[str, Any] = dict.fromkeys([*ignored, "log_constant"])
    ours, theirs = (jax.tree.leaves(target._replace(**blank)) for target in (one, two))
    return len(ours) == len(theirs) and all(map(np.array_equal, ours, theirs))
