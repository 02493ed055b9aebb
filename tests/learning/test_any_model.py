"""Models that neither the exact sum nor the particles can follow, against a sum by hand."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest

from hierarchy_ppl import ModelError, World, infer, models
from hierarchy_ppl.fitting import predict

RING = World(nx.cycle_graph(6))
TASKS = [(0, 1), (0, 1), (3, 2), (0, 3)]
TRIALS = pd.DataFrame(TASKS, columns=["start", "goal"]).assign(phase=[*"aaab"])


def test_a_prior_that_changes_with_the_data_is_inferred_anew_and_says_so():
    def tiring(world):
        return models.tomov.model(world, alpha=4.0 / (1 + world.task_table[:, 2].sum()) ** 2)

    with pytest.warns(UserWarning, match="tiring changes as the data arrive.*slow"):
        moves = predict(RING, TRIALS, model=tiring, epsilon=1.0).set_index(["trial", "option"])
    for done, (start, goal) in enumerate(TASKS):
        posterior = infer(RING.replace(tasks=TASKS[:done]), alpha=4.0 / (1 + done) ** 2, draws=1)
        for move, chance in posterior.first_step_probabilities(start, goal).items():
            assert moves["probability"][done + 1, move] == pytest.approx(chance, abs=1e-6)
    with pytest.raises(ModelError, match="particles cannot follow a model that changes"):
        predict(RING, TRIALS, model=tiring, method="particles")


def test_a_third_level_reaches_the_planner():
    with pytest.warns(UserWarning, match="more than two levels"):
        moves = predict(RING, TRIALS, levels=3, epsilon=1.0, phases="b")
    deep, usual = (
        infer(RING.replace(tasks=TASKS[:3]), levels=levels).first_step_probabilities(0, 3)[1]
        for levels in (3, 2)
    )
    assert moves["probability"][0] == pytest.approx(deep) and not np.isclose(deep, usual, 0.01)
