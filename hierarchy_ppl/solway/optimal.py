"""The search for the hierarchy with the most evidence."""

import warnings

import numpy as np
from numpy.typing import NDArray

from hierarchy_ppl.errors import InputError, InputWarning, require_count
from hierarchy_ppl.planning import Hierarchy
from hierarchy_ppl.solway.annealing import anneal
from hierarchy_ppl.solway.behaviour import Penalties, partition_cost
from hierarchy_ppl.solway.exhaustive import MAX_EXACT_STATES, TIE_TOLERANCE, best_partitions
from hierarchy_ppl.solway.graphs import require_size
from hierarchy_ppl.solway.model import Evidence, SolwayModel
from hierarchy_ppl.worlds.terminal import with_terminal_clusters
from hierarchy_ppl.worlds.world import World

MAX_TIES = 10_000
RESTARTS = 4
_STEPS_PER_STATE = 200
_LEAST_STEPS = 5_000
_HOT, _COLD = 1.5, 0.01  # temperatures, as multiples of the flat agent's cost per state


class OptimalHierarchy(Hierarchy):
    """A `Hierarchy` that `optimal_hierarchy` found, with its evidence.

    Attributes
    ----------
    evidence, flat_evidence : Evidence
        For this hierarchy, and for the flat agent.
    proven : bool
        Whether the search was exhaustive. If not, a better hierarchy may exist.
    ties : int array (ties, states)
        Every best partition found, fewest regions first. The first row is this hierarchy's.
    """

    def __init__(self, model: SolwayModel, ties: NDArray[np.int64], proven: bool) -> None:
        super().__init__(model.world, ties[0])
        self.evidence: Evidence = model.evidence(ties[0])
        self.flat_evidence: Evidence = model.evidence()
        self.proven = proven
        self.ties = ties


def optimal_hierarchy(
    world: World | SolwayModel, *, method: str = "auto", restarts: int = RESTARTS, seed: int = 0
) -> OptimalHierarchy:
    """Find the hierarchy that makes optimal behaviour easiest to learn (Solway et al. 2014).

    The flat agent competes too, and on small graphs it often wins. No path passes a terminal
    state, and each of those is a cluster of its own.

    Parameters
    ----------
    world
        A connected world of up to 1,000 states; or a `SolwayModel`, to choose its tasks and
        tie-break draws.
    method
        "exact" considers every partition into connected regions, on up to 20 states. "search" is
        simulated annealing, whose answer is not proven best. "auto" is exact where it can be.
    restarts
        Independent runs of the search.
    seed
        For the search, and for the tie-break draws if `world` is a `World`.

    Examples
    --------
    >>> import networkx as nx
    >>> best = optimal_hierarchy(World(nx.barbell_graph(6, 0)))
    >>> best.ties.tolist(), best.proven
    ([[0, 0, 0, 0, 0, 0, 1, 1, 1, 1, 1, 1]], True)
    """
    model = world if isinstance(world, SolwayModel) else SolwayModel(world, seed=seed)
    exact = _is_exact(model, method)
    ties = _best(model, Penalties(), exact, restarts, seed)
    return OptimalHierarchy(model, with_terminal_clusters(model.world, ties), exact)


def subgoal_partitions(model: SolwayModel, method: str, seed: int) -> NDArray[np.int64]:
    """The best partitions as Correa et al. (2023) choose them.

    The flat agent is left out. So are partitions with a region that is all border, unless that
    leaves none.
    """
    exact = _is_exact(model, method)
    # The search must be able to pass through forbidden partitions, so its penalty is finite.
    penalty = np.inf if exact else 100 - 10 * model.evidence().log_evidence
    for penalties in (Penalties(penalty, penalty), Penalties(penalty, 0.0)):
        found = _best(model, penalties, exact, RESTARTS, seed)
        if len(found) and partition_cost(model._behaviour, found[0], penalties) < penalty:
            break
    else:
        found = np.zeros((1, model._live.num_states), dtype=np.int64)
    return with_terminal_clusters(model.world, found)


def _is_exact(model: SolwayModel, method: str) -> bool:
    if method not in ("auto", "exact", "search"):
        raise InputError(f"The method must be auto, exact or search, not {method!r}.")
    if method == "exact":
        require_size(model._live, "The exhaustive search", MAX_EXACT_STATES)
    return method != "search" and model._live.num_states <= MAX_EXACT_STATES


def _best(
    model: SolwayModel, penalties: Penalties, exact: bool, restarts: int, seed: int
) -> NDArray[np.int64]:
    restarts = require_count("restarts", restarts, most=10_000)
    seed = require_count("seed", seed, least=0)
    if exact:
        ties = best_partitions(model._behaviour, penalties, MAX_TIES + 1)
        if len(ties) > MAX_TIES:
            message = f"More than {MAX_TIES:,} partitions tie for best; kept {MAX_TIES:,} of them."
            warnings.warn(message, InputWarning, stacklevel=3)
        return ties[:MAX_TIES]
    size = model._live.num_states
    steps = max(_LEAST_STEPS, _STEPS_PER_STATE * size)
    schedule = np.geomspace(_HOT, _COLD, steps) * -model.evidence().log_evidence / size
    runs = [
        anneal(model._behaviour, penalties, schedule, rng)
        for rng in np.random.default_rng(seed).spawn(restarts)
    ]
    lowest = min(cost for _, cost in runs)
    slack = TIE_TOLERANCE * (1 + lowest)
    ties = np.unique([regions for regions, cost in runs if cost <= lowest + slack], axis=0)
    return ties[np.argsort(ties.max(axis=1), kind="stable")]
