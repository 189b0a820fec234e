"""The plot of a search's trade-off between score and gap."""

from typing import Any, Self

from sklearn_wfair._typing import Table
from sklearn_wfair.report import _canvas


class TradeOffDisplay:
    """Each candidate's score against its gap or ratio. ``FairSearchCV.plot`` makes and draws one.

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
        (ax,) = _canvas.new_axes([4.2]) if ax is None else _canvas.given_axes(ax, 1)
        gap, score, passed, constant = (
            self.results[key] for key in (self.measure, "score", "passed", "constant")
        )
        for label, which, marker, colour in (
            ("passed", passed, "o", _canvas.ACCENT),
            ("did not pass", ~passed & ~constant, "x", _canvas.INK),
            ("constant", ~passed & constant, "s", _canvas.PALE),
        ):
            if which.any():
                ax.plot(gap[which], score[which], marker, color=colour, label=label)
        best = self.best_index
        ax.plot(gap[best], score[best], "o", ms=15, mfc="none", mec=_canvas.INK, label="chosen")
        ax.set_ylabel("Cross-validated score")
        worst = "Smallest ratio" if self.measure == "ratio" else "Widest gap"
        _canvas.finish(ax, f"Score against {self.measure}", f"{worst} on out-of-fold rows")
        self.ax_, self.figure_ = ax, ax.figure
        return self
