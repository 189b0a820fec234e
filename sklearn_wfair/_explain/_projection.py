"""The nearest fair data: who moves, where to, and how each feature shifts."""

from dataclasses import dataclass
from typing import Any

from sklearn_wfair._explain._projection_page import projection_document, store_projection
from sklearn_wfair._explain._projection_plot import FeatureShiftDisplay
from sklearn_wfair._rendering import Document, Reportable
from sklearn_wfair._typing import Floats, Ints, Table


@dataclass(frozen=True, eq=False)
class Projection(Reportable):
    """The smallest changes to the audited rows that would make them meet the criterion.

    Get one from :meth:`WassersteinFairnessTest.project`. A row *moves* when its features change
    enough to get the other decision. The moves describe the model. They are neither causes nor
    advice to a person.

    Attributes
    ----------
    indices : ndarray of shape (n_moved,)
        The positions in X of the rows that move.
    mass : ndarray of shape (n_moved,)
        The share of each of those rows that moves. Rows tied in distance share a move.
    points : same type as X, with n_moved rows
        The features of those rows after the move, for which the model gives the other decision.
    feature_shift : dict of arrays
        A row for each ``group``, new decision (``to``) and ``feature``. ``mass`` is how many rows
        move. ``mean_shift`` and ``mean_abs_shift`` are their mean change in X's units, and
        ``share_changed`` is the share in which the feature changes, all weighted by mass. For a
        ``categorical`` feature, all three are the share that changes category.
    exact : bool
        False if the points come from a search, so that nearer ones may exist.
    distance : ndarray of shape (n_moved,)
        The cost of each row's whole move.
    total_cost : float
        The cost of the repair: the sum of ``distance`` times ``mass``, times any row weights.
        Under the audit's own cost, it is the statistic.
    notes : tuple of str
        Every caveat about the distances, in words.
    """

    indices: Ints
    mass: Floats
    points: Any
    feature_shift: Table
    exact: bool
    distance: Floats
    total_cost: float
    notes: tuple[str, ...]

    def to_dict(self) -> dict[str, Any]:
        """Return all that the reports show, as a dict that is ready for JSON and holds no rows."""
        names = ("feature_shift", "exact", "total_cost", "notes")
        return store_projection({name: getattr(self, name) for name in names})

    def _document(self) -> Document:
        return projection_document(self.to_dict())

    def plot(self, features: Any = None, *, ax: Any = None) -> FeatureShiftDisplay:
        """Draw each feature's mean shift by group. Needs matplotlib.

        Parameters
        ----------
        features : list of str, or int, optional
            The features to draw, or how many of those that change most often. The default is 6.
        ax : matplotlib Axes, one for each feature, optional
            Where to draw.

        Returns
        -------
        FeatureShiftDisplay
        """
        return FeatureShiftDisplay(self.feature_shift).plot(features, ax=ax)
