"""What a fit records of each model for its methods paragraph: its own words, and its priors."""

import inspect
from collections.abc import Collection
from typing import Any

import numpy as np
import numpyro.distributions as dist

from hierarchy_ppl.fitting.candidates import Candidate
from hierarchy_ppl.fitting.likelihood.rules import Rule, blank_trial


def describe(candidate: Candidate, idle: Collection[str] = ()) -> dict[str, Any]:
    """As plain values, which a stored fit keeps. Use it with 64-bit JAX."""
    theory, rule = candidate.tabulator.theory, candidate.rule
    scales = {
        name: rule.declared.spread_scales.get(name, 1.0)
        for name in rule.varying
        if name not in idle
    }
    return {
        "theory": candidate.record.words,
        "built_in": candidate.model
        if isinstance(candidate.model, str) and candidate.model.isidentifier()
        else None,
        "caveat": theory.caveat,
        "has_posterior": theory.inference is not None,
        "anneals": theory.followed_by == "particles"
        and not (theory.uses_paths or candidate.setting.sampled_links),
        "rule": rule.declared.words,
        "priors": {
            name: text for name, text in _priors(rule, candidate.held).items() if name not in idle
        },
        "idle": list(idle),
        "centred": [
            name for name in rule.free if name in rule.declared.centred and name not in idle
        ],
        "spreads": {name: float(scale) for name, scale in scales.items()},
    }


def _priors(rule: Rule, held: dict[str, Any]) -> dict[str, str]:
    """A prior that reads otherwise at other values of the parameters depends on them."""
    points = np.zeros(len(rule.free)), np.linspace(0.3, 0.7, len(rule.free))
    first, second = (rule.run(blank_trial(), raw, held)[1] for raw in points)
    priors = {}
    for name in rule.free:
        text = _written(first[name]["fn"])
        is_fixed = text == _written(second[name]["fn"])
        priors[name] = text if is_fixed else f"{text.partition('(')[0]}(given other parameters)"
    return priors


def _written(value: Any) -> str:
    """A distribution or a transform as one would call it, such as "Uniform(0, 1)"."""
    if isinstance(value, list | tuple):
        return ", ".join(map(_written, value))
    if isinstance(value, dist.Distribution | dist.transforms.Transform):
        names = [*inspect.signature(type(value).__init__).parameters][1:]
        names = [name.replace("base_distribution", "base_dist") for name in names]
        given = (getattr(value, name, None) for name in names if name != "validate_args")
        return f"{type(value).__name__}({', '.join(filter(None, map(_written, given)))})"
    numbers = np.ravel(np.asarray(value)) if np.asarray(value).dtype.kind in "iuf" else ()
    return ", ".join(f"{number:g}" for number in numbers)
