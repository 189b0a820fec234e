"""The result of `explain_gap`."""

from dataclasses import dataclass
from typing import Any

from sklearn_wfair._typing import Table
from sklearn_wfair.report import GapExplanationDisplay, render_gap_explanation


@dataclass(frozen=True, eq=False, repr=False)
class GapExplanation:
    """Each feature's part in each group's gap. Returned by `explain_gap`.

    It describes the model, not the causes of the gap.

    Attributes
    ----------
    table : dict of arrays
        A row for each ``stratum``, ``group`` and ``feature``, with its ``contribution`` and
        ``std_error``. A group's contributions add up to its gap. The standard error is that of
        the random pairing, and falls with ``n_pairs``; it does not cover the sampling of the rows.
    gaps : dict of arrays
        A row for each ``stratum`` and ``group``, with its ``reference`` group, ``rate``,
        ``reference_rate`` and ``gap``, which is the reference's rate minus the group's.
    criterion : str
        The name of the criterion.
    pos_label : label
        The decision whose rates are compared.
    notes : tuple of str
        Every caveat, in words.
    """

    table: Table
    gaps: Table
    criterion: str
    pos_label: Any
    notes: tuple[str, ...]

    def summary(self) -> str:
        """The widest gaps and the features that carry them, in plain words.

        Returns
        -------
        str
        """
        return render_gap_explanation(
            self.table, self.gaps, self.criterion, self.pos_label, self.notes
        )

    def plot(self, n_features: int = 10, *, ax: Any = None) -> GapExplanationDisplay:
        """Draw the contributions, with a panel for each of the six widest gaps. Needs matplotlib.

        Parameters
        ----------
        n_features : int, default=10
            How many features to draw. The others are added up in one bar.
        ax : matplotlib Axes, one for each panel, optional
            Where to draw.

        Returns
        -------
        GapExplanationDisplay
        """
        return GapExplanationDisplay(self.table, self.gaps).plot(n_features, ax=ax)

    def __repr__(self) -> str:
        return f"GapExplanation(criterion={self.criterion!r}, n_gaps={len(self.gaps['gap'])})"
