"""Run the benchmarks of inference, each beside its baselines, and print their tables."""

import argparse
import platform
import sys
import warnings
from collections.abc import Callable
from pathlib import Path

import joblib
import maps
import mixing
import own_models
import pandas as pd
import planted_modes
import recovery
import shapes
import start_up
import walks

from hierarchy_ppl import InputWarning
from hierarchy_ppl.worlds.study_graphs import STUDY_GRAPHS

REAL_GRAPHS = ("dolphins.gml", "football.gml", "london_underground.csv")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="*", help="the sections to run (default: all)")
    parser.add_argument("--graphs", type=Path, help=f"a folder with {', '.join(REAL_GRAPHS)}")
    parser.add_argument("--graph-tool", default=sys.executable, help="a Python that has graph-tool")
    parser.add_argument("--released", help="a Python that has an earlier release; see released.py")
    parser.add_argument("--tesser", type=Path, help="a folder with graph.csv and trials.csv.gz")
    parser.add_argument("--exp1", type=Path, help="the trials of Tomov et al.'s Exp 1")
    arguments = parser.parse_args()
    released = arguments.released
    real = [arguments.graphs / name for name in REAL_GRAPHS] if arguments.graphs else []
    sections: dict[str, Callable[[], pd.DataFrame]] = {
        "ess": mixing.effective_draws,
        "truth": mixing.time_to_truth,
        "hanoi": mixing.hanoi,
        "start-up": lambda: start_up.commands(released),
        "rooms": recovery.rooms,
        "race": lambda: recovery.race(arguments.graph_tool),
        "models": own_models.effective_draws,
        "built-in": lambda: own_models.beside_release(released),
        "command": own_models.whole_command,
        "streets": maps.streets,
        "city": maps.city,
        "commuters": lambda: maps.commuters([*real[2:], "streets1000"]),
        "modes": planted_modes.false_verdicts,
        "shapes": lambda: shapes.sweep_costs(released),
        "scaling": lambda: shapes.scaling(released),
        "studies": lambda: shapes.time_to_verdict(released, [*STUDY_GRAPHS], seeds=3, turns=4),
        "large": lambda: shapes.time_to_verdict(None, ["rooms10000"], 1),
        "interrupts": lambda: shapes.interrupts(["star", "dense", "rooms100000", *real[2:]]),
    }
    if real:
        sections["football"] = lambda: recovery.football(arguments.graph_tool, real[1])
        sections["sparse"] = lambda: shapes.time_to_verdict(released, [real[0], real[2]])
        sections["underground"] = lambda: maps.underground(real[2])
        sections["evidence"] = lambda: recovery.evidence(real[1])
    else:
        print("The real graphs are skipped: pass --graphs DIR.")
    if arguments.tesser:
        sections["regressors"] = lambda: walks.regressors_of_study(released, arguments.tesser)
    if arguments.exp1:
        sections["fit"] = lambda: start_up.fit_of_habits(released, arguments.exp1)
    for name in set(arguments.only) - set(sections):
        parser.error(f"{name!r} is not one of {', '.join(sections)}")
    warnings.simplefilter("ignore", InputWarning)
    print(f"{platform.platform()}, {joblib.cpu_count()} cores, Python {platform.python_version()}")
    for name in arguments.only or sections:
        table = sections[name]().to_string(index=False, float_format="{:.4g}".format)
        print(f"\n## {name}\n{table}", flush=True)


if __name__ == "__main__":
    main()
