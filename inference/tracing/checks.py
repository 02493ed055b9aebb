"""Check the numbers that were read off a model, and give them the types that were compiled for."""

from typing import Any

import jax
import numpy as np

from hierarchy_ppl.errors import InputError
from hierarchy_ppl.inference.moves.formula import Formula, Layout
from hierarchy_ppl.inference.moves.scoring import with_scalars
from hierarchy_ppl.inference.moves.target import DENSITIES, UPPER_DENSITIES, Array, Target, softened

START_TRIES = 100


def requirements(target: Target, free: Any) -> dict[str, Any]:
    """Whether each rule on the parameters holds, for NumPy or JAX values alike.

    `free` names the densities that move.
    """
    priors = target.priors[np.array([slot in free for slot in DENSITIES])]
    densities, tasks, nesting = target.densities, target.tasks, target.nesting
    is_free = np.array([slot in free for slot in UPPER_DENSITIES])[: len(nesting.priors)]
    return {
        "The partition prior's weights must be numbers below infinity": (
            (target.size_weights < np.inf) & (target.count_weights < np.inf)
        ).all(),
        "p, q, p_high and p_task must be from 0 to 1": ((densities >= 0) & (densities <= 1)).all(),
        "A Beta prior's parameters must be positive": ((priors > 0) & (priors < np.inf)).all(),
        "penalty must be at least 0": (target.penalty >= 0) & (nesting.penalty_2 >= 0),
        "The groups' alpha and Beta priors must be positive": (nesting.alpha_2 > 0)
        & (nesting.priors[is_free] > 0).all(),
        "q_2 and p_top must be from 0 to 1": (abs(nesting.densities - 0.5) <= 0.5).all(),
        "theta_sd and mu_sd must be from 1e-50 to 1e50": (target.theta_sd > 1e-50)
        & (target.mu_sd > 1e-50)
        & (target.theta_sd + target.mu_sd < 1e50),
        "The rewards and theta_mean must be finite": (
            abs(target.reward_means - target.theta_mean) + target.reward_precisions < 1e101
        ).all(),
        "A task must name states of the world": ((tasks >= 0) & (tasks < np.inf)).all()
        & ((tasks[:, :2] < target.num_states) & (tasks[:, :2] % 1 == 0)).all(),
        "A ClusterFactor's tables must be finite": (abs(target.state_table) < np.inf).all()
        & (abs(target.edge_table) < np.inf).all(),
    }


def finish_target(read: Target, free: Any) -> Target:
    """A target that `read_target` gave, fit for the moves, with any scalars at valid values."""

    def floats(values: Any) -> Any:
        return np.array(values, float, order="C") if np.ndim(values) else float(values)

    steps, registers, ranges, places = read.formula
    kinds = Layout.__annotations__.values()
    layout = Layout(*(kind(value) for kind, value in zip(kinds, places, strict=True)))
    apart: dict[str, Any] = {"pairs": None, "formula": None}
    target = jax.tree.map(floats, read._replace(**apart))
    target = target._replace(
        pairs=np.array(read.pairs, np.int32, order="C"),
        num_edges=int(read.num_edges),
        tasks=target.tasks[target.tasks[:, 2] != 0],
        has_edges=bool(read.has_edges),
        link_rule=int(read.link_rule),
        formula=Formula(
            np.array(steps, np.uint32, order="C"), floats(registers), floats(ranges), layout
        ),
    )
    if target.num_scalars:
        scalars = valid_scalars(target, free, np.random.default_rng(0))
        target = with_scalars(target, scalars)[0]
    for rule, holds in requirements(target, free).items():
        if not holds:
            raise InputError(f"{rule}.")
    return softened(target)


def valid_scalars(target: Target, free: Any, rng: np.random.Generator) -> Array:
    """As in NumPyro, unconstrained values are drawn in (−2, 2) until the model takes them."""
    least, greatest = target.formula.ranges.T
    for attempt in range(START_TRIES):
        shares = rng.random(len(least))
        scalars = np.floor(least + shares * (greatest - least + 1))
        scalars = np.where(np.isnan(least), 4 * shares - 2, scalars)
        if attempt == START_TRIES // 2:
            first = target.formula.layout.scalars_at  # `finish_target` found these
            scalars = target.formula.registers[first : first + len(least)]
        changed, log_weight = with_scalars(target, scalars)
        if np.isfinite(log_weight) and all(requirements(changed, free).values()):
            break
    return scalars
