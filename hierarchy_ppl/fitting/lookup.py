"""From a model's name or file to a choice rule and the theory whose predictions it is given."""

import inspect
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import lru_cache, partial
from os import PathLike, fspath
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from hierarchy_ppl.errors import InputError, ModelError, require_count
from hierarchy_ppl.fitting.data.tables import Tabulator
from hierarchy_ppl.fitting.likelihood import grid
from hierarchy_ppl.fitting.likelihood.declarations import declarations
from hierarchy_ppl.fitting.likelihood.rules import Rule, parameter_names
from hierarchy_ppl.inference.tracing.lookup import BUILT_IN, ModelLike
from hierarchy_ppl.learning.discovery import Discovery
from hierarchy_ppl.learning.particles import PARTICLES
from hierarchy_ppl.learning.theory import answers_by_scores
from hierarchy_ppl.limits import SizeLimit
from hierarchy_ppl.models import choice, tomov
from hierarchy_ppl.rivals.lookup import ModelSource, is_theory, load_theory, resolve, takes_choices
from hierarchy_ppl.worlds.world import World

Models = ModelLike | Iterable[ModelLike] | Mapping[str, ModelLike]

METHODS = ("auto", "exact", "particles", "mcmc")
_OWN_RULES = {
    name: getattr(choice, name).model for name in ("mixture", "habit", "habit_tomov", "chance")
}
_OF_DEFAULT_RULES = ("epsilon", "beta", "alpha")


@dataclass(frozen=True)
class Setting:
    """What all models of one call share. It is equal by value, so that tables outlive the call."""

    world: World = field(compare=False)
    method: str = "auto"
    particles: int = PARTICLES
    seed: int = field(default=0, compare=False)
    free: tuple[str, ...] = field(default=(), compare=False)  # theories' parameters to estimate
    _content: str = field(init=False)

    def __post_init__(self) -> None:
        if self.method not in METHODS:
            raise InputError(f"The method is one of {', '.join(METHODS)}, not {self.method!r}.")
        require_count("particles", self.particles, least=2, most=100_000)
        require_count("seed", self.seed, least=0)
        if not isinstance(world := self.world, World):
            raise InputError("The world must be a World. Use load_world(name) or World(graph).")
        object.__setattr__(self, "_content", world_key(world))


class Candidate(NamedTuple):
    """One model, ready to be fitted or simulated."""

    name: str
    model: ModelLike  # as it was given
    setting: Setting
    rule: Rule
    held: dict[str, Any]  # the rule's parameters that were given
    settings: dict[str, Any]  # the theory's
    ranges: grid.Ranges  # the theory's parameters that have become the rule's
    tabulator: Tabulator


def find_candidates(
    models: Models, setting: Setting, response: str, parameters: Mapping[str, Any]
) -> list[Candidate]:
    """Each model gets those of `parameters` that it names. Every one must belong to some model."""
    pairs = models.items() if isinstance(models, Mapping) else [(None, m) for m in as_list(models)]
    if not (parts := [(name, model, *_parts(model)) for name, model in pairs]):
        raise InputError("There is no model to fit. Name at least one.")
    named = {key for *_, theory in parts for key in _keywords(theory)[0]}
    for *_, source, theory in parts:
        named.update(_OF_DEFAULT_RULES if source is theory else parameter_names(*source[1:]))
    found: dict[str, Candidate] = {}
    for name, model, source, theory in parts:
        own, takes_others = _keywords(theory)
        keys = {*own, *(parameters.keys() - named if takes_others else ())}
        fields = _bound(source, theory, keys, setting, response, parameters)
        candidate = Candidate(source.name if name is None else str(name), model, setting, *fields)
        earlier = found.setdefault(candidate.name, candidate)
        if (earlier.rule, earlier.tabulator) != (candidate.rule, candidate.tabulator):
            raise InputError(f"Two different models are named {candidate.name}. Rename one.")
    _refuse_unused(parameters, list(found.values()))
    _refuse_unfitted(setting.free, list(found.values()))
    return list(found.values())


