"""Why a measure that is not reproduced differs from the published figure."""

_INVERTING_LAPSE = (
    "The paper's bars match a lapse that inverts the response, where its text has a fair coin; "
    "that shrinks an effect to a third, which is most of the gap (side analysis inverting_lapse)."
)
_STUCK_CHAINS = (
    "With tasks, the authors' chains stay in whichever partition they first reach, which dilutes "
    "the effect. The converged posterior is all but certain of the trained clusters, so only "
    "lapses go the other way (side analysis paper_sampler)."
)
_OTHER_SAMPLER = (
    "The published figure is one run of a sampler that does not target this posterior, and does "
    "not converge."
)
_CAUSES = {
    "sim1": _INVERTING_LAPSE,
    "sim4": (
        "The posterior prefers nine triangles to three blocks, and both routes cross as many "
        "triangles. Most of the authors' chains ended at the three blocks, a minor mode. The "
        "side analyses paper_sampler and three_levels each bring the effect back."
    ),
    "sim5": _INVERTING_LAPSE,
    **dict.fromkeys(("exp1", "exp2", "exp3", "exp4", "exp5"), _STUCK_CHAINS),
    "exp7": (
        "Ten rewards say little about the partition. The published run was a high draw even for "
        "the authors' own hierarchies, whose expected rate is 0.58."
    ),
    "exp8": (
        "The published counts come from a separate program, which scores a pair by the mean "
        "negative log density, not by an entropy, and has other terms than the paper's model."
    ),
}
_UNKNOWN = "The cause is not known."
_NO_FIGURE = "No model figure was published, so only the direction can be judged."
# By study and the start of the measure's name.
_EXCEPTIONS = {
    ("neural", "E"): (
        "Our largest updates come mostly from edges between states that were already seen, and "
        "the published ones do not. The reason is not known."
    ),
    ("neural", "F"): _NO_FIGURE,
    ("solway", "exp"): _NO_FIGURE,
    ("exp2", "control"): _OTHER_SAMPLER,
    ("exp5", "control"): _OTHER_SAMPLER,
    **{("exp3", f"probe {number}"): _OTHER_SAMPLER for number in (1, 2, 3)},
}


def cause_of(study: str, measure: str, is_stronger: bool) -> str:
    """`is_stronger` says whether our effect has the published one's sign and a greater size."""
    for (name, start), cause in _EXCEPTIONS.items():
        if name == study and measure.startswith(start):
            return cause
    cause = _CAUSES.get(study, _UNKNOWN)
    # These two weaken the published effect, so they explain no miss in the other direction.
    return _UNKNOWN if cause in (_INVERTING_LAPSE, _STUCK_CHAINS) and not is_stronger else cause
