"""The paper's penalty on a cluster in pieces, for the procedures and studies that follow it."""

import inspect
import math
from collections.abc import Callable

PAPER_PENALTY = 100.0


def penalty_for(model: Callable[..., object], penalty: float = PAPER_PENALTY) -> dict[str, float]:
    """As a parameter of `model`; nothing if it takes no penalty, or has a finite one of its own."""
    declared = inspect.signature(model).parameters
    if "penalty" in declared:
        is_open = declared["penalty"].default == math.inf
    else:
        is_open = any(each.kind is each.VAR_KEYWORD for each in declared.values())
    return {"penalty": penalty} if is_open else {}
