"""The three ways to run a study: as the authors did, to convergence, and with an extended model."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

from hierarchy_ppl.fitting.usual_rules import EPSILON
from hierarchy_ppl.reproduction.pair_program import ProgramsChoice
from hierarchy_ppl.reproduction.published import PUBLISHED, experiments, extended
from hierarchy_ppl.reproduction.walk_learner import WalkLearner
from hierarchy_ppl.studies import ModelLearner, PaperLearner
from hierarchy_ppl.studies.findings import Published

AS_PUBLISHED, CONVERGED, EXTENDED = "as_published", "converged", "extended"
# Inverting 40% of responses is the same as a fair coin on 80% of them.
INVERTING_LAPSE = 2 * EPSILON - 1


class Variant(NamedTuple):
    """Who takes part in a study, and what is changed in its design."""

    name: str
    learner: ModelLearner
    change: Callable[[Published], Published] = lambda study: study
    epsilon: float = EPSILON


class Procedure(NamedTuple):
    meaning: str  # completes "Ours is the expected value"
    variants: Callable[[], dict[str, Variant]]  # by study; a name is a note for the reader
    others: tuple[str, ...] = ()  # the neural simulations and Solway's graphs, if it has them


def with_rewards(rewards: Any) -> Callable[[Published], Published]:
    def change(study: Published) -> Published:
        main = replace(study.conditions["main"], rewards=rewards)
        return replace(study, conditions={"main": main}, notes=())

    return change


def _by_their_program(study: Published) -> Published:
    return experiments.exp8(study.human, second="active_2_modelled", rules={"": ProgramsChoice})


def _as_published() -> dict[str, Variant]:
    usual = PaperLearner(one_chain=True, sampled_links=False)
    by_adjacency = PaperLearner("tomov_adjacent", sampled_links=False)
    adjacent = (
        "The model is tomov_adjacent: as in the authors' code, a bridge has the same weight "
        "however many edges cross."
    )
    inverting = "A lapse inverts the response, as the plotted bars imply."
    return dict.fromkeys(PUBLISHED, Variant("", usual)) | {
        "sim1": Variant(f"{adjacent} {inverting}", by_adjacency, epsilon=INVERTING_LAPSE),
        "sim3": Variant(adjacent, by_adjacency),
        "sim5": Variant(f"{adjacent} {inverting}", by_adjacency, epsilon=INVERTING_LAPSE),
        "exp3": Variant("One chain runs through all six probes, for 1,667 sweeps each.", usual),
        "exp8": Variant(
            "This is a rewrite of the authors' separate program, on their denser graph 2.",
            usual,
            _by_their_program,
        ),
    }


def _extended() -> dict[str, Variant]:
    persistence = 1 - extended.REDRAW_CHANCE
    return {
        "sim1": Variant(
            "tomov_walks is not shown the graph, and learns it from a participant's 36 paths.",
            WalkLearner(extended.community_paths),
        ),
        "sim4": Variant(
            "tomov_nested infers groups of clusters together with the clusters, and plans on both.",
            ModelLearner("tomov_nested"),
        ),
        "sim5": Variant(
            "tomov_walks is not shown the graph. It learns it from a walk like the one that is "
            "scored, and takes that walk's jumps for edges (side analysis walk_without_jumps).",
            WalkLearner(extended.jumping_walk),
        ),
        "exp7": Variant(
            f"tomov_drift sees every mine on each of {extended.MINE_TRIALS} trials, as people did. "
            f"Its persistence is the schedule's own, {persistence:g}.",
            ModelLearner("tomov_drift", persistence=persistence),
            with_rewards(extended.drifting_rewards),
        ),
    }


PROCEDURES = {
    AS_PUBLISHED: Procedure(
        "by our reconstruction of the authors' procedure, which was adjusted to the published "
        "figures (the paper's sampler for 10,000 sweeps, and their code's planner)",
        _as_published,
        ("neural", "solway"),
    ),
    CONVERGED: Procedure(
        "under the converged posterior, planning on its sampled links (the paper's Algorithm 1)",
        lambda: dict.fromkeys(PUBLISHED, Variant("", ModelLearner())),
        ("neural", "solway"),
    ),
    EXTENDED: Procedure("under the converged posterior of an extended model", _extended),
}
