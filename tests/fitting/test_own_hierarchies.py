"""People who each have a partition of their own, and whom the tests' own code simulates."""

import numpy as np
import plain_people as plain
import pytest
from plain_people import GRAPH, table

from hierarchy_ppl import World
from hierarchy_ppl.design import Workers
from hierarchy_ppl.fitting import fit

WORLD = World(GRAPH)
QUICK = {"checks": False, "held_out": False, "workers": Workers(processes=1)}
ANY = {"models": "any_partition", "response": ["match", "same"], "inertia": 1} | QUICK


@pytest.mark.slow
def test_each_persons_partition_is_recovered_and_calibrated():
    rng, listed = np.random.default_rng(0), plain.partitions(GRAPH)
    truths = [listed[row] for row in rng.choice(len(listed), 80, p=plain.restaurant(GRAPH, 2.0))]
    counts = [10, 80] * 40
    people = [plain.judged(GRAPH, own, n, 0.8, rng) for own, n in zip(truths, counts, strict=True)]
    model = fit(table(*people), WORLD, pooling="pooled", chains=2, **ANY)["any_partition"]
    for name, value in {"epsilon": 0.8, "alpha": 2.0}.items():
        assert abs(model.samples[name].mean() - value) < 4 * model.samples[name].std()
    rows = []
    for person, truth in enumerate(truths):
        labels, weights = model.posterior_of(f"p{person}").partitions()
        own = weights[(labels == truth).all(axis=1)].sum()
        rank = weights[weights > own].sum() + own * rng.random()  # uniform, if it is calibrated
        rows.append((own == weights.max(), weights.max(), rank))
    is_best, confidence, ranks = np.array(rows).T
    assert is_best[1::2].mean() > 0.8
    spread = np.sqrt(confidence @ (1 - confidence))
    assert abs(is_best.sum() - confidence.sum()) < 4 * spread
    assert abs(ranks.mean() - 0.5) < 4 / np.sqrt(12 * len(ranks))
    information = model.hierarchies()["information"].to_numpy()
    assert information[::2].mean() < information[1::2].mean()
