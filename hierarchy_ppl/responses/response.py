"""The one interface of everything that a participant can be asked."""

import re
from collections.abc import Iterator, Mapping, Sequence
from enum import Enum
from typing import Any

import numpy as np

from hierarchy_ppl.errors import ModelError
from hierarchy_ppl.learning.mind import Mind
from hierarchy_ppl.learning.theory import NoPredictionError, Theory
from hierarchy_ppl.planning import Hierarchy
from hierarchy_ppl.posterior.partitions import Array
from hierarchy_ppl.readers.table import cell_text
from hierarchy_ppl.worlds.world import World

Row = Mapping[str, Any]  # a trial's cells by column, with None for a blank one


class Source(Enum):
    """What a theory answers from."""

    HIERARCHIES = "each hierarchy of its belief"
    SCORES = "a score for each option"
    THEORY = "its own prediction"
    CHANCE = "a lapse"


class Response:
    """A kind of question, and how a person who holds one hierarchy answers it.

    To add one, subclass this, name its columns, and define `options` and `probabilities`. Then give
    the class, or its file, as `response=`. The other methods are optional.

    Attributes
    ----------
    question : tuple of str
        The columns that pose it. Their cells are read as states, or as lists of states.
    answer : str
        The column that answers it, with one of the options.
    name : str
        What results call it; by default, the name of the class in snake case.

    Examples
    --------
    >>> class Together(Response):
    ...     question, answer = ("cue", "target"), "answer"
    ...     def options(self, world, trial):
    ...         return ["yes", "no"]
    ...     def probabilities(self, hierarchy, trial):
    ...         clusters = {hierarchy.partition[trial[column]] for column in self.question}
    ...         return {"yes" if len(clusters) == 1 else "no": 1.0}
    >>> Together.name
    'together'
    """

    question: tuple[str, ...] = ()
    answer = "answer"
    name = ""
    noun = "response"  # for counting, as in "40 moves"
    needs = ""  # what a row must have, if that is more than its columns
    choice_model = "lapse"  # the file in models/choice/ that is used unless another is named
    models: tuple[str, ...] = ("tomov", "flat", "mixture")  # those that `fit` compares by default
    fits: tuple[str, ...] = ()  # theories' own parameters that `fit` estimates unless they are set
    has_parts = False  # a row poses it once for each move
    is_known_to_reader = False  # `read_trials` reads its columns without being told of them
    needs_tasks = False  # a table of walks does not make it a question about a sequence
    travels = False  # its answer is a path towards a goal
    watches = False  # it is given to a step of a sequence
    is_timed = False  # its answer is a time, scored as the choice between that and any other
    reads_links = True  # whether it matters which links a hierarchy has
    reads_posterior = False  # it needs more of a generative model than the hierarchies
    reads_belief = False  # no one hierarchy answers it, so nobody can keep theirs
    _call = ""  # a user's code may read anything, so what it gave is kept for one call only

    def __init_subclass__(cls) -> None:
        if "name" not in vars(cls):
            cls.name = re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", cls.__name__).lower()

    def options(self, world: World, trial: Row) -> Sequence[Any]:
        """The possible answers. `trial` maps the columns of `question` to their values."""
        raise ModelError(f"The response {self.name} must define options(world, trial).")

    def probabilities(self, hierarchy: Hierarchy, trial: Row) -> Mapping[Any, float]:
        """The probability of each option, before any lapse. Those that are left out have none."""
        raise ModelError(f"The response {self.name} must define probabilities(hierarchy, trial).")

    def lapse(self, world: World, trial: Row) -> Array | None:
        """The probability of each option on a lapse, or None if they are equally likely."""
        return None

    def guess(self, world: World, trial: Row) -> Array | None:
        """As `lapse`, for someone who has no preference of any kind."""
        return self.lapse(world, trial)

    def batch(self, world: World, levels: Array, bridges: Array | None, trial: Row) -> Array | None:
        """A faster `probabilities`, as (hierarchies, options), or None if there is none.

        `levels` holds cluster labels as (hierarchies, levels, states). `bridges` is None, or a
        mask over `world.pairs` for each hierarchy if plans keep to its sampled links.
        """
        return None

    def source(self, theory: Theory) -> Source:
        """How this theory answers. It raises `NoPredictionError` if the theory cannot."""
        if "partitions" not in theory.predictions:
            raise NoPredictionError(f"{theory.name} has no partitions, which {self.name} needs.")
        return Source.HIERARCHIES

    def of_theory(self, mind: Mind, trial: Row) -> Array:
        """For the other sources: the score or the probability of each option."""
        raise NotImplementedError

    def read(self, world: World, row: Row) -> tuple[Row, Any] | None:
        """The question that a row poses and its answer, which may be None; or None if no such."""
        trial = {column: row[column] for column in self.question}
        if None in trial.values():
            return None
        # A question with no columns is posed by any row that is no task.
        is_posed = self.question or row["start"] is None or row[self.answer] is not None
        return (trial, row[self.answer]) if is_posed else None

    def read_parts(self, world: World, row: Row) -> Iterator[tuple[int, Row, Any]]:
        """As `read`, for each question of a row, after its number there."""
        if (found := self.read(world, row)) is not None:
            yield 0, *found

    def written(self, trial: Row, option: Any) -> Any:
        """The cell that records this answer."""
        return option

    def countable(self, trial: Row) -> tuple["Response", Row, Any] | None:
        """For predictive checks: a coarser response, question and answer, if this is too rare."""
        return None

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Response) and repr(self) == repr(other)

    def __hash__(self) -> int:
        return hash((self.name, self._call))

    def __repr__(self) -> str:
        return f"{type(self).__name__}({vars(self) or ''})"


class Timed(Response):
    """A theory gives one number from 0 to 1, and the choice model turns that into a time."""

    is_timed = is_known_to_reader = True

    def options(self, world: World, trial: Row) -> list[Any]:
        return [self.name, None]

    def read(self, world: World, row: Row) -> tuple[Row, Any] | None:
        if (found := super().read(world, row)) is None or found[1] is None:
            return found
        return (found[0], self.name) if found[1] > 0 else None


def place_of(answer: Any, options: Sequence[Any]) -> int | None:
    """Where an answer is among the options. One that was read from a file may be their text."""
    if answer in options:
        return options.index(answer)
    texts, wanted = [cell_text(each).casefold() for each in options], cell_text(answer).casefold()
    return texts.index(wanted) if texts.count(wanted) == 1 else None


def it_or_other(chance: Any) -> Array:
    """The two options of a yes or no, or of one outcome among too many to list."""
    return np.array([chance, np.maximum(1.0 - chance, 0.0)]).T
