"""Users' models beside the built-in one: effective draws a second, and the whole command."""

import sys
import time
import warnings
from pathlib import Path
from typing import Any

import jax
import networkx as nx
import numpy as np
import numpyro
import numpyro.distributions as dist
import pandas as pd
from released import side_by_side

import hierarchy_ppl as hp
from hierarchy_ppl import distributions as hd
from hierarchy_ppl.inference import HierarchyGibbs
from hierarchy_ppl.models import tomov
from hierarchy_ppl.posterior import diagnose

EXAMPLES = Path(__file__).parents[1] / "examples" / "models"
DRAWS = {"schapiro": 6_000, "rooms100": 2_000}


def with_data(name: str) -> tuple[hp.World, list[tuple[Any, float]]]:
    """The world with colours that mostly follow its communities and counts on edges; rewards."""
    graph, rng = nx.Graph(hp.load_world(name).graph), np.random.default_rng(0)
    rewards = []
    for state, known in graph.nodes(data=True):
        known["colour"] = known["community"] % 4 if rng.random() < 0.8 else int(rng.integers(4))
        rewards += [(state, x) for x in rng.normal(5 + 10 * (known["community"] % 3), 5, 3)]
    for *_, known in graph.edges(data=True):
        known["count"] = 1 + int(rng.poisson(0.5))
    return hp.World(graph), rewards


def learned_discount(world: hp.World) -> Any:
    discount = numpyro.sample("discount", dist.Beta(1.0, 2.0))
    with hd.swap_priors(cluster=hd.PitmanYor(world.num_states, 1.0, discount)):
        return tomov.model(world)


def rate(world: hp.World, model: Any, draws: int) -> float:
    """The smallest effective sample size for each CPU second of warm-up and sampling."""
    seconds = []
    # The first compiles, and the second times the reading of the model.
    for length in (4, 4, draws):
        began = time.process_time()
        with warnings.catch_warnings(action="ignore"):
            found = hp.infer(world, model=model, method="mcmc", warmup=length // 4, draws=length)
        seconds.append(time.process_time() - began)
    return float(found.diagnostics.min_ess / (seconds[2] - seconds[1]))


def kernel_rate(world: hp.World, draws: int) -> float:
    """The same inside NumPyro's own `MCMC`, which compiles every time. One chain is cut in four."""
    seconds = []
    with jax.enable_x64():
        for length in (4, 4, 16 * draws):
            lengths = {"num_warmup": length // 4, "num_samples": length}
            mcmc = numpyro.infer.MCMC(HierarchyGibbs(tomov.model), progress_bar=False, **lengths)
            began = time.process_time()
            mcmc.run(jax.random.key(0), world)
            energy = mcmc.get_extra_fields()["potential_energy"]
            run = jax.device_get(mcmc.get_samples() | {"lp": -energy})
            seconds.append(time.process_time() - began)
    sites = {name: rows.reshape(4, -1, *rows.shape[1:]) for name, rows in run.items()}
    return float(diagnose(world, sites, sites.pop("lp")).min_ess / (seconds[2] - seconds[1]))


def built_in_rates() -> dict[str, float]:
    rates = {}
    for name, draws in DRAWS.items():
        world, rewards = with_data(name)
        rates[name] = rate(world, "tomov", 2 * draws)
        rates[f"{name}, with rewards"] = rate(world.replace(rewards=rewards), "tomov", 2 * draws)
    return rates


def beside_release(released: str | None) -> pd.DataFrame:
    table = pd.DataFrame(side_by_side(released, built_in_rates))
    return table.assign(ratio=table["now"] / table.get("released", np.nan)).reset_index()


def effective_draws() -> pd.DataFrame:
    columns = {}
    for name, draws in DRAWS.items():
        world, rewards = with_data(name)
        colours = pd.DataFrame({"colour": dict(world.graph.nodes(data="colour"))}).astype(str)
        cases = {"tomov": (world, "tomov")}
        cases["tomov_features"] = hp.World(world.graph, features=colours), "tomov_features"
        for path in sorted(EXAMPLES.glob("*.py")):
            cases[path.name] = world.replace(rewards=rewards * (path.stem == "wins")), path
        cases |= {"learned_alpha": (world, "learned_alpha"), "discount": (world, learned_discount)}
        rates = pd.Series({label: rate(*case, draws) for label, case in cases.items()})
        rates["HierarchyGibbs"] = kernel_rate(world, draws)
        columns |= {name: rates, f"{name} / tomov's": rates / rates["tomov"]}
    return pd.DataFrame(columns).reset_index(names="model")


def whole_command() -> pd.DataFrame:
    from recovery import measure

    rows = []
    for model in ("tomov", "learned_alpha", EXAMPLES / "spatial_cohesion.py"):
        for name in DRAWS:
            line = sys.executable, "-m", "hierarchy_ppl", "infer", name, "--method=mcmc", "--model"
            seconds = min(measure([*line, model])[1] for _ in range(2))
            rows.append((name, Path(model).name, seconds))
    table = pd.DataFrame(rows, columns=["world", "model", "wall seconds"])
    built_in = table.groupby("world")["wall seconds"].transform("first")
    return table.assign(ratio=table["wall seconds"] / built_in)
