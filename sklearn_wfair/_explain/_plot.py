"""A gap's largest contributions, and their plot."""

from dataclasses import dataclass
from functools import partial
from itertools import groupby
from typing import Any, Self

import numpy as np
from scipy.special import ndtri

from sklearn_wfair._options import check_integer
from sklearn_wfair._rendering import (
    ACCENT,
    INK,
    PALE,
    Panel,
    Summary,
    display_name,
    finish,
    given_axes,
    height_for,
    label_rows,
    new_axes,
    wrap_label,
)
from sklearn_wfair._typing import Bools, Floats

# Contributions whose sizes add up to more than this many gaps mostly cancel. Shares of the small
# remainder would then mislead.
_MOST_BEFORE_CANCELLING = 1.5
N_FEATURES = 10
_MOST_FEATURES = 1000
_MOST_PANELS = 6


@dataclass(frozen=True)
class GapFeatures:
    """The contributions to one gap, largest first. The last may stand for all the others.

    ``position`` is the gap's row in the table of gaps. Errors are NaN for a sum of features, and
    the sampling errors are NaN too if the release that stored them had none.
    """

    position: int
    stratum: str
    group: str
    gap: float
    names: list[str]
    contribution: Floats
    std_error: Floats
    sampling_error: Floats

    @property
    def mostly_cancel(self) -> bool:
        return bool(np.abs(self.contribution).sum() > _MOST_BEFORE_CANCELLING * abs(self.gap))

    @property
    def shares(self) -> Floats:
        return self.contribution / (self.gap or np.inf)

    def clearly_widen(self, alpha: float) -> Bools:
        """Which single features widen the gap by more than their error explains."""
        error = np.fmax(self.sampling_error, self.std_error)
        return np.asarray(self.contribution * np.sign(self.gap) > -ndtri(alpha / 2) * error)


def widest_gaps(table: Summary, n_gaps: int, n_features: int) -> tuple[list[GapFeatures], int]:
    """The widest gaps of an explanation's ``table``, and how many gaps it has in all."""
    contribution = np.asarray(table["contribution"], dtype=float)
    std_error = np.asarray(table["std_error"], dtype=float)
    unknown = np.full(len(contribution), np.nan)
    sampling_error = np.asarray(table.get("sampling_error", unknown), dtype=float)

    # Each gap's features are adjacent rows.
    keys = list(zip(table["stratum"], table["group"], strict=True))
    blocks = [np.array(list(rows)) for _, rows in groupby(range(len(keys)), keys.__getitem__)]
    gaps = np.array([contribution[rows].sum() for rows in blocks])

    shown = []
    for position in np.argsort(-np.abs(gaps), kind="stable")[:n_gaps].tolist():
        rows = blocks[position]
        rows = rows[np.argsort(-np.abs(contribution[rows]), kind="stable")]
        # A single feature is not worth hiding behind "1 others".
        kept = rows if len(rows) <= n_features + 1 else rows[:n_features]
        names = [display_name(table["feature"][row]) for row in kept]
        figures = [contribution[kept], std_error[kept], sampling_error[kept]]
        if len(kept) < len(rows):
            names.append(f"{len(rows) - len(kept):,} others")
            of_others = [gaps[position] - contribution[kept].sum(), np.nan, np.nan]
            figures = list(map(np.append, figures, of_others))
        stratum, group = keys[rows[0]]
        gap = float(gaps[position])
        shown.append(GapFeatures(position, stratum, display_name(group), gap, names, *figures))
    return shown, len(blocks)


class GapExplanationDisplay:
    """A plot of each feature's contribution to the widest gaps.

    ``GapExplanation.plot`` returns one.

    Parameters
    ----------
    table : dict of arrays
        An explanation's ``table``.
    gaps : dict of arrays, optional
        Its ``gaps``, from which the titles name the reference groups.

    Attributes
    ----------
    figure_ : matplotlib Figure
        The figure drawn on.
    axes_ : list of matplotlib Axes
        A panel for each gap, the widest first.
    ax_ : matplotlib Axes
        The first of them.
    """

    def __init__(self, table: Summary, gaps: Summary | None = None) -> None:
        self.table = table
        self.gaps = gaps

    def plot(self, n_features: int = N_FEATURES, *, ax: Any = None) -> Self:
        """Draw the plot. The parameters are those of ``GapExplanation.plot``."""
        check_integer("n_features", n_features, 1, _MOST_FEATURES)
        shown, _ = widest_gaps(self.table, _MOST_PANELS, n_features)
        panels = [
            gap_panel(each, None if self.gaps is None else self.gaps["reference"][each.position])
            for each in shown
        ]
        if ax is None:
            self.axes_ = new_axes([panel.height for panel in panels])
        else:
            self.axes_ = given_axes(ax, len(panels))
        for panel, axes in zip(panels, self.axes_, strict=True):
            panel.draw(axes)
        self.ax_ = self.axes_[0]
        self.figure_ = self.ax_.figure
        return self


def gap_panel(features: GapFeatures, reference: Any, *, may_be_noise: bool = False) -> Panel:
    """``reference`` is a group's name, or None if it is not known."""
    against = "" if reference is None else f" against {display_name(reference)}"
    where = "" if features.stratum == "all" else f" ({features.stratum})"
    title = f"{features.group}{against}{where}: a gap of {features.gap:z.3f}"
    if may_be_noise:
        title += ", maybe noise"
    labels = [wrap_label(name) for name in features.names]
    description = f"Each feature's contribution to the gap. {title}"
    draw = partial(_draw, features, labels, title)
    return Panel(description, height_for(labels), draw)


def _draw(features: GapFeatures, labels: list[str], title: str, ax: Any) -> None:
    place = np.arange(len(labels))
    contribution = features.contribution
    widens = contribution * np.copysign(1, features.gap) >= 0
    for which, color, label in (
        (widens, ACCENT, "Widens the gap"),
        (~widens, PALE, "Narrows it"),
    ):
        if which.any():
            ax.barh(place[which], contribution[which], 0.6, color=color, label=label)

    error = features.sampling_error
    error_label = "2 sampling errors"
    if np.isnan(error).all():
        error = features.std_error
        error_label = "2 pairing errors"
    known = ~np.isnan(error)
    style = {"fmt": "none", "ecolor": INK, "elinewidth": 1}
    ax.errorbar(
        contribution[known], place[known], xerr=2 * error[known], **style, label=error_label
    )
    ax.axvline(0, color=INK, linewidth=0.8)
    label_rows(ax, labels)
    finish(ax, title, "Contribution to the gap")
