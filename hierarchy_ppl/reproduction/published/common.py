"""What the paper's studies share: their worlds, the planner's settings, and counts as scores."""

from functools import cache, partial

import numpy as np

from hierarchy_ppl.inference.moves.target import PAPER_PENALTY
from hierarchy_ppl.studies import Condition
from hierarchy_ppl.studies.rules import Scores
from hierarchy_ppl.worlds import builtin
from hierarchy_ppl.worlds.world import PAPER_REWARD_SPAN, World

paper_condition = partial(Condition, sampled_links=True, penalty=PAPER_PENALTY)


@cache  # studies with one design share a world, and so the work of inference
def world_named(name: str) -> World:
    return builtin(name).replace(reward_span=PAPER_REWARD_SPAN)


def counted(hits: int, size: int) -> Scores:
    """One run in which `hits` of `size` people gave the response that scores."""
    return of_people(np.arange(size) < hits)


def of_people(is_hit: np.ndarray) -> Scores:
    return Scores(np.asarray(is_hit, np.int64)[None], np.ones((1, len(is_hit)), np.int64))
