"""Give each resolved model its share of a call's parameters, and set it up on the worlds."""

import inspect
import sys
import uuid
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import Any, NamedTuple, TypeAlias
from weakref import WeakValueDictionary

import numpy as np
import pandas as pd

from hierarchy_ppl.errors import InputError, ModelError, require_count, require_number
from hierarchy_ppl.fitting.data.sessions import is_sequence
from hierarchy_ppl.fitting.data.tables import Tabulator
from hierarchy_ppl.fitting.data.terms import LOG_TIME
from hierarchy_ppl.fitting.likelihood import grid
from hierarchy_ppl.fitting.likelihood.inertia import INERTIA, with_inertia
from hierarchy_ppl.fitting.likelihood.rules import Rule, parameter_names
from hierarchy_ppl.fitting.usual_rules import own_rule, usual_names, usual_rule
from hierarchy_ppl.inference.defaults import default_model
from hierarchy_ppl.inference.tracing.definitions import ModelLike
from hierarchy_ppl.learning.mind import standardised
from hierarchy_ppl.learning.particles import PARTICLES
from hierarchy_ppl.learning.record import ModelRecord
from hierarchy_ppl.learning.theory import Theory, checked_scores
from hierarchy_ppl.limits import SizeLimit
from hierarchy_ppl.models import choice
from hierarchy_ppl.posterior.partitions import Array
from hierarchy_ppl.responses.answering import source_of
from hierarchy_ppl.responses.lookup import Asked, Responses, find_responses
from hierarchy_ppl.rivals.resolver import load_theory, resolve
from hierarchy_ppl.user_files import run_file
from hierarchy_ppl.worlds.several import UNNAMED, Worlds, by_name
from hierarchy_ppl.worlds.world import World

Models: TypeAlias = ModelLike | Iterable[ModelLike] | Mapping[str, ModelLike]

METHODS = ("auto", "exact", "particles", "mcmc")
_OWN_RULES = {
    name: getattr(choice, name).model
    for name in (
        *("mixture", "habit", "habit_tomov", "distance", "model_free_tomov", "combined", "chance"),
        *("pace", "recency", "history", "history_tomov"),
    )
}
# A study may have more worlds than `_tabulator` remembers.
_IN_USE: WeakValueDictionary[Any, Tabulator] = WeakValueDictionary()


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
    carry_over: bool = field(default=False, compare=False)
    keeps: bool = False  # whether a model's people may keep their hierarchies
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
        return [self._content, self.method, self.particles, self.sampled_links, self.is_watched]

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
        """With one fixed span for the rewards of all these trials and all the worlds.

        It also notes whether they are a sequence.
        """
        rewards = [value for world in self.worlds.values() for _, value in world.rewards]
        given = trials["reward"].dropna().unique() if "reward" in trials else ()
        rewards += [require_number("A reward", value, -1e100, 1e100) for value in given]
        worlds = {name: world.expecting(rewards) for name, world in self.worlds.items()}
        if len({tuple(world.reward_span) for world in worlds.values()}) > 1:
            raise InputError("The worlds differ in reward_span. Give them all the same, or none.")
        return replace(self, world=worlds.get(UNNAMED, worlds), is_watched=is_sequence(trials))

    def within(self, name: str) -> "Setting":
        return self if name == UNNAMED else replace(self, world=self.worlds[name])


class Candidate(NamedTuple):
    """One model, ready to be fitted or simulated."""

    name: str
    model: ModelLike  # as it was given, which is how it travels to a worker
    record: ModelRecord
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
    is_afresh = any(each.reads_posterior for each in responses)
    setting = replace(setting, is_watched=_is_watched(setting, responses), is_afresh=is_afresh)
    if setting.sampled_links and setting.is_watched:
        raise InputError("Nobody plans in a sequence, so leave sampled_links out.")
    if not (records := [(name, model, _resolved(model, setting)) for name, model in pairs]):
        raise InputError("There is no model to fit. Name at least one.")
    unnamed = set(parameters)
    for *_, record in records:
        unnamed -= {*record.theory_parameters, *_rule_parameters(record, responses), INERTIA}
    found: dict[str, Candidate] = {}
    for name, model, record in records:
        keys = {*record.theory_parameters, *(unnamed if record.takes_others else ())}
        name = record.name if name is None else str(name)
        candidate = _bound(name, model, record, keys, setting, responses, parameters)
        earlier = found.setdefault(candidate.name, candidate)
        is_same = (earlier.rule, earlier.tabulator) == (candidate.rule, candidate.tabulator)
        if earlier.model != model and not is_same:
            raise InputError(f"Two different models are named {candidate.name}. Rename one.")
    _refuse_unused(parameters, list(found.values()))
    _refuse_unfitted(setting.free, list(found.values()))
    return list(found.values())


