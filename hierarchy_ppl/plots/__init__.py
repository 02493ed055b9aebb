"""Figures. A function draws on its `ax` or `figure`, or on a new one, and returns that.

The first seven colours are Okabe and Ito's. Past twelve they repeat, and adjacent clusters differ
while a colour is free. On a map, a name moves or shrinks to keep clear of the others, and is left
out if there is no room, so enlarge the figure to see more. Names are never read as mathematics. A
layer of more than 2,000 marks is an image inside a PDF or an SVG.
"""

from hierarchy_ppl.plots.chains import plot_rank, plot_trace
from hierarchy_ppl.plots.comparison import plot_comparison
from hierarchy_ppl.plots.differences import plot_effects, plot_membership
from hierarchy_ppl.plots.fits import plot_check, plot_held_out, plot_parameter, plot_tests
from hierarchy_ppl.plots.layouts import layout
from hierarchy_ppl.plots.learning import plot_learning
from hierarchy_ppl.plots.maps import (
    plot_boundaries,
    plot_hierarchy,
    plot_modes,
    plot_partitions,
    plot_plan,
)
from hierarchy_ppl.plots.people import plot_people
from hierarchy_ppl.plots.summaries import ordered_coclustering, plot_coclustering, plot_num_clusters

__all__ = [
    "layout",
    "ordered_coclustering",
    "plot_boundaries",
    "plot_check",
    "plot_coclustering",
    "plot_comparison",
    "plot_effects",
    "plot_held_out",
    "plot_hierarchy",
    "plot_learning",
    "plot_membership",
    "plot_modes",
    "plot_num_clusters",
    "plot_parameter",
    "plot_partitions",
    "plot_people",
    "plot_plan",
    "plot_rank",
    "plot_tests",
    "plot_trace",
]
