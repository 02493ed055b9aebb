"""From a model's name or file to a choice rule and the theory whose predictions it is given."""

import inspect
import sys
import uuid
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache, partial
from os import PathLike, fspath
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from hierarchy_ppl.errors import InputError, ModelError, require_count, require_number
from hierarchy_ppl.fitting.data.tables import Tabulator
from hierarchy_ppl.fitting.data.terms import LOG_TIME
from hierarchy_ppl.fitting.likelihood import grid
from hierarchy_ppl.fitting.likelihood.declarations import declarations
from hierarchy_ppl.fitting.likelihood.rules import Rule, parameter_names
from hierarchy_ppl.fitting.usual_rules import usual_names, usual_rule
from hierarchy_ppl.inference.defaults import default_model
from hierarchy_ppl.inference.tracing.lookup import BUILT_IN, ModelLike
from hierarchy_ppl.learning.discovery import Discovery
from hierarchy_ppl.learning.mind import standardised
from hierarchy_ppl.learning.particles import PARTICLES
from hierarchy_ppl.learning.theory import Theory, checked_scores
from hierarchy_ppl.limits import SizeLimit
from hierarchy_ppl.models import choice, tomov
from hierarchy_ppl.posterior.partitions import Array
from hierarchy_ppl.responses.answering import source_of
from hierarchy_ppl.responses.lookup import Asked, Responses, find_responses
from hierarchy_ppl.rivals.lookup import (
    ModelSource,
    in_sequences,
    is_theory,
    load_theory,
    load_watcher,
    resolve,
    takes_choices,
)
from hierarchy_ppl.user_files import constants_of
from hierarchy_ppl.worlds.several import UNNAMED, Worlds, by_name
from hierarchy_ppl.worlds.world import World

Models = ModelLike | Iterable[ModelLike] | Mapping[str, ModelLike]

METHODS = ("auto", "exact", "particles", "mcmc")
_OWN_RULES = {
    name: getattr(choice, name).model
    for name in ("mixture", "habit", "habit_tomov", "combined", "chance")
}


@dataclass(frozen=True)
class Setting:
    """What all models of one call share. It is equal by value, whatever the `call`.

    A user's model may read globals, files and modules, so it is kept for one `call` only.
    """

    world: Worlds = field(compare=False)
    method: str = "auto"
    particles: int = PARTICLES
    seed: int = field(default=0, compare=False)
    free: tuple[str, ...] = field(default=(), compare=False)  # theories' parameters to estimate
    sampled_links: bool = False
    is_watched: bool = False  # whether the trials are steps of a sequence
    is_afresh: bool = False  # whether a response needs the whole posterior on each trial
    call: object = field(default_factory=object, compare=False)
    _content: tuple[Any, ...] = field(init=False)

    def __post_init__(self) -> None:
        if self.method not in METHODS:
            raise InputError(f"The method is one of {', '.join(METHODS)}, not {self.method!r}.")
        require_count("particles", self.particles, least=2, most=100_000)
        require_count("seed", self.seed, least=0)
        content = tuple((name, world_key(world)) for name, world in self.worlds.items())
        object.__setattr__(self, "_content", content)

    @cached_property
    def worlds(self) -> dict[str, World]:
        return by_name(self.world)

    @property
    def key(self) -> list[Any]:
        """All of it that decides a theory's predictions, but the seed."""
        return [self._content, self.method, self.particles, self.sampled_links]

    @property
    def reward_span(self) -> tuple[float, float]:
        """That of every world, once the setting is `expecting` its trials."""
        low, high = next(iter(self.worlds.values())).reward_span.tolist()
        return low, high

    @property
    def default_model(self) -> str:
        """The generative model that explains all the data of all the worlds."""
        variants = {*map(default_model, self.worlds.values())} - {"tomov"}
        return "tomov_combined" if len(variants) > 1 else next(iter(variants), "tomov")

    def expecting(self, trials: pd.DataFrame) -> "Setting":
        """With one fixed span for the rewards of all these trials and all the worlds."""
        rewards = [value for world in self.worlds.values() for _, value in world.rewards]
        given = trials["reward"].dropna().unique() if "reward" in trials else ()
        rewards += [require_number("A reward", value, -1e100, 1e100) for value in given]
        worlds = {name: world.expecting(rewards) for name, world in self.worlds.items()}
        if len({tuple(world.reward_span) for world in worlds.values()}) > 1:
            raise InputError("The worlds differ in reward_span. Give them all the same, or none.")
        return replace(self, world=worlds.get(UNNAMED, worlds))

    def within(self, name: str) -> "Setting":
        return self if name == UNNAMED else replace(self, world=self.worlds[name])


