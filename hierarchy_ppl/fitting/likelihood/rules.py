"""A choice model's function, run at given values of its parameters. Use it with 64-bit JAX."""

from collections.abc import Callable, Container, Mapping
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from numpyro import handlers
from numpyro.distributions.transforms import biject_to

from hierarchy_ppl.choices import Choices
from hierarchy_ppl.errors import InputError, ModelError
from hierarchy_ppl.fitting.data.sessions import Array
from hierarchy_ppl.fitting.data.tables import select, stacked
from hierarchy_ppl.fitting.data.terms import ALL_TERMS, ASKED, Inputs
from hierarchy_ppl.fitting.likelihood.compiling import jitted
from hierarchy_ppl.inference.tracing.data_use import computation_digest
from hierarchy_ppl.learning.record import ChoiceRule
from hierarchy_ppl.user_files import blaming

Values = Mapping[str, Any]

_PRIOR_DRAWS = 2_000
_ROUNDING = 1e-6


class _Blanks(dict[str, Array]):
    """Zeros under any name, which show afterwards what a model has read."""

    def __init__(self, width: int, known: tuple[str, ...] | None = None) -> None:
        self._width, self._known = width, known

    def __missing__(self, name: str) -> Array:
        is_known = isinstance(name, str) and (
            name in (self._known or [name]) or name.startswith(ASKED)
        )
        if not is_known:
            raise KeyError(f"{name!r} is not one of {', '.join(self._known or ['the headings'])}")
        return self.setdefault(name, np.zeros((1, self._width)))


def blank_trial() -> Choices:
    """One trial of two options, on which to run a model for the sake of its sites."""
    even, zero = np.full((1, 2), 0.5), np.zeros((1, 1))
    inputs = _Blanks(2, ALL_TERMS), _Blanks(1)
    return Choices(even, even, zero, zero, even[None], even, *inputs, boundary=zero)


class Rule(NamedTuple):
    """A model and the parameters that are fitted.

    Equal rules share compiled code, so they are equal by what they compute: a function's globals
    may have changed since it was compiled, and a file that is run again gives a new function.

    `raw` values are those of `free`, in order, on the whole real line: the logit of a probability,
    the logarithm of a positive number. `held` gives every other parameter its value.
    """

    declared: ChoiceRule
    free: tuple[str, ...]
    inputs: Inputs
    digest: str = ""

    @classmethod
    def of(cls, declared: ChoiceRule, held: Container[str]) -> "Rule":
        names, inputs = _inspect(declared.function, declared.path)
        rule = cls(declared, tuple(name for name in names if name not in held), inputs)
        terms = dict.fromkeys(inputs.terms, np.zeros((1, 2)))
        columns = dict.fromkeys(inputs.columns, np.zeros((1, 1)))
        return rule.traced(stacked([blank_trial()._replace(terms=terms, columns=columns)]))

    def traced(self, choices: Choices) -> "Rule":
        """With the digest of its program and priors, on tables shaped as these stacked ones."""
        whole = self._replace(free=parameter_names(self.function, self.path))

        def program(choices: Choices, raw: Any) -> Any:
            return whole.run(choices, raw, {})[0], whole.log_prior(raw, {})

        digest = computation_digest(program, select(choices, 0), np.zeros(len(whole.free)))
        return self._replace(digest=repr((whole.free, self.inputs, self.declared, digest)))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Rule) and (self.digest, self.free) == (other.digest, other.free)

    def __hash__(self) -> int:
        return hash((self.digest, self.free))

    def run(self, choices: Choices, raw: Any, held: Values) -> tuple[Any, dict[str, Any]]:
        """The model's probabilities and its sample sites."""

        def value(site: dict[str, Any]) -> Any:
            if site["type"] != "sample":
                return None
            if site["name"] in self.free:
                shift = raw[self.free.index(site["name"])]
                transform = biject_to(site["fn"].support)
                # A parameter that is both held and free is shifted from its held value.
                origin = transform.inv(held[site["name"]]) if site["name"] in held else 0.0
                return transform(origin + shift)
            return held[site["name"]]

        # The block hides these sites from the population model, which calls this.
        with (
            blaming(self.path),
            handlers.block(),
            handlers.trace() as sites,
            handlers.substitute(None, None, value),
        ):
            result = self.function(choices)
        if not hasattr(result, "shape") or result.shape != choices.chance.shape:
            raise ModelError(
                f"{self.label} must return the probabilities, as an array of the shape of "
                "choices.chance: (trials, options)."
            )
        return result, {name: site for name, site in sites.items() if site["type"] == "sample"}

    def log_prior(self, raw: Any, held: Values) -> Any:
        total = jnp.zeros(())
        sites = self.run(blank_trial(), raw, held)[1]
        for index, name in enumerate(self.free):
            prior, value = sites[name]["fn"], sites[name]["value"]
            slope = biject_to(prior.support).log_abs_det_jacobian(raw[index], value)
            total += prior.log_prob(value) + slope
        return total

    @property
    def function(self) -> Callable[[Choices], Any]:
        return self.declared.function

    @property
    def path(self) -> str:
        return self.declared.path

    @property
    def label(self) -> str:
        return self.path or "The model"

    @property
    def varying(self) -> tuple[str, ...]:
        """The free parameters that differ between people under partial pooling."""
        listed = self.declared.varying
        return tuple(name for name in self.free if listed is None or name in listed)


