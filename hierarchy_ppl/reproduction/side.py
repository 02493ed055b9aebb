"""Side analyses: the same studies with one thing changed. None is the headline result."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.stats import binom

from hierarchy_ppl.reproduction.procedures import INVERTING_LAPSE, Variant, with_rewards
from hierarchy_ppl.reproduction.published import experiments, extended
from hierarchy_ppl.reproduction.results import rows_of
from hierarchy_ppl.reproduction.walk_learner import WalkLearner
from hierarchy_ppl.studies import ModelLearner, PaperLearner
from hierarchy_ppl.studies.findings import Published

_SIMULATIONS = tuple(f"sim{number}" for number in range(1, 6))
_WITH_A_HIERARCHY = (*_SIMULATIONS, *(f"exp{number}" for number in range(1, 8)))
_WITH_LINKS = tuple(name for name in _WITH_A_HIERARCHY if name not in ("sim1", "sim5", "exp6"))
_ALPHAS = (0.25, 0.5, 2.0, 4.0)


class SideRow(NamedTuple):
    analysis: str
    variant: str
    study: str
    measure: str
    human: float | None
    published: float | None
    ours: float
    verdict: str
    error: float
    low: float
    high: float
    power: float | None


Studies = Mapping[str, Published]


class Analysis(NamedTuple):
    description: str
    studies: tuple[str, ...]
    variants: Callable[[Studies, int, int], list[Variant]]  # given the schedules and the seed


def _with_denser_graph(study: Published) -> Published:
    changed = experiments.exp8(study.human, second="active_2_modelled")
    kept = [name for name in changed.findings if name.startswith(("graph 2", "correlation"))]
    return changed.only(kept)


def _mixtures(studies: Studies, schedules: int, seed: int) -> list[Variant]:
    """Rates are linear in the share of flat planners, so its two extremes give the best fit."""
    groups = studies["exp5"].only(list(studies["exp5"].conditions))
    ends = (
        groups.study.run(ModelLearner(flat_share=share), schedules=schedules, runs=1, seed=seed)
        for share in (0.0, 1.0)
    )
    none, everyone = (np.array([each.expected for each in end.values()]) for end in ends)
    hits, sizes = np.transpose([np.sum(groups.human[name][:2], (1, 2)) for name in groups.findings])
    best = minimize_scalar(
        lambda share: -binom.logpmf(hits, sizes, none + share * (everyone - none)).sum(),
        bounds=(0, 1),
    ).x
    shares = {f"{share:.0%} flat": share for share in (0.25, 0.5, 0.75)}
    shares[f"{best:.0%} flat, fitted to people"] = best
    return [Variant(name, ModelLearner(flat_share=share)) for name, share in shares.items()]


ANALYSES = {
    "every_edge": Analysis(
        "The planner of the authors' code, which links any two clusters that an edge joins.",
        _WITH_LINKS,
        lambda *_: [Variant("every edge", ModelLearner(sampled_links=False))],
    ),
    "adjacent": Analysis(
        "The model tomov_adjacent, which links clusters as the authors' MATLAB code does.",
        (*_WITH_A_HIERARCHY, "exp8"),
        lambda *_: [Variant("tomov_adjacent", ModelLearner("tomov_adjacent"))],
    ),
    "paper_sampler": Analysis(
        "The paper's algorithm with correct Hastings ratios, stopped at 10,000 sweeps from the "
        "prior. Each probe of Exp 3 has a fresh chain.",
        _WITH_A_HIERARCHY,
        lambda *_: [Variant("10,000 sweeps", PaperLearner())],
    ),
    "alpha": Analysis(
        "Other concentrations than the paper's alpha = 1.",
        _WITH_A_HIERARCHY,
        lambda *_: [Variant(f"alpha {alpha:g}", ModelLearner(alpha=alpha)) for alpha in _ALPHAS],
    ),
    "three_levels": Analysis(
        "The clusters are clustered again, and the planner uses all three levels.",
        ("sim4",),
        lambda *_: [Variant("3 levels", ModelLearner(levels=3))],
    ),
    "random_rewards": Analysis(
        "Each group's reward is uniform from 0 to 30, as the paper's text has it.",
        ("exp7",),
        lambda *_: [
            Variant("random rewards", ModelLearner(), with_rewards(extended.group_rewards))
        ],
    ),
    "changing_rewards": Analysis(
        "The model sees the changing rewards that people saw, and takes their means to be fixed.",
        ("exp7",),
        lambda *_: [
            Variant("changing rewards", ModelLearner(), with_rewards(extended.drifting_rewards))
        ],
    ),
    "mixture": Analysis(
        "Some participants plan by shortest paths, as the authors suggest.", ("exp5",), _mixtures
    ),
    "inverting_lapse": Analysis(
        "A lapse inverts the response, as the paper's plotted bars imply.",
        ("sim1", "sim5"),
        lambda *_: [Variant("inverting lapse", ModelLearner(), epsilon=INVERTING_LAPSE)],
    ),
    "walk_without_jumps": Analysis(
        "tomov_walks learns the graph from a walk that has no jumps.",
        ("sim5",),
        lambda *_: [
            Variant("no jumps", WalkLearner(partial(extended.jumping_walk, has_jumps=False)))
        ],
    ),
    "denser_graph": Analysis(
        "Graph 2 as the authors modelled it: two nearly complete groups, not two 5-cycles. The "
        "rows for graph 2 are rates of choosing pair A.",
        ("exp8",),
        lambda *_: [Variant("active_2_modelled", ModelLearner(), _with_denser_graph)],
    ),
}


def side_rows(analysis: str, studies: Studies, schedules: int, seed: int) -> Iterator[SideRow]:
    chosen = [study for name, study in studies.items() if name in ANALYSES[analysis].studies]
    for variant in ANALYSES[analysis].variants(studies, schedules, seed) if chosen else ():
        variant.learner.remembers_runs = True  # variants may differ only in the lapse
        for study in map(variant.change, chosen):
            settings = {"schedules": schedules, "runs": 4_000, "seed": seed}
            predictions = study.study.run(variant.learner, epsilon=variant.epsilon, **settings)
            for row in rows_of(study, predictions):
                figures = (getattr(row, name) for name in SideRow._fields[3:])
                yield SideRow(analysis, variant.name, study.name, *figures)
