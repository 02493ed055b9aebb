import networkx as nx
import numpy as np
import pytest
from matplotlib.figure import Figure

from hierarchy_ppl import InputError, neural
from hierarchy_ppl.inference import ParticleFilter
from hierarchy_ppl.planning import Hierarchy

GRAPH = nx.relabel_nodes(nx.barbell_graph(3, 0), {0: "$a$", 5: (1, 2)})


def axes():
    return Figure().subplots()


def test_updates_are_those_of_the_unresampled_filter():
    edges = list(GRAPH.edges)[::-1]
    updates = neural.bayesian_updates(GRAPH, edges, particles=20, seed=3)
    learner = ParticleFilter(nx.empty_graph(GRAPH), particles=20, seed=3, resample=False)
    for edge in edges:
        learner.observe_pair(*edge, True)
    assert updates.trials["signal"].tolist() == learner.table()["kl_update"].tolist()
    assert updates.dissimilarity.equals(learner.dissimilarity(logarithms=True))
    states = [len(nx.Graph(edges[:count])) for count in range(len(edges) + 1)]
    assert updates.trials["is_first_edge"].tolist() == (np.diff(states) > 0).tolist()

    bars = neural.plot_updates(updates, ax=axes()).patches
    assert sorted(bar.get_height() for bar in bars) == sorted(updates.trials["signal"])
    ranks = neural.plot_dissimilarity(updates, ax=axes()).images[0].get_array()
    assert (ranks.diagonal().max(), ranks.max()) == (0, 1)
    assert ranks.argmax() == updates.dissimilarity.to_numpy().argmax()


@pytest.mark.parametrize("edges", [[], [(1, 4)], [1]])
def test_only_the_graphs_edges_can_be_shown(edges):
    with pytest.raises(InputError, match="edge"):
        neural.bayesian_updates(GRAPH, edges)


def test_the_panels_draw_what_was_simulated_with_any_labels():
    hierarchy = Hierarchy(GRAPH, "xxxyyy", upper=[[0] * 6])
    circuit, recording = neural.Circuit(hierarchy), neural.navigate(hierarchy, "$a$", (1, 2))
    drawn = neural.plot_circuit(circuit, circuit.wave("$a$", (1, 2)), ax=axes())
    drawn.figure.canvas.draw()
    assert len(drawn.collections[0].get_segments()) == 7 + 6 + 1 + 2
    assert drawn.texts[0].get_text() == "$a$"
    assert not drawn.texts[0].get_parse_math()
    image = neural.plot_activity(recording, ax=axes()).images[0].get_array()
    assert (image == recording.hippocampus.to_numpy()).all()
    spikes = neural.plot_output(recording, ax=axes()).collections
    assert [len(each.get_positions()) for each in spikes] == [2, 3]
    weights = neural.hebbian_learning(hierarchy, [(2, (1, 2))] * 3)
    lines = neural.plot_membership(weights, (1, 2), ax=axes()).lines
    assert sum(line.get_ydata() for line in lines) == pytest.approx(np.ones(4))
    with pytest.raises(InputError, match="no state"):
        neural.plot_membership(weights, 9)
