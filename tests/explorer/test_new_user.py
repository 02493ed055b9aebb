"""What a new user tries, with a mouse in a wide window and with fingers in a narrow one."""

import re
import shlex
from itertools import combinations

import networkx as nx
import numpy as np
import pytest
from synthetic import communities, noisy_draws, posterior_of

import hierarchy_ppl as hp
from hierarchy_ppl.cli.main import main
from hierarchy_ppl.explorer.page import Explorer
from hierarchy_ppl.posterior.exact import ExactResult
from hierarchy_ppl.posterior.partitions import in_order
from hierarchy_ppl.words import percent
from hierarchy_ppl.worlds import builtin

pytestmark = pytest.mark.parametrize("is_narrow", [False, True], ids=["wide", "narrow"])

KINGS_CROSS = "King's Cross St. Pancras"
NAMES_DRAWN = """(() => {
    const { map } = explorer, pen = map.canvas.getContext("2d"), drawn = [];
    pen.fillText = (text, x, y) => drawn.push([text, x, y - 10, pen.measureText(text).width]);
    map.draw();
    delete pen.fillText;
    return drawn;
})()"""
DOTS = "explorer.map.world.names.map((_, state) => [explorer.map.x(state), explorer.map.y(state)])"


@pytest.fixture(scope="module")
def rooms(tmp_path_factory):
    """A real run, and its two pages."""
    folder = tmp_path_factory.mktemp("my results")
    assert main(["infer", "four_rooms", "--out", str(folder)]) == 0
    return hp.load(folder), folder / "explore.html"


