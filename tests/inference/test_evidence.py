"""The evidence from MCMC, and its standard error, against enumeration."""

import networkx as nx
import numpy as np
import pytest
from reference_cases import tomov_cases
from scipy.stats import chi2

import hierarchy_ppl as hp
from hierarchy_ppl.inference.mcmc import evidence

# So many partitions are likely here that the chosen one has under 2% of the mass.
RING = hp.World(nx.cycle_graph(12), tasks=[(0, 2, 2)], rewards=[(5, 30.0)], hidden=[(0, 6)])


@pytest.mark.slow
def test_every_reference_case_is_matched(reference_data):
    for case, world, parameters in tomov_cases(reference_data):
        found = hp.infer(world, model=case["model"], method="mcmc", evidence=True, **parameters)
        assert found.log_evidence == pytest.approx(case["log_evidence"], abs=0.1), case["name"]


def standard_scores(seeds):
    truth = hp.infer(RING, alpha=3.0, method="exact").log_evidence
    runs = [hp.infer(RING, alpha=3.0, method="mcmc", evidence=True, seed=seed) for seed in seeds]
    return np.array([(run.log_evidence - truth) / run.log_evidence_error for run in runs])


@pytest.mark.slow
def test_the_standard_error_is_calibrated(rough_evidence):
    scores = standard_scores(range(20))
    low, high = chi2.ppf([0.0005, 0.9995], len(scores))
    assert low < np.sum(scores**2) < high and abs(scores.mean()) * np.sqrt(len(scores)) < 4


@pytest.mark.slow
def test_a_distance_that_the_moves_do_not_share_is_caught(monkeypatch, rough_evidence):
    assert abs(standard_scores([0])[0]) < 4
    distances = evidence._Ladder.distances
    monkeypatch.setattr(evidence._Ladder, "distances", lambda *given: 2 * distances(*given))
    assert abs(standard_scores([0])[0]) > 4


def test_every_method_gives_an_evidence_and_a_log_density():
    world = hp.load_world("mines")
    exact, paper = (hp.infer(world, method=x, evidence=True, draws=500) for x in ("exact", "paper"))
    assert exact.log_evidence_error == 0 and paper.log_evidence == exact.log_evidence
    sampled = hp.infer(world, method="mcmc")
    assert sampled.log_evidence is None
    assert abs(exact.log_density.mean() - sampled.log_density.mean()) < 0.5
    assert paper.log_density.shape == (4, 500)
