"""Choose how a model's posterior is carried from one trial to the next."""

from contextlib import suppress

import jax
import numpy as np

from hierarchy_ppl.errors import InputError
from hierarchy_ppl.inference.moves.target import Target
from hierarchy_ppl.learning.exact import ExactFollower, probe_world
from hierarchy_ppl.learning.particles import ParticleFollower
from hierarchy_ppl.learning.posterior import Inference, is_enumerable
from hierarchy_ppl.worlds.world import World

_USUAL_TRIALS = 80  # so that following is exact up to about 30,000 partitions

# Each has its `method`, and `has_alpha` if it leaves alpha open, with a column for each count.
Follower = ExactFollower | ParticleFollower


def choose_follower(inference: Inference, world: World, method: str, particles: int) -> Follower:
    probe, has_alpha = inference.target(probe_world(world)), False
    if "alpha" not in inference.parameters:
        with suppress(InputError):  # the model has no alpha
            one, two = (
                Inference(inference.model, inference.keywords | {"alpha": alpha}).target(
                    probe_world(world)
                )
                for alpha in (1.0, 2.0)
            )
            # Doubling alpha must do nothing but weigh K clusters by 2^K.
            gains = np.diff(np.subtract(two.count_weights, one.count_weights)[1:])
            if np.allclose(gains, np.log(2)) and _are_alike(one, two, "count_weights"):
                probe, has_alpha = one, True
    if method == "exact" or (method == "auto" and is_enumerable(probe, _USUAL_TRIALS)):
        return ExactFollower(world, probe, has_alpha)
    return ParticleFollower(world, inference, has_alpha, particles)


def _are_alike(one: Target, two: Target, *ignored: str) -> bool:
    blank = dict.fromkeys([*ignored, "log_constant"])
    ours, theirs = (jax.tree.leaves(target._replace(**blank)) for target in (one, two))
    return len(ours) == len(theirs) and all(map(np.array_equal, ours, theirs))
