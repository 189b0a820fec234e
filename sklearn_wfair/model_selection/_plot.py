"""The plot of a search's trade-off between score and gap."""

from typing import Any, Self

import numpy as np

from sklearn_wfair._rendering import (
    ACCENT,
    ALERT,
    INK,
    PALE,
    Panel,
    Summary,
    finish,
    given_axes,
    new_axes,
    numbers,
)
from sklearn_wfair._typing import Table

_HEIGHT = 4.2


class TradeOffDisplay:
    """A plot of each candidate's score against its gap or ratio.

    ``FairSearchCV.plot`` returns one.

    Parameters
    ----------
    results : dict of arrays
        A search's ``results_``.
    best_index : int
        The position of the chosen candidate.
    measure : {"gap", "ratio"}, default="gap"
        What to draw the score against.

    Attributes
    ----------
    figure_ : matplotlib Figure
        The figure drawn on.
    ax_ : matplotlib Axes
        The axes drawn on.
    """

    def __init__(self, results: Table, best_index: int, measure: str = "gap") -> None:
        self.results = results
        self.best_index = best_index
        self.measure = measure

    def plot(self, *, ax: Any = None) -> Self:
        """Draw on ``ax``, or on a new figure."""
        panel = candidates_panel(self.results, self.best_index, self.measure)
        axes = new_axes([panel.height]) if ax is None else given_axes(ax, 1)
        self.ax_ = axes[0]
        panel.draw(self.ax_)
        self.figure_ = self.ax_.figure
        return self


def candidates_panel(results: Summary, best_index: int, measure: str) -> Panel:
    """``results`` may hold arrays, or the lists of a stored search."""
    distance = numbers(results[measure])
    score = numbers(results["score"])
    passed = np.asarray(results["passed"], dtype=bool)
    constant = np.asarray(results["constant"], dtype=bool)
    title = f"Score against {measure}"
    limits = numbers(results["min_ratio" if measure == "ratio" else "tolerance"])

    def draw(ax: Any) -> None:
        for label, which, marker, colour in (
            ("passed", passed, "o", ACCENT),
            ("did not pass", ~passed & ~constant, "x", INK),
            ("constant", ~passed & constant, "s", PALE),
        ):
            if which.any():
                ax.plot(distance[which], score[which], marker, color=colour, label=label)
        if limits[best_index] > 0 and (limits == limits[best_index]).all():
            ax.axvline(limits[best_index], color=ALERT, ls="--", linewidth=1, label="limit")
        ring = {"ms": 15, "mfc": "none", "mec": INK}
        ax.plot(distance[best_index], score[best_index], "o", **ring, label="chosen")
        ax.set_ylabel("Cross-validated score")
        worst = "Smallest ratio" if measure == "ratio" else "Widest gap"
        finish(ax, title, f"{worst} on out-of-fold rows")

    return Panel(f"Each candidate's score against its {measure}", _HEIGHT, draw)
