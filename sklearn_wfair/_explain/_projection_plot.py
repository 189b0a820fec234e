"""The plot of a projection's feature shifts."""

import math
from typing import Any, Self

import numpy as np

from sklearn_wfair._rendering import (
    ACCENT,
    INK,
    Panel,
    Summary,
    display_name,
    finish,
    given_axes,
    height_for,
    label_rows,
    new_axes,
    numbers,
    wrap_label,
)
from sklearn_wfair._typing import Table

N_SHIFTS = 6
_MOST_BARS = 24
_MOST_COLUMNS = 2
# Masses that agree to this many decimals are tied.
_TIE_DECIMALS = 9


class FeatureShiftDisplay:
    """A plot of how each group's features change in the rows that a projection moves.

    ``Projection.plot`` returns one. Features have their own units, so each gets its own panel.

    Parameters
    ----------
    feature_shift : dict of arrays
        A projection's ``feature_shift``.

    Attributes
    ----------
    figure_ : matplotlib Figure
        The figure drawn on.
    axes_ : dict of str to matplotlib Axes
        The panels drawn, by feature.
    ax_ : matplotlib Axes
        The first of them.
    """

    def __init__(self, feature_shift: Table) -> None:
        self.feature_shift = feature_shift

    def plot(self, features: Any = None, *, ax: Any = None) -> Self:
        """Draw the plot. The parameters are those of ``Projection.plot``."""
        features = self._choose(features)
        panels = [shift_panel(self.feature_shift, feature) for feature in features]
        if ax is None:
            n_columns = min(len(features), _MOST_COLUMNS)
            n_rows = math.ceil(len(features) / n_columns)
            axes = new_axes([panels[0].height] * n_rows, n_columns)
            for spare in axes[len(features) :]:
                spare.remove()
        else:
            n_columns = 1
            axes = given_axes(ax, len(features))
        for position, panel in enumerate(panels):
            panel.draw(axes[position])
            # Panels side by side have the same bars, so only the first names them.
            axes[position].tick_params(labelleft=position % n_columns == 0)
        self.axes_ = dict(zip(features, axes, strict=False))
        self.ax_ = axes[0]
        self.figure_ = self.ax_.figure
        return self

    def _choose(self, features: Any) -> list[str]:
        ranked = most_changed(self.feature_shift)
        if not ranked:
            raise ValueError("No feature changes in this projection, so there is nothing to plot.")
        if features is None or isinstance(features, int):
            return ranked[: features or N_SHIFTS]
        features = [features] if isinstance(features, str) else list(features)
        known = set(self.feature_shift["feature"])
        if unknown := [name for name in features if name not in known]:
            raise ValueError(f"The projection has no features named {unknown}.")
        return list(features)


def most_changed(table: Summary) -> list[str]:
    """The features that change: the most often changed first, and of ties the furthest moved."""
    names, feature = np.unique(np.array(table["feature"], dtype=object), return_inverse=True)
    mass = numbers(table["mass"])
    changed = np.bincount(feature, mass * numbers(table["share_changed"])).round(_TIE_DECIMALS)
    moved = np.bincount(feature, mass * numbers(table["mean_abs_shift"]))
    order = np.lexsort([-moved, -changed])
    return list(names[order[: np.count_nonzero(changed)]])


def shift_panel(table: Summary, feature: str) -> Panel:
    """One feature's mean shift, with a bar for each group and direction."""
    rows = np.flatnonzero([name == feature for name in table["feature"]])
    mass = numbers(table["mass"][row] for row in rows)
    shown = rows[np.sort(np.argsort(-mass, kind="stable")[:_MOST_BARS])]
    labels = [
        wrap_label(f"{display_name(table['group'][row])} → {display_name(table['to'][row])}")
        for row in shown
    ]
    title = wrap_label(display_name(feature))
    if len(shown) < len(rows):
        title += f" ({len(shown)} most moved)"
    what = "Share changed" if table["categorical"][rows[0]] else "Mean shift"

    def draw(ax: Any) -> None:
        shifts = numbers(table["mean_shift"][row] for row in shown)
        ax.barh(range(len(labels)), shifts, 0.6, color=ACCENT)
        ax.axvline(0, color=INK, linewidth=0.8)
        ax.locator_params(axis="x", nbins=4)
        label_rows(ax, labels)
        finish(ax, title, f"{what} among moved rows", legend=False)

    description = f"{what} of {display_name(feature)}, by group and new decision"
    return Panel(description, height_for(labels), draw)