def world_key(world: World) -> str:
    """Text that differs between any two worlds that a model could tell apart."""
    parts = world.nodes, world.names, world.edges, world.hidden, world.one_way
    attributes = list(world.graph.nodes.data()), list(world.graph.edges.data())
    return repr((parts, attributes, world.tasks, world._reward_rows(), world.features.to_csv()))


def size_limit(model: str, of_discovery: SizeLimit) -> SizeLimit:
    """The largest world for a model that a command names, known before the world is read."""
    name, theory, _ = _parts(model)[1]
    return SizeLimit(name, theory.max_states) if is_theory(theory) else of_discovery


def free_names(free: str | Iterable[str], parameters: Iterable[str]) -> tuple[str, ...]:
    names = tuple(map(str, as_list(free)))
    for name in {*names} & {*parameters}:
        raise InputError(f"{name} is both free and set to a value. Choose one.")
    return names


def as_list(given: Any) -> list[Any]:
    return list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]


def _bound(
    source: ModelSource,
    theory: ModelSource,
    keys: set[str],
    setting: Setting,
    response: str,
    parameters: Mapping[str, Any],
) -> tuple[Rule, dict[str, Any], dict[str, Any], grid.Ranges, Tabulator]:
    def tabulate(taken: Iterable[str]) -> tuple[Tabulator, dict[str, Any]]:
        own = keys - {*taken} - {name for name, *_ in ranges}
        settings = {key: parameters[key] for key in sorted(parameters.keys() & own)}
        for key in (key for key, value in settings.items() if np.ndim(value)):
            raise InputError(f"{key} must be one number, the same for every participant.")
        return _tabulator(theory, setting, tuple(settings.items())), settings

    (_, function, path), ranges = source, _ranges(source, theory, setting.free, parameters)
    if source is theory:
        # Which file fits a theory depends on what the theory turns out to offer.
        loaded, function, path = tabulate(_OF_DEFAULT_RULES)[0].theory, choice.lapse.model, ""
        if answers_by_scores(loaded, response):
            function = choice.softmax.model
        elif isinstance(loaded, Discovery) and loaded.follower.has_alpha:
            function = choice.hierarchical.model
    if ranges:
        for name in {name for name, *_ in ranges} & {*parameter_names(function, path)}:
            raise ModelError(
                f"{source.name} and its theory both have a parameter {name}. Rename one."
            )
        function = grid.with_parameters(function, ranges)
    names = parameter_names(function, path)
    tabulator, settings = tabulate(names)
    if isinstance(tabulator.theory, Discovery) and not tabulator.theory.follower.has_alpha:
        # The rule cannot reweight these posteriors, so the theory must run at the given alpha.
        tabulator, settings = tabulate({*names} - {"alpha"})
    answers_by_scores(tabulator.theory, response)
    held = {key: _numbers(key, parameters[key]) for key in names if key in parameters}
    rule = Rule(function, path, tuple(key for key in names if key not in held))
    return rule, held, settings, ranges, tabulator


def _ranges(
    source: ModelSource, theory: ModelSource, free: Iterable[str], parameters: Mapping[str, Any]
) -> grid.Ranges:
    """Of the theory's parameters that are estimated, or that differ between participants."""
    kind = theory.definition if is_theory(theory.definition) else Discovery
    fitted, setup = kind.fitted, inspect.signature(kind.setup).parameters
    listed: Iterable[str] = ()
    own: Iterable[str] = ()
    if source is not theory:
        listed = declarations(source.definition, source.name).free
        own = parameter_names(source.definition, source.path)
    for name in {*listed} - {*fitted}:
        raise ModelError(f"{source.name}: FREE names {name!r}, which {theory.name} cannot fit.")
    varying = {key for key, value in parameters.items() if np.ndim(value) and key not in own}
    wanted = {*free, *varying, *({*listed} - parameters.keys())}
    ranges = []
    for name in (name for name in fitted if name in wanted):
        if name not in setup or setup[name].default is setup[name].empty:
            raise ModelError(f"{theory.name} fits {name}, so its setup must give that a default.")
        ends = np.asarray(fitted[name])
        if ends.shape != (2,) or ends.dtype.kind not in "iuf" or not 0 < ends[1] - ends[0] < np.inf:
            raise ModelError(
                f"{theory.name}.fitted must give {name} a finite range, such as (0, 1)."
            )
        ranges.append((name, float(ends[0]), float(ends[1])))
    require_count(
        "The number of one theory's free parameters", len(ranges), 0, grid.MOST_PARAMETERS
    )
    return tuple(ranges)


