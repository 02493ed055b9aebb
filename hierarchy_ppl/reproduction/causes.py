"""Why a measure that is not reproduced differs from the published figure."""

from hierarchy_ppl.reproduction.procedures import AS_PUBLISHED, EXTENDED

_INVERTING_LAPSE = (
    "The paper's bars match a lapse that inverts the response, where its text has a fair coin; "
    "that shrinks an effect to a third, which is most of the gap (side analysis inverting_lapse)."
)
_LAPSE_AND_BRIDGES = (
    f"{_INVERTING_LAPSE} The rest is the authors' code, which gives a bridge the same weight "
    "however many edges cross, and so finds fewer clusters on this ring (side analysis adjacent)."
)
_STUCK_CHAINS = (
    "With tasks, the authors' chains stay in whichever partition they first reach, which dilutes "
    "the effect. The converged posterior is all but certain of the trained clusters, so only "
    "lapses go the other way. Compare --as-published."
)
_OTHER_SAMPLER = (
    "The published figure is one run of a sampler that does not converge. Compare --as-published."
)
_CAUSES = {
    "sim1": _INVERTING_LAPSE,
    "sim4": (
        "The posterior prefers nine triangles to three blocks, and both routes cross as many "
        "triangles. Most of the authors' chains ended at the three blocks, a minor mode. Compare "
        "--as-published, and --extended, in which a third level brings the effect back."
    ),
    "sim5": _LAPSE_AND_BRIDGES,
    **dict.fromkeys(("exp1", "exp2", "exp3", "exp4", "exp5"), _STUCK_CHAINS),
    "exp7": (
        "Ten rewards say little about the partition. The published run was a high draw even for "
        "the authors' own hierarchies, whose expected rate is 0.58."
    ),
    "exp8": (
        "The published counts come from a separate program, which scores a pair by the mean "
        "negative log density, not by an entropy, and has other terms than the paper's model. "
        "Compare --as-published, which runs a rewrite of it."
    ),
}
_UNKNOWN = "The cause is not known."
_BY_CHANCE = f"{_UNKNOWN} By chance alone, one published run in twenty lies outside the range."
_OTHER_MODEL = "The published figure is that of another model, so it need not come out."
_NO_FIGURE = "No model figure was published, so only the direction can be judged."
# By study and the start of the measure's name.
_EXCEPTIONS = {
    ("neural", "E"): (
        "Our particles follow the paper's text. The authors' had links by adjacency and alpha = 2, "
        "were weighed with theta and mu, and moved by their sampler. Compare --as-published."
    ),
    ("exp2", "control"): _OTHER_SAMPLER,
    ("exp5", "control"): _OTHER_SAMPLER,
    **{("exp3", f"probe {number}"): _OTHER_SAMPLER for number in (1, 2, 3)},
}


def cause_of(procedure: str, study: str, measure: str, is_stronger: bool | None) -> str:
    """`is_stronger` says whether our effect has the published one's sign and a greater size.

    It is None if no figure was published.
    """
    if is_stronger is None:
        return _NO_FIGURE
    if procedure == AS_PUBLISHED:
        return _BY_CHANCE
    if procedure == EXTENDED:
        return _OTHER_MODEL
    for (name, start), cause in _EXCEPTIONS.items():
        if name == study and measure.startswith(start):
            return cause
    cause = _CAUSES.get(study, _UNKNOWN)
    # These weaken the published effect, so they explain no miss in the other direction.
    weakens = cause in (_INVERTING_LAPSE, _LAPSE_AND_BRIDGES, _STUCK_CHAINS)
    return _UNKNOWN if weakens and not is_stronger else cause
