"""A response of one's own. Give this file, or the class, as `response=`."""

from collections.abc import Mapping
from typing import Any

from hierarchy_ppl import Hierarchy, World
from hierarchy_ppl.fitting import Response


class OddOneOut(Response):
    """Which of the offered states does not belong?"""

    question = ("options",)
    answer = "choice"

    def options(self, world: World, trial: Mapping[str, Any]) -> tuple[Any, ...]:
        return trial["options"]

    def probabilities(self, hierarchy: Hierarchy, trial: Mapping[str, Any]) -> dict[Any, float]:
        """One of the states that has the fewest of the others in its cluster."""
        clusters = [hierarchy.partition[state] for state in trial["options"]]
        mates = [clusters.count(cluster) for cluster in clusters]
        odd = [s for s, count in zip(trial["options"], mates, strict=True) if count == min(mates)]
        return dict.fromkeys(odd, 1 / len(odd))
