"""States expanded against the size of the world, for first-step HBFS and for flat search.

The worlds are square grids of up to a million states, cut into nested square blocks.
"""

import argparse
from pathlib import Path

import matplotlib.pyplot as plt
import networkx as nx
import numpy as np
import pandas as pd

from hierarchy_ppl import World
from hierarchy_ppl.atomic import staged_file
from hierarchy_ppl.planning import Hierarchy, first_step, flat_plan, plan

SIDES = (16, 32, 64, 128, 256, 512, 1000)
DEPTHS = (2, 3, 4)
TASKS = 200
FLAT_TASKS = 30
PICTURE = Path("build", "planning_cost.png")


def nested_blocks(world: World, side: int, levels: int) -> Hierarchy:
    """Blocks that hold about N^(1/levels) blocks of the level below."""
    lines = np.arange(side)
    partitions = []
    for level in range(1, levels):
        count = round(side ** (1 - level / levels))
        lines = lines * count // (lines[-1] + 1)
        partitions.append(np.add.outer(lines * count, lines).ravel())
    return Hierarchy(world, partitions[0], upper=partitions[1:])


def measure(side: int, rng: np.random.Generator) -> list[dict[str, float]]:
    graph = nx.empty_graph(side**2)
    graph.add_edges_from((state, state + 1) for state in range(side**2) if (state + 1) % side)
    graph.add_edges_from((state, state + side) for state in range(side**2 - side))
    world = World(graph)
    del graph
    tasks = rng.integers(side**2, size=(TASKS, 2)).tolist()
    shortest = sum(abs(a // side - b // side) + abs(a % side - b % side) for a, b in tasks)
    flat = [flat_plan(world, start, goal, seed=rng).expanded for start, goal in tasks[:FLAT_TASKS]]
    rows = [{"states": side**2, "levels": 1, "first_step": float(np.mean(flat))}]
    for levels in DEPTHS:
        hierarchy = nested_blocks(world, side, levels)
        steps = [first_step(hierarchy, start, goal, seed=rng) for start, goal in tasks]
        plans = [plan(hierarchy, start, goal, seed=rng) for start, goal in tasks]
        best = [plan(hierarchy, start, goal, seed=rng, best_bridge=True) for start, goal in tasks]
        rows.append(
            {
                "states": side**2,
                "levels": levels,
                "first_step": float(np.mean([one.expanded for one in steps])),
                "whole_plan": float(np.mean([one.expanded for one in plans])),
                "extra_percent": 100 * (sum(one.cost for one in plans) / shortest - 1),
                "best_extra_percent": 100 * (sum(one.cost for one in best) / shortest - 1),
                "best_whole_plan": float(np.mean([one.expanded for one in best])),
            }
        )
    return rows


def draw(table: pd.DataFrame, exponents: dict[int, float], path: Path) -> None:
    figure, (work, length) = plt.subplots(1, 2, figsize=(9.5, 3.8), layout="constrained")
    colours = {1: "0.3", 2: "#0072B2", 3: "#D55E00", 4: "#009E73"}
    for levels, rows in table.groupby("levels"):
        name = "flat search" if levels == 1 else f"{levels} levels"
        style = {"color": colours[levels], "marker": "o", "markersize": 4}
        label = f"{name}: $N^{{{exponents[levels]:.2f}}}$"
        work.loglog(rows.states, rows.first_step, label=label, **style)
        if levels > 1:
            length.semilogx(rows.states, rows.extra_percent, **style)
            length.semilogx(rows.states, rows.best_extra_percent, linestyle="--", **style)
    length.plot([], [], "k-", label="a uniform bridge (default)")
    length.plot([], [], "k--", label="the best bridge")
    work.set(ylabel="states expanded", title="Work before the first step")
    length.set(ylabel="moves beyond the shortest path (%)", title="What it costs in path length")
    length.set_ylim(top=1.25 * table.extra_percent.max())
    for axes in (work, length):
        axes.set_xlabel("states, $N$")
        axes.spines[["top", "right"]].set_visible(False)
        axes.legend(frameon=False, loc="upper left")
    with staged_file(path) as scratch:
        figure.savefig(scratch, dpi=100)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--largest", type=int, default=10**6, help="the most states")
    parser.add_argument("--out", type=Path, default=PICTURE, help="where to save the picture")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    rng = np.random.default_rng(options.seed)
    sides = [side for side in SIDES if side**2 <= options.largest]
    if len(sides) < 2:
        parser.error(f"--largest must be at least {SIDES[1] ** 2}, to fit a slope")
    table = pd.DataFrame([row for side in sides for row in measure(side, rng)])
    exponents = {
        levels: np.polyfit(np.log(rows.states), np.log(rows.first_step), 1)[0]
        for levels, rows in table.groupby("levels")
    }
    print(table.round(1).to_string(index=False, na_rep=""))
    for levels, exponent in exponents.items():
        print(f"L = {levels}: expanded grows as N^{exponent:.2f} (theory {1 / levels:.2f})")
    draw(table, exponents, options.out)


if __name__ == "__main__":
    main()
