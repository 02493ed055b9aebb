"""Fit the hierarchical, flat and mixture models to the people of Tomov et al.'s Experiments 1–5.

It scores every first move, and then only the test and probe trials. With so few of those for each
person, that fit is pooled.
"""

import argparse
import time
from pathlib import Path

import hierarchy_ppl as hp
from hierarchy_ppl.fitting import fit
from hierarchy_ppl.readers import read_trials

WORLDS = {1: "subway10", 2: "subway9", 3: "subway10", 4: "subway10", 5: "subway9"}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="with exp1.csv … exp5.csv, perhaps gzipped")
    folder = parser.parse_args().folder
    for number, name in WORLDS.items():
        path = min(folder.glob(f"exp{number}.csv*"), default=None)
        if path is None:
            parser.error(f"{folder} has no exp{number}.csv")
        world = hp.load_world(name)
        trials, _ = read_trials(path, world)
        tests = "probe" if number == 3 else "test"
        for phases, pooling in ((None, "partial"), (tests, "pooled")):
            began = time.perf_counter()
            result = fit(trials, world, phases=phases, pooling=pooling, checks=False)
            seconds = time.perf_counter() - began
            print(f"\n## Exp {number}, {phases or 'all'} trials, {seconds:.0f} s", flush=True)
            print(result, flush=True)


if __name__ == "__main__":
    main()
