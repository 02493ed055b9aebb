"""`Posterior.given`: keep the partitions and the draws that agree with some pins."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from hierarchy_ppl.errors import InputError, require_count
from hierarchy_ppl.posterior.arviz_versions import mean_ess
from hierarchy_ppl.posterior.condition import Conditioning, Pin, pins_in_words
from hierarchy_ppl.posterior.diagnostics import MIN_ESS, Diagnostics, as_table
from hierarchy_ppl.posterior.draws import PosteriorDraws
from hierarchy_ppl.posterior.exact import ExactResult
from hierarchy_ppl.posterior.partitions import Array, pieces
from hierarchy_ppl.posterior.quantities import quantities
from hierarchy_ppl.words import counted, percent
from hierarchy_ppl.worlds.world import World

_FEWEST_KEPT = 100  # of an exact posterior's draws; below that, partitions are drawn afresh
_REDRAWN = 4_000
_MOST_LEFT_OUT = 0.01
_RERUN = "Use `rerun` in place of `given`, for a new run that keeps to the pins."
_SHORTEST_CHAIN = 4  # that ArviZ gives an effective sample size for


class UnlikelyPinsError(InputError):
    """The posterior holds too little that agrees with the pins."""


def all_pins(posterior: PosteriorDraws, together: Any, apart: Any, level: int) -> tuple[Pin, ...]:
    """The posterior's own pins and these, each once."""
    world, before = posterior.world, posterior.condition.pins if posterior.condition else ()
    new = (*_pins(world, "together", together, level), *_pins(world, "apart", apart, level))
    pins = tuple(dict.fromkeys(before + new))
    _refuse_contradictions(world, pins)
    return pins


def conditioned(posterior: PosteriorDraws, together: Any, apart: Any, level: int) -> dict[str, Any]:
    """The arguments of `Posterior` that the pins change."""
    world, upper, exact = posterior.world, posterior.upper, posterior.exact
    level = require_count("level", level, least=0, most=0 if upper is None else upper.shape[2])
    pins = all_pins(posterior, together, apart, level)
    new = tuple(pin for pin in pins if pin.level == level)
    if not new:
        raise InputError("given needs pairs of states, as in together=[(a, b)] or apart=[(a, b)].")
    labels = posterior.samples["cluster"] if upper is None or not level else upper[:, :, level - 1]
    run = posterior.diagnostics
    before = posterior.condition or Conditioning(
        (), 1.0, np.ones(labels.shape[:2], bool), None if run.converged else run.verdict
    )
    words = pins_in_words(world, pins)

    agrees = _hold_in(labels, new)
    kept = None if before.kept is None else before.kept.copy()
    if kept is not None:
        kept[kept.copy()] = agrees.ravel()

    def left(values: Array | None) -> Any:
        return None if values is None else values[agrees][None]

    changes: dict[str, Any] = {
        "samples": {site: left(values) for site, values in posterior.samples.items()},
        "sample_stats": {name: left(values) for name, values in posterior.sample_stats.items()},
        "log_density": left(posterior.log_density),
        "upper": left(upper),
    }
    if exact is None or level:  # upper levels are drawn, even after exact inference
        if not agrees.any():
            remedy = "Infer with more draws." if level else _RERUN
            raise UnlikelyPinsError(
                f"None of the {counted(agrees.size, 'draw')} has {words}. {remedy}"
            )
        condition = Conditioning(
            pins, before.times(float(agrees.mean())), kept, before.failed_verdict
        )
        found = quantities(world, changes["samples"], changes["log_density"])
        diagnostics = _judge(found, condition, words, run.max_rhat)
        return changes | {"condition": condition, "diagnostics": diagnostics}

    exact, share = _narrowed(exact, new, words)
    count = int(agrees.sum())
    rest = f"Other sites' means, and bridges, come from the {count:,} independent draws that agree."
    if kept is None or count < min(_FEWEST_KEPT, agrees.size):
        rng, count, kept = np.random.default_rng(posterior.seed), _REDRAWN, None
        rows = rng.choice(len(exact.labels), (1, count), p=exact.probabilities)
        changes = {"samples": {"cluster": exact.labels[rows].astype(labels.dtype)}}
        rest = "Too few draws agree, so the other sites and any upper levels are left out."
    condition = Conditioning(pins, before.times(share), kept, None)
    verdict = f"Converged: the partitions' probabilities are exact, given {words}. {rest}"
    diagnostics = Diagnostics(1.0, float(count), True, verdict, as_table([]))
    return changes | {"condition": condition, "diagnostics": diagnostics, "exact": exact}


