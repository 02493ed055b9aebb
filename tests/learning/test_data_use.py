"""A model may read the tasks, rewards or graph anywhere, and every learner must follow it."""

import sys
from types import SimpleNamespace

import jax.numpy as jnp
import networkx as nx
import numpy as np
import pandas as pd
import pytest
from numpyro import handlers, sample

import hierarchy_ppl as hp
from hierarchy_ppl import distributions as hd
from hierarchy_ppl.fitting import fit, predict, regressors, simulate
from hierarchy_ppl.inference import ParticleFilter, probe
from hierarchy_ppl.inference.online.revisions import ModelReader
from hierarchy_ppl.inference.repeated import Inference
from hierarchy_ppl.learning.discovery import Discovery
from hierarchy_ppl.learning.trial import Trial
from hierarchy_ppl.models import tomov
from hierarchy_ppl.rivals import Theory, load_theory
from hierarchy_ppl.studies import Schedule, Stage

pytestmark = pytest.mark.filterwarnings("ignore:.*changes as the data arrive")

RING = hp.World(nx.cycle_graph(6), reward_span=(0, 30))
TASKS, REWARDS = [(1, 2), (1, 2), (3, 2), (0, 3)], [(2, 10.0), (2, 12.0), (2, 8.0)]
TRIALS = pd.DataFrame(TASKS, columns=["start", "goal"]).assign(
    reward=[10.0, 12.0, 8.0, None], phase=[*"aaab"], path=[*TASKS[:3], (0, 5, 4, 3)], participant=1
)
SEEN = RING.replace(tasks=TASKS[:3], rewards=REWARDS)


def keeping_apart(marks_of):
    def model(world):
        cluster = tomov.model(world)
        term = hd.ClusterFactor(
            world, cluster, lambda size, s, _: -s[0] * (size - 1), states=marks_of(world)
        )
        sample("own", term, obs=True)
        return cluster

    return model


def arrivals(world):
    return jnp.zeros(6).at[world.task_table[:, 1].astype(int)].add(world.task_table[:, 2])


# Each is 0 unless a trial ends at state 2.
READERS = {
    "rewards": lambda world: 2.0 * (world.reward_summary[:, 0] > 5) * (np.arange(6) == 2),
    "tasks": lambda world: arrivals(world) * (np.arange(6) == 2),
    "in Python": lambda world: np.eye(6)[2] * sum(n for _, goal, n in world.tasks if goal == 2),
}


def use_of(model, world=RING):
    return tuple(map(set, ModelReader(Inference(model, {}), world).use))


def test_tracing_shows_what_a_model_does_with_the_data():
    both = {"task", "reward"}
    assert use_of("tomov") == use_of(keeping_apart(lambda _: np.ones(6))) == (both, set())
    assert use_of(keeping_apart(lambda w: np.bincount(np.ravel(w.pairs)))) == (both, set())
    assert use_of("block_model") == (set(), set())
    assert use_of(keeping_apart(READERS["rewards"])) == (both, {"reward"})
    assert use_of(keeping_apart(READERS["tasks"])) == (both, {"task"})
    assert use_of(keeping_apart(READERS["in Python"]))[1] >= both
    assert use_of(lambda w: tomov.model(w, reward_sd=1.0 + w.reward_counts))[1] == {"reward"}
    held = handlers.condition(tomov.model, {"tasks": np.array([[0, 1, 5]])})
    assert use_of(held) == ({"reward"}, set())


@pytest.mark.parametrize("name", READERS)
def test_predict_and_the_filter_give_what_infer_gives_on_the_real_history(name):
    model = keeping_apart(READERS[name])
    exact = hp.infer(SEEN, model=model, method="exact", draws=1)
    expected = exact.first_step_probabilities(0, 3)[1]
    assert abs(expected - hp.infer(SEEN, draws=1).first_step_probabilities(0, 3)[1]) > 0.1
    moves = predict(RING, TRIALS, model=model, epsilon=1.0, phases="b").set_index("option")
    assert moves["probability"][1] == pytest.approx(expected, abs=1e-6)

    learner = ParticleFilter(RING.replace(tasks=TASKS[:2], rewards=REWARDS[:2]), model=model)
    learner.observe_task(*TASKS[2])
    learner.observe_reward(*REWARDS[2])
    assert learner.log_evidence == pytest.approx(exact.log_evidence)


