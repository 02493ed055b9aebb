"""`given`, `modes` and the losses."""

import json
import pickle
from itertools import combinations

import networkx as nx
import numpy as np
import numpyro
import pytest
from scipy.stats import entropy
from synthetic import communities, full_posterior, noisy_draws, posterior_of

import hierarchy_ppl as hp
from hierarchy_ppl.cli.main import main
from hierarchy_ppl.models import tomov
from hierarchy_ppl.posterior import estimate
from hierarchy_ppl.posterior.conditioning import effective_draws
from hierarchy_ppl.posterior.hierarchies import labels_of
from hierarchy_ppl.posterior.likeness import distances, state_overlaps
from hierarchy_ppl.posterior.partitions import Partitions, in_order, members_of
from hierarchy_ppl.worlds import builtin, hanoi

RING = hp.World(nx.cycle_graph(7), tasks=[(0, 2, 2)], rewards=[(4, 30.0)])
PINS = {"together": [(2, 3)], "apart": [(0, 6)]}


@pytest.fixture(scope="module")
def exact():
    return hp.infer(RING, method="exact")


@pytest.fixture(scope="module")
def constrained():
    """Enumeration with the pins written into the model."""

    def model(world):
        cluster = tomov.model(world)
        broken = (cluster[2] != cluster[3]) | (cluster[0] == cluster[6])
        numpyro.factor("pins", -1000.0 * broken)

    return hp.infer(RING, model=model, method="exact")


def test_given_an_exact_posterior_equals_enumeration_under_the_constraint(exact, constrained):
    given = exact.given(**PINS)
    assert np.abs(exact.coclustering() - constrained.coclustering()).max(axis=None) > 0.3
    assert np.allclose(given.coclustering(), constrained.coclustering(), atol=1e-6)
    steps = constrained.first_step_probabilities(0, 4)
    assert given.first_step_probabilities(0, 4) == pytest.approx(steps, abs=1e-6)
    odds = np.exp(constrained.log_evidence - exact.log_evidence)
    assert given.condition.probability == pytest.approx(odds, rel=1e-5)
    for site, mean in constrained.means().items():
        draws = given.samples[site]
        assert abs(given.means()[site] - mean) < 4 * draws.std() / np.sqrt(draws.size)
    assert given.log_evidence is None and given.left_out >= exact.left_out
    in_turn = exact.given(apart=PINS["apart"]).given(PINS["together"])
    assert np.allclose(in_turn.coclustering(), given.coclustering())
    assert in_turn.condition.probability == pytest.approx(given.condition.probability)
    assert (in_turn.condition.kept == given.condition.kept).all()


def test_given_draws_match_enumeration_within_their_error(constrained):
    given = hp.infer(RING, method="mcmc", warmup=200, draws=4000).given(**PINS)
    truth = constrained.coclustering().to_numpy()
    error = np.sqrt(truth * (1 - truth) / given.diagnostics.min_ess)
    assert (np.abs(given.coclustering().to_numpy() - truth) <= 4 * error + 1e-6).all()
    assert f"{int(given.diagnostics.min_ess):,} effective draws" in given.diagnostics.verdict


def test_effective_draws_give_the_error_of_a_conditional_mean():
    rng, means, sizes = np.random.default_rng(0), [], []
    for _ in range(150):
        values = np.repeat(rng.normal(size=(2, 60)), 10, axis=1)
        kept = np.repeat(rng.random((2, 120)) < 0.3, 5, axis=1)
        means.append(values[kept].mean())
        sizes.append(effective_draws(values[kept], kept))
    # A variance from 150 repeats has a relative error of 12%. Counting draws would give about 6.
    assert np.var(means) * np.mean(sizes) == pytest.approx(1, abs=0.4)


def test_a_rare_condition_stays_exact_and_says_what_it_dropped(exact, tmp_path):
    rare = exact.given(apart=[(0, 1), (1, 2), (2, 3), (3, 4), (4, 5), (5, 6)])
    assert rare.condition.kept is None and list(rare.samples) == ["cluster"]
    assert "left out" in rare.diagnostics.verdict and rare.means() == {}
    assert rare.boundary_probabilities()[0, 1] == pytest.approx(1)
    assert len(rare.sample(3).clusters) >= 6
    rare.save(tmp_path)
    assert str(hp.load(tmp_path).given([(0, 6)])) == str(rare.given([(0, 6)]))


