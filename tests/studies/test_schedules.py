from collections import Counter
from itertools import pairwise, permutations

import networkx as nx
import pytest
from scipy import stats

from hierarchy_ppl import InputError, World
from hierarchy_ppl.reproduction.published import PUBLISHED
from hierarchy_ppl.studies import (
    Condition,
    FirstMove,
    Schedule,
    Stage,
    hamiltonian_paths,
    random_tasks,
    random_walks,
    with_lapse,
)
from hierarchy_ppl.studies.conditions import _experiences
from hierarchy_ppl.worlds import builtin

RING = builtin("subway10")


def test_stages_are_shuffled_within_themselves_around_fixed_probes():
    first, second = Stage([(1, 3, 5), (4, 6, 5)]), Stage([(2, 3, 4)], random=3, phase="late")
    schedule = Schedule(first, second, probes={19: (6, 1), 4: (6, 1)})
    trials = schedule.draw(RING, 1)
    assert [n for n, task in enumerate(trials, 1) if task.phase == "probe"] == [4, 19]
    rest = [task for task in trials if task.phase != "probe"]
    assert Counter(rest[:10]) == {(1, 3, "train"): 5, (4, 6, "train"): 5}
    assert Counter(rest[10:])[2, 3, "late"] >= 4
    assert trials == schedule.draw(RING, 1) != schedule.draw(RING, 2)


def test_a_table_keeps_labels_of_any_kind():
    grid = World(nx.grid_2d_graph(2, 2))
    table = Schedule(Stage([((0, 0), (1, 1))], random=2, shuffle=False)).table(grid, 2)
    assert table["trial"].tolist() == [1, 2, 3] * 2
    assert table.loc[3].tolist() == [2, 1, "train", (0, 0), (1, 1)]


def test_random_tasks_are_uniform_over_ordered_pairs():
    counts = Counter(random_tasks(World(nx.path_graph(4)), 6_000))
    assert set(counts) == set(permutations(range(4), 2))
    assert stats.chisquare(list(counts.values())).pvalue > 1e-3


@pytest.mark.filterwarnings("ignore::hierarchy_ppl.InputWarning")
def test_random_tasks_and_walks_keep_to_one_way_edges():
    assert set(random_tasks(World(nx.path_graph(3, nx.DiGraph)), 50)) == {(0, 1), (0, 2), (1, 2)}
    ring = World(nx.cycle_graph(3, nx.DiGraph))
    assert random_walks(ring, 1, 7, start=0) == [[0, 1, 2, 0, 1, 2, 0, 1]]
    assert hamiltonian_paths(ring) == [[0, 1, 2], [1, 2, 0], [2, 0, 1]]


def test_no_one_trains_on_a_test_unless_the_schedule_asks():
    def trained_on(condition):
        met = _experiences(condition, 10, 0)[""]
        return {trial[:2] for experience in met for trial in experience.trials}

    tests, rule, everything = {(6, 1), (1, 6)}, FirstMove(6, 1, 5), set(permutations(RING.nodes, 2))
    listed = Schedule(Stage(random=2_000), Stage([(6, 1)], phase="test")).draw(RING)
    assert {task[:2] for task in listed[:-1]} == everything - tests
    condition = Condition(RING, rule, 5, schedule=Schedule(Stage(random=200)))
    assert trained_on(condition) == everything - tests
    for name in ("exp1", "exp2", "exp3", "exp4", "exp5"):
        assert not any(
            each.schedule.exclude_tests for each in PUBLISHED[name]().conditions.values()
        )
    asked = Schedule(Stage(random=200), exclude_tests=False)
    assert trained_on(Condition(RING, rule, 5, schedule=asked)) == everything


def test_walks_have_the_jumps_asked_for_and_uniform_steps():
    world = builtin("lynn")
    distance = dict(nx.all_pairs_shortest_path_length(world.graph))
    walks = random_walks(world, 20, 300, start=1, jumps={2: 20, 4: 10})
    for walk in walks:
        assert walk[0] == 1
        assert Counter(distance[a][b] for a, b in pairwise(walk)) == {1: 270, 2: 20, 4: 10}
    offsets = Counter((b - a) % 15 for walk in walks for a, b in pairwise(walk))
    assert stats.chisquare([offsets[offset] for offset in (1, 2, 13, 14)]).pvalue > 1e-3


def test_hamiltonian_paths_match_brute_force_and_the_published_count():
    graph = nx.gnp_random_graph(7, 0.5, seed=3)
    expected = [list(order) for order in permutations(graph) if nx.is_path(graph, order)]
    assert hamiltonian_paths(World(graph)) == expected != []
    assert sorted(hamiltonian_paths(World(graph), len(expected))) == expected
    assert len(hamiltonian_paths(builtin("schapiro"))) == 16_848
    assert hamiltonian_paths(World(nx.star_graph(3))) == []


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Stage((1, 3)), "not a task"),
        (lambda: Stage({(1, 3): 20}), "rows"),
        (lambda: Stage([(1, 3, -1)]), "whole number"),
        (lambda: Stage(random=10**9), "limited"),
        (lambda: Schedule([Stage()]), "Schedule\\(Stage"),
        (lambda: Schedule(Stage(random=2), probes={4: (6, 1)}), "only 3 trials"),
        (lambda: Schedule(Stage([(1, 11)])).draw(RING), "11"),
        (lambda: random_walks(RING, 1, 5, jumps={6: 1}), "distance 6"),
        (lambda: random_walks(RING, 1, 5, jumps={2: 6}), "no room"),
        (lambda: hamiltonian_paths(RING, 21), "has 20"),
        (lambda: hamiltonian_paths(World(nx.complete_graph(30))), "limited"),
        (lambda: with_lapse({4: 1.0}, [5, 7]), "not one of"),
        (lambda: with_lapse({5: 1.0}, [5, 7], 1.2), "epsilon"),
    ],
)
def test_bad_input_is_refused(call, message):
    with pytest.raises(InputError, match=message):
        call()
