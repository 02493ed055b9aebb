"""What people met in the studies, where the paper's model was given something simpler."""

import numpy as np

from hierarchy_ppl.reproduction.published.simulations import (
    JUMPS,
    PATH_LENGTH,
    PATHS_OF_A_KIND,
    WALK_STEPS,
)
from hierarchy_ppl.schedules.walks import hamiltonian_paths, random_walks
from hierarchy_ppl.worlds.topology import State
from hierarchy_ppl.worlds.world import World

PAYING_ALIKE = ((1, 2, 3), (4, 5, 6), (7, 8, 9, 10))
# Exp 7 had 100 trials. Values were redrawn with probability 0.2 on each of its 60 free ones.
MINE_TRIALS, REDRAW_CHANCE = 100, 0.12


def community_paths(world: World, rng: np.random.Generator) -> list[list[State]]:
    """The random walks and Hamiltonian paths of Sim 1."""
    walks = random_walks(world, PATHS_OF_A_KIND, PATH_LENGTH - 1, seed=rng)
    return walks + hamiltonian_paths(world, PATHS_OF_A_KIND, rng)


def jumping_walk(
    world: World, rng: np.random.Generator, has_jumps: bool = True
) -> list[list[State]]:
    """The one walk of Sim 5."""
    jumps = JUMPS["short"] | JUMPS["long"] if has_jumps else None
    return random_walks(world, 1, WALK_STEPS, start=1, jumps=jumps, seed=rng)


def group_rewards(rng: np.random.Generator) -> list[tuple[int, float]]:
    """One value for each group of mines in Exp 7, uniform from 0 to 30."""
    values = zip(PAYING_ALIKE, rng.uniform(0, 30, len(PAYING_ALIKE)).tolist(), strict=True)
    return [(state, value) for states, value in values for state in states]


def drifting_rewards(rng: np.random.Generator) -> list[tuple[int, float, int]]:
    """Every mine's value on every trial of Exp 7, as (state, value, trial)."""
    rows = []
    for trial in range(1, MINE_TRIALS + 1):
        if trial == 1 or rng.random() < REDRAW_CHANCE:
            values = group_rewards(rng)
        rows += [(state, value, trial) for state, value in values]
    return rows