@pytest.mark.parametrize("is_exact", [True, False])
def test_a_conditioned_posterior_is_saved_and_planned_on_as_such(exact, is_exact, tmp_path, capsys):
    whole = exact if is_exact else full_posterior(RING, np.arange(7) // 3, noise=0.5)
    given = whole.given(**PINS)
    given.save(tmp_path)
    for copy in (hp.load(tmp_path), pickle.loads(pickle.dumps(given))):
        assert str(copy) == str(given) and copy.log_evidence is None
        assert copy.condition.pins == given.condition.pins
        assert (copy.condition.kept == given.condition.kept).all()
    assert "Given:         2 with 3 and 0 apart from 6" in str(given)
    assert main(["plan", str(tmp_path), "0", "4", "--loss", "map"]) == 0
    assert "0 apart from 6" in capsys.readouterr().out


def test_conditioning_neither_mends_a_failed_run_nor_hides_how_little_is_left():
    world = hp.World(nx.path_graph("abc"))
    stuck = posterior_of(world, np.repeat([[[0, 0, 1]], [[0, 1, 1]]], 500, axis=1))
    given = stuck.given([("b", "c")])
    assert not given.diagnostics.converged and "1 of 2 chains" in given.diagnostics.verdict
    assert given.modes()[0].chains == {1: 1.0}
    is_split = np.random.default_rng(0).random((4, 1000, 1)) < 0.03
    mixed = posterior_of(world, is_split * np.array([0, 0, 1]))
    few = mixed.given(apart=[("b", "c")]).diagnostics
    assert mixed.diagnostics.converged and not few.converged and few.min_ess <= is_split.sum()


@pytest.mark.slow
def test_a_rerun_keeps_to_pins_that_no_draw_had(exact, tmp_path):
    rare = {"together": [(0, 3)], "apart": [(0, 1), (4, 2), (1, 2)]}
    truth = exact.given(**rare).num_clusters()
    posterior_of(RING, np.zeros((1, 5, 7), int)).given([(0, 3)]).save(tmp_path)
    stored = hp.load(tmp_path)
    with pytest.raises(hp.InputError, match="Use `rerun`"):
        stored.given(apart=rare["apart"])
    summed = stored.rerun(apart=rare["apart"], method="exact")
    assert summed.num_clusters().to_dict() == pytest.approx(truth.to_dict())
    drawn = stored.rerun(apart=[(0, 1)], method="mcmc", warmup=200, draws=2000)
    truth = exact.given([(0, 3)], [(0, 1)]).num_clusters()
    error = np.sqrt(truth * (1 - truth) / drawn.diagnostics.min_ess)
    assert (drawn.num_clusters().sub(truth, fill_value=0).abs() <= 4 * error).all()
    drawn.save(tmp_path)
    assert drawn.model == "tomov" and drawn.log_evidence is None
    assert "Given:         0 with 3 and 0 apart from 1\n" in str(hp.load(tmp_path))
    with pytest.raises(hp.InputError, match="found no hierarchy"):
        stored.rerun(apart=[(0, 1), (0, 6)], method="exact")


@pytest.mark.slow
def test_a_rerun_keeps_the_parameters_the_levels_and_the_pins_above():
    first = hp.infer(RING, method="exact", levels=3, draws=100, alpha=3.0)
    again = first.rerun(method="exact", draws=100)
    assert again.log_evidence == first.log_evidence and (again.upper == first.upper).all()
    pinned = first.given([(0, 1)], level=1).rerun(apart=[(0, 1)], method="exact", draws=100)
    assert pinned.coclustering()[0][1] == 0 and (pinned.upper[..., 0] == pinned.upper[..., 1]).all()
    assert pinned.parameters == {"alpha": 3.0}


def test_a_pin_at_an_upper_level():
    upper = np.array([[[[0, 0, 0, 1]], [[0, 0, 1, 1]]] * 5])
    deep = posterior_of(hp.World(nx.path_graph(4)), np.tile([0, 0, 1, 2], (1, 10, 1)), upper=upper)
    given = deep.given([(1, 2)], apart=[(2, 3)], level=1).given(apart=[(1, 2)])
    assert given.upper.tolist() == [[[[0, 0, 0, 1]]] * 5]


@pytest.mark.parametrize(
    ("pins", "message"),
    [
        ({}, "needs pairs"),
        ({"together": (0, 1)}, "list of pairs"),
        ({"together": [(0, 9)]}, "not in the graph"),
        ({"together": [(0, 1), (1, 2)], "apart": [(2, 0)]}, "both together and apart"),
        ({"together": [(0, 3)], "apart": [(0, 1), (0, 6), (2, 3), (3, 4)]}, "too small"),
        ({"together": [(0, 1)], "level": 1}, "level"),
    ],
)
def test_pins_that_cannot_be_used_are_refused(exact, pins, message):
    with pytest.raises(hp.InputError, match=message):
        exact.given(**pins)


def test_distances_and_overlaps_equal_their_definitions():
    rows = np.array([in_order(row) for row in np.random.default_rng(0).integers(4, size=(9, 8))])
    partitions = Partitions.of_draws(rows[None])
    pairs = [{(a, b) for a, b in combinations(range(8), 2) if r[a] == r[b]} for r in rows]
    expected = [[len(a ^ b) / len(a | b) for b in pairs] for a in pairs]
    assert distances(partitions, rows) == pytest.approx(np.array(expected))
    same = rows[:, :, None] == rows[:, None]
    expected = ((same & same[0]).sum(2) / (same | same[0]).sum(2)).mean(0)
    assert state_overlaps(partitions, rows[0]) == pytest.approx(expected)


def test_modes_separate_the_towers_triangles_from_its_blocks():
    world = hanoi(3)
    modes = hp.infer(world, seed=0).modes()
    for mode, depth in zip(modes, (0, 1), strict=True):
        nesting = [blocks[depth] for _, blocks in world.graph.nodes(data="nesting")]
        assert set(mode.typical.clusters) == set(hp.Hierarchy(world, nesting).clusters)
    assert sum(mode.mass for mode in modes) == pytest.approx(1) and modes[0].mass > 0.9


def test_a_failed_verdict_shows_which_chain_found_which_mode():
    world = builtin("schapiro")
    three = communities(world)
    chains = [noisy_draws(world, row, (n, 100)) for row, n in [(three, 3), (three == 0, 1)]]
    split = posterior_of(world, np.concatenate(chains))
    first, second = split.modes()
    assert (first.mass, second.mass) == pytest.approx((0.75, 0.25), abs=0.02)
    assert list(first.chains)[:3] == [0, 1, 2] and second.chains[3] > 0.95
    assert (labels_of(first.typical) == in_order(three)).all()
    assert f"Mode 2: {second}" in str(split) and str(second) in split._repr_html_()
    assert len(posterior_of(world, chains[0]).modes()) == 1


def variation(first, second):
    def h(*rows):
        return entropy(np.unique(rows, axis=1, return_counts=True)[1])

    return 2 * h(first, second) - h(first) - h(second)


def test_the_vi_estimate_and_the_gains_of_its_moves_follow_the_definition():
    world = hp.World(nx.complete_graph(6))
    rows = np.array([in_order(row) for row in np.random.default_rng(1).integers(3, size=(7, 6))])

    def loss(labels):
        return 6 * np.mean([variation(labels, row) for row in rows])

    best = labels_of(posterior_of(world, rows[None]).point_estimate("vi"))
    assert loss(best) <= min(map(loss, rows)) + 1e-9
    labels, (members, _, shares) = np.array([0, 0, 1, 1, 1, 2]), Partitions.of_draws(rows).clusters
    weighted, overlaps = (members.T * shares).tocsr(), members @ members_of(labels).T.tocsr()
    joins, staying, merges = estimate._information_gains(labels, weighted, overlaps, shares)
    for state, cluster, gain in zip(joins.row, joins.col, joins.data, strict=True):
        if cluster != labels[state]:
            moved = np.where(np.arange(6) == state, cluster, labels)
            assert gain - staying[state] == pytest.approx(loss(labels) - loss(moved))
    assert merges.nnz == 3
    for first, second, gain in zip(merges.row, merges.col, merges.data, strict=True):
        assert gain == pytest.approx(loss(labels) - loss(np.where(labels == first, second, labels)))


def test_where_no_draw_repeats_the_densest_is_the_most_probable():
    draws = [[[0, 0, 1], [0, 0, 1], [0, 1, 1]]]
    rough = posterior_of(hp.World(nx.path_graph(3)), draws, log_density=[[-5.0, -5.0, -1.0]])
    assert labels_of(rough.point_estimate("map")).tolist() == [0, 1, 1]
    with pytest.raises(hp.InputError, match="binder, map, vi"):
        rough.point_estimate("mode")


@pytest.mark.parametrize("seed", [0, 1])
def test_four_rooms_are_four_clusters(seed, capsys):
    arguments = ["infer", "four_rooms", "--warmup", "300", "--draws", "500", "--seed", str(seed)]
    assert main([*arguments, "--loss", "map", "--json"]) == 0
    result = json.loads(capsys.readouterr().out)
    assert len(set(result["partition"].values())) == 4
    assert len(set(result["modes"][0]["partition"].values())) == 4


def test_an_unlikely_number_of_clusters_is_pointed_out():
    draws = [[[0, 0, 0, 1, 1]] * 9 + [[0, 0, 1, 1, 1]] * 9 + [[0, 0, 1, 2, 2]] * 2]
    text = str(posterior_of(hp.World(nx.path_graph(5)), draws))
    assert "It has 3 clusters (probability 10.0%), but the likeliest number is 2 (90.0%)" in text
    assert "This very partition is 10.0% of the draws" in text and "under 60% for 2." in text
    assert "likeliest" not in str(posterior_of(hp.World(nx.path_graph(5)), [draws[0][:9]]))