class Candidate(NamedTuple):
    """One model, ready to be fitted or simulated."""

    name: str
    model: ModelLike  # as it was given
    setting: Setting
    rule: Rule
    held: dict[str, Any]  # the rule's parameters that were given
    settings: dict[str, Any]  # the theory's
    ranges: grid.Ranges  # the theory's parameters that have become the rule's
    tabulators: dict[str, Tabulator]  # by world

    @property
    def tabulator(self) -> Tabulator:
        """That of the first world."""
        return next(iter(self.tabulators.values()))

    @property
    def method(self) -> str:
        """ "exact", or how the posteriors over hierarchies are sampled in some world."""
        methods = (each.method for each in self.tabulators.values())
        return next((method for method in methods if method != "exact"), "exact")

    def digest(self) -> list[str]:
        """Of what it computes, which decides whether kept jobs are still its own."""
        return [self.rule.digest, *map(_digest, self.tabulators.values())]

    def within(self, name: str) -> "Candidate":
        """The same model on one of its worlds."""
        own = {UNNAMED: self.tabulators[name]}
        return self._replace(setting=self.setting.within(name), tabulators=own)


def find_candidates(
    models: Models, setting: Setting, response: Asked, parameters: Mapping[str, Any]
) -> list[Candidate]:
    """Each model gets those of `parameters` that it names. Every one must belong to some model."""
    pairs = models.items() if isinstance(models, Mapping) else [(None, m) for m in as_list(models)]
    responses = find_responses(response)
    setting = replace(setting, is_watched=responses[0].watches)
    setting = replace(setting, is_afresh=any(each.reads_posterior for each in responses))
    if setting.sampled_links and setting.is_watched:
        raise InputError("Nobody plans in a sequence, so leave sampled_links out.")
    if not (parts := [(name, model, *_parts(model, setting)) for name, model in pairs]):
        raise InputError("There is no model to fit. Name at least one.")
    named = {key for *_, theory in parts for key in _keywords(theory)[0]}
    for *_, source, theory in parts:
        named.update(usual_names(responses) if source is theory else parameter_names(*source[1:]))
    found: dict[str, Candidate] = {}
    for name, model, source, theory in parts:
        own, takes_others = _keywords(theory)
        keys = {*own, *(parameters.keys() - named if takes_others else ())}
        fields = _bound(source, theory, keys, setting, responses, parameters)
        candidate = Candidate(source.name if name is None else str(name), model, setting, *fields)
        earlier = found.setdefault(candidate.name, candidate)
        is_same = (earlier.rule, earlier.tabulator) == (candidate.rule, candidate.tabulator)
        if earlier.model != model and not is_same:
            raise InputError(f"Two different models are named {candidate.name}. Rename one.")
    _refuse_unused(parameters, list(found.values()))
    _refuse_unfitted(setting.free, list(found.values()))
    return list(found.values())


def world_key(world: World) -> str:
    """Text that differs between any two worlds that a model could tell apart."""
    parts = world.nodes, world.names, world.edges, world.hidden, world.one_way, world.walks
    attributes = world.graph.graph, list(world.graph.nodes.data()), list(world.graph.edges.data())
    seen = world.tasks, world._reward_rows(), world.reward_span.tolist(), world.features.to_csv()
    with np.printoptions(threshold=sys.maxsize, floatmode="unique"):  # attributes may be arrays
        return repr((parts, attributes, seen))


