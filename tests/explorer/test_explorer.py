"""The explorer in a real browser, against Python's answers."""

import ast
import shlex
from collections import Counter

import networkx as nx
import numpy as np
import pytest
from synthetic import AWKWARD_NAMES, communities, noisy_draws, posterior_of

import hierarchy_ppl as hp
from hierarchy_ppl import planning
from hierarchy_ppl.explorer import rows as page_rows
from hierarchy_ppl.explorer.page import Explorer
from hierarchy_ppl.limits import SizeLimit
from hierarchy_ppl.plots.colours import cluster_colours
from hierarchy_ppl.posterior.exact import ExactResult
from hierarchy_ppl.posterior.hierarchies import labels_of
from hierarchy_ppl.posterior.partitions import Partitions, in_order
from hierarchy_ppl.readers import find_state
from hierarchy_ppl.words import percent, shortened
from hierarchy_ppl.worlds import builtin, planted_rooms

SHOWN = 0.00051  # a percentage has one decimal


@pytest.fixture(scope="module")
def split():
    world = builtin("schapiro")
    three = communities(world)
    chains = [noisy_draws(world, row, (n, 100), 0.2) for row, n in [(three, 2), (three == 0, 1)]]
    return posterior_of(world, np.concatenate(chains))


def assert_shows(page, posterior, state):
    page.look_at(state)
    together = posterior.coclustering()[state]
    assert page.value("[...explorer.map.scene.fillOf]") == pytest.approx(20 * together, abs=0.501)
    mates = page.bars("#mates")
    by_name = dict(zip(posterior.world.names, together, strict=True))
    assert mates and mates == pytest.approx({name: by_name[name] for name in mates}, abs=SHOWN)
    bars = page.bars("#counts")
    assert sum(bars.values()) == pytest.approx(1, abs=len(bars) * SHOWN)
    counts = {int(text.split()[0]): share for text, share in bars.items() if text[0].isdigit()}
    assert counts and counts == pytest.approx(
        dict(posterior.num_clusters()[list(counts)]), abs=SHOWN
    )
    boundaries = posterior.boundary_probabilities().to_numpy()
    shades = page.value("[...explorer.map.scene.strokeOf]")
    assert shades == pytest.approx(20 * boundaries, abs=0.501)


def assert_simulates(page, counts, expected):
    plans = page.value("explorer.plans.count")
    found = dict(page.value(f"[...explorer.plans.{counts}]"))
    for key in {*found, *expected}:
        truth = min(expected.get(key, 0.0), 1.0)
        error = np.sqrt(truth * (1 - truth) / plans)
        assert abs(found.get(key, 0) / plans - truth) <= 4 * error + 2 / plans, key


def test_hovering_and_pinning_give_pythons_numbers(explore, split):
    page = explore(split)
    page.click("#boundaries")
    assert_shows(page, split, 5)
    page.use("together", 5, 6)
    page.use("apart", 10, 11)
    given = split.given([(5, 6)], [(10, 11)])
    assert_shows(page, given, 5)
    assert f"{given.condition.kept.sum()} of 300 draws agree" in page.text("#verdict")
    labels = page.value("[...explorer.labels]")
    assert labels[4] == labels[5] and labels[9] != labels[10]
    page.click("#pins button")
    assert_shows(page, split.given(apart=[(10, 11)]), 6)


def test_stepping_through_modes_and_draws_keeps_pythons_colours(explore, split):
    page, modes = explore(split), split.modes()
    first, rows = labels_of(modes[0].typical), split.partitions()[0]
    assert page.texts("#modes b") == [
        f"Mode {n}: {percent(m.mass)}" for n, m in enumerate(modes, 1)
    ]
    steps = [(f"#modes > :nth-child({n})", labels_of(m.typical)) for n, m in enumerate(modes, 1)]
    for selector, labels in [*steps, ("#previous", rows[-1]), *(("#next", r) for r in rows[:3])]:
        page.click(selector)
        assert page.value("[...explorer.labels]") == labels.tolist()
        colours = cluster_colours(labels, split.world.pairs, first)[labels]
        assert page.value("[...explorer.map.scene.fillOf]") == colours.tolist()


@pytest.mark.filterwarnings("ignore::hierarchy_ppl.InputWarning")
def test_plans_keep_to_one_way_edges(explore):
    world = hp.World(nx.cycle_graph(6, nx.DiGraph))
    page = explore(posterior_of(world, np.array([[[0] * 6, range(6), [0, 0, 1, 1, 2, 2]]])))
    page.use("plan", 1, 0)
    assert_simulates(page, "routes", {"1,2,3,4,5,0": 1.0})
    fallbacks = page.value("explorer.plans.fallbacks / explorer.plans.count")
    assert fallbacks == pytest.approx(1 / 3, abs=0.01)  # no route inside {0, 1} leads from 1 to 0


