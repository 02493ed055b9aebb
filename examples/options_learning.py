"""Learn to cross the four rooms by Q-learning: with options from a hierarchy, and without.

Each seed draws a goal. Every episode starts in a random cell, and ends with a reward of 1 at the
goal. The agent explores at random one time in ten, and learns over moves and options alike by
semi-Markov Q-learning (Sutton, Precup and Singh 1999).
"""

import argparse
import random
from functools import partial
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

import hierarchy_ppl as hp
from hierarchy_ppl.atomic import staged_file
from hierarchy_ppl.rivals import load_theory
from hierarchy_ppl.rl import Option, options_from_hierarchy, options_from_subgoals
from hierarchy_ppl.solway import optimal_hierarchy
from hierarchy_ppl.worlds import four_rooms

LEARNING_RATE, DISCOUNT, EXPLORATION = 0.25, 0.95, 0.1


def option_sets(world: hp.World, seed: int, runs: int) -> dict[str, list[list[Option]]]:
    """The options of each run. Only the random subgoals differ from run to run."""
    discovered = options_from_hierarchy(hp.infer(world, seed=seed).point_estimate())
    optimal = options_from_hierarchy(optimal_hierarchy(world, seed=seed))
    # As many options as the optimal hierarchy has, each reaching about as far as one room.
    scores = load_theory("betweenness", world).subgoal_scores()
    central = sorted(scores, key=scores.__getitem__, reverse=True)[: len(optimal)]
    towards, rng = (
        partial(options_from_subgoals, reach=world.num_states // 4),
        random.Random(f"subgoals {seed}"),
    )
    return {
        "no options": [[]] * runs,
        "random subgoals": [
            towards(world, rng.sample(world.nodes, len(optimal))) for _ in range(runs)
        ],
        "betweenness": [towards(world, central)] * runs,
        "hierarchy discovery": [discovered] * runs,
        "optimal hierarchy": [optimal] * runs,
    }


def learn(world: hp.World, options: list[Option], episodes: int, seed: int) -> list[int]:
    """The moves that each episode took."""
    rng = random.Random(seed)
    goal = rng.choice(world.nodes)
    starts = rng.choices([state for state in world.nodes if state != goal], k=episodes)
    # A move is an option that lasts one step.
    choices = {
        state: [Option(other, {state: other}, {}) for other in world.graph[state]]
        + [option for option in options if state in option.initiation]
        for state in world.nodes
    }
    values = {state: dict.fromkeys(choices[state], 0.0) for state in world.nodes}
    lengths = []
    for state in starts:
        moves = 0
        while state != goal:
            known = values[state]
            best = max(known.values())
            explores = rng.random() < EXPLORATION
            option = rng.choice([choice for choice in known if explores or known[choice] == best])
            duration = 0
            while state != goal and not option.terminates(state):
                state = option.policy[state]
                duration += 1
            ahead = 1.0 if state == goal else DISCOUNT * max(values[state].values())
            known[option] += LEARNING_RATE * (DISCOUNT ** (duration - 1) * ahead - known[option])
            moves += duration
        lengths.append(moves)
    return lengths


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("options_learning.png"))
    parser.add_argument("--runs", type=int, default=100)
    parser.add_argument("--episodes", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    world = four_rooms()
    seeds = range(arguments.seed, arguments.seed + arguments.runs)
    episodes = np.arange(1, arguments.episodes + 1)

    figure, axes = plt.subplots(figsize=(6, 3.6), layout="constrained")
    print(f"{'':<20}{'options':>8}{'all moves':>18}{'median':>9}{'last 10 episodes':>18}")
    for name, sets in option_sets(world, arguments.seed, arguments.runs).items():
        runs = zip(sets, seeds, strict=True)
        moves = np.array(
            [learn(world, options, arguments.episodes, seed) for options, seed in runs]
        )
        mean, error = moves.mean(axis=0), moves.std(axis=0, ddof=1) / np.sqrt(len(seeds))
        axes.plot(episodes, mean, label=name, linewidth=1.2)
        axes.fill_between(episodes, mean - error, mean + error, alpha=0.25)
        totals = moves.sum(axis=1)
        spread = f"{totals.mean():,.0f} ± {totals.std(ddof=1) / np.sqrt(len(seeds)):,.0f}"
        middle, late = np.median(totals), mean[-10:].mean()
        print(f"{name:<20}{len(sets[0]):>8}{spread:>18}{middle:>9,.0f}{late:>18.1f}")
    axes.set(xlabel="episode", ylabel="moves to the goal (mean ± s.e.)", yscale="log")
    axes.legend(frameon=False)
    axes.spines[["top", "right"]].set_visible(False)
    with staged_file(arguments.out) as path:
        figure.savefig(path, dpi=110)


if __name__ == "__main__":
    main()
