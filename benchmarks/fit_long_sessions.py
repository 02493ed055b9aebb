"""A logit with twelve shared weights, fitted to a few people with thousands of trials each.

People really differ in the weights, so most held-out scores are doubtful. Some of those that
importance sampling replaces are checked against a run of NUTS without that person.
"""

import argparse
import time
import warnings
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest import mock

import jax
import networkx as nx
import numpy as np
import pandas as pd
from scipy.special import expit

from hierarchy_ppl import World
from hierarchy_ppl.fitting import FitWarning, fit
from hierarchy_ppl.fitting.sampling.held_out import HeldOut

MODEL = """
import jax.numpy as jnp
import numpyro.distributions as dist
from numpyro import sample

THEORY, VARYING, CENTRED = "chance", ["gain"], ["gain"]

def model(choices):
    parts = [sample(f"w{n}", dist.Normal(0.0, 2.0)) * choices.columns[f"x{n}"] for n in range(12)]
    pull = jnp.exp(sample("gain", dist.Normal())) * sum(parts[:8]) + sum(parts[8:])
    return choices.logit(pull * choices.terms["is_goal"])
"""


def people(count: int, length: int, rng: np.random.Generator) -> pd.DataFrame:
    columns = rng.normal(size=(count, length, 12))
    weights = rng.normal(0, 0.5, 12) + rng.normal(0, 0.15, (count, 12))
    weights[:, :8] *= rng.lognormal(0, 0.5, (count, 1))
    hits = rng.random((count, length)) < expit(np.einsum("ptw,pw->pt", columns, weights))
    table = pd.DataFrame(columns.reshape(-1, 12).round(4)).add_prefix("x")
    paths = [(0, 1) if hit else (0, 4) for hit in hits.ravel()]
    return table.assign(participant=np.repeat(range(count), length), start=0, goal=1, path=paths)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--participants", type=int, default=6)
    parser.add_argument("--trials", type=int, default=4_500)
    parser.add_argument("--checked", type=int, default=1)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", FitWarning)
    trials = people(arguments.participants, arguments.trials, np.random.default_rng(0))
    scorings, scores = [], HeldOut.scores

    def timed(held_out: HeldOut) -> object:
        before, result = time.process_time(), scores(held_out)
        scorings.append((held_out, time.process_time() - before))
        return result

    with TemporaryDirectory() as folder, mock.patch.object(HeldOut, "scores", timed):
        (path := Path(folder, "logit.py")).write_text(MODEL)
        before = time.process_time()
        model = fit(trials, World(nx.cycle_graph(5)), models=path, checks=False)["logit.py"]
    (held_out, seconds), table = scorings[0], model.participants
    print(f"{time.process_time() - before:.0f} CPU s, of which scores {seconds:.0f}.")
    print(f"{model.diagnostics.verdict} {table['refitted'].sum()} scores were replaced.")
    print(f"Reliable: {model.reliable}. The largest Pareto k is {table['pareto_k'].max():.1f}.")
    for unit in np.argsort(-table["pareto_k"].to_numpy())[: arguments.checked]:
        before = time.process_time()
        with jax.enable_x64():
            rest = held_out._refitted(held_out._is_real & (held_out._units != unit))
        score = "none" if rest is None else f"{held_out._evidence - rest:.2f}"
        seconds = time.process_time() - before
        print(f"{table['elpd'].iloc[unit]:.2f}, and by NUTS {score} in {seconds:.0f} s")


if __name__ == "__main__":
    main()
