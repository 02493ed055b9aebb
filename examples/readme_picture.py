"""Draw the README's picture: two inferred hierarchies, and a plan on a third."""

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
        plots.plot_hierarchy(hp.infer(hp.load_world(name)), ax=ax, names=False).set_title(title)
    rooms = hp.infer(hp.load_world("four_rooms")).point_estimate()
    route = hp.plan(rooms, rooms.world.nodes[0], rooms.world.nodes[-1], seed=0)
    plots.plot_plan(rooms, route, ax=axes[2], names=False).set_title("A plan through four rooms")
    with staged_file(PICTURE) as path:
        figure.savefig(path, dpi=110, bbox_inches="tight")
