"""The methods paragraph's sentences on what was scored, and on what lasts between trials."""

from collections.abc import Iterator

from hierarchy_ppl.fitting.results.fits import Fit
from hierarchy_ppl.fitting.results.model_fit import ModelFit
from hierarchy_ppl.responses.lookup import stored_responses

_RESPONSES = {
    "moves": "Every move that had an alternative was scored, as the first move of a plan from the "
    "state that the participant had reached. Learning took place between trials.",
    "route": "Each route was scored whole. A lapse was a random first move and then a shortest "
    "way with slips, whose rate was uniform between 0 and 1.",
    "move_times": "The time before each move was scored. A hierarchy predicted the size of the "
    "search as far as the next bridge, at the start and on entering a cluster.",
    "match": "Asked which option went with a cue, a hierarchy picked evenly among those in the "
    "cue's cluster, or among all if there was none.",
    "same": "Asked whether two states belonged together, a hierarchy said yes if they shared a "
    "cluster.",
    "waypoint": "Asked whether the way from a start to a goal passed a target, a hierarchy said "
    "yes if its plan did.",
    "waypoint_time": "The time of that answer depended on whether the target was a subgoal.",
}


def scoring(fit: Fit) -> Iterator[str]:
    yield from filter(None, map(_RESPONSES.get, fit.settings["response"].split(",")))
    if fit.settings.get("carry_over"):
        yield (
            "Worlds with the same states were one place at different times, so a participant's "
            "tasks, rewards and habits carried over between them."
        )


def inertia(fit: Fit, model: ModelFit) -> Iterator[str]:
    if not model.last_hierarchies:
        return
    yield (
        "Before each trial, a participant kept their hierarchy with the probability inertia, and "
        "otherwise drew a new one from that posterior. We summed over each participant's sequence "
        "of hierarchies by the forward algorithm."
    )
    has_choices = not all(each.is_timed for each in stored_responses(fit.settings["response"]))
    if has_choices and fit.settings["descriptions"][model.name].get("anneals"):
        yield (
            "The sum ran over a sample of hierarchies, which was annealed towards that "
            "participant's answers (Neal 2001) and weighted back to the posterior."
        )
    if model.filter_error > 0:
        yield (
            f"Sampling left an error of about {model.filter_error:.2g} nats in a participant's log "
            "likelihood, as judged by a second seed."
        )
    weak = model.hierarchies()["mostly_prior"]
    yield (
        "A participant's own hierarchy is the posterior on their last trial, given all their "
        f"answers and averaged over their parameters. For {weak.sum():,} of {len(weak):,}, it was "
        "under 1 bit (Kullback–Leibler divergence) from the model's expectation with no answers."
    )
