"""Choose uniformly among the options. There is nothing to fit."""

from jax import Array

from hierarchy_ppl import Choices

THEORY = "chance"


def model(choices: Choices) -> Array:
    return choices.chance