def test_plans_on_an_exact_posterior_are_the_planners(explore):
    """The grid has ties and many bridges. A cluster in pieces makes some plans fall back."""
    world = hp.World(nx.convert_node_labels_to_integers(nx.grid_2d_graph(3, 4)))
    rows = np.array([[0] * 12, [0, 0, 1, 1] * 3, [0, 1, 2, 0] * 3, [0] * 4 + [1, 1, 2, 2] * 2])
    weights = np.array([0.4, 0.3, 0.2, 0.1])
    posterior = posterior_of(world, rows[None], exact=ExactResult(rows, weights, 0.0, 0.0, {}))
    page = explore(posterior)
    page.use("plan", 0, 11)
    assert_simulates(page, "firstMoves", posterior.first_step_probabilities(0, 11))
    routes = {
        ",".join(map(str, path)): weights
        @ [planning.route_probability(hp.Hierarchy(world, row), path) for row in rows]
        for path in nx.all_simple_paths(world.graph, 0, 11)
    }
    assert_simulates(page, "routes", routes)
    assert page.value("explorer.plans.fallbacks / explorer.plans.count") == pytest.approx(
        0.2, abs=0.01
    )
    assert len(page.bars("#routes")) > 1 and "fell back" in page.text("#plan-note")
    page.use("apart", 0, 4)
    subgoals, last = Counter(), hp.Hierarchy(world, rows[3])
    for seed in range(2000):
        subgoals.update(set(planning.plan(last, 0, 11, seed=seed).subgoals) - {0, 11})
    shown = {int(name): share for name, share in page.bars("#subgoals").items()}
    assert shown and shown == pytest.approx({s: subgoals[s] / 2000 for s in shown}, abs=0.06)


def test_levels_are_shown_pinned_and_planned_through(explore):
    world, pairs = hp.World(nx.cycle_graph(12)), np.arange(12) // 2
    upper = [[0, 0, 0, 0, 0, 1], [0, 1, 2, 3, 3, 0], [0] * 6]
    deep = posterior_of(
        world, np.tile(pairs, (1, 3, 1)), upper=np.array(upper)[None, :, None, pairs]
    )
    page = explore(deep)
    page.use("plan", 0, 8)
    steps = deep.first_step_probabilities(0, 8)
    assert 0 < steps[1] < 1
    assert_simulates(page, "firstMoves", steps)
    page.choose("#level", 1)
    assert list(page.bars("#counts")) == ["1 cluster", "2 clusters", "4 clusters"]
    page.use("together", 1, 2)
    assert_simulates(
        page, "firstMoves", deep.given([(1, 2)], level=1).first_step_probabilities(0, 8)
    )