@pytest.fixture(scope="module")
def triangles():
    world = builtin("solway4")
    return posterior_of(world, noisy_draws(world, np.arange(27) // 3, (2, 100), 0.02))


def in_districts(world):
    """A run that is too short to converge, whose draws disagree on the districts."""
    found = (nx.community.louvain_communities(world.graph, seed=seed) for seed in range(8))
    numbers = [{state: n for n, part in enumerate(parts) for state in part} for parts in found]
    rows = [in_order(np.array([number[state] for state in world.nodes])) for number in numbers]
    return posterior_of(world, np.concatenate([noisy_draws(world, row, (1, 5)) for row in rows]))


@pytest.fixture(scope="module")
def town():
    graph = nx.convert_node_labels_to_integers(nx.grid_2d_graph(8, 16))
    graph.remove_edges_from([(at, at + 16) for at in range(112) if at % 5])
    names = {at: f"Street {at}" for at in graph} | {0: "Brixton", 70: KINGS_CROSS, 127: "Epping"}
    return in_districts(hp.World(nx.relabel_nodes(graph, names)))


@pytest.fixture(scope="module")
def underground(reference_data):
    with pytest.warns(hp.InputWarning):
        return in_districts(hp.load_world(reference_data / "real" / "london_underground.csv"))


@pytest.fixture(params=["town", "underground"])
def city(request):
    return request.getfixturevalue(request.param)


def test_the_report_and_the_explorer_name_the_world_and_lead_to_each_other(explore, rooms):
    page = explore(*rooms)
    assert page.text("h1") == "Explore four_rooms" and page.is_in_view("#report")
    page.driver.find_element("link text", "Open the report").click()
    assert page.text("h1") == "Hierarchy of four_rooms"
    page.driver.find_element("link text", "Open the explorer").click()
    page.wait_for("typeof explorer === 'object' && explorer?.map.width")


def test_a_rare_pair_says_how_many_draws_are_left_and_gives_a_command(explore, rooms, is_narrow):
    page, (posterior, path) = explore(*rooms), rooms
    total, doorway = posterior.samples["cluster"][..., 0].size, [(3, 5), (3, 7)]
    assert page.text("#verdict").startswith("Converged")
    assert page.text("#basis") == f"From {total:,} draws"
    page.use("together", *doorway)
    left = round(total * posterior.coclustering(doorway).iloc[0, 1])
    assert page.text("#verdict").startswith(f"Too few draws: {left} of {total:,} draws")
    assert page.text("#basis") == f"From {left} of {total:,} draws"
    assert all(map(page.is_in_view, ["#verdict", "#basis", "#command"]))
    page.use("apart", (1, 1), (1, 2))  # now no draw is left
    page.use("plan", (5, 1), (11, 11))
    assert page.text("#shown") == "Nothing agrees with the pins" and not page.texts("#modes > *")
    program, *command = shlex.split(page.text("#command"))
    pins = ["--together", "(3, 5)", "(3, 7)", "--apart", "(1, 1)", "(1, 2)"]
    assert command == ["rerun", str(path.parent), *pins, "--out", str(path.parent / "pinned")]
    if not is_narrow:
        assert program == "hierarchy-ppl" and main([*command, "--draws", "50"]) == 0
        page = explore(posterior, path.parent / "pinned" / "explore.html")
        assert page.text("#basis") == "From 200 draws"
        assert "(3, 5) with (3, 7) and (1, 1) apart from (1, 2)" in page.text("#verdict")


def test_search_ignores_punctuation_and_reaches_every_match(explore, city):
    page = explore(city)
    page.type("kings cross\n")
    assert page.text("#mates > b") == KINGS_CROSS
    page.type("e")
    wanted = [name for name in city.world.names if "e" in name.lower()]
    while page.texts("#matches button.note"):
        page.click("#matches button.note")
    assert len(wanted) > 100 and sorted(listed := page.texts("#matches button")) == sorted(wanted)
    page.click("#matches button:last-child")
    assert page.text("#mates > b") == listed[-1]


def test_after_a_search_the_colours_follow_the_pointer(explore, triangles):
    page = explore(triangles)
    clusters = page.value("explorer.map.scene.fills")
    page.type("11\n")
    page.click("#fit")
    page.look_at(20)
    together = triangles.coclustering()[20]
    assert page.value("[...explorer.map.scene.fillOf]") == pytest.approx(20 * together, abs=0.501)
    x, y = page.place(1)
    if page.is_narrow:
        page.drag(*[(x + 120, y)] * 2)
    else:
        page.mouse("mouseMoved", (x + 120, y))
    page.wait_for("explorer.subject === null")
    assert page.value("explorer.map.scene.fills") == clusters


def test_nine_clusters_have_nine_colours_and_a_key(explore, triangles):
    page = explore(triangles)
    fills = "[...explorer.map.scene.fillOf].map((fill) => explorer.map.scene.fills[fill])"
    colours = page.value(fills)
    assert len(set(colours)) == 9 and page.is_in_view("#key")
    assert page.texts("#key button") == [f"{n}, {n + 1}, {n + 2}" for n in range(1, 28, 3)]
    swatches = page.value(
        "[...document.querySelectorAll('.swatch')].map((one) => one.style.background)"
    )
    assert swatches == [f"rgb{tuple(bytes.fromhex(colour[1:]))}" for colour in colours[::3]]
    page.click("#key button:nth-child(2)")
    assert np.flatnonzero(np.equal(page.value(fills), colours)).tolist() == [3, 4, 5]
    page.click("#previous")  # the least probable partition, which is far from the first
    count = page.value("countClusters(explorer.labels)")
    assert len(set(page.value(fills))) == len(page.texts("#key button")) == count


def test_the_upper_level_has_its_own_modes_and_draws_and_a_pin_shows_its_level(explore):
    """Most draws differ only below, so stepping through whole draws would show one picture."""
    world, pairs = hp.World(nx.cycle_graph(12)), np.arange(12) // 2
    split = [in_order(np.where(np.arange(12) == state, 6, pairs)) for state in range(10)]
    halves, thirds = np.arange(12) // 6, np.arange(12) // 4
    upper = np.array([halves] * 7 + [thirds] * 3)[None, :, None]
    page = explore(posterior_of(world, [split], upper=upper))
    page.choose("#level", 1)
    assert page.texts("#modes b") == ["Mode 1: 70.0%", "Mode 2: 30.0%"]
    for selector, labels, words in [
        ("#modes > :last-child", thirds, "mode 2: 3 clusters"),
        ("#next", halves, "1 of 2 (70.0%)"),
        ("#next", thirds, "2 of 2 (30.0%)"),
    ]:
        page.click(selector)
        assert page.value("[...explorer.labels]") == labels.tolist()
        assert words in page.text("#shown")
    page.use("together", 5, 6)
    page.choose("#level", 0)
    page.use("apart", 5, 6)
    assert page.texts("#pins span") == ["5 with 6 at level 1", "5 apart from 6 at level 0"]
    assert page.text("#basis") == "From 3 of 10 draws"
    assert page.text("#command") == "posterior.rerun(apart=[(5, 6)], draws=100).explore()"


def test_routes_differ_in_name_add_up_and_are_in_view(explore, city):
    page = explore(city)
    page.use("plan")
    for name in ("brixton", "epping"):
        page.type(f"{name}\n")
        page.click("#zoom-in")
        page.click("#pick-found")
    page.use("plan")
    routes = page.bars("#routes")
    assert len(routes) == 6 and re.fullmatch(r"[\d,]+ other routes", list(routes)[-1])
    assert sum(routes.values()) == pytest.approx(1) == sum(page.bars("#first-moves").values())
    assert page.is_in_view("#routes") and "simulated on 40 draws" in page.text("#plan-note")
    paths = page.value("commonRoutes(explorer.plans).map(([path]) => path)")
    dots, size = np.array(page.value(DOTS)), page.value("[explorer.map.width, explorer.map.height]")
    for label, path in zip(routes, paths, strict=False):
        moves, via = label.split(" moves via ")
        landmarks = {city.world.index(name) for name in via.split(", then ")}
        assert [p for p in paths if landmarks <= set(p) and len(p) == int(moves) + 1] == [path]
        assert ((dots[path] > 0) & (dots[path] < size)).all()
    page.click("#routes li:nth-child(2)")
    assert page.value("explorer.traced") == paths[1]


def test_messages_stay_in_view_and_the_map_can_be_zoomed_and_dragged(explore, town):
    page = explore(town)
    assert page.text("#verdict") == town.diagnostics.verdict and page.texts("#verdict.bad")
    (x, y), scale = page.place(KINGS_CROSS), page.value("explorer.map.scale")
    page.zoom((x, y))
    assert page.value("explorer.map.scale") == pytest.approx(2 * scale, rel=0.02)
    page.drag((x, y), (x + 30, y - 20))
    assert page.place(KINGS_CROSS) == pytest.approx([x + 30, y - 20], abs=3)
    assert page.value("explorer.picked ?? explorer.plans") is None  # neither is a click
    page.look_at(KINGS_CROSS)
    assert page.is_in_view("#basis") and page.text("#mates > b") == KINGS_CROSS
    page.click("summary")  # at the foot of the page
    assert page.is_in_view("#verdict") and page.is_in_view("#hint")
    assert page.value("document.documentElement.scrollWidth <= innerWidth")


def test_a_pair_has_one_pin(explore, triangles):
    page = explore(triangles)
    page.use("together", 4, 5, 5, 4, 5, 6)
    assert page.texts("#pins span") == ["5 with 4", "5 with 6"]
    page.use("apart", 4, 6)
    assert "contradicts" in page.text("#hint") and page.is_in_view("#hint")
    page.use("apart", 6, 5)
    assert page.texts("#pins span") == ["5 with 4", "6 apart from 5"]


def test_numbers_are_rounded_as_in_the_report(explore, rooms):
    page = explore(*rooms)
    counts = dict(zip(page.texts("#counts span"), page.texts("#counts b"), strict=True))
    report = rooms[1].with_name("report.html").read_text("utf-8")
    reported = re.findall(r"(\d+) \((.*?)\)", report.split("Cluster count")[1].split("</dd>")[0])
    assert reported and all(counts[f"{count} clusters"] == share for count, share in reported)
    # Every fourth share of 4,000 draws ends in a half, and a sum is off by a little either way.
    shares = np.arange(4001) / 4000
    for error in (-1e-13, 1e-13):
        shown = page.value("arguments[0].map(percent)", (shares * (1 + error)).tolist())
        assert shown == list(map(percent, shares))


def test_each_name_is_by_its_own_dot(explore, city):
    page, names = explore(city), city.world.names
    page.click("#zoom-in")
    dots, drawn = np.array(page.value(DOTS)), page.value(NAMES_DRAWN)
    assert len(drawn) >= 5
    for text, left, top, width in drawn:
        nearest = np.clip(dots, [left, top], [left + width, top + 12])
        assert names[np.linalg.norm(dots - nearest, axis=1).argmin()].startswith(text.rstrip("…"))
    for (_, left, top, width), (_, other, above, length) in combinations(drawn, 2):
        assert abs(top - above) >= 12 or left + width <= other or other + length <= left


def test_an_exact_posterior_rests_on_no_draws_unless_it_has_levels(explore):
    world = hp.World(nx.path_graph("abc"))
    rows, weights = np.array([[0, 0, 0], [0, 0, 1], [0, 1, 1]]), np.array([0.6, 0.4, 1e-50])
    exact = ExactResult(rows, weights, 0.0, 0.0, {})
    page = explore(posterior_of(world, rows[None, :2], exact=exact))
    assert page.text("#basis") == "From 3 partitions with exact probabilities"
    page.use("apart", "a", "b")
    assert page.bars("#counts") == {"2 clusters": 1} and not page.texts("#verdict.bad")
    page.use("apart", "b", "c")
    assert "rules these pins out" in page.text("#verdict.bad")
    page = explore(posterior_of(world, rows[None, :2], exact=exact, upper=0 * rows[None, :2, None]))
    assert page.text("#basis") == "From 2 draws" and "uses 2 draws" in page.text("#verdict")


def test_participants_are_chosen_from_a_list(explore, triangles, tmp_path):
    world, other = triangles.world, builtin("schapiro")
    thirds = noisy_draws(world, np.arange(27) // 9, (1, 50), 0.02)
    people = {
        "<b>Ann</b>": triangles,
        7: posterior_of(world.replace(tasks=[(1, 2)]), thirds),
        "7": posterior_of(other, noisy_draws(other, communities(other), (1, 30))),
    }
    Explorer(people, notes={7: "<i>She</i> made one trip."}).save(tmp_path)
    page = explore(triangles, tmp_path / "explore.html")
    assert page.texts("#run option") == ["<b>Ann</b>", "7", "7"] and page.is_in_view("#run")
    assert page.value("explorer.content.worlds.length") == 2 and not page.texts("a")
    page.use("together", 4, 5)
    page.choose("#run", 1)
    page.wait_for("explorer.posterior.run.number === 1")
    given = people[7].given([(4, 5)])
    assert page.text("#note") == "<i>She</i> made one trip."
    assert page.text("#basis") == f"From {given.condition.kept.sum()} of 50 draws"
    assert page.text("#command") == "posterior.given(together=[(4, 5)])"
    assert page.texts("#counts b") == list(map(percent, given.num_clusters()))
    page.choose("#run", 2)
    page.wait_for("explorer.posterior.run.number === 2")
    assert page.text("h1") == "Explore schapiro" and page.text("#basis") == "From 30 draws"
    assert page.value("[...explorer.labels]") == in_order(communities(other)).tolist()
