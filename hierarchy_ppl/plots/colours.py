"""Which of the palette's colours each cluster gets."""

from collections import defaultdict

import numpy as np

from hierarchy_ppl.plots.style import PALETTE
from hierarchy_ppl.posterior.partitions import Array


def cluster_colours(labels: Array, edges: Array, like: Array | None = None) -> Array:
    """Each cluster's place in the palette. Adjacent clusters differ while a colour is free.

    With another partition as `like`, clusters pair off with its clusters, largest overlap first,
    and take their colours. The rest take a colour that no neighbour has, and if they can, that no
    other cluster has.
    """
    count, choices = int(labels.max()) + 1, len(PALETTE)
    neighbours = defaultdict(list)
    sides = labels[edges].astype(np.int64)
    for first, second in np.unique(np.sort(sides[sides[:, 0] != sides[:, 1]]), axis=0).tolist():
        neighbours[first].append(second)
        neighbours[second].append(first)
    chosen, uses = [-1] * count, [0] * choices

    def taken(cluster: int) -> list[int]:
        return [chosen[other] for other in neighbours[cluster]]

    if like is not None:
        theirs = cluster_colours(like, edges).tolist()
        pairs, overlaps = np.unique(like.astype(np.int64) * count + labels, return_counts=True)
        paired = set()
        for pair in pairs[np.argsort(-overlaps, kind="stable")].tolist():
            other, cluster = divmod(pair, count)
            if chosen[cluster] < 0 and other not in paired and theirs[other] not in taken(cluster):
                paired.add(other)
                chosen[cluster] = theirs[other]
        uses = np.bincount(theirs, minlength=choices).tolist()
    shown = set(chosen)
    for cluster in range(count):
        if chosen[cluster] < 0:
            near, turns = taken(cluster), [(cluster + turn) % choices for turn in range(choices)]
            chosen[cluster] = min(turns, key=lambda one: (near.count(one), one in shown, uses[one]))
            shown.add(chosen[cluster])
            uses[chosen[cluster]] += like is not None
    return np.array(chosen)
