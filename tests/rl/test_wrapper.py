import networkx as nx
import numpy as np
import pandas as pd
import pytest

from hierarchy_ppl import Hierarchy, InputError, World
from hierarchy_ppl.rl import (
    options_from_subgoals,
    with_options,
    world_from_gymnasium,
    world_from_transitions,
)

gymnasium = pytest.importorskip("gymnasium")
pytestmark = pytest.mark.filterwarnings("ignore:.*one-way")

CLIFF = max(name for name in gymnasium.registry if name.startswith("CliffWalking-"))
START, GOAL, TOP_RIGHT = 36, 47, 11


def on_the_cliff(subgoals, environment=CLIFF, reach=None, **settings):
    options = options_from_subgoals(world_from_gymnasium(CLIFF), subgoals, reach=reach)
    return with_options(environment, options, **settings)


def test_an_option_is_one_step_with_its_discounted_rewards():
    cliff = on_the_cliff([TOP_RIGHT, GOAL], discount=0.9)
    state, info = cliff.reset(seed=0)
    assert state == START and info["action_mask"].tolist() == [1] * 6
    state, reward, terminated, _, info = cliff.step(4)
    assert (state, terminated, info["duration"]) == (TOP_RIGHT, False, 14)
    assert reward == pytest.approx(-(1 - 0.9**14) / (1 - 0.9))
    assert info["action_mask"].tolist() == [1, 1, 1, 1, 0, 1]
    assert cliff.step(np.int64(2))[:3] == (23, -1, False)
    assert cliff.step(5)[:3] == (GOAL, pytest.approx(-1.9), True)


def test_an_option_stops_when_time_or_its_steps_run_out():
    timed = on_the_cliff([GOAL], gymnasium.make(CLIFF, max_episode_steps=5))
    short = on_the_cliff([GOAL], max_steps=3)
    timed.reset(), short.reset()
    assert timed.step(4)[1:4] == (-5, False, True) and short.step(4)[1:4] == (-3, False, False)


def test_an_option_that_cannot_begin_costs_a_random_step():
    cliff, actions = on_the_cliff([GOAL], reach=3), set()
    for seed in range(30):
        assert not cliff.reset(seed=seed)[1]["action_mask"][4]
        ((_, action, *_),) = cliff.step(4)[4]["transitions"]
        actions.add(action)
    assert actions == {0, 1, 2, 3}


@pytest.mark.filterwarnings("ignore:.*different from the unwrapped")
def test_gymnasium_accepts_the_wrapper_of_a_hierarchy():
    from gymnasium.utils.env_checker import check_env

    world = world_from_gymnasium("FrozenLake-v1")
    lake = with_options("FrozenLake-v1", Hierarchy(world, {s: s // 8 for s in world.nodes}))
    assert lake.action_space.n == 4 + len(lake.options) > 4
    check_env(lake, skip_render_check=True)


def test_logged_rows_give_the_environments_own_world():
    lake = with_options(
        gymnasium.make("FrozenLake-v1", is_slippery=False, max_episode_steps=30), []
    )
    lake.reset(seed=0), lake.action_space.seed(0)
    log = []
    while len(log) < 15_000:
        *_, terminated, truncated, info = lake.step(lake.action_space.sample())
        log += info["transitions"]
        if terminated or truncated:
            lake.reset()
    rows = [(*row[:4], row[4] or row[5]) for row in log]
    table = pd.DataFrame(rows, columns=["s", "a", "r", "s'", "Done"]).astype({"Done": int})
    truth = world_from_gymnasium(lake)
    for world in map(world_from_transitions, (log, rows, table)):
        assert nx.utils.edges_equal(world.edges, truth.edges)
        assert set(world.one_way) == set(truth.one_way)
        assert dict(world.graph.nodes(data="terminal")) == dict(truth.graph.nodes(data="terminal"))


def test_running_out_of_time_makes_no_state_terminal():
    table = pd.DataFrame({"obs": [0, 0], "next_obs": [1, 2], "done": True, "truncated": [1, 0]})
    assert list(nx.get_node_attributes(world_from_transitions(table).graph, "terminal")) == [2]


def test_what_cannot_be_wrapped_or_done_is_refused():
    blind = options_from_subgoals(World(nx.path_graph(3)), [2])
    for environment, options, message in [
        (CLIFF, blind, "no action of this environment"),
        (CLIFF, [GOAL], "list of options"),
        ("Pendulum-v1", [], "Discrete actions"),
    ]:
        with pytest.raises(InputError, match=message):
            with_options(environment, options)
    cliff = on_the_cliff([GOAL])
    cliff.reset()
    with pytest.raises(InputError, match="not an action"):
        cliff.step(-1)
