"""Fit people who keep their hierarchy to the first moves of Tomov et al.'s Exp 1, 2 and 5."""

import argparse
import time
from pathlib import Path

import hierarchy_ppl as hp
from hierarchy_ppl.fitting import fit

WORLDS = {1: "subway10", 2: "subway9", 5: "subway9"}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="with exp1.csv and so on, perhaps gzipped")
    folder = parser.parse_args().folder
    for number, name in WORLDS.items():
        if (path := min(folder.glob(f"exp{number}.csv*"), default=None)) is None:
            parser.error(f"{folder} has no exp{number}.csv")
        world, began = hp.load_world(name), time.process_time()
        kept = fit(path, world, models="tomov", free="inertia", checks=False)
        print(
            f"\n## Exp {number}\n{kept}\nThat took {time.process_time() - began:.0f} CPU seconds."
        )
        print(kept["tomov"].hierarchies().astype(float).describe().round(2))
        print(f"It scores {-kept['tomov'].elpd / kept.trials['scored'].sum():.4f} nats a move.")


if __name__ == "__main__":
    main()
