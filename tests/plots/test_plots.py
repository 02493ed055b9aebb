import io
import logging

import matplotlib.pyplot as plt
import networkx as nx
import numpy as np
import pytest
from matplotlib import font_manager
from matplotlib.colors import to_hex
from scipy.spatial import KDTree
from synthetic import AWKWARD_NAMES, communities, full_posterior, posterior_of

from hierarchy_ppl import InputError, World, planning, plots
from hierarchy_ppl.planning import Hierarchy
from hierarchy_ppl.plots import style
from hierarchy_ppl.worlds import builtin, planted_rooms

pytestmark = pytest.mark.filterwarnings("error::UserWarning", "error::RuntimeWarning")


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


@pytest.fixture(scope="module")
def posterior():
    world = builtin("schapiro")
    return full_posterior(world, communities(world), (3, 100), noise=0.3)


def discs(ax):
    return next(layer for layer in ax.collections if layer.zorder == 3)


def lines(layer):
    """Each segment of a layer of edges, with its width."""
    for path, width in zip(layer.get_paths(), layer.get_linewidths(), strict=True):
        for first, second, _ in path.vertices.reshape(-1, 3, 2).tolist():
            yield tuple(first), tuple(second), width


def test_states_are_where_the_user_put_them_in_their_clusters_colours(posterior):
    ax = plt.subplots()[1]
    assert plots.plot_hierarchy(posterior, ax=ax) is ax
    expected = [pos for _, pos in posterior.world.graph.nodes(data="pos")]
    np.testing.assert_allclose(discs(ax).get_offsets(), expected)
    assert list(map(to_hex, discs(ax).get_facecolors())) == [
        style.PALETTE[place // 5].lower() for place in range(15)
    ]
    moved = {state: (state, state**2) for state in range(1, 16)}
    ax = plots.plot_hierarchy(posterior, positions=moved, states=[2, 3])
    assert discs(ax).get_offsets().tolist() == [[2, 4], [3, 9]]


def test_edge_widths_follow_boundary_probabilities(posterior):
    at = {point: state for state, point in plots.layout(posterior).items()}
    drawn = {
        (at[a], at[b]): w for a, b, w in lines(plots.plot_boundaries(posterior).collections[0])
    }
    shares = posterior.boundary_probabilities()
    assert np.corrcoef([drawn[edge] for edge in shares.index], shares)[0, 1] > 0.999


def test_a_maze_is_a_grid_unless_cells_would_hide_a_missing_edge():
    graph = nx.grid_2d_graph(2, 3)
    graph.remove_node((0, 2))
    (image,) = plots.plot_hierarchy(Hierarchy(graph, [0, 0, 1, 1, 1])).images
    cells = [[to_hex(cell).upper() for cell in row[1:-1]] for row in image.get_array()[-2:0:-1]]
    assert cells == [[style.PALETTE[0]] * 2 + ["#4D4D4D"], [style.PALETTE[1]] * 3]
    graph.remove_edge((0, 0), (0, 1))
    assert not plots.plot_hierarchy(Hierarchy.flat(graph)).images


@pytest.mark.parametrize("size", [150, 3_000])
def test_the_automatic_layout_keeps_clusters_together_and_neighbours_apart_in_colour(size):
    world = planted_rooms(size)
    graph, labels = nx.empty_graph(world.nodes), communities(world)
    graph.add_edges_from(world.edges)
    dots = discs(plots.plot_hierarchy(Hierarchy(graph, labels)))
    points = np.asarray(dots.get_offsets())
    gaps, nearest = KDTree(points).query(points, k=2)
    assert gaps[:, 1].min() > 0 and (labels[nearest[:, 1]] == labels).mean() > 0.95
    first, second = world.pairs.T
    is_alike = (dots.get_facecolors()[first] == dots.get_facecolors()[second]).all(axis=1)
    assert (is_alike == (labels[first] == labels[second])).all()
    assert np.hypot(*(points[first] - points[second]).T).mean() < 0.15 * np.ptp(points)


@pytest.mark.parametrize("graph", [nx.empty_graph(1), nx.path_graph(2), nx.empty_graph(700)])
def test_degenerate_worlds_are_drawn(graph):
    posterior = posterior_of(World(graph), np.zeros((1, 1, len(graph)), dtype=int))
    for plot in (plots.plot_hierarchy, plots.plot_boundaries):
        assert np.isfinite(discs(plot(posterior)).get_offsets()).sum() == 2 * len(graph)
    for plot in (
        plots.plot_coclustering,
        plots.plot_num_clusters,
        plots.plot_trace,
        plots.plot_rank,
    ):
        assert plot(posterior).has_data()


def test_part_of_a_large_world_is_laid_out_alone():
    hierarchy = Hierarchy.flat(nx.path_graph(1_000))
    route = planning.plan(hierarchy, 503, 0)
    ax = plots.plot_plan(hierarchy, route, states=range(500, 505))
    steps = np.hypot(*np.diff(discs(ax).get_offsets(), axis=0).T)
    np.testing.assert_allclose(steps, 1, atol=0.01)
    assert np.isfinite(ax.lines[0].get_xdata()).sum() == 4
    assert [text.get_text() for text in ax.get_legend().texts] == ["start"]


def test_coclustering_is_in_blocks():
    labels = np.arange(12) % 3
    posterior = posterior_of(World(nx.empty_graph(12)), [[labels]])
    ordered = plots.ordered_coclustering(posterior)
    assert (ordered.to_numpy() == np.kron(np.eye(3), np.ones((4, 4)))).all()
    ax = plots.plot_coclustering(posterior)
    assert (ax.images[0].get_array() == ordered.to_numpy()).all()
    assert [int(label.get_text()) for label in ax.get_yticklabels()] == list(ordered.index)


def test_bars_titles_and_routes_show_the_posteriors_numbers(posterior):
    bars = {
        bar.get_center()[0]: bar.get_height() for bar in plots.plot_num_clusters(posterior).patches
    }
    assert list(bars.values()) == list(posterior.num_clusters())
    titles = [ax.get_title() for ax in plots.plot_partitions(posterior, 5)]
    assert titles[0] == f"{posterior.partitions()[1][0]:.1%}, 3 clusters"
    assert sum(map(bool, titles)) == 5
    route = planning.plan(posterior.point_estimate(), 2, 9)
    (line,) = plots.plot_plan(posterior, route).lines
    np.testing.assert_allclose(line.get_xydata(), [plots.layout(posterior)[s] for s in route.path])


def test_a_long_trace_keeps_its_spike_and_ranks_show_a_stray_chain():
    cluster = np.zeros((2, 20_000, 2), dtype=int)
    cluster[0, 12_345, 1] = 1
    stray = np.random.default_rng(0).random((2, 20_000)) + np.array([[0], [1]])
    posterior = posterior_of(World(nx.path_graph(2)), cluster, {"x": stray})
    points = plots.plot_trace(posterior).lines[0].get_xydata().tolist()
    assert [12_345, 2] in points and len(points) <= 600
    tied = plots.plot_rank(posterior).patches[0].get_data().values
    assert tied.std() < 0.1 * tied.mean()
    low = plots.plot_rank(posterior, "x").patches[0].get_data().values
    assert low[:10].all() and not low[10:].any()


def test_awkward_names_stay_text(caplog):
    posterior = full_posterior(World(nx.cycle_graph(AWKWARD_NAMES)), np.arange(7) // 3, (2, 9))
    with caplog.at_level(logging.WARNING), plt.rc_context({"svg.fonttype": "none"}):
        for plot in (plots.plot_hierarchy, plots.plot_coclustering):
            figure, picture = plot(posterior).figure, io.StringIO()
            figure.canvas.draw()
            figure.savefig(picture, format="svg")
            assert ">$5 or $6<" in picture.getvalue()
            assert "東京" in picture.getvalue() or r"\u6771\u4eac" in picture.getvalue()
    assert not caplog.records


def test_a_character_that_no_font_has_is_escaped(monkeypatch):
    fonts = font_manager.fontManager
    monkeypatch.setattr(fonts, "ttflist", [font for font in fonts.ttflist if "DejaVu" in font.name])
    assert style.as_text(["é猫"])[0] == [r"é\u732b"]


def test_refusals(posterior):
    for call, message in [
        (lambda: plots.plot_hierarchy(posterior.world), "not a World"),
        (lambda: plots.plot_hierarchy(posterior, positions={1: (0, 0)}), "every state"),
        (lambda: plots.plot_hierarchy(posterior, states=[]), "empty"),
        (lambda: plots.plot_hierarchy(posterior, level=1), "level"),
        (lambda: plots.plot_plan(posterior, [1, 2]), "needs a Plan"),
        (lambda: plots.plot_trace(posterior, "K"), "number of clusters"),
    ]:
        with pytest.raises(InputError, match=message):
            call()


def test_colours_change_only_where_partitions_differ():
    world = World(nx.path_graph(9))
    first, second = [0, 0, 0, 1, 1, 1, 2, 2, 2], [0, 1, 1, 2, 2, 2, 3, 3, 3]
    posterior = posterior_of(world, [[first] * 2 + [second]])
    for panels in (plots.plot_partitions(posterior), plots.plot_modes(posterior)):
        left, right = (ax.collections[-1].get_facecolors() for ax in panels)
        assert (left != right).any(axis=1).tolist() == [True] + [False] * 8
        assert not (right[0] == left).all(axis=1).any()
    assert panels[1].get_title() == "33.3%, 4 clusters\nin chain 0"


@pytest.mark.parametrize(("size", "fewest"), [((6, 5), 32), ((2, 2), 5)])
def test_names_on_a_map_do_not_overprint(size, fewest):
    graph = nx.relabel_nodes(nx.karate_club_graph(), lambda state: f"Member number {state}")
    ax = plots.plot_hierarchy(planning.Hierarchy.flat(graph))
    ax.figure.set_size_inches(size)
    ax.figure.draw_without_rendering()
    boxes = [text.get_window_extent() for text in ax.texts if text.get_visible()]
    assert len(boxes) >= fewest
    assert all(box.count_overlaps(boxes) == 1 for box in boxes)
