"""Choose how a model's posterior is carried from one trial to the next."""

from typing import Any

import jax
import numpy as np

from hierarchy_ppl.errors import InputError, ModelError
from hierarchy_ppl.inference.exact_or_sampled import FOR_A_TRIAL, is_exact
from hierarchy_ppl.inference.moves.target import Target
from hierarchy_ppl.inference.online.history import Observation
from hierarchy_ppl.inference.online.revisions import ModelReader
from hierarchy_ppl.inference.repeated import Inference, warn_slow
from hierarchy_ppl.learning.afresh import AfreshFollower
from hierarchy_ppl.learning.exact import ALPHAS, ExactFollower
from hierarchy_ppl.learning.particles import ParticleFollower
from hierarchy_ppl.worlds.world import World

# Each has its `method`, and `has_alpha` if it leaves alpha open, with a column for each count.
Follower = ExactFollower | ParticleFollower | AfreshFollower


def choose_follower(
    inference: Inference, world: World, method: str, particles: int, link_draws: int = 0
) -> Follower:
    """The exact and particle forms where the model allows them, and otherwise the slow one."""
    if method not in ("auto", "exact", "particles"):
        return AfreshFollower(world, inference, link_draws)
    reader, is_deep = ModelReader(inference, world), inference.settings.levels != 2
    obstacle = "has more than two levels" if is_deep else reader.obstacle("task", "reward")
    if obstacle is not None:
        if method == "particles":
            raise ModelError(f"The method particles cannot follow a model that {obstacle}.")
        warn_slow(inference, obstacle, "before every trial")
        return AfreshFollower(world, inference, link_draws)
    probe = _probe_at_unit_alpha(inference, world)
    has_alpha, probe = probe is not None, probe or reader.start
    if link_draws:  # the exact follower lists partitions alone
        if method == "exact":
            raise InputError("Sampled links are drawn and not summed, so leave out method='exact'.")
        return ParticleFollower(world, inference, has_alpha, particles, sampled_links=True)
    with_one_task = reader.revise(probe._replace(tasks=probe.tasks[:0]), Observation("task", 0, 0))
    if is_exact(method, [with_one_task], FOR_A_TRIAL):
        return ExactFollower(reader, probe, has_alpha)
    return ParticleFollower(world, inference, has_alpha, particles)


def _probe_at_unit_alpha(inference: Inference, world: World) -> Target | None:
    """None unless alpha is left open, and does nothing but weigh K clusters by alpha^K."""
    if "alpha" in inference.parameters:
        return None
    try:
        targets = {
            alpha: Inference(inference.model, inference.keywords | {"alpha": alpha}).target(world)
            for alpha in ALPHAS
        }
    except InputError:  # the model has no alpha
        return None
    blank: dict[str, Any] = dict.fromkeys(["count_weights", "log_constant"])
    unit = targets.pop(1.0)
    for alpha, target in targets.items():
        gains = np.diff(np.subtract(target.count_weights, unit.count_weights)[1:])
        ours, theirs = (jax.tree.leaves(each._replace(**blank)) for each in (unit, target))
        if not all(map(np.array_equal, ours, theirs)) or not np.allclose(gains, np.log(alpha)):
            return None
    return unit