def size_limit(model: str, of_discovery: SizeLimit) -> SizeLimit:
    """The largest world for a model that a command names, known before the world is read."""
    name, theory, _ = _parts(model, None)[1]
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
    responses: Responses,
    parameters: Mapping[str, Any],
) -> tuple[Rule, dict[str, Any], dict[str, Any], grid.Ranges, dict[str, Tabulator]]:
    first, *others = setting.worlds

    def tabulate(taken: Iterable[str]) -> tuple[Tabulator, dict[str, Any]]:
        own = keys - {*taken} - {name for name, *_ in ranges}
        settings = {key: parameters[key] for key in sorted(parameters.keys() & own)}
        for key in (key for key, value in settings.items() if np.ndim(value)):
            raise InputError(f"{key} must be one number, the same for every participant.")
        return _tabulator_in(first, theory, setting, settings), settings

    (_, function, path), ranges = source, _ranges(source, theory, setting, responses, parameters)
    if source is theory:
        # Which file fits a theory depends on what the theory turns out to offer.
        plain = tabulate(usual_names(responses))[0]
        function, path = usual_rule(plain.theory, responses, plain.has_alpha), ""
    if ranges:
        for name in {name for name, *_ in ranges} & {*parameter_names(function, path)}:
            raise ModelError(
                f"{source.name} and its theory both have a parameter {name}. Rename one."
            )
        function = grid.with_parameters(function, ranges)
    names = parameter_names(function, path)
    tabulator, settings = tabulate(names)
    if not is_theory(theory.definition) and not tabulator.has_alpha:
        # The rule cannot reweight these posteriors, so the theory must run at the given alpha.
        tabulator, settings = tabulate({*names} - {"alpha"})
    for each in responses:
        source_of(each, tabulator.theory)  # refuses a theory that is silent on it
    held = {key: _numbers(key, parameters[key]) for key in names if key in parameters}
    rule = Rule.of(function, path, held)
    if any(each.is_timed for each in responses) and LOG_TIME not in rule.inputs.terms:
        raise ModelError(f"{source.name} gives no response times. For those, use choices.timed.")
    tabulators = {first: tabulator}
    for name in others:
        tabulators[name] = _tabulator_in(name, theory, setting, settings)
        if tabulators[name].has_alpha != tabulator.has_alpha:
            raise ModelError(f"{theory.name} can fit alpha in only some worlds. Set it to a value.")
    return rule, held, settings, ranges, tabulators


def _ranges(
    source: ModelSource,
    theory: ModelSource,
    setting: Setting,
    responses: Responses,
    parameters: Mapping[str, Any],
) -> grid.Ranges:
    """Of the theory's parameters that are estimated, or that differ between participants.

    The noise in its moves is among them unless it is set, as the noise of any response rule is.
    """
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
    noise = {grid.TEMPERATURE} - {*own} if any(r.travels for r in responses) else set()
    wanted = {*setting.free, *varying, *({*listed, *noise} - parameters.keys())}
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
    if len(ranges) > grid.MOST_PARAMETERS:
        raise InputError(
            f"Up to {grid.MOST_PARAMETERS} of {theory.name}'s own parameters can be estimated, not "
            f"{', '.join(name for name, *_ in ranges)}. Set {ranges[-1][0]} to a value."
        )
    return tuple(ranges)


def _refuse_unfitted(free: Iterable[str], candidates: list[Candidate]) -> None:
    known = dict.fromkeys(
        name for each in candidates for name in type(each.tabulator.theory).fitted
    )
    for name in (name for name in free if name not in known):
        raise InputError(
            f"{name!r} cannot be made free. These theories list in `fitted`: "
            f"{', '.join(known) or 'nothing'}. For a keyword of a generative model's file, fit "
            "several fixed values and compare them."
        )


def _refuse_unused(parameters: Iterable[str], candidates: list[Candidate]) -> None:
    used = {key for candidate in candidates for key in (*candidate.held, *candidate.settings)}
    for key in parameters:
        if key not in used:
            known = dict.fromkeys(name for c in candidates for name in (*c.rule.free, *c.held))
            raise InputError(
                f"{key!r} is not a parameter of {' or '.join(c.name for c in candidates)}. "
                f"Besides the keywords of a theory or a model file, there is: "
                f"{', '.join(known) or 'none'}."
            )