def test_hostile_names_stay_text_in_a_file_and_in_a_notebook(explore, chromium, tmp_path):
    names = [
        "</script><script>window.owned=1</script>",
        "<img src=x onerror=owned=1>",
        "<!--<script>",
    ]
    names += ["{{ 7*7 }}", "__proto__", "&quot;></iframe><b>", "a\u2028b", *AWKWARD_NAMES]
    graph = nx.cycle_graph(names)
    graph.name = "</title><img src=x>"
    draws = [[np.arange(14) // 7, np.arange(14) // 5, np.zeros(14, int)]]
    posterior = posterior_of(hp.World(graph), draws, model="<i>").given([names[:2]])
    page = explore(posterior)
    assert page.value("explorer.map.world.names") == [shortened(name, 120) for name in names]
    page.use("together", *names[1:3])
    page.use("plan", names[0], names[5])
    page.type("</SCR\n")
    assert page.texts("#mates > b") == names[:1] and names[5] in page.bars("#mates")
    assert page.texts("#pins span") == [f"{names[1]} with {names[2]}"]
    assert page.texts("#journey") == [f"{names[0]} → {names[5]}"]
    assert chromium.title == f"Explore {graph.name}" and page.value("window.owned") is None
    assert not page.texts("img, i, iframe") and len(page.texts("script")) == 2

    cell = tmp_path / "notebook.html"
    cell.write_text(f'<meta charset="utf-8">{posterior.explore()._repr_html_()}', "utf-8")
    chromium.get(cell.as_uri())
    assert page.value("document.body.children.length") == 1
    chromium.switch_to.frame(0)
    page.wait_for("typeof explorer === 'object' && explorer?.map.width")
    assert page.texts("#shown")[0].startswith("Typical of mode 1")


def test_a_large_world_can_be_searched_zoomed_and_panned(explore):
    world = planted_rooms(10_000)
    page = explore(posterior_of(world, noisy_draws(world, communities(world), (2, 3), 0.01)))
    state, whole = world.nodes[4321], page.value("explorer.map.scale")
    assert "Colours repeat" in page.text("#key")
    page.type(f"{world.names[4321]}\n")
    assert page.texts("#mates > b") == [world.names[4321]]
    (x, y), near = page.place(state), page.value("explorer.map.scale")
    page.drag([x, y], [x + 60, y - 40])
    assert page.place(state) == pytest.approx([x + 60, y - 40], abs=1)
    page.mouse("mouseWheel", [x + 60, y - 40], deltaX=0, deltaY=-200)
    page.wait_for(f"explorer.map.scale > {1.2 * near}")
    assert near > 2 * whole and page.place(state) == pytest.approx([x + 60, y - 40], abs=2)
    assert page.value("explorer.picked") is None  # a drag is no click
    page.click("#fit")
    assert page.value("explorer.map.scale") == whole


def test_worlds_of_one_state_and_in_pieces(explore):
    assert explore(posterior_of(hp.World(nx.empty_graph(1)), [[[0]]])).bars("#counts") == {
        "1 cluster": 1
    }
    page = explore(posterior_of(hp.World(nx.Graph(["ab", "cd"])), [[[0, 0, 1, 1]]]))
    page.use("plan", "a", "d")
    assert "no route" in page.text("#plan-note")


def test_too_many_partitions_are_thinned_and_the_page_says_so(explore, monkeypatch):
    monkeypatch.setattr(page_rows, "_MOST_ROWS", 16)
    world = hp.World(nx.complete_graph(8))
    draws = np.apply_along_axis(in_order, 2, np.random.default_rng(0).integers(3, size=(2, 50, 8)))
    rows = page_rows.rows_of(posterior_of(world, draws), 1)
    assert rows.visits.sum(axis=0).tolist() == [8, 8] and "16 of the 100 draws" in rows.shortfall
    labels = Partitions.of_draws(draws).labels
    weights = 0.7 ** np.arange(len(labels)) * 0.3
    exact = posterior_of(world, draws, exact=ExactResult(labels, weights, 0.0, 0.0, {}))
    rows = page_rows.rows_of(exact, 1)
    assert rows.weights[:8] == pytest.approx(weights[:8]) and sum(rows.weights) == pytest.approx(1)
    page = explore(exact)
    assert "8 draws stand for the other 5.8%" in page.text("#verdict")
    assert page.text("#basis") == "From 8 partitions with exact probabilities, and 8 draws"
    page.use("together", 0, 1, 1, 2, 2, 3, 3, 4)  # no listed partition has these, but others may
    assert page.text("#verdict").startswith("Too few partitions") and page.is_in_view("#command")
    monkeypatch.setattr("hierarchy_ppl.limits.EXPLORER", SizeLimit("The explorer", 7))
    with pytest.raises(hp.InputError, match="limited to 7 states"):
        exact.explore()


def test_hundreds_of_participants_share_a_budget_of_draws():
    world = hp.World(nx.complete_graph(12))
    draws = np.random.default_rng(0).integers(3, size=(2, 500, 12))
    posterior = posterior_of(world, np.apply_along_axis(in_order, 2, draws))
    assert page_rows.rows_of(posterior, 20).visits.sum() == 1000
    rows = page_rows.rows_of(posterior, 400)
    assert rows.visits.sum() == 500 and "500 of the 1,000 draws" in rows.shortfall
    for people, message in [({}, "at least one"), ({"Ann": world}, "'Ann' has a World")]:
        with pytest.raises(hp.InputError, match=message):
            Explorer(people)


def test_a_command_gives_awkward_names_back_whole(explore, tmp_path):
    names = ["-x", "it's $5", 'a "b"', "c" * 200]
    posterior = posterior_of(hp.World(nx.path_graph(names)), [[[0, 0, 1, 1]]], model="my own.py")
    page = explore(posterior)
    page.use("apart", *names)
    call = page.text("#command").removeprefix("posterior.rerun(apart=").removesuffix(").explore()")
    assert ast.literal_eval(call) == [tuple(names[:2]), tuple(names[2:])]
    posterior.explore().save(tmp_path, beside=["posterior.nc"])
    page = explore(posterior, tmp_path / "explore.html")
    page.use("apart", *names)
    words = shlex.split(page.text("#command"))
    assert [find_state(posterior.world, word) for word in words[4:6] + words[7:9]] == names
    assert not words[4].startswith("-") and words[9:11] == ["--model", "my own.py"]
