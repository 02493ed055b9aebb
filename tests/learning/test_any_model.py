"""Models that neither the exact sum nor the particles can follow, against a sum by hand."""

import jax.numpy as jnp
import networkx as nx
import numpy as np
import numpyro
import numpyro.distributions as dist
import pandas as pd
import pytest

from hierarchy_ppl import ModelError, World, infer, models
from hierarchy_ppl.fitting import FitWarning, fit, predict
from hierarchy_ppl.inference import ParticleFilter, probe

RING = World(nx.cycle_graph(6), reward_span=(0, 30))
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


def test_each_state_can_have_its_own_reward_sd():
    def noisy(world):
        return models.tomov.model(world, reward_sd=np.array([1.0, 40.0, 40.0, 40.0, 40.0, 1.0]))

    rewards = [(1, 45.0), (1, 45.0), (2, -20.0)]
    trials = TRIALS.assign(reward=[*(value for _, value in rewards), None])
    moves = predict(RING, trials, model=noisy, epsilon=1.0, phases="b")
    exact = infer(RING.replace(tasks=TASKS[:3], rewards=rewards), model=noisy, draws=1)
    assert moves["probability"][0] == pytest.approx(exact.first_step_probabilities(0, 3)[1])


@pytest.mark.slow
@pytest.mark.parametrize(("power", "is_idle"), [(1, False), (2, True)])
def test_a_fit_says_when_its_alpha_cannot_reach_the_hierarchy(power, is_idle, tmp_path):
    (tmp_path / "theory.py").write_text(
        "from hierarchy_ppl.models import tomov\n"
        f"def model(world, alpha=1.0):\n    return tomov.model(world, alpha=alpha**{power})\n"
    )
    (tmp_path / "rule.py").write_text(
        "from hierarchy_ppl.models.choice.hierarchical import model\nTHEORY = 'theory.py'\n"
    )
    trials = TRIALS.assign(participant=1, path=[(0, 1), (0, 1), (3, 2), (0, 1, 2, 3)])
    quick = {"held_out": False, "checks": False, "warmup": 20, "draws": 20}
    with pytest.warns(FitWarning) as caught:
        result = fit(trials, RING, models=str(tmp_path / "rule.py"), **quick)
    assert any("alpha, on which no" in str(each.message) for each in caught) == is_idle
    assert ("alpha" not in result["rule.py"].samples) == is_idle


def idle_switch(world):
    """It has a site of its own, but the posterior of `tomov` at alpha = 2."""
    is_on = numpyro.sample("is_on", dist.Bernoulli(0.5))
    return models.tomov.model(world, alpha=jnp.where(is_on, 2.0, 2.0))


GAPPED = World(nx.path_graph(5), hidden=[(0, 4), (1, 3)])


@pytest.mark.slow
def test_the_filter_runs_infer_for_a_model_with_sites_of_its_own():
    with pytest.warns(UserWarning, match="idle_switch has sites of its own.*slow"):
        slow = ParticleFilter(GAPPED, model=idle_switch)
    usual = ParticleFilter(GAPPED, alpha=2.0, particles=4000)
    for learner in (slow, usual):
        learner.observe_task(0, 1)
        learner.observe_pair(4, 0, True)
        learner.observe_pair(1, 3, False)
    columns = ["entropy", "kl_update", "surprise", "boundary_after", "log_evidence"]
    ours, theirs = slow.table()[columns], usual.table()[columns]
    # The particles' log ratios have a deviation of up to about 2 nats each.
    np.testing.assert_allclose(ours, theirs, atol=8 / 4000**0.5)
    assert slow.log_evidence == pytest.approx(infer(slow.world, alpha=2.0, draws=1).log_evidence)


@pytest.mark.slow
@pytest.mark.parametrize("method", ["exact", "mcmc"])
def test_probe_runs_infer_for_a_model_with_sites_of_its_own(method):
    with pytest.warns(UserWarning, match="idle_switch has sites of its own.*slow"):
        slow = probe(GAPPED, model=idle_switch, method=method, draws=16_000)
    slow, exact = (t.set_index("source").sort_index() for t in (slow, probe(GAPPED, alpha=2.0)))
    gaps = (slow["information_gain"] - exact["information_gain"]).abs()
    assert (gaps < 4 * slow["standard_error"]).all() and slow["standard_error"].max() < 0.05
    np.testing.assert_allclose(slow["edge_probability"], exact["edge_probability"], atol=0.02)


@pytest.mark.slow
def test_a_third_level_reaches_the_planner():
    with pytest.warns(UserWarning, match="more than two levels"):
        moves = predict(RING, TRIALS, levels=3, epsilon=1.0, phases="b")
    deep, usual = (
        infer(RING.replace(tasks=TASKS[:3]), levels=levels).first_step_probabilities(0, 3)[1]
        for levels in (3, 2)
    )
    assert moves["probability"][0] == pytest.approx(deep) and not np.isclose(deep, usual, 0.01)


def test_a_prior_that_changes_only_after_some_trials_is_noticed():
    def late(world):
        return models.tomov.model(world, alpha=1.0 + 9 * (world.task_table[:, 2].sum() > 2))

    with pytest.warns(UserWarning, match="late changes as the data arrive"):
        moves = predict(RING, TRIALS, model=late, epsilon=1.0, phases="b")
    expected = predict(RING, TRIALS, alpha=10.0, epsilon=1.0, phases="b")
    np.testing.assert_allclose(moves["probability"], expected["probability"], atol=1e-5)


def test_a_choice_models_alpha_reaches_a_theory_that_is_inferred_anew():
    def lead(**options):
        given = {"model": "mixture", "weight": 1.0, "epsilon": 1.0, "phases": "b"}
        return predict(RING, TRIALS, **given, **options)["probability"][0]

    limit, exact = 4 * 0.5 / 4_000**0.5, lead(alpha=100.0)
    assert abs(lead(alpha=100.0, method="mcmc") - exact) < limit < abs(lead(alpha=1.0) - exact) / 2
