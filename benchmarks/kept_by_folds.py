"""What inertia adds to habit and to the mixture, by point estimates on two folds of participants.

Everyone shares the parameters. NUTS would take hours on a logit with inertia, which has no spline.
"""

import argparse
from functools import partial
from pathlib import Path
from typing import Any

import jax
import numpy as np
from scipy.optimize import minimize

from hierarchy_ppl import load_world
from hierarchy_ppl.fitting.candidates import Setting, find_candidates
from hierarchy_ppl.fitting.data.dataset import Dataset
from hierarchy_ppl.fitting.likelihood.rules import Rule
from hierarchy_ppl.fitting.likelihood.surfaces import Direct
from hierarchy_ppl.fitting.participants import tables
from hierarchy_ppl.fitting.sampling.estimation import Estimation
from hierarchy_ppl.jobs.running import HERE
from hierarchy_ppl.readers import read_trials
from hierarchy_ppl.responses.lookup import find_responses

WORLDS = {1: "subway10", 2: "subway9", 5: "subway9"}
PAIRS = {"habit": "habit_tomov", "mixture": "mixture"}  # a baseline, and what is given inertia


@partial(jax.jit, static_argnums=0)
def by_person(rule: Rule, direct: Direct, raw: Any) -> Any:
    return direct.log_likelihoods(rule, raw * np.ones((len(direct.counts), 1)))


@partial(jax.jit, static_argnums=0)
@partial(jax.value_and_grad, argnums=2)
def loss(rule: Rule, direct: Direct, raw: Any) -> Any:
    return -by_person(rule, direct, raw).sum() - rule.log_prior(raw, direct.held)


def held_out(fitted: Estimation, start: dict[str, float]) -> tuple[Any, dict[str, float]]:
    """Each person's score under the other fold's mode, and the last mode."""
    rule, scores = fitted.rule, np.zeros(len(fitted.counts))
    folds = [np.arange(first, len(scores), 2) for first in (0, 1)]
    halves = [
        jax.device_put(
            Direct(*jax.tree.map(lambda x, r=rows: x[r], fitted.direct[:2]), fitted.held)
        )
        for rows in folds
    ]
    first = np.array([start.get(name, 0.0) for name in rule.free])
    for own, other, rows in zip(halves, halves[::-1], folds[::-1], strict=True):
        how = {"jac": True, "method": "BFGS", "options": {"gtol": 0.2}}
        mode = minimize(lambda raw, own=own: jax.device_get(loss(rule, own, raw)), first, **how).x
        scores[rows] = by_person(rule, other, mode)
    return scores, dict(zip(rule.free, mode.round(2).tolist(), strict=True))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="with exp1.csv and so on, perhaps gzipped")
    folder, moves = parser.parse_args().folder, find_responses("move")
    for number, name in WORLDS.items():
        world = load_world(name)
        trials = read_trials(min(folder.glob(f"exp{number}.csv*")), world)[0]
        data = Dataset(world, trials, moves, np.ones(len(trials), bool), None)
        for baseline, model in PAIRS.items():
            found, mode = [], {"shortest": 1.0}
            for each, free in ((baseline, ()), (model, ("inertia",))):
                (candidate,) = find_candidates([each], Setting(world, free=free), moves, {})
                fitted = Estimation(candidate, data, "pooled", partial(tables, candidate, HERE))
                scores, mode = held_out(fitted, {"inertia": 3.0, "hierarchy": 0.3} | mode)
                found.append(scores)
            gains = found[1] - found[0]
            gain = f"{gains.sum():.0f} ± {gains.std(ddof=1) * len(gains) ** 0.5:.0f}"
            nats = " and ".join(f"{-each.sum() / len(data.rows):.4f}" for each in found)
            print(f"Exp {number}, {baseline}: {nats} nats a move; gain {gain}; {mode}", flush=True)


if __name__ == "__main__":
    with jax.enable_x64():
        main()
