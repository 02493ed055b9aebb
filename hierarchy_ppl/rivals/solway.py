"""Solway's optimal hierarchy as a theory of behaviour."""

from functools import cached_property

from hierarchy_ppl.learning.partitioned import Partitions, SearchingTheory, equally_likely
from hierarchy_ppl.solway import SolwayModel, optimal_hierarchy
from hierarchy_ppl.solway.exhaustive import MAX_EXACT_STATES
from hierarchy_ppl.solway.model import MAX_STATES
from hierarchy_ppl.solway.optimal import subgoal_partitions
from hierarchy_ppl.solway.regions import border_scores
from hierarchy_ppl.worlds.terminal import passable
from hierarchy_ppl.worlds.topology import State


class Solway(SearchingTheory):
    """The optimal hierarchy (Solway et al. 2014). Its set of tasks is fixed, so it does not learn.

    Subgoal scores follow Correa et al. (2023), who leave out the flat agent and regions that are
    all border. The other predictions come from the best of all partitions, which may be flat.
    """

    name = "solway"
    max_states = MAX_STATES
    needs_connected = True

    def setup(self, *, tie_breaks: int = 10) -> None:
        self._model = SolwayModel(self.world, tie_breaks=tie_breaks, seed=self.seed)
        if passable(self.world).num_states > MAX_EXACT_STATES:
            self.caveat = "The partition comes from a search, and is not proven best."

    def partitions(self) -> Partitions:
        return self._optimal

    def subgoal_scores(self) -> dict[State, float]:
        return border_scores(self.world, *self._with_subgoals)

    @cached_property
    def _optimal(self) -> Partitions:
        return equally_likely(optimal_hierarchy(self._model, seed=self.seed).ties)

    @cached_property
    def _with_subgoals(self) -> Partitions:
        return equally_likely(subgoal_partitions(self._model, "auto", self.seed))