def _refuse_unfitted(free: Iterable[str], candidates: list[Candidate]) -> None:
    known = dict.fromkeys(
        name for each in candidates for name in type(each.tabulator.theory).fitted
    )
    for name in (name for name in free if name not in known):
        raise InputError(
            f"{name!r} cannot be made free. These theories list in `fitted`: "
            f"{', '.join(known) or 'nothing'}."
        )


def _refuse_unused(parameters: Iterable[str], candidates: list[Candidate]) -> None:
    used = {key for candidate in candidates for key in (*candidate.held, *candidate.settings)}
    for key in parameters:
        if key not in used:
            known = dict.fromkeys(name for c in candidates for name in (*c.rule.free, *c.held))
            raise InputError(
                f"{key!r} is not a parameter of {' or '.join(c.name for c in candidates)}. "
                f"Besides a theory's own settings, there is: {', '.join(known) or 'none'}."
            )


def _numbers(name: str, value: Any) -> Any:
    array = np.asarray(value)
    if array.dtype.kind not in "iuf" or array.ndim > 1 or not np.isfinite(array).all():
        raise InputError(f"{name} must be a finite number, not {value!r}.")
    return array.astype(float)[()]


def _parts(model: ModelLike) -> tuple[ModelSource, ModelSource]:
    """The model and its theory, which are one unless it is a choice model."""
    source = _resolved(model, True)
    if not takes_choices(source.definition):
        return source, source
    theory = getattr(source.definition, "__globals__", {}).get("THEORY", "tomov")
    if source.path and isinstance(theory, str) and theory.lower().endswith(".py"):
        theory = Path(source.path).parent / theory
    if takes_choices((found := _resolved(theory, False)).definition):
        raise ModelError(f"{source.name}: THEORY must name a theory, not another choice model.")
    return source, found


def _resolved(model: ModelLike, may_choose: bool) -> ModelSource:
    """A file is run once for as long as its text is the same, so that compiled code is kept."""
    if isinstance(model, str | PathLike) and Path(model).is_file():
        return _from_file(fspath(model), may_choose, Path(model).read_bytes())
    return resolve(model, _OWN_RULES if may_choose else None)


@lru_cache(maxsize=32)
def _from_file(model: str, may_choose: bool, text: bytes) -> ModelSource:
    return resolve(model, _OWN_RULES if may_choose else None)


def _keywords(theory: ModelSource) -> tuple[list[str], bool]:
    """Those that a theory names, and whether it takes others too."""
    is_model = not is_theory(theory.definition)
    function = theory.definition if is_model else theory.definition.setup
    declared = list(inspect.signature(function).parameters.values())[1:]
    names = [each.name for each in declared if each.kind is not each.VAR_KEYWORD]
    if (takes_others := len(names) < len(declared)) and is_model:
        names += list(inspect.signature(tomov.model).parameters)[1:]  # which variants hand on
    names += ["levels", "retention"] if is_model else []
    return names, takes_others and theory.definition not in BUILT_IN.values()


def find_tabulator(model: ModelLike, setting: Setting, settings: Mapping[str, Any]) -> Tabulator:
    return _tabulator(_parts(model)[1], setting, tuple(sorted(settings.items())))


@lru_cache(maxsize=8)
def _tabulator(theory: ModelSource, setting: Setting, settings: tuple[Any, ...]) -> Tabulator:
    given = dict(settings)
    if not is_theory(theory.definition):
        given |= {"method": setting.method, "particles": setting.particles}
    return Tabulator(partial(load_theory, theory, setting.world, **given))
