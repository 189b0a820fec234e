"""The plot of a projection's feature shifts."""

from typing import Any, Self

import numpy as np

from sklearn_wfair._typing import Table
from sklearn_wfair.report import _canvas
from sklearn_wfair.report._formatting import display_name

_MOST_BARS = 24


class FeatureShiftDisplay:
    """How the moved rows' features change, by group. ``Projection.plot`` makes and draws one.

    Features have their own units, so each gets its own panel.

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
        """Draw; the parameters are those of ``Projection.plot``."""
        table = self.feature_shift
        features = self._choose(features)
        chosen = [np.flatnonzero(table["feature"] == feature) for feature in features]
        heaviest = np.sort(np.argsort(-table["mass"][chosen[0]], kind="stable")[:_MOST_BARS])
        labels = [
            _canvas.wrap_label(
                f"{display_name(table['group'][row])} → {display_name(table['to'][row])}"
            )
            for row in chosen[0][heaviest]
        ]
        if ax is None:
            n_columns = min(len(features), 2)
            heights = [_canvas.height_for(labels)] * -(-len(features) // n_columns)
            axes = _canvas.new_axes(heights, n_columns)
            for spare in axes[len(features) :]:
                spare.remove()
        else:
            n_columns, axes = 1, _canvas.given_axes(ax, len(features))
        self.axes_ = dict(zip(features, axes, strict=False))
        some = f" ({len(labels)} most moved)" if len(labels) < len(chosen[0]) else ""
        for position, (feature, rows) in enumerate(zip(features, chosen, strict=True)):
            panel = self.axes_[feature]
            panel.barh(
                range(len(labels)), table["mean_shift"][rows[heaviest]], 0.6, color=_canvas.ACCENT
            )
            panel.axvline(0, color=_canvas.INK, linewidth=0.8)
            panel.locator_params(axis="x", nbins=4)
            _canvas.label_rows(panel, labels)
            panel.tick_params(labelleft=position % n_columns == 0)
            what = "Share changed" if table["categorical"][rows[0]] else "Mean shift"
            title = _canvas.wrap_label(display_name(feature)) + some
            _canvas.finish(panel, title, f"{what} among moved rows", legend=False)
        self.ax_ = axes[0]
        self.figure_ = self.ax_.figure
        return self

    def _choose(self, features: Any) -> list[str]:
        table = self.feature_shift
        if not table["share_changed"].any():
            raise ValueError("No feature changes in this projection, so there is nothing to plot.")
        names, feature = np.unique(table["feature"], return_inverse=True)
        if features is None or isinstance(features, int):
            changed = np.bincount(feature, table["mass"] * table["share_changed"]).round(9)
            size = np.bincount(feature, table["mass"] * table["mean_abs_shift"])
            ranked = np.lexsort([-size, -changed])[: np.count_nonzero(changed)]
            return list(names[ranked[: features or 6]])
        features = [features] if isinstance(features, str) else list(features)
        if unknown := [name for name in features if name not in names]:
            raise ValueError(f"The projection has no features named {unknown}.")
        return list(features)