def parameter_names(function: Callable[[Choices], Any], path: str) -> tuple[str, ...]:
    """The model's sample sites, each of which must be one real number."""
    return _inspect(function, path)[0]


def _inspect(function: Callable[[Choices], Any], path: str) -> tuple[tuple[str, ...], Inputs]:
    names, blank = [], blank_trial()

    def survey() -> None:
        def stand_in(site: dict[str, Any]) -> Any:
            if site["type"] != "sample":
                return None
            prior = site["fn"]
            if site["is_observed"] or prior.support.is_discrete or prior.shape():
                raise ModelError(
                    f"{path or 'The model'}: the site {site['name']!r} must be one continuous "
                    "parameter of one participant. Return the probabilities; fit scores them."
                )
            names.append(site["name"])
            return biject_to(prior.support)(jnp.zeros(()))

        with blaming(path), handlers.trace(), handlers.substitute(None, None, stand_in):
            function(blank)

    jax.eval_shape(survey)
    return tuple(names), Inputs(tuple(blank.terms), tuple(blank.columns))


@partial(jax.jit, static_argnums=0)
def natural_values(rule: Rule, raw: Any, held: Values) -> Any:
    """(rows, free) raw values on the parameters' own scales."""

    def convert(row: Any) -> Any:
        sites = rule.run(blank_trial(), row, held)[1]
        return jnp.array([sites[name]["value"] for name in rule.free])

    return jax.vmap(convert)(raw)


def centres(rule: Rule, held: Values) -> dict[str, float]:
    """The group value of each free parameter that is declared CENTRED."""
    names = [name for name in rule.free if name in rule.declared.centred]
    if not names:
        return {}
    first = {name: np.ravel(value)[0] for name, value in held.items()}
    sites = rule.run(blank_trial(), np.zeros(len(rule.free)), first)[1]
    return {name: float(sites[name]["value"]) for name in names}


@partial(jax.jit, static_argnums=0)
def shifted_values(rule: Rule, shifts: Any, each: Values) -> Any:
    """(rows, free): each row's own held values, moved by its `shifts` on the raw scale."""
    return jax.vmap(lambda row, own: natural_values(rule, row[None], own)[0])(shifts, each)


@partial(jax.jit, static_argnums=0)
def log_priors(rule: Rule, raw: Any, held: Values) -> Any:
    return jax.vmap(rule.log_prior, (0, None))(raw, held)


@jitted
def _raw_prior_draws(rule: Rule, held: Values) -> Any:
    def draw(key: Any) -> Any:
        model = handlers.substitute(handlers.seed(rule.function, key), dict(held))
        sites = handlers.trace(model).get_trace(blank_trial())
        return jnp.array(
            [biject_to(sites[name]["fn"].support).inv(sites[name]["value"]) for name in rule.free]
        )

    return jax.vmap(draw)(jax.random.split(jax.random.key(0), _PRIOR_DRAWS))


def prior_draws(rule: Rule, held: Values) -> Array:
    """(draws, free): raw values, the same on every call."""
    if not rule.free:
        return np.zeros((1, 0))
    with blaming(rule.path):
        return np.asarray(_raw_prior_draws(rule, held)).clip(-1e12, 1e12)


def extent(draws: Array) -> tuple[Array, Array]:
    """Each column's median, and a standard deviation that ignores its tails."""
    low, middle, high = np.quantile(draws, [0.16, 0.5, 0.84], axis=0)
    return middle, (high - low) / 2


@partial(jax.jit, static_argnums=0)
def _probabilities(rule: Rule, choices: Choices, raw: Any, held: Values) -> Any:
    def one(choices: Choices, raw: Any, held: Values) -> Any:
        result, sites = rule.run(choices, raw, held)
        return result, {name: sites[name]["fn"].support(held[name]) for name in held}

    return jax.vmap(one)(choices, raw, held)


def unchecked_probabilities(rule: Rule, choices: Choices, each: Values) -> Array:
    """For a rule with no free parameters, and a value of the others for each participant."""
    return np.asarray(_probabilities(rule, choices, np.zeros((len(choices.chance), 0)), each)[0])


def probabilities(rule: Rule, choices: Choices, raw: Array, held: Values) -> Array:
    """(participants, trials, options), checked. A held value is one number, or one for each."""
    each = {name: np.broadcast_to(value, len(raw)).astype(float) for name, value in held.items()}
    result, is_valid = jax.device_get(_probabilities(rule, choices, raw, each))
    for name, valid in is_valid.items():
        if not valid.all():
            value = each[name][~valid][0]
            raise InputError(f"{name} = {value:g} is outside the range of its prior.")
    is_option = np.asarray(choices.chance) > 0
    totals = np.where(is_option, result, 0.0).sum(axis=-1)
    if not (np.abs(totals - 1).max() < _ROUNDING and result.min() > -_ROUNDING):
        raise ModelError(
            f"{rule.label} must return probabilities that sum to 1 over each trial's options, "
            f"and gave a sum of {totals.flat[np.argmax(np.abs(totals - 1))]:.4g}."
            if result.min() > -_ROUNDING
            else f"{rule.label} returned a probability of {result.min():.4g}."
        )
    return result.clip(0.0, 1.0)