def _numbers(name: str, value: Any) -> Any:
    array = np.asarray(value)
    if array.dtype.kind not in "iuf" or array.ndim > 1 or not np.isfinite(array).all():
        raise InputError(f"{name} must be a finite number, not {value!r}.")
    return array.astype(float)[()]


def _parts(model: ModelLike, setting: Setting | None) -> tuple[ModelSource, ModelSource]:
    """The model and its theory, which are one unless it is a choice model."""
    call, watches = (setting.call, setting.is_watched) if setting else (object(), False)
    source = _resolved(model, True, call)
    if not takes_choices(source.definition):
        source = in_sequences(source) if watches else source
        return source, source
    theory = constants_of(source.definition).get("THEORY", "tomov")
    if source.path and isinstance(theory, str) and theory.lower().endswith(".py"):
        theory = Path(source.path).parent / theory
    if takes_choices((found := _resolved(theory, False, call)).definition):
        raise ModelError(f"{source.name}: THEORY must name a theory, not another choice model.")
    return source, in_sequences(found) if watches else found


def _resolved(model: ModelLike, may_choose: bool, call: object) -> ModelSource:
    if isinstance(model, str | PathLike) and Path(model).is_file():
        return _from_file(fspath(model), may_choose, call)
    return resolve(model, _OWN_RULES if may_choose else None)


@lru_cache(maxsize=8)
def _from_file(model: str, may_choose: bool, call: object) -> ModelSource:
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


@lru_cache(maxsize=8)
def _digest(tabulator: Tabulator) -> str:
    """A theory that cannot say what it computes matches no kept job."""
    digest = tabulator.theory.digest()
    return uuid.uuid4().hex if digest is None else digest


def find_tabulator(model: ModelLike, setting: Setting, settings: Mapping[str, Any]) -> Tabulator:
    return _tabulator_in(UNNAMED, _parts(model, setting)[1], setting, settings)


@lru_cache(maxsize=32)
def named_scores(name: str, setting: Setting) -> dict[str, Array]:
    """`pooled_scores` of a built-in theory, with its default settings."""
    theories = {}
    for key, world in setting.worlds.items():
        with _naming(key):
            theories[key] = load_theory(name, world)
    return pooled_scores(theories)


def pooled_scores(theories: Mapping[str, Theory]) -> dict[str, Array]:
    """Each world's subgoal scores, standardised over the states of all the worlds together."""
    parts = [list(checked_scores(theory).values()) for theory in theories.values()]
    whole = standardised(np.concatenate(parts))
    return dict(zip(theories, np.split(whole, np.cumsum([len(p) for p in parts])), strict=False))


@contextmanager
def _naming(world: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        if world == UNNAMED:
            raise
        raise type(error)(f"World {world}: {error}") from None


def _tabulator_in(
    world: str, theory: ModelSource, setting: Setting, settings: Mapping[str, Any]
) -> Tabulator:
    """A built-in theory reads nothing but its world and settings, so later calls share it."""
    kind = theory.definition
    is_ours = kind.__module__.startswith("hierarchy_ppl.") if is_theory(kind) else False
    call = None if is_ours or kind in BUILT_IN.values() else setting.call
    with _naming(world):
        return _tabulator(theory, setting.within(world), tuple(settings.items()), call)


@lru_cache(maxsize=8)
def _tabulator(
    theory: ModelSource, setting: Setting, settings: tuple[Any, ...], call: object
) -> Tabulator:
    given = dict(settings)
    if not is_theory(theory.definition):
        method = "afresh" if setting.is_afresh and setting.method != "mcmc" else setting.method
        given |= {"method": method, "particles": setting.particles}
        given |= {"sampled_links": True} if setting.sampled_links else {}
    load = load_watcher if setting.is_watched else load_theory
    return Tabulator(partial(load, theory, setting.worlds[UNNAMED], **given))
