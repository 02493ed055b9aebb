import base64
from html.parser import HTMLParser
from xml.etree import ElementTree

import matplotlib
import matplotlib.pyplot as plt
import networkx as nx
import numpy as np
import pytest
from matplotlib.figure import Figure
from synthetic import AWKWARD_NAMES, communities, full_posterior, posterior_of

from hierarchy_ppl import World, plots
from hierarchy_ppl.posterior.exact import ExactResult
from hierarchy_ppl.report import write_report
from hierarchy_ppl.report.page import embed, write_page
from hierarchy_ppl.worlds import planted_rooms

pytestmark = pytest.mark.filterwarnings("error::UserWarning", "error::RuntimeWarning")


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(path.read_text(encoding="utf-8").partition("<body>")[2])
        self.sources = [attributes["src"] for tag, attributes in self.tags if tag == "img"]

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, text):
        self.texts += [text.strip()] if text.strip() else []


def test_the_verdict_is_first_names_stay_text_and_nothing_is_fetched(tmp_path):
    graph = nx.cycle_graph(AWKWARD_NAMES)
    graph.name = "</title><b>"
    world = World(graph, rewards=[("東京", 3.0)], hidden=[("=1+1", "$5 or $6")])
    posterior = full_posterior(world, np.arange(7) // 3, (2, 30), noise=0.5, model="<i>.py")
    write_report(posterior, tmp_path)
    page = Page(tmp_path / "report.html")
    assert page.texts[:2] == ["Hierarchy of </title><b>", posterior.diagnostics.verdict]
    assert {*AWKWARD_NAMES[:-1], "<i>.py", "Hidden pairs"} <= set(page.texts)
    assert f"{posterior.boundary_probabilities().max():.1%}" in page.texts
    assert ("p", {"class": "verdict bad"}) in page.tags
    assert not {"b", "i", "a", "script", "link"} & {tag for tag, _ in page.tags}
    assert "What the chains found" in page.texts
    assert len(page.sources) == 6 + (len(posterior.modes()) > 1)
    for source in page.sources:
        picture = base64.b64decode(source.removeprefix("data:image/svg+xml;base64,"))
        assert ElementTree.fromstring(picture).tag.endswith("svg")


def test_an_exact_report_is_the_same_whatever_the_users_settings(tmp_path):
    exact = ExactResult(np.zeros((1, 1), dtype=int), np.ones(1), -1.25, 0.0, {})
    posterior = posterior_of(World(nx.empty_graph(1)), [[[0]]], exact=exact)
    figures = plt.get_fignums()
    write_report(posterior, tmp_path / "a.html")
    with matplotlib.rc_context({"text.usetex": True, "font.size": 30}):
        write_report(posterior, tmp_path / "b.html")
        assert matplotlib.rcParams["font.size"] == 30
    assert (tmp_path / "a.html").read_bytes() == (tmp_path / "b.html").read_bytes()
    assert plt.get_fignums() == figures and "-1.2500" in Page(tmp_path / "a.html").texts


@pytest.mark.parametrize("name", ["{}", "Heathrow Terminals 1, 2 & 3, gate {}, by the long walk"])
def test_the_coclusterings_labels_are_whole_and_inside_the_figure(name):
    names = [name.format(number) for number in range(15)]
    posterior = posterior_of(World(nx.cycle_graph(names)), [[np.arange(15) // 5]])
    figure = Figure((4.6, 3.9), layout="constrained")
    ax = plots.plot_coclustering(posterior, ax=figure.subplots())
    figure.draw_without_rendering()
    assert {label.get_text() for label in ax.get_yticklabels()} == set(names)
    assert all(figure.bbox_inches.contains(*corner) for corner in figure.get_tightbbox().corners())


def test_a_picture_grows_to_hold_its_text():
    def width(place):
        source = embed(lambda figure: figure.text(place, 0.5, "name"), (2, 2))
        picture = ElementTree.fromstring(base64.b64decode(source.partition(",")[2]))
        return float(picture.get("width").removesuffix("pt")) / 72

    assert width(0.5) == pytest.approx(2, abs=0.05) and width(1.5) > 3


@pytest.mark.slow
def test_a_large_world_gets_a_close_view_and_short_tables(tmp_path):
    world = planted_rooms(5_100)
    rooms = communities(world)
    upper = np.tile(rooms % 2, (2, 4, 1, 1))
    write_report(full_posterior(world, rooms, (2, 4), noise=0.01, upper=upper), tmp_path)
    page = Page(tmp_path / "report.html")
    assert any(text.startswith("A close view of the") for text in page.texts)
    assert any(text.startswith("The levels above") for text in page.texts)
    assert "The first 12 of 5,100." in page.texts and len(page.texts) < 400
    assert (tmp_path / "report.html").stat().st_size < 8_000_000


def test_another_report_can_use_the_frame(tmp_path):
    template = tmp_path / "study.html.jinja"
    template.write_text(
        '{% extends "base.html.jinja" %}{% import "parts.html.jinja" as parts %}'
        '{% block body %}{{ parts.table("Rates", ["Study"], rows) }}{% endblock %}'
    )
    write_page(tmp_path / "study.html", template, title="A study", rows=[["<b>"]])
    assert Page(tmp_path / "study.html").texts[:4] == ["A study", "Rates", "Study", "<b>"]


@pytest.mark.slow
@pytest.mark.parametrize("has_data", [False, True])
def test_a_report_leaves_out_what_no_data_touched(has_data, tmp_path):
    data = {"tasks": [(0, 2)], "rewards": [(1, 3.0)]} if has_data else {}
    posterior = full_posterior(World(nx.cycle_graph(6), **data), np.arange(6) // 3, (4, 500))
    given = posterior.given(apart=[(0, 5)])
    write_report(given, tmp_path, loss="map")
    text = " ".join(Page(tmp_path / "report.html").texts)
    assert "p_high" in text and "Given 0 apart from 5" in text and "estimate (map)" in text
    assert ("p_task" in text) == ("mu[" in text) == ("p_task" in str(given)) == has_data