def default_models(setting: Setting, responses: Responses) -> list[str]:
    """Those that all the responses list. After a sequence, `tomov` must learn the graph too."""
    swaps = {"tomov": "tomov_walks"} if _is_watched(setting, responses) else {}
    first, *others = ([swaps.get(name, name) for name in each.models] for each in responses)
    usual = [name for name in first if all(name in each for each in others)]
    return list(dict.fromkeys(usual + [setting.default_model] * ("tomov" in usual)))


def _is_watched(setting: Setting, responses: Responses) -> bool:
    follows_steps = setting.is_watched and not any(each.needs_tasks for each in responses)
    return follows_steps or any(each.watches for each in responses)


def world_key(world: World) -> str:
    """Text that differs between any two worlds that a model could tell apart."""
    parts = world.nodes, world.names, world.edges, world.hidden, world.one_way, world.walks
    attributes = world.graph.graph, list(world.graph.nodes.data()), list(world.graph.edges.data())
    seen = world.tasks, world._reward_rows(), world.reward_span.tolist(), world.features.to_csv()
    with np.printoptions(threshold=sys.maxsize, floatmode="unique"):  # attributes may be arrays
        return repr((parts, attributes, seen))


def size_limit(model: str, of_discovery: SizeLimit) -> SizeLimit:
    """The largest world for a model that a command names, known before the world is read."""
    record = resolve(model, _OWN_RULES)
    of_rival = SizeLimit(record.theory_name, record.learner.max_states)
    return of_discovery if record.generative else of_rival


def free_names(free: str | Iterable[str], parameters: Iterable[str]) -> tuple[str, ...]:
    names = tuple(map(str, as_list(free)))
    for name in {*names} & {*parameters}:
        raise InputError(f"{name} is both free and set to a value. Choose one.")
    return names


def as_list(given: Any) -> list[Any]:
    return list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]


def _bound(
    name: str,
    model: ModelLike,
    record: ModelRecord,
    keys: set[str],
    setting: Setting,
    responses: Responses,
    parameters: Mapping[str, Any],
) -> Candidate:
    """The theory gets those of the parameters in `keys` that the rule does not take."""
    first, ranges = next(iter(setting.worlds)), _ranges(record, setting, responses, parameters)
    fitted = {key for key, *_ in ranges}
    setting = replace(setting, keeps=_keeps(record, setting, responses, parameters))

    def left_by(taken: Iterable[str]) -> dict[str, Any]:
        own = {key: parameters[key] for key in sorted(parameters.keys() & keys - {*taken} - fitted)}
        for key in (key for key, value in own.items() if np.ndim(value)):
            raise InputError(f"{key} must be one number, the same for every participant.")
        return own

    if record.rule is not None:
        declared = own_rule(record.rule, responses)
    else:  # which rule fits depends on what the theory offers
        plain = _tabulator_in(first, record, setting, left_by(usual_names(responses))).theory
        declared = usual_rule(plain, responses, plain.has_alpha)
    names = parameter_names(declared.function, declared.path)
    for key in fitted & {*names}:
        raise ModelError(f"{record.name} and its theory both have a parameter {key}. Rename one.")
    if setting.keeps:
        declared, names = (
            replace(declared, function=with_inertia(declared.function)),
            (*names, INERTIA),
        )
    if ranges:
        declared = replace(declared, function=grid.with_parameters(declared.function, ranges))
    settings = left_by(names)
    has_alpha = _tabulator_in(first, record, setting, settings).theory.has_alpha
    if "alpha" in record.generative_parameters and not has_alpha:
        # The rule cannot reweight these posteriors, so the theory must run at the given alpha.
        settings = left_by({*names} - {"alpha"})
    tabulators = {each: _tabulator_in(each, record, setting, settings) for each in setting.worlds}
    if len({each.theory.has_alpha for each in tabulators.values()}) > 1:
        raise ModelError(
            f"{record.theory_name} can fit alpha in only some worlds. Set it to a value."
        )
    for response in responses:
        source_of(response, tabulators[first].theory)  # refuses a theory that is silent on it
    given = (key for key in (*(key for key, *_ in ranges), *names) if key in parameters)
    held = {key: _numbers(key, parameters[key]) for key in given}
    rule = Rule.of(declared, held)
    if any(each.is_timed for each in responses) and LOG_TIME not in rule.inputs.terms:
        raise ModelError(f"{record.name} gives no response times. For those, use choices.timed.")
    return Candidate(name, model, record, setting, rule, held, settings, ranges, tabulators)


def _rule_parameters(record: ModelRecord, responses: Responses) -> tuple[str, ...]:
    if (rule := record.rule) is None:
        return usual_names(responses)
    return parameter_names(own_rule(rule, responses).function, rule.path)


