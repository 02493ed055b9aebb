"""The panels of the neural simulations. Each draws on `ax`, or on new axes, and returns them."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy.stats import rankdata

from hierarchy_ppl.errors import InputError, require_count
from hierarchy_ppl.neural.circuit import Circuit, Wave, list_units
from hierarchy_ppl.neural.navigation import Recording
from hierarchy_ppl.neural.updates import Updates
from hierarchy_ppl.plots import layout, style
from hierarchy_ppl.worlds.topology import State

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAX_DRAWN_UNITS = 300
_NAMED_UP_TO = 40


def plot_circuit(circuit: Circuit, wave: Wave | None = None, *, ax: Axes | None = None) -> Axes:
    """Draw the units, each level above the one below, and the synapses; a wave's route is black."""
    from matplotlib.collections import LineCollection

    units, lineage = list_units(circuit.hierarchy)
    require_count("For a drawing, the number of units", len(units), most=MAX_DRAWN_UNITS)
    ground = np.array(list(layout(circuit.hierarchy).values()), float)
    ground = (ground - ground.mean(axis=0)) / (np.ptp(ground, axis=0).max() or 1) * [1, 0.45]
    levels = np.array([unit.level for unit in units])
    members = [lineage[unit.level] == number for number, unit in enumerate(units)]
    points = np.array([ground[states].mean(axis=0) for states in members])
    points[:, 1] += 0.6 * levels
    weights = np.triu(circuit.synapses.to_numpy())
    ends = np.argwhere(weights)
    inks = np.where(levels[ends[:, 0]] == levels[ends[:, 1]], style.GREY, style.PALE)
    ax = style.axes_or_new(ax, (4.0, 3.6))
    ax.add_collection(
        LineCollection(list(points[ends]), colors=inks, lw=1.4 * weights[weights > 0])
    )
    if wave is not None:
        ax.plot(*points[list(map(units.index, wave.route))].T, color=style.INK, linewidth=2)
    clusters = [lineage[1][states][0] - lineage[1].min() for states in members]
    is_named = len(units) <= _NAMED_UP_TO
    faces = list(map(style.colour, clusters))
    ax.scatter(points[:, 0], points[:, 1], 190 if is_named else 25, faces, zorder=3)
    labels, properties = style.as_text((unit.label for unit in units), 6)
    for (x, y), label in zip(points, labels if is_named else (), strict=False):
        ax.text(x, y, label, ha="center", va="center_baseline", size=8, **properties)
    ax.margins(0.08)
    ax.set_axis_off()
    return ax


def plot_activity(recording: Recording, *, ax: Axes | None = None) -> Axes:
    """Draw hippocampal activity, units by steps: grey for the current state, black for preplay."""
    ax, activity = style.axes_or_new(ax), recording.hippocampus
    extent = (0.5, activity.shape[1] + 0.5, len(activity) - 0.5, -0.5)
    ax.imshow(activity, "Greys", vmin=0, vmax=1, aspect="auto", extent=extent, interpolation="none")
    _name_rows(ax, activity.index.get_level_values("unit"))
    ax.set(xlabel="time step", ylabel="unit")
    return ax


def plot_output(recording: Recording, *, ax: Axes | None = None) -> Axes:
    """Draw the striatum's start signals and the motor cortex's key presses."""
    ax, output = style.axes_or_new(ax, (4.5, 1.6)), recording.output
    spikes = [output.columns[row > 0].to_numpy() for row in output.to_numpy()]
    ax.eventplot(spikes, colors=[style.BLUE, style.INK], linelengths=0.6, linewidths=2)
    _name_rows(ax, output.index)
    ax.set(xlabel="time step", xlim=(0.5, output.shape[1] + 0.5), ylim=(1.6, -0.6))
    style.open_frame(ax)
    return ax


def plot_membership(weights: pd.DataFrame, state: State, *, ax: Axes | None = None) -> Axes:
    """Draw one state's synapses to the cluster units, from what `hebbian_learning` gives."""
    rows = weights[[each == state for each in weights.index.get_level_values("state")]]
    if rows.empty:
        raise InputError(f"The weights have no state {state!r}.")
    ax = style.axes_or_new(ax)
    labels, properties = style.as_text(f"unit {label}" for label in rows.columns)
    for number, (label, values) in enumerate(zip(labels, rows.to_numpy().T, strict=True)):
        ax.plot(values, "o-", color=style.colour(number), markersize=4, label=label)
    if len(labels) <= len(style.PALETTE):
        for text in ax.legend(frameon=False).get_texts():
            text.update(properties)
    ax.set(xlabel="edges seen", ylabel="weight", ylim=(-0.04, 1.04))
    ax.locator_params("x", integer=True)
    style.open_frame(ax)
    return ax


def plot_updates(updates: Updates, *, ax: Axes | None = None) -> Axes:
    """Draw the size of each update; trials that give a state its first edge are blue."""
    ax, trials = style.axes_or_new(ax), updates.trials
    for is_first, ink, label in ((True, style.BLUE, "first edge"), (False, style.GREY, "other")):
        shown = trials["signal"][trials["is_first_edge"] == is_first]
        ax.bar(shown.index, shown, color=ink, label=label)
    ax.legend(frameon=False, loc="upper left")
    ax.set(xlabel="trial", ylabel="update (bits)")
    style.open_frame(ax)
    return ax


def plot_dissimilarity(updates: Updates, *, ax: Axes | None = None) -> Axes:
    """Draw the distances between trials as ranks from 0 to 1, as the paper does."""
    ax, distances = style.axes_or_new(ax, (4.2, 3.4)), updates.dissimilarity.to_numpy()
    ranks = rankdata(distances, "min").reshape(distances.shape) - 1
    extent = (0.5, len(ranks) + 0.5, len(ranks) + 0.5, 0.5)
    image = ax.imshow(ranks / max(ranks.max(), 1), "viridis", vmin=0, vmax=1, extent=extent)
    ax.figure.colorbar(image, ax=ax, shrink=0.8, label="distance (rank)")
    ax.set(xlabel="trial", ylabel="trial")
    return ax


def _name_rows(ax: Axes, names: Iterable[object]) -> None:
    labels, properties = style.as_text(names, 12)
    step = len(labels) // _NAMED_UP_TO + 1
    ax.set_yticks(range(0, len(labels), step), labels[::step], **properties)
