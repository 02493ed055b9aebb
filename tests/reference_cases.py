"""Hold a model to its exact case in the reference data."""

import json

import networkx as nx
import numpy as np
import pytest
from monte_carlo import MOST_ERRORS, errors, label_free

import hierarchy_ppl as hp


def tomov_cases(folder):
    """Each case with its world and parameters. They have the paper's penalty and rewards."""
    for case in json.loads((folder / "exact_reference.json").read_text())["cases"]:
        graph = nx.empty_graph(range(1, case["states"] + 1))
        graph.add_edges_from(case["edges"])
        data = case["tasks"], case["rewards"], case["hidden"]
        yield case, hp.World(graph, *data, reward_span=(0, 30)), {"penalty": 100.0} | case["set"]


def reference_case(folder, name):
    cases = json.loads((folder / "extension_reference.json").read_text())["cases"]
    [case] = [case for case in cases if case["name"] == name]
    return case


def assert_both_methods_match(world, case):
    settings = {"model": case["model"], **case["set"]}
    exact = hp.infer(world, method="exact", **settings)
    assert exact.log_evidence == pytest.approx(case["log_evidence"], abs=1e-5)
    np.testing.assert_allclose(exact.coclustering(), case["coclustering"], atol=1e-5)
    np.testing.assert_allclose(exact.num_clusters(), case["num_clusters"], atol=1e-5)

    sampled = hp.infer(world, method="mcmc", draws=3_000, evidence=True, **settings)
    together = np.array(case["coclustering"])[np.triu_indices(world.num_states, 1)]
    expected = [*together, np.arange(world.num_states) @ case["num_clusters"]]
    draws = label_free(np.concatenate(sampled.samples["cluster"]))
    assert errors(draws, expected).max() < MOST_ERRORS
    miss = abs(sampled.log_evidence - case["log_evidence"])
    assert 0 < miss < MOST_ERRORS * sampled.log_evidence_error < 0.5