def _keeps(
    record: ModelRecord, setting: Setting, responses: Responses, parameters: Mapping[str, Any]
) -> bool:
    """Whether inertia is set or free, and is the learner's and not a name of the model's own."""
    listed = record.rule.free if record.rule else ()
    if record.generative is None or INERTIA not in (*setting.free, *listed, *parameters):
        return False
    if INERTIA in (*record.theory_parameters, *_rule_parameters(record, responses)):
        return False
    for response in (each for each in responses if each.reads_belief):
        raise InputError(
            f"The response {response.name} depends on the whole belief, and not on one hierarchy, "
            "so it cannot have inertia. Fit it apart."
        )
    if others := {*setting.free, *listed} & {*record.learner.fitted}:
        raise InputError(f"With inertia, {' and '.join(others)} cannot be free. Set it to a value.")
    if setting.carry_over and len({frozenset(w.nodes) for w in setting.worlds.values()}) < len(
        setting.worlds
    ):
        raise InputError(
            "A hierarchy cannot be kept while its graph changes. Leave out inertia or carry_over."
        )
    return True


def _ranges(
    record: ModelRecord, setting: Setting, responses: Responses, parameters: Mapping[str, Any]
) -> grid.Ranges:
    """Of the theory's parameters that are estimated, or that differ between participants.

    Those that a response `fits`, such as the noise in moves, are among them unless they are set.
    """
    theory, fitted = record.theory_name, record.learner.fitted
    setup = inspect.signature(record.learner.setup).parameters
    listed = record.rule.free if record.rule else ()
    own = _rule_parameters(record, responses) if record.rule else ()
    for name in {*listed} - {*fitted, INERTIA}:
        raise ModelError(f"{record.name}: FREE names {name!r}, which {theory} cannot fit.")
    varying = {key for key, value in parameters.items() if np.ndim(value) and key not in own}
    usual = {name for each in responses for name in each.fits} - {*own}
    wanted = {*setting.free, *varying, *({*listed, *usual} - parameters.keys())}
    ranges = []
    for name in (name for name in fitted if name in wanted):
        if name in record.generative_parameters:
            raise ModelError(f"To fit {name}, rename {theory}'s parameter of that name.")
        if name not in setup or setup[name].default is setup[name].empty:
            raise ModelError(f"{theory} fits {name}, so its setup must give that a default.")
        ends = np.asarray(fitted[name])
        if ends.shape != (2,) or ends.dtype.kind not in "iuf" or not 0 < ends[1] - ends[0] < np.inf:
            raise ModelError(f"{theory}.fitted must give {name} a finite range, such as (0, 1).")
        ranges.append((name, float(ends[0]), float(ends[1])))
    if len(ranges) > grid.MOST_PARAMETERS:
        raise InputError(
            f"Up to {grid.MOST_PARAMETERS} of {theory}'s own parameters can be estimated, not "
            f"{', '.join(name for name, *_ in ranges)}. Set {ranges[-1][0]} to a value."
        )
    return tuple(ranges)


def _refuse_unfitted(free: Iterable[str], candidates: list[Candidate]) -> None:
    known = dict.fromkeys(name for each in candidates for name in each.record.learner.fitted)
    known |= {INERTIA: None} if any(each.setting.keeps for each in candidates) else {}
    for name in (name for name in free if name not in known):
        if name == INERTIA:
            raise InputError("Only a generative model, such as tomov, can have a free inertia.")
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


def _resolved(model: ModelLike, setting: Setting) -> ModelRecord:
    return resolve(model, _OWN_RULES, setting.is_watched, lambda path: _run(path, setting.call))


@lru_cache(maxsize=8)
def _run(path: str, call: object) -> Mapping[str, Any]:
    return run_file(path)


@lru_cache(maxsize=8)
def _digest(tabulator: Tabulator) -> str:
    """A theory that cannot say what it computes matches no kept job."""
    digest = tabulator.theory.digest()
    return uuid.uuid4().hex if digest is None else digest


def find_tabulator(model: ModelLike, setting: Setting, settings: Mapping[str, Any]) -> Tabulator:
    return _tabulator_in(UNNAMED, _resolved(model, setting), setting, settings)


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
    world: str, record: ModelRecord, setting: Setting, settings: Mapping[str, Any]
) -> Tabulator:
    """Models with one theory share its tables, and so do later calls if it is built in."""
    call = None if record.is_built_in else setting.call
    with _naming(world):
        key = record.without_rule(), setting.within(world), (*settings.items(),), call
        return _IN_USE.get(key) or _IN_USE.setdefault(key, _tabulator(*key))


@lru_cache(maxsize=8)
def _tabulator(
    record: ModelRecord, setting: Setting, settings: tuple[tuple[str, Any], ...], call: object
) -> Tabulator:
    method = "afresh" if setting.is_afresh and setting.method != "mcmc" else setting.method
    how = {"method": method, "particles": setting.particles, "sampled_links": setting.sampled_links}
    theory = record.load(setting.worlds[UNNAMED], 0, dict(settings), keeps=setting.keeps, **how)
    return Tabulator(theory, setting.keeps)
