"""Ask what the hierarchy adds beyond habit, on the first moves of Tomov et al.'s Exp 1–5."""

import argparse
import time
from pathlib import Path

import hierarchy_ppl as hp
from hierarchy_ppl.fitting import fit

WORLDS = {1: "subway10", 2: "subway9", 3: "subway10", 4: "subway10", 5: "subway9"}
HABITS = {"models": ["habit_tomov", "habit"], "chains": 2, "warmup": 150}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="with exp1.csv … exp5.csv, perhaps gzipped")
    parser.add_argument("--out", type=Path, help="a folder to keep each fit in, as expN.nc")
    parser.add_argument("--planners", action="store_true", help="fit tomov, flat and mixture")
    arguments = parser.parse_args()
    options = {"models": ["tomov", "flat", "mixture"]} if arguments.planners else HABITS
    if arguments.out:
        arguments.out.mkdir(parents=True, exist_ok=True)
    for number, name in WORLDS.items():
        path = min(arguments.folder.glob(f"exp{number}.csv*"), default=None)
        if path is None:
            parser.error(f"{arguments.folder} has no exp{number}.csv")
        began = time.process_time()
        result = fit(path, hp.load_world(name), checks=False, **options)
        print(f"\n## Exp {number}, {time.process_time() - began:.0f} CPU seconds\n{result}\n")
        scores = result.comparison()["elpd"] / -result.trials["scored"].sum()
        print(scores.rename_axis("Nats a move").to_string(float_format="%.4f"), flush=True)
        if arguments.out:
            result.save(arguments.out / f"exp{number}.nc")


if __name__ == "__main__":
    main()
