"""When a run stops, and whether a posterior is summed or sampled."""

from math import inf
from types import SimpleNamespace

import networkx as nx
import pytest

from hierarchy_ppl import InputError, World
from hierarchy_ppl.inference.convergence import until_converged
from hierarchy_ppl.inference.exact_method import exact_seconds
from hierarchy_ppl.inference.exact_or_sampled import if_exact, is_exact
from hierarchy_ppl.inference.repeated import Inference


@pytest.mark.parametrize(
    ("shortfall_at", "lengths"),
    [
        (lambda length: 0.0, [10]),
        (lambda length: 1.01 * (length < 15), [10, 13, 17]),
        (lambda length: 100.0, [10, 30, 90, 150]),
        (lambda length: inf, [10, 30, 90]),  # 150 would not be worth a new start
    ],
)
def test_a_run_grows_until_it_converges_or_meets_its_limit(shortfall_at, lengths):
    def extend(run, length):
        return SimpleNamespace(shortfall=shortfall_at(length), lengths=[*run.lengths, length])

    first = extend(SimpleNamespace(lengths=[]), 10)
    assert until_converged(first, extend, 10, 150).lengths == lengths


def test_auto_sums_within_its_budget_and_samples_if_the_sum_is_refused():
    target = Inference("tomov", {}).target(World(nx.cycle_graph(6)))
    seconds = 2.5 * exact_seconds(target)
    assert is_exact("auto", [target] * 2, seconds) and not is_exact("auto", [target] * 3, seconds)
    assert is_exact("exact", [target], 0.0) and not is_exact("mcmc", [target], inf)

    def refused():
        raise InputError("Too many partitions.")

    assert if_exact("auto", [target], inf, refused) is None
    with pytest.raises(InputError):
        if_exact("exact", [target], inf, refused)


def test_auto_samples_where_the_mass_left_out_has_no_bound():
    target = Inference("tomov", {"penalty": 100.0}).target(World(nx.path_graph(11)))
    layout = target.formula.layout._replace(has_partition_score=True)
    with_plain_factor = target._replace(formula=target.formula._replace(layout=layout))
    assert is_exact("auto", [target], 10.0) and not is_exact("auto", [with_plain_factor], 10.0)
