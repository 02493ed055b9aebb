"""Draw the README's picture: a typical member of the first mode on three worlds, and a plan."""

from pathlib import Path

import matplotlib.pyplot as plt

import hierarchy_ppl as hp
from hierarchy_ppl import plots
from hierarchy_ppl.atomic import staged_file

PICTURE = Path(__file__).parents[1] / "docs" / "images" / "hierarchies.png"

if __name__ == "__main__":
    figure, axes = plt.subplots(1, 3, figsize=(10.5, 3.6), layout="constrained")
    titles = {"schapiro": "Three communities", "hanoi4": "The Tower of Hanoi"}
    for ax, (name, title) in zip(axes, titles.items(), strict=False):
        typical = hp.infer(hp.load_world(name)).modes()[0].typical
        plots.plot_hierarchy(typical, ax=ax, names=False).set_title(title)
    rooms = hp.infer(hp.load_world("four_rooms")).modes()[0].typical
    route = hp.plan(rooms, rooms.world.nodes[0], rooms.world.nodes[-1], seed=0)
    plots.plot_plan(rooms, route, ax=axes[2], names=False).set_title("A plan through four rooms")
    with staged_file(PICTURE) as path:
        figure.savefig(path, dpi=110, bbox_inches="tight")
