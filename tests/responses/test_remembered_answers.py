"""Answers that are kept from one belief to the next are those that would be worked out afresh."""

import networkx as nx
import numpy as np
import pytest

from hierarchy_ppl import World
from hierarchy_ppl.learning.belief import Belief, Weighed
from hierarchy_ppl.planning.batch import first_step_table
from hierarchy_ppl.responses import answering
from hierarchy_ppl.responses.move import Move
from hierarchy_ppl.responses.question import Question

RING = World(nx.cycle_graph(8))
ARCS = np.sort(np.random.default_rng(0).integers(4, size=(30, 8)))


def move(start):
    return Question(Move(), (("start", start), ("goal", 4)))


@pytest.mark.parametrize("room", [None, 12])
def test_beliefs_in_any_order_get_the_planners_own_answers(room, monkeypatch):
    if room:
        for limit in ("_MOST_UNLISTED", "_ENTRIES_IF_LISTED", "_ENTRIES_IF_SAMPLED"):
            monkeypatch.setattr(answering, limit, room)
    rng, answerer = np.random.default_rng(1), answering.Answerer(RING)
    for listed in (0, 0, 5, 5, 0, 0):
        labels = np.vstack([ARCS[:listed], rng.choice(ARCS, 15)])
        weighed = Weighed(Belief.of(RING, labels), num_listed=listed)
        for start in (0, 1, 0):
            rows = np.flatnonzero(rng.random(len(labels)) < 0.7)
            found = answerer.by_hierarchy(weighed, rows, move(start))
            np.testing.assert_allclose(found, first_step_table(RING, labels[rows], start, 4))


def test_a_hierarchy_that_stays_among_the_particles_is_planned_on_once(monkeypatch):
    planned, batch = [], Move.batch

    def counted(self, world, levels, *others):
        planned.append(len(levels))
        return batch(self, world, levels, *others)

    monkeypatch.setattr(Move, "batch", counted)
    answerer, question = answering.Answerer(RING), move(0)
    distinct = np.unique(ARCS, axis=0)
    for labels in (distinct[:10], distinct[12::-1]):
        answerer.by_hierarchy(Weighed(Belief.of(RING, labels)), np.arange(len(labels)), question)
    assert planned == [10, 3]
