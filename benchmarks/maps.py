"""Planning on maps: `tomov_sparse` beside `tomov`, Louvain and Leiden, with one planner."""

import random
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd

import hierarchy_ppl as hp
from hierarchy_ppl.planning import evaluate, first_step

PEER_SEEDS = 5
SHORT = {"chains": 2, "warmup": 30, "draws": 30}
WORKPLACES, WORKPLACE_STATES, COMMUTERS = 3, 5, 400
REGULARS, DAYS = 20, 20
Tasks = list[tuple[Any, Any]]
Row = dict[str, Any]


def louvain(world: hp.World, seed: int) -> hp.Hierarchy:
    return hp.Hierarchy(world, nx.community.louvain_communities(world.graph, None, seed=seed))


def leiden(world: hp.World, seed: int, resolution: float = 1.0) -> hp.Hierarchy:
    import igraph

    igraph.set_random_number_generator(random.Random(seed))
    graph = igraph.Graph(world.num_states, world.pairs.tolist())
    found = graph.community_leiden("modularity", resolution=resolution, n_iterations=-1)
    return hp.Hierarchy(world, found.membership)


def _scores(hierarchy: hp.Hierarchy, tasks: Tasks | None) -> Row:
    plans = 1_000 if hierarchy.world.num_states <= 1_000 else 300
    found, nodes = evaluate(hierarchy, tasks, plans=plans), hierarchy.world.nodes
    ends = tasks or [random.Random(seed).sample(nodes, 2) for seed in range(200)]
    return {
        "clusters": len(hierarchy.clusters),
        "effort": found.effort,
        "flat": found.flat_effort,
        "detour %": 100 * found.detour,
        "± %": 100 * found.detour_error,
        "first step": np.mean([first_step(hierarchy, *task).expanded for task in ends]),
    }


def _peer(
    name: str, find: Callable[..., hp.Hierarchy], world: hp.World, tasks: Tasks | None
) -> Row:
    rows = []
    for seed in range(PEER_SEEDS):
        began = time.process_time()
        hierarchy = find(world, seed)
        rows.append({"CPU s": time.process_time() - began} | _scores(hierarchy, tasks))
    table = pd.DataFrame(rows)
    best = {"least effort": table["effort"].min(), "least detour": table["detour %"].min()}
    return {"method": name, **table.mean(), **best}


def _peers(world: hp.World, tasks: Tasks | None = None) -> Iterator[Row]:
    yield _peer("Louvain", louvain, world, tasks)
    yield _peer("Leiden", leiden, world, tasks)


def _inferred(world: hp.World, **settings: Any) -> tuple[hp.Hierarchy, Row]:
    hp.infer(hp.load_world("streets40"), **settings | {"warmup": 1, "draws": 1})  # compiles
    began = time.process_time()
    posterior = hp.infer(world, **settings)
    run = {"CPU s": time.process_time() - began, "converged": posterior.diagnostics.converged}
    return posterior.point_estimate(), {"method": posterior.model} | run


def _sparse(world: hp.World, **settings: Any) -> Iterator[Row]:
    """Also with no bridges, which the peers lack, and beside Leiden with as many clusters."""
    estimate, run = _inferred(world, model="tomov_sparse", **settings)
    yield run | _scores(estimate, None)
    yield {"method": "its clusters alone"} | _scores(hp.Hierarchy(world, estimate.partition), None)
    resolution = min(
        2 ** np.arange(0, 4, 0.25),
        key=lambda value: abs(len(leiden(world, 0, value).clusters) - len(estimate.clusters)),
    )
    yield _peer(f"Leiden at {resolution:.1f}", partial(leiden, resolution=resolution), world, None)


def underground(path: Path, seeds: int = 8) -> pd.DataFrame:
    world = hp.load_world(path)
    rows = [*_peers(world), *_sparse(world)]
    for model, first in (("tomov_sparse", 1), ("tomov", 0)):
        for seed in range(first, seeds):
            estimate, run = _inferred(world, model=model, seed=seed)
            rows.append(run | _scores(estimate, None))
    return pd.DataFrame(rows)


def streets() -> pd.DataFrame:
    world = hp.load_world("streets1000")
    return pd.DataFrame([*_peers(world), *_sparse(world)])


def city() -> pd.DataFrame:
    """A short run, with two levels and with three."""
    world = hp.load_world("streets10000")
    deep, run = _inferred(world, model="tomov_sparse", levels=3, **SHORT)
    three = run | {"method": "with three levels"} | _scores(deep, None)
    return pd.DataFrame([*_peers(world), *_sparse(world, **SHORT), three])


def commutes(world: hp.World, count: int) -> Tasks:
    """From a random home to one of a few districts, each the states nearest to a random one."""
    rng, nodes = np.random.default_rng(0), world.nodes
    work = [
        state
        for centre in rng.choice(len(nodes), WORKPLACES, replace=False)
        for state in list(nx.bfs_tree(world.graph, nodes[centre]))[:WORKPLACE_STATES]
    ]
    ends = zip(
        rng.integers(len(nodes), size=count), rng.integers(len(work), size=count), strict=True
    )
    return [(nodes[home], work[place]) for home, place in ends]


def commuters(sources: list[Any]) -> pd.DataFrame:
    """Other commuters than the model was given; and a few regulars, on their own routes again."""
    rows, settings = [], {"model": "tomov_sparse", "warmup": 300, "draws": 500}
    for source in sources:
        world = hp.load_world(source)
        tasks, blind = commutes(world, 2 * COMMUTERS), _inferred(world, **settings)
        for name, given, scored in (
            ("held out", tasks[:COMMUTERS], tasks[COMMUTERS:]),
            ("regulars", tasks[:REGULARS] * DAYS, tasks[:REGULARS]),
        ):
            estimate, run = _inferred(world.replace(tasks=given), **settings)
            found = [
                *_peers(world, scored),
                blind[1] | {"method": "with no tasks"} | _scores(blind[0], scored),
                run | _scores(estimate, scored),
            ]
            rows += [{"world": Path(source).stem, "tasks": name} | row for row in found]
    return pd.DataFrame(rows)