@pytest.mark.slow
def test_fit_regressors_and_simulate_give_it_too():
    model = keeping_apart(READERS["tasks"])
    exact = hp.infer(SEEN, model=model, method="exact", draws=1)
    table = regressors(TRIALS, RING, model=model)
    assert table["boundary"][3] == pytest.approx(1 - exact.coclustering().loc[0, 3])

    held = {"pooling": "pooled", "epsilon": 1.0, "phases": "b", "checks": False}
    people = pd.concat([TRIALS, TRIALS.assign(participant=2)])
    elpd = fit(people, RING, models={"mine": model}, **held).comparison()["elpd"]["mine"]
    assert elpd == pytest.approx(2 * np.log(exact.first_step_probabilities(0, 3)[5]), abs=1e-4)

    schedule, count = Schedule(Stage([(1, 2, 3)]), Stage([(0, 3)], phase="test")), 300
    paths = simulate(RING, schedule, count, model=model, epsilon=1.0).query("phase == 'test'")
    trained = hp.infer(RING.replace(tasks=[(1, 2, 3)]), model=model, draws=1)
    share = np.mean([path[1] == 1 for path in paths["path"]])
    expected = trained.first_step_probabilities(0, 3)[1]
    assert share == pytest.approx(expected, abs=4 * 0.5 / count**0.5)


@pytest.mark.slow
def test_a_term_that_reads_the_graph_is_checked_on_the_pairs_that_are_seen():
    world = hp.World(nx.path_graph(6), hidden=[(0, 2), (0, 3), (1, 4)])
    model = keeping_apart(lambda world: 2.0 * np.eye(6)[4] * world.graph.has_edge(1, 4))
    unpenalised = lambda world: handlers.block(lambda: model(world), hide=["connected"])()  # noqa: E731
    learner = ParticleFilter(world, model=unpenalised, particles=10)
    learner.observe_pair(1, 4, True)
    exact = hp.infer(learner.world, model=unpenalised, method="exact", draws=1)
    assert learner.log_evidence == pytest.approx(exact.log_evidence)
    assert probe(world, model=unpenalised, method="exact").attrs["method"] == "infer"


def test_a_learners_span_is_fixed_when_it_is_made():
    plain = hp.World(nx.cycle_graph(6))
    for given, span in [({}, [0, 30]), ({"reward_span": (-5, 500)}, [-5, 500])]:
        learner = ParticleFilter(plain, particles=10, **given)
        learner.observe_reward(2, 60.0)
        theory = load_theory("tomov", plain, **given)
        theory.learn([Trial(1, 2, reward=60.0)])
        assert learner.world.reward_span.tolist() == theory.seen.reward_span.tolist() == span


def test_the_digest_follows_what_a_model_computes(tmp_path, monkeypatch):
    settings, marks = SimpleNamespace(late=0.0), tmp_path / "marks.txt"
    monkeypatch.setitem(sys.modules, "settings_of_a_model", settings)

    def marks_of(world):
        import settings_of_a_model

        return np.loadtxt(marks) + settings_of_a_model.late * (arrivals(world) > 50)

    model, digests = keeping_apart(marks_of), []
    for text, late in [("1 0 0 0 0 0", 0.0), ("1 0 0 0 0 1e-12", 0.0), ("1 0 0 0 0 0", 1.0)] * 2:
        marks.write_text(text)
        settings.late = late
        digests.append(Discovery(RING, model=model).digest())
    assert len(set(digests)) == 3 and digests[:3] == digests[3:]

    class Own(Theory):
        pass

    assert Discovery(RING, model=keeping_apart(READERS["in Python"])).digest() is None
    assert Own(RING).digest() is None and load_theory("q_learning", RING).digest() == ""
