"""What a model is, once its name, file, function or class has been resolved."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from hierarchy_ppl.inference.tracing.definitions import Model
from hierarchy_ppl.learning.theory import Theory
from hierarchy_ppl.user_files import blaming
from hierarchy_ppl.worlds.world import World


@dataclass(frozen=True)
class ChoiceRule:
    """A function `model(choices)`. From `varying` on, its file sets each field in capitals."""

    function: Callable[..., Any] = field(repr=False)
    path: str = field(repr=False)  # of the user's file that it was read from, or empty
    stem: str = field(repr=False)  # of the file that defines it, which is what BASELINE refers to
    words: str = field(repr=False)
    varying: tuple[str, ...] | None  # under partial pooling only these vary by person; None is all
    centred: tuple[str, ...]  # their group value is 0 on the raw scale, and is not fitted
    spread_scales: Mapping[str, float]
    defaults: Mapping[str, float]  # for predict, simulate and design
    free: tuple[str, ...]  # the theory's own parameters that are fitted too
    baseline: str | None  # the model that this one extends
    addition: str | None  # what it adds to that, in words


@dataclass(frozen=True)
class ModelRecord:
    """A learner, the generative model that it inverts, and the rule that turns it into choices."""

    name: str
    theory_name: str  # the same, unless `name` is a choice rule's
    path: str  # of the user's file that the theory was read from, or empty
    words: str  # that describe the theory in a methods paragraph
    is_built_in: bool  # if so, the theory reads nothing but its world and parameters
    learner: type[Theory]
    learner_parameters: tuple[str, ...]
    takes_others: bool  # whether the theory accepts parameters that it does not name
    generative: Model | None = None  # a rival has none
    generative_parameters: tuple[str, ...] = ()
    rule: ChoiceRule | None = None  # without one, it gets the usual rule of each response

    @property
    def theory_parameters(self) -> tuple[str, ...]:
        return self.learner_parameters + self.generative_parameters

    def without_rule(self) -> "ModelRecord":
        """Equal for all the models that have this theory."""
        return replace(self, name=self.theory_name, rule=None)

    def load(
        self, world: World, seed: int, parameters: Mapping[str, Any], **inferring: Any
    ) -> Theory:
        """The theory on a world. A parameter that the generative model names is its own.

        `inferring` are a caller's settings for `Discovery`, of which a rival needs none.
        """
        given = dict(parameters)
        if self.generative is not None:
            own = {key: given.pop(key) for key in parameters if key in self.generative_parameters}
            given = inferring | given | {"model": self.generative, "model_parameters": own}
        with blaming(self.path):
            return self.learner(world, seed=seed, **given)