def _pins(world: World, name: str, pairs: Any, level: int) -> Iterable[Pin]:
    for pair in pairs if isinstance(pairs, Iterable) else [pairs]:
        if isinstance(pair, str) or not hasattr(pair, "__len__") or len(pair) != 2:
            raise InputError(f"{name} is a list of pairs of states, as in {name}=[(a, b)].")
        first, second = sorted(map(world.index, pair))
        yield Pin(first, second, name == "together", level)


def _hold_in(labels: Array, pins: Iterable[Pin]) -> Array:
    return np.all([pin.holds_in(labels) for pin in pins], axis=0)


def _refuse_contradictions(world: World, pins: tuple[Pin, ...]) -> None:
    """States that are together at one level are together at all above it."""
    for level in {pin.level for pin in pins if not pin.is_together}:
        joined = [pin[:2] for pin in pins if pin.is_together and pin.level <= level]
        groups = pieces(np.zeros(world.num_states), np.array(joined, int).reshape(-1, 2))
        for pin in pins:
            if pin.level == level and not pin.holds_in(groups):
                first, second = world.nodes[pin.first], world.nodes[pin.second]
                raise InputError(f"{first!r} and {second!r} cannot be both together and apart.")


def _narrowed(exact: ExactResult, pins: tuple[Pin, ...], words: str) -> tuple[ExactResult, float]:
    """The partitions that agree, and their share of the mass."""
    agrees = _hold_in(exact.labels, pins)
    share = float(exact.probabilities[agrees].sum() / exact.probabilities.sum())
    # At worst, every partition that was not listed agrees.
    listed = share * (1 - exact.left_out)
    if not share or exact.left_out > _MOST_LEFT_OUT * (listed + exact.left_out):
        bound = f"at most {listed + exact.left_out:.1g}" if exact.left_out else "0"
        raise UnlikelyPinsError(
            f"The probability of {words} is {bound}, which is too small to condition on."
            + f" {_RERUN}" * bool(exact.left_out)
        )
    narrowed = ExactResult(
        exact.labels[agrees],
        exact.probabilities[agrees] / exact.probabilities[agrees].sum(),
        exact.log_evidence + math.log(share),  # of the data and the pins together
        exact.left_out / (listed + exact.left_out),
        means={},
        is_bounded=exact.is_bounded,
    )
    return narrowed, share


def _judge(
    found: dict[str, Array], condition: Conditioning, words: str, rhat: float
) -> Diagnostics:
    kept = condition.kept
    assert kept is not None  # only an exact posterior is redrawn, and that drops its upper levels
    table = as_table(
        (name, values.mean(), values.std(), math.nan, effective_draws(values.ravel(), kept))
        for name, values in found.items()
    )
    least = float(table["ess_bulk"].min())
    visitors = int(kept.any(axis=1).sum())
    summary = (
        f"{kept.sum():,} of {counted(kept.size, 'draw')} ({percent(kept.mean())}), from "
        f"{visitors} of {counted(len(kept), 'chain')}, have {words}. They are worth "
        f"{counted(int(least), 'effective draw')}"
    )
    if condition.failed_verdict is not None:
        verdict = f"{condition.failed_verdict} {summary}."
    elif least < MIN_ESS:
        remedy = _RERUN
        if kept.all() or any(pin.level for pin in condition.pins):
            times = float(f"{1.5 * MIN_ESS / least:.1g}")
            remedy = f"Run again with about {times:,.0f} times the draws."
        verdict = (
            f"Not converged: only {summary} (the aim is {MIN_ESS}), so the probabilities are "
            f"rough. {remedy}"
        )
    else:
        return Diagnostics(rhat, least, True, f"Converged: {summary}.", table)
    return Diagnostics(rhat, least, False, verdict, table)


def effective_draws(values: Array, kept: Array) -> float:
    """How many independent draws would give the mean of `values`, those of `kept`, as precisely.

    That mean is a ratio of two means over the whole run. To first order its error is that of the
    series kept × (value − mean), whose effective size, times the share kept, is the answer.
    """
    if kept.shape[1] < _SHORTEST_CHAIN:
        return 1.0
    series = np.zeros(kept.shape)
    # A quantity that never varies is known only as well as the chains come and go.
    series[kept] = values - values.mean() if np.ptp(values.astype(float)) else 1.0
    size = mean_ess(series) if np.ptp(series) else kept.size
    return float(np.clip(kept.mean() * size, 1, len(values)))
