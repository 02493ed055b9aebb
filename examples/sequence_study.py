"""Simulate a sequence study, save it as jsPsych would, read it back and recover its parameters.

People watch a random walk on the graph of Schapiro et al. (2013), and learn it as `tomov_walks`
does. They press the space bar at a boundary or, with --response rt, respond to each state.
"""

import argparse
import csv
import tempfile
from pathlib import Path

import pandas as pd

import hierarchy_ppl as hp
from hierarchy_ppl.design import Workers
from hierarchy_ppl.fitting import fit, simulate
from hierarchy_ppl.readers import read_trials

TRUTHS = {
    "press": {"epsilon": 0.6, "epsilon_sd": 0.5, "rate": 0.2},
    "rt": {"log_ms": 6.3, "log_ms_sd": 0.2, "slowing": 0.06, "practice": -0.04, "noise": 0.2},
}
COLUMNS = {"press": {"state": "node", "press": "response"}, "rt": {"state": "node"}}


def save_as_jspsych(trials: pd.DataFrame, folder: Path) -> None:
    """A CSV file for each person, with instructions first, and null where no key was pressed."""
    for person, own in trials.groupby("participant"):
        steps = pd.DataFrame({"trial_type": "image-keyboard-response", "node": own["path"].str[-1]})
        if "press" in own:
            is_pressed = own["press"] == 1
            steps["response"] = is_pressed.map({True: " ", False: "null"})
            steps["rt"] = is_pressed.map({True: "700", False: "null"})
        else:
            steps["rt"] = own["rt_first_ms"].astype(object).where(own["rt_first_ms"] > 0, "null")
        rows = pd.concat([pd.DataFrame({"trial_type": ["instructions"]}), steps.astype(str)])
        rows = rows.assign(trial_index=range(len(rows)), subject_id=f"p{person}")
        rows.to_csv(folder / f"p{person}.csv", index=False, quoting=csv.QUOTE_ALL)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--response", choices=TRUTHS, default="press")
    parser.add_argument("--model", action="append", help="to fit; may be repeated")
    parser.add_argument("--participants", type=int, default=20)
    parser.add_argument("--steps", type=int, default=400)
    parser.add_argument("--processes", type=int)
    arguments = parser.parse_args()
    world, workers = hp.load_world("schapiro"), Workers(processes=arguments.processes)
    given, truth = {"response": arguments.response, "workers": workers}, TRUTHS[arguments.response]
    size = arguments.steps, arguments.participants
    trials = simulate(world, *size, model="tomov_walks", **given, **truth)
    with tempfile.TemporaryDirectory() as folder:
        save_as_jspsych(trials, Path(folder))
        steps, _ = read_trials(folder, world, columns=COLUMNS[arguments.response])
    models = arguments.model or ["tomov_walks", "successor", "association"]
    # With another seed, the fit's particles are not those that made the responses.
    print(fit(steps, world, models=models, seed=1, **given))
    print("\nThe truth:", ", ".join(f"{name} = {value}" for name, value in truth.items()))


if __name__ == "__main__":
    main()
