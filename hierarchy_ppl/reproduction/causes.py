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
_PLANNER = (
    "The paper's Algorithm 1 searches only the sampled links, and a hierarchy often lacks one that "
    "the task needs, which weakens the effect. The authors' code plans over every edge between "
    "clusters, and with that planner the figure comes out (side analysis every_edge)."
)
# By study and the start of the measure's name: why our effect is larger than the published one.
_STRONGER = {
    ("sim1", ""): _INVERTING_LAPSE,
    ("sim5", ""): _LAPSE_AND_BRIDGES,
    ("exp5", "good"): (
        "The authors' chains stay in whichever partition they first reach, which dilutes the "
        "effect. The planner does not explain it (side analyses paper_sampler and every_edge)."
    ),
}
# And why it is smaller, or goes the other way.
_WEAKER = {
    ("sim2", ""): (
        "Stops are picked among the sampled bridges, and many hierarchies have none. The authors' "
        "code gives any two adjacent clusters a bridge, and then the figure comes out (side "
        "analysis every_edge)."
    ),
    **dict.fromkeys([("sim3", ""), ("exp2", "bad"), ("exp3", "")], _PLANNER),
    ("sim4", ""): (
        "The posterior prefers nine triangles to three blocks, and both routes cross as many "
        "triangles. The paper's sampler tends to stay at the three blocks, a minor mode (side "
        "analysis paper_sampler). With --extended, a third level brings the effect back."
    ),
    ("exp7", ""): (
        "Ten rewards say little about the partition, by either planner. The published run was a "
        "high draw even for the authors' own hierarchies, whose expected rate is 0.58."
    ),
    ("neural", "E"): (
        "Our particles follow the paper's text. The authors' had links by adjacency and alpha = 2, "
        "were weighed with theta and mu, and moved by their sampler. Compare --as-published."
    ),
}
_OTHER_PROGRAM = (
    "The published counts come from a separate program, which scores a pair by the mean "
    "negative log density, not by an entropy, and has other terms than the paper's model. "
    "Compare --as-published, which runs a rewrite of it."
)
_BY_CHANCE = (
    "The cause is not known. By chance alone, one published run in twenty lies outside the range."
)
_OTHER_MODEL = "The published figure is that of another model, so it need not come out."
_NO_FIGURE = "No model figure was published, so only the direction can be judged."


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
    if study == "exp8":
        return _OTHER_PROGRAM
    for (name, start), cause in (_STRONGER if is_stronger else _WEAKER).items():
        if name == study and measure.startswith(start):
            return cause
    return _BY_CHANCE
